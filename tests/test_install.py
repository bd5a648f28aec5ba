"""The package as users get it: built, installed in a clean environment, and extended."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.install
@pytest.mark.slow
def test_from_nothing_to_a_ranked_third_party_regressor(tmp_path):
    (empty := tmp_path / "empty").mkdir()

    def run(*command, cwd=empty):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    source = tmp_path / "source"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    shutil.copy(CHECKOUT / ".gitignore", source)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (("init",), ("add", "."), (*identity, "commit", "-m", "all")):
        run("git", *words, cwd=source)
    run(sys.executable, "-m", "venv", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    run(python, "-m", "pip", "install", f"git+{source.as_uri()}", "pytest")  # by way of a wheel
    shutil.rmtree(source)
    assert "0.198" in run(tmp_path / "env/bin/ard-bench", "run", "map")

    run(python, "-m", "bench", "new-plugin", "my-model", "--dataset", "--metric")
    run(python, "-m", "pip", "install", "-e", "./my-model")
    run(python, "-m", "bench", "run", "my-model/suite.toml", "--out", "out")

    with (empty / "out/ranking.csv").open() as file:
        ranks = {(r["metric"], r["regressor"]): float(r["mean_rank"]) for r in csv.DictReader(file)}
    assert ranks["rmse", "my-model"] < ranks["rmse", "mean"]
    assert ("my_model_worst", "my-model") in ranks
    assert "my-model-data" in run(python, "-m", "bench", "list")
    assert "2 passed" in run(python, "-m", "pytest", cwd=empty / "my-model")

    # An editable install lists no source files, and yet an edit must rerun its cells alone.
    with (empty / "my-model/src/bench_my_model/__init__.py").open("a") as file:
        file.write("\nEDITED = True\n")
    words = ("--only", "diabetes", "--no-report", "--out", "again")
    run(python, "-m", "bench", "run", "my-model/suite.toml", *words)
    with (empty / "again/results.csv").open() as file:
        rerun = {row["regressor"] for row in csv.DictReader(file) if row["cached"] == "False"}
    assert "my-model" in rerun
