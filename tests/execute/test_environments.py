"""Entrants with packages of their own. The library that they differ in is built by the tests."""

import json
import os
import shutil
import signal
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import bench
from bench.contracts import InputError
from bench.execute import environments

pytestmark = pytest.mark.install

MODEL = """
import level, sys
from toys import Least

class Model(Least):
    def fit(self, X, y):
        self.n_iter_ = level.RELEASE
        super().fit(X, y)
"""


def publish(folder, release, source=None):
    info = f"ard_bench_test_level-{release}.0.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: ard-bench-test-level\nVersion: {release}.0"
    files = {
        "level.py": source or f"RELEASE = {release}",
        f"{info}/METADATA": metadata,
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in (*files, f"{info}/RECORD"))
    wheel = folder / f"ard_bench_test_level-{release}.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return f"ard-bench-test-level @ {wheel.as_uri()}"


@pytest.fixture(autouse=True)
def cache(project, monkeypatch, tmp_path_factory):
    monkeypatch.setenv(environments.CACHE_VARIABLE, str(folder := tmp_path_factory.mktemp("cache")))
    project.write("model.py", MODEL)
    return folder


def test_nothing_is_built_for_a_run_without_data(project, cache):
    block = {"use": "./model.py:Model", "requires": [publish(project.folder, 1)]}
    with pytest.raises(InputError, match=r"absent\.csv"):
        project.run(block, datasets=[{"use": "file", "params": {"path": "absent.csv"}}])
    project.write("broken.py", "def rows(): raise RuntimeError('the server is down')")
    results = project.run(block, datasets=[{"use": "./broken.py:rows"}]).results
    assert results["reason"].str.contains("the server is down").all()
    assert not list(cache.iterdir())


def test_two_releases_meet_on_the_same_rows_and_a_cached_run_needs_neither(project, cache):
    blocks = [
        {"use": "./model.py:Model", "label": "old", "requires": [publish(project.folder, 1)]},
        {"use": "./model.py:Model", "label": "new", "requires": [publish(project.folder, 2)]},
        {"use": "./toys.py:Least", "label": "lost", "requires": ["numpy<1", "numpy>2"]},
        {"use": "./toys.py:Least"},
    ]
    planned = project.cli("run", project.suite(*blocks), "--dry-run").stdout
    assert "old: would install ard-bench-test-level" in planned
    assert not list(cache.iterdir())

    run = project.run(*blocks, repeats=2, metrics=["rmse", "relevance_error"])
    results = run.results.set_index(["regressor", "repeat"])
    assert list(results["n_iter"][["old", "new"]]) == [1, 1, 2, 2]
    for label in ("old", "new"):
        for metric in ("rmse", "relevance_error"):
            assert list(results[metric][label]) == pytest.approx(list(results[metric]["Least"]))
    assert set(results["status"]["lost"]) == {"error"}
    assert "unsatisfiable" in results["reason"]["lost", 0]
    recorded = json.loads((run.folder / "run.json").read_text())["regressors"]
    assert recorded["old"]["environment"]["resolved"]["ard-bench-test-level"] == "1.0"
    assert "scipy" not in recorded["old"]["environment"]["resolved"]

    shutil.rmtree(cache / "environments")
    again = project.run(*blocks[:2], repeats=2, metrics=["rmse", "relevance_error"])
    assert again.results["cached"].all()
    assert not (cache / "environments").exists()


def regressor_that_says(number):
    return f"""
class Model:
    def fit(self, X, y):
        self.n_iter_ = {number}

    def predict(self, X):
        return X[:, 0]
"""


@pytest.mark.slow
def test_a_release_meets_its_checkout_and_a_rebuilt_wheel_is_seen(project):
    project.install("checkout", level=regressor_that_says(9))
    (project.folder / "site/checkout-1.0.dist-info/RECORD").unlink()  # so it is plain source
    for number in (1, 2):
        wheel = publish(project.folder, 1, regressor_that_says(number))
        run = project.run("level:Model", {"use": "level:Model", "label": "v1", "requires": [wheel]})
        assert list(run.results["n_iter"]) == [9, number]
    with pytest.raises(bench.InputError, match="is a folder"):
        project.run({"use": "level:Model", "requires": [f"level @ {project.folder.as_uri()}"]})


def test_an_edit_is_seen_when_the_cache_is_the_projects_own_folder(project, monkeypatch):
    monkeypatch.setenv(environments.CACHE_VARIABLE, str(project.folder))
    for number in (1, 22):
        project.write("model.py", regressor_that_says(number))
        run = project.run({"use": "./model.py:Model", "requires": ["numpy"]})
        assert run.results["n_iter"][0] == number


def test_an_unusable_cache_folder_costs_only_its_entrant(project, monkeypatch):
    monkeypatch.setenv(environments.CACHE_VARIABLE, str(project.write("a file", "")))
    own = {"use": "./toys.py:Least", "label": "own", "requires": ["numpy"]}
    results = project.run("./toys.py:Least", own).results
    assert list(results["status"]) == ["ok", "error"]
    assert environments.CACHE_VARIABLE in results["reason"][1]


