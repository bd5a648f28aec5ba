import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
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


@pytest.fixture
def field(made_up):
    """`field()` gives 42 tables of all scales and 16 rivals, of which two do not finish."""
    rng = np.random.default_rng(0)
    long = ["boosted-trees[learning_rate=0.05, max_leaf_nodes=31]", "scratch-local-gp-MATERN-WWW"]
    regressors = [*long, *(f"rival-number-{k}" for k in range(12)), "declines", "crashes"]
    datasets = ["concrete compressive strength (28 days), cleaned", *(f"t{k}" for k in range(41))]

    def change(results):
        table = pd.factorize(results["dataset"])[0]
        k = pd.factorize(results["regressor"])[0]
        skill = 0.04 * np.arange(16) + rng.normal(0, 0.12, (42, 16))
        loss = skill[table, k] + rng.normal(0, 0.03, len(results))
        unit = rng.uniform(-4, 11, 42)[table]
        status = np.select(
            [(k == 14) & (table % 5 == 0), (k == 15) & (table == 3) & (results["repeat"] == 1)],
            ["skipped", "crashed"],
            "ok",
        )
        scores = {"miss": np.exp(unit + loss), "gain": -unit - loss}
        return results.assign(
            **{name: np.where(status == "ok", own, np.nan) for name, own in scores.items()},
            fit_seconds=results["fit_seconds"] * 2000 * 0.6**k,
            status=status,
            overlap=0.25,
        )

    settings = {"change": change, "suite": {"baseline": "rival-number-3"}}
    return lambda: made_up(regressors=regressors, datasets=datasets, **settings)
