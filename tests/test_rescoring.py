"""Fitting and scoring have keys of their own, and every prediction is kept."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench
from bench.suite.shipped import shipped_suites

COUNTS = """
import numpy as np
from scipy import stats
from toys import Least

class Counts(Least):
    def fit(self, X, y):
        print("fit", file=open("fits", "a"))
        super().fit(X, y)
    def predict_distribution(self, X):
        return stats.t(5, X @ self.coef_, 0.1)
"""
OWN = """
from bench.contracts import metric

@metric()
def own(y, mean, X):
    return abs(y - mean) * (X[:, 0] > {})
"""


@pytest.fixture
def fits(project):
    project.write("counts.py", COUNTS)
    return lambda: len((project.folder / "fits").read_text().split())


def test_other_metrics_fit_nothing_and_give_what_a_fresh_run_does(project, fits):
    project.run("./counts.py:Counts", repeats=3, metrics=["rmse", "mae"])
    before = fits()
    wider = ["./own.py:own", "crps", "nlpd", "train_rmse", "rmse_outside", "native_auc"]
    scores = []
    for threshold, metrics in ((0, ["mae"]), (0, wider), (-99, [*wider, "mae"])):
        project.write("own.py", OWN.format(threshold))
        results = project.run("./counts.py:Counts", repeats=3, metrics=metrics).results
        assert results["cached"].all()
        scores.append(results)
    assert fits() == before
    assert (scores[1]["own"] < scores[2]["own"]).all()
    assert list(scores[2]["own"]) == list(scores[2]["mae"])
    fresh = project.run("./counts.py:Counts", repeats=3, metrics=metrics, options={"fresh": True})
    names = ["own", *metrics[1:]]
    pd.testing.assert_frame_equal(fresh.results[names], scores[2][names], check_exact=True)
    assert scores[2][names].notna().all(axis=None)


def test_effects_need_the_model_once(project, fits):
    cached = [
        project.run("./counts.py:Counts", metrics=metrics).results["cached"].all()
        for metrics in (["rmse"], ["relevance_error"], ["relevance_auc"], ["mae"])
    ]
    assert cached == [False, False, True, True]


def test_a_metric_that_crashes_in_rescoring_costs_only_its_cell_and_no_fit(project, fits):
    first = project.run("./counts.py:Counts", repeats=4).predictions["y"][0]
    before, body = fits(), f"return __import__('os')._exit(1) if y[0] == {first} else 1.0"
    project.write("own.py", OWN.replace("return abs(y - mean) * (X[:, 0] > {})", body))
    results = project.run("./counts.py:Counts", repeats=4, metrics=["./own.py:own"]).results
    assert list(results["status"]) == ["error", "ok", "ok", "ok"]
    assert project.run("./counts.py:Counts", repeats=4).results["cached"].all()
    assert fits() == before


def test_rewording_ard_bench_fits_nothing_and_changing_it_does(project, fits):
    shutil.copytree(
        Path(bench.__file__).parent, "site/bench", ignore=shutil.ignore_patterns("*.pyc")
    )
    shutil.copytree(shipped_suites()["ard"].parent, "site/suites")
    source, suite = (
        Path("site/bench/worker/model/measuring.py"),
        project.suite("./counts.py:Counts"),
    )

    def fits_after(old, new):
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new))
        subprocess.run([sys.executable, "-m", "bench", "run", suite, "--no-report"], check=True)
        return fits()

    first = fits_after("", "")
    assert (
        fits_after('it must work on a copy")', 'copy them first, please")  # reworded\n') == first
    )
    assert fits_after("_WARM_UP_ROWS = 30", "_WARM_UP_ROWS = 310") == 2 * first


def test_every_test_row_is_kept_by_its_place_in_the_table(project, fits):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60), "y": rng.normal(size=60)})
    frame.loc[3, "y"] = np.nan
    frame.to_csv("t.csv", index=False)
    block = {"use": "file", "params": {"path": "t.csv", "target": "y"}, "split": {"kind": "kfold"}}
    run = project.run("./counts.py:Counts", datasets=[block], metrics=["rmse", "crps"])
    rows = bench.load(run.folder).predictions
    assert sorted(rows["row"]) == [row for row in range(60) if row != 3]
    assert list(rows["y"]) == pytest.approx(list(frame["y"][rows["row"]]))
    errors = np.square(rows["y"] - rows["mean"]).groupby(rows["cell"]).mean() ** 0.5
    assert list(errors) == pytest.approx(list(run.results["rmse"]))
    assert list(rows.groupby("cell")["crps"].mean()) == pytest.approx(list(run.results["crps"]))


def test_predictions_stay_within_their_limit(project, fits):
    settings = {"repeats": 5, "limits": {"predictions_mb": 0.04}}
    run = project.run("./counts.py:Counts", **settings)
    assert run.predictions["cell"].nunique() == 2
    assert any("3 cells were not kept" in note for note in run.info.notes)
    assert project.run("./counts.py:Counts", **settings).results["cached"].all()
    again = project.run("./counts.py:Counts", **settings, metrics=["mae"]).results
    assert list(again["cached"]) == [True, True, False, False, False]


def test_messages_name_the_table_the_copies_and_an_added_row(project):
    for name, rows in (("long", 80), ("short", 30)):
        x = np.arange(rows) // 2
        pd.DataFrame({"x": x, "y": np.sin(x)}).to_csv(f"{name}.csv", index=False)
    with pytest.raises(bench.InputError, match="in short, n is 40"):
        project.run(datasets=[{"use": "file", "params": {"path": "*.csv", "target": "y", "n": 40}}])

    project.write("test_0.txt", "0 2 4 5")
    params, split = {"path": "long.csv", "target": "y"}, {"test_rows": "test_*.txt"}
    run = project.run(datasets=[{"use": "file", "params": params, "split": split}])
    assert (
        "do not keep copies on one side: in the first, 2 test rows"
        in run.info.datasets["file"].split_reason
    )

    results = pd.read_csv(run.folder / "results.csv")
    pd.concat([results, results.assign(regressor="mine")]).to_csv(
        run.folder / "results.csv", index=False
    )
    with pytest.raises(bench.InputError, match="row 3 has an unknown regressor"):
        _ = bench.load(run.folder).results