def test_a_declared_requirement_serves_run_check_and_predict(project):
    declaration = f'# /// script\n# dependencies = ["{publish(project.folder, 3)}"]\n# ///\n'
    project.write("model.py", declaration + MODEL)
    table = pd.DataFrame({"x": range(20), "y": range(0, 40, 2)})
    run = bench.run(table, target="y", regressors=["./model.py:Model"], report=False)
    assert set(run.results["n_iter"]) == {3}
    assert run.fit_best().predict([[50.0]]) == pytest.approx([100])
    assert project.cli("check", "./model.py:Model").returncode == 0
    at_home = project.run({"use": "./model.py:Model", "requires": []}).results
    assert "needs level" in at_home["reason"][0]


@pytest.mark.slow
def test_a_run_builds_again_an_environment_that_lost_numpy(project, cache):
    block = {"use": "./model.py:Model", "requires": [publish(project.folder, 1)]}
    project.run(block)
    [numpy] = cache.glob("environments/*/lib/*/site-packages/numpy")
    shutil.rmtree(numpy)
    assert list(project.run(block, repeats=2).results["status"]) == ["ok", "ok"]


@pytest.mark.slow
def test_an_interrupted_build_and_two_at_once_leave_nothing_broken(project, cache):
    suite = project.suite({"use": "./model.py:Model", "requires": [publish(project.folder, 1)]})
    killed = project.start("run", suite, "--no-report", start_new_session=True)
    project.wait_for(lambda: list(cache.glob("environments/*/pyvenv.cfg")))
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    assert not list(cache.glob("environments/*/ard-bench.json"))
    runs = [project.start("run", suite, "--no-report", "--store", name) for name in "ab"]
    said = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0], said
    assert said.count("Building an environment") == 1


@pytest.fixture
def other_python():
    root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    minor = 12 if sys.version_info.minor != 12 else 11
    found = [*root.glob(f"versions/3.{minor}.*/bin/python"), shutil.which(f"python3.{minor}")]
    if not found[0]:
        pytest.skip(f"there is no Python 3.{minor}")
    return minor, Path(found[0])


@pytest.mark.slow
def test_requires_python_finds_another_python(project, other_python, monkeypatch):
    minor, interpreter = other_python
    monkeypatch.setenv("PATH", f"{interpreter.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    declaration = f'# /// script\n# requires-python = "==3.{minor}.*"\n# ///\nimport sys\n'
    project.write("model.py", declaration + regressor_that_says("sys.version_info.minor"))
    here = {"use": "./model.py:Model", "label": "here", "python": sys.executable}
    results = project.run("./model.py:Model", here).results
    assert (results["n_iter"][0], results["status"][1]) == (minor, "error")
    assert "requires-python" in results["reason"][1]
    with pytest.raises(InputError, match=rf"needs ==3\.{minor}"):
        project.run({"use": "./model.py:Model", "requires": []})


@pytest.mark.slow
def test_another_python_with_another_scikit_learn(project, other_python):
    minor, interpreter = other_python
    other = {"requires": ["scikit-learn==1.6.1", "numpy<2"], "python": str(interpreter)}
    run = project.run("sklearn-ard", {"use": "sklearn-ard", "label": "old", **other}, timing=True)
    assert run.results["rmse"][1] == pytest.approx(run.results["rmse"][0], rel=1e-3)
    resolved = run.info.regressors["old"].environment.resolved
    assert (resolved["scikit-learn"], resolved["python"][:4]) == ("1.6.1", f"3.{minor}")
    assert resolved["numpy"].startswith("1.")


FRAMES = """
# /// script
# dependencies = ["scipy"]
# ///
import os, sys
from scipy import stats

class Frames:
    inputs = "frame"
    def __init__(self, width: float = 1):
        self.width = width
    def fit(self, X, y, validation):
        assert os.environ["ARD_BENCH_CACHE"] in sys.prefix
        assert len(validation[0]["kind"].cat.categories) == 2
        self.means = X.assign(y=y).groupby("kind", observed=True)["y"].mean()
    def predict(self, X):
        return self.means[X["kind"]].to_numpy()
    def predict_distribution(self, X):
        return stats.laplace(self.predict(X), self.width)
"""


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.mark.parametrize("on_dask", [True, False])
def test_frames_go_in_and_distributions_come_out(project, monkeypatch, shared_cache, on_dask):
    monkeypatch.setenv(environments.CACHE_VARIABLE, str(shared_cache))  # pandas is slow to install
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=2000)
    y = 9 * kind + rng.laplace(size=2000)
    pd.DataFrame({"x": rng.random(2000), "kind": np.array(["a", "b"])[kind], "y": y}).to_csv(
        "t.csv", index=False
    )
    project.write("frames.py", FRAMES)
    block = {"use": "./frames.py:Frames", "tune": {"width": [0.1, 1, 10]}, "tune_metric": "crps"}
    table = {"use": "file", "params": {"path": "t.csv", "target": "y"}, "standardize": False}
    with ExitStack() as stack:
        options = {}
        if on_dask:
            cluster = LocalCluster(
                n_workers=1,
                processes=False,
                protocol="tcp",
                host="127.0.0.1",
                dashboard_address=None,
            )
            options["scheduler"] = stack.enter_context(cluster).scheduler_address
        run = project.run(block, datasets=[table], metrics=["crps", "nlpd"], options=options)
    [(reason, crps, nlpd)] = run.results[["reason", "crps", "nlpd"]].to_numpy()
    assert (reason, crps, nlpd) == (
        "",
        pytest.approx(0.75, abs=0.08),
        pytest.approx(np.log(2 * np.e), abs=0.1),
    )
