import json
import re
import runpy
from pathlib import Path

import pytest

from bench.cli import execute

write_run = runpy.run_path(Path(__file__).parents[1] / "report/synthetic.py")["write_run"]
LABEL = "<b>|[red]"


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    """The second run has other code and versions; one regressor's scores are worse in it."""
    monkeypatch.chdir(tmp_path)

    def worse(results):
        own = results["regressor"] == LABEL
        return results.assign(
            miss=results["miss"] * (1 + own), gain=results["gain"] - own, share=0.9 - 0.3 * own
        )

    for name, digit, release, change in (
        ("old", "a", "1.6", lambda r: r),
        ("new", "b", "1.7", worse),
    ):
        frame = {"params": {"path": f"tables/{digit * 32}.parquet"}}
        write_run(
            tmp_path / name,
            regressors=("good", LABEL),
            repeats=10,
            change=change,
            blocks={"data": frame},
            about={"content": digit * 32},
            code={"toy": digit * 32, "same": "c" * 32},
        )
        info = json.loads((path := tmp_path / name / "run.json").read_text())
        resolved = {"numpy": "2.0", "scikit-learn": release}
        info["regressors"]["good"]["environment"] = {"requires": [], "resolved": resolved}
        path.write_text(json.dumps(info))

    def run(*options):
        return execute(["compare", "old", "new", *options]), capsys.readouterr().out

    return run


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_every_format_has_the_same_status_and_no_digest(compare, form):
    status, output = compare("--format", form)
    assert status == 1
    assert not re.search("aaaaaa|bbbbbb", output)
    assert compare("--format", form, "--only", "cost")[0] == 3  # none was timed


def test_text(compare):
    output = compare()[1]
    assert "In new, the code of toy changed" in output
    assert "In new, the data of data changed." in output
    assert re.search(r"versions.good.scikit-learn +1\.6 +1\.7", output)
    assert "numpy" not in output
    assert re.search(rf"{re.escape(LABEL)} +miss +\+100% +regression", output)
    assert re.search(r"gain +-1 +regression", output)
    assert re.search(r"share +\+0\.3 from 0\.95 +regression", output)
    assert output.endswith("Found 3 regressions.\n")


def test_markdown(compare):
    output = compare("--format", "markdown")[1]
    assert output.startswith("### Found 3 regressions.\n")
    assert r"| new | &lt;b&gt;\|\[red\] on data | share 0.9 to 0.6 |" in output


def test_json(compare):
    content = json.loads(compare("--format", "json")[1], parse_constant=pytest.fail)
    assert content["regressed"] is True
    found = {row["quantity"]: row for row in content["changes"] if row["verdict"] == "regression"}
    assert found["miss"]["change"] == pytest.approx(100)
    assert (found["gain"]["change"], found["gain"]["difference"]) == (None, pytest.approx(-1))
    assert {"run": "new", "kind": "code", "name": "toy"} in content["edits"]
