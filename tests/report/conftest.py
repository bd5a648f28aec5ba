import itertools
import json
import runpy
from pathlib import Path

import pytest

from bench.report.findings import write_findings
from bench.report.terminal import print_summary

write_run = runpy.run_path(Path(__file__).with_name("synthetic.py"))["write_run"]


@pytest.fixture
def made_up(tmp_path, monkeypatch):
    """`made_up(**settings)` gives a run in a new folder; see synthetic.py."""
    monkeypatch.chdir(tmp_path)
    numbers = itertools.count()
    return lambda **settings: write_run(tmp_path / f"run{next(numbers)}", **settings)


@pytest.fixture
def summary(capsys):
    def printed(run, full=False):
        print_summary(run, full)
        return capsys.readouterr().out

    return printed


@pytest.fixture
def said():
    """`said(run)` gives the sentences of its findings.json, as one text."""

    def sentences(run):
        write_findings(run)
        return " ".join(json.loads((run.folder / "findings.json").read_bytes())["sentences"])

    return sentences


@pytest.fixture
def hostile():
    """Settings in which every label is markup in one language or another."""
    labels = (
        "<script>console.error('ran')</script>",
        "=1+1",
        "$x_$",
        "[bold]",
        '"><img src=x.png>',
        "_a|b\\c & 5%",
        "\x1b[31mred\x07\nline\u202e",
        "../../up",
        "コンクリートの圧縮強度（材齢二十八日、標準養生）",
    )
    return {"regressors": labels, "datasets": labels[-2:], "features": labels[::-1], "decoys": 5}
