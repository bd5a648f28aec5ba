from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from bench.analysis.columns import COSTS
from bench.analysis.comparison import ComparedRun, compare_runs
from bench.contracts import InputError

SHAPE = (2, 3, 10)
METRICS = {
    "error": {"best": "low", "ranked": True},
    "skill": {"best": "high", "ranked": True},
    "cover": {"best": 0.95, "ranked": False},
}
ERROR = np.random.default_rng(0).uniform(0.9, 1.1, SHAPE)
FIRST = np.array([[[1], [0], [0]], [[0], [0], [0]]])


@pytest.fixture
def make_run(make_results):
    rng = np.random.default_rng(1)

    def make(name="run", slowdown=1.0, drift=0.0, shape=SHAPE, jobs=1, settings=None, **columns):
        """A fresh run whose timings have noise of their own and a drift that they all share."""
        pace = np.exp(rng.normal(0, drift) + rng.normal(0, 0.05, (2, *shape)))
        error = ERROR[: shape[0], : shape[1], : shape[2]]
        costs = {"fit_seconds": 0.1 * slowdown * pace[0], "predict_seconds": 0.01 * pace[1]}
        scores = {"error": error, "skill": 2 - error, "cover": 0.9, "peak_mb": 50.0}
        return ComparedRun(
            folder=Path("results") / name,
            results=make_results(shape, **(costs | scores | columns)),
            metrics=METRICS,
            jobs=jobs,
            settings=settings or {},
        )

    return make


def found(comparison, verdict):
    rows = comparison.changes[comparison.changes["verdict"] == verdict]
    return rows[["dataset", "regressor", "quantity"]].to_numpy().tolist()


def test_a_slowdown_of_one_regressor_is_caught(make_run):
    base, slower = make_run(), make_run(slowdown=1 + 0.5 * FIRST)
    comparison = compare_runs(base, [slower], {})
    assert comparison.regressed is True
    assert found(comparison, "regression") == [["d0", "r0", "fit_seconds"]]
    row = comparison.changes.query("verdict == 'regression'").iloc[0]
    assert row["low"] < 50 < row["high"]

    reverse = compare_runs(slower, [base], {})
    assert reverse.regressed is False
    assert found(reverse, "improvement") == [["d0", "r0", "fit_seconds"]]
    assert not compare_runs(base, [slower], {"fit_seconds": 80}).regressed


def test_a_slowdown_of_every_fit_is_caught(make_run):
    assert len(found(compare_runs(make_run(), [make_run(slowdown=1.5)], {}), "regression")) == 6


def test_identical_runs_rarely_raise_an_alarm(make_run):
    rng = np.random.default_rng(2)
    runs = [make_run(drift=0.05, error=rng.normal(1, 0.1, SHAPE)) for _ in range(80)]
    alarms = sum(
        compare_runs(base, [other], {"error": 0}).regressed
        for base, other in zip(runs[::2], runs[1::2], strict=True)
    )
    assert alarms <= 2


def test_drift_of_a_whole_run_is_not_significant(make_run):
    assert not compare_runs(make_run(), [make_run(slowdown=1.1)], {"fit_seconds": 0}).regressed


def test_a_crowded_machine_is_told_from_slower_code(make_run):
    def regressed(slowdown, waited):
        other = make_run(slowdown=slowdown)
        other.results["fit_waited"] = waited
        other.results["fit_seconds"] += waited
        return compare_runs(make_run(), [other], {}).regressed

    assert not regressed(1.0, waited=0.1)
    assert not regressed(1.3, waited=0.3)
    assert regressed(1.3, waited=0.0)
    assert regressed(1.6, waited=0.1)


def test_a_metrics_interval_is_the_paired_one(make_run):
    shape, same = (1, 1, 10), {"measurement": "same"}
    before, after = ERROR[0, 0], ERROR[0, 0] + 0.1 * ERROR[1, 1]
    runs = make_run(shape=shape, **same), make_run(shape=shape, error=after, **same)
    row = compare_runs(runs[0], runs[1:], {}).changes.iloc[0]
    expected = 100 * np.array(stats.ttest_rel(after, before).confidence_interval()) / before.mean()
    assert [row["low"], row["high"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("columns", "tolerances", "regressed"),
    [
        ({"error": ERROR * 1.05}, {}, True),
        ({"error": ERROR * 1.05}, {"error": 10}, False),
        ({"error": ERROR * 1.001}, {}, False),
        ({"error": ERROR * 0.5}, {}, False),
        ({"error": np.where(FIRST, np.inf, ERROR)}, {}, True),
        ({"error": np.nan}, {}, True),
        ({"skill": 1.5 - ERROR}, {}, True),
        ({"skill": 3 - ERROR}, {}, False),
        ({"cover": 0.5}, {}, True),
        ({"cover": 0.5}, {"cover": 50}, False),
        ({"cover": 0.96}, {"cover": 1}, False),
        ({"peak_mb": 80.0}, {}, True),
        ({"peak_mb": 52.0}, {}, False),
    ],
)
def test_what_counts_as_a_regression(make_run, columns, tolerances, regressed):
    comparison = compare_runs(make_run(), [make_run(**columns)], tolerances)
    assert comparison.regressed == regressed


def test_a_step_of_memory_from_zero_is_no_regression(make_run):
    base = make_run(peak_mb=0.0)
    assert not compare_runs(base, [make_run(peak_mb=0.4)], {}).regressed
    assert compare_runs(base, [make_run(peak_mb=40.0)], {}).regressed


def test_one_repeat_cannot_tell(make_run):
    comparison = compare_runs(
        make_run(shape=(1, 1, 1)), [make_run(slowdown=3, shape=(1, 1, 1))], {}
    )
    assert found(comparison, "cannot tell") == [["d0", "r0", "fit_seconds"]]


@pytest.mark.parametrize(
    ("base", "other", "note"),
    [
        ({}, {"hardware": "another"}, "different hardware"),
        ({"measurement": "m"}, {"measurement": "m"}, "the same cached measurement"),
        ({}, {"timed": False}, "only one run is timed"),
        ({"timed": False}, {"timed": False, "jobs": 4}, "untimed, with different jobs"),
        (
            {"timed": False, "slowdown": 0.001},
            {"timed": False, "slowdown": 0.003},
            "untimed and under 1 ms",
        ),
    ],
)
def test_timings_that_cannot_be_compared(make_run, base, other, note):
    comparison = compare_runs(make_run(**base), [make_run(**({"slowdown": 3} | other))], {})
    rows = comparison.changes.query("quantity == 'fit_seconds'")
    assert set(zip(rows["verdict"], rows["note"], strict=True)) == {("not compared", note)}
    assert not comparison.regressed


def test_cells_that_were_ok_are_missed(make_run):
    base, other = make_run(), make_run(status=np.where(FIRST, "timeout", "ok"))
    other = replace(other, results=other.results[:-2].sample(frac=1, random_state=0))
    comparison = compare_runs(base, [other], {})
    assert comparison.regressed
    assert comparison.lost[["dataset", "regressor", "now", "cells"]].to_numpy().tolist() == [
        ["d0", "r0", "timeout", 10],
        ["d1", "r2", "absent", 2],
    ]
    assert not compare_runs(other, [base], {}).regressed


def test_runs_in_which_everything_failed(make_run):
    failed = make_run(status="error")
    assert compare_runs(make_run(), [failed], {}).lost["cells"].sum() == 60
    assert not compare_runs(failed, [failed], {}).regressed


def test_bad_input(make_run):
    with pytest.raises(InputError, match="no matching cells"):
        compare_runs(make_run(), [make_run(point="n=5")], {})
    with pytest.raises(InputError, match="no matching cells"):
        compare_runs(make_run(), [make_run(shape=(0, 0, 0))], {})
    with pytest.raises(InputError, match="did you mean 'fit_seconds'"):
        compare_runs(make_run(), [make_run()], {"fit_second": 5})
    with pytest.raises(InputError, match="0 percent or more"):
        compare_runs(make_run(), [make_run()], {"error": -1})


def test_several_runs_share_one_table_and_labels_stay_text(make_run):
    def run(name, numpy, **columns):
        environment = {"python": "3.12", "libraries": {"numpy": numpy}}
        regressor = np.array(["[bold]x", "[/red]", "回帰" * 30])[:, None]
        return make_run(name, settings={"environment": environment}, regressor=regressor, **columns)

    others = [run("a/out", "2.0", slowdown=1 + FIRST), run("[b]/out", "1.26", error=ERROR / 2)]
    comparison = compare_runs(run("base", "2.0"), others, {})
    assert comparison.differences.to_numpy().tolist() == [
        ["[b]/out", "libraries.numpy", "2.0", "1.26"]
    ]
    assert found(comparison, "regression") == [["d0", "[bold]x", "fit_seconds"]]
    assert set(comparison.changes.query("verdict == 'improvement'")["run"]) == {"[b]/out"}


@pytest.mark.parametrize(
    ("only", "quantities"),
    [("accuracy", {"error", "skill", "cover"}), ("cost", {*COSTS})],
)
def test_only_one_aspect(make_run, only, quantities):
    def compared(**columns):
        return compare_runs(make_run(), [make_run(**columns)], {"error": 1, "peak_mb": 5}, only)

    assert set(compared().changes["quantity"]) == quantities
    assert compared(slowdown=3).regressed == (only == "cost")
    assert compared(error=2 * ERROR).regressed == (only == "accuracy")
    assert compared(status="error").regressed
    with pytest.raises(InputError, match="'accuracy' or 'cost'"):
        compare_runs(make_run(), [make_run()], only="speed")


def test_a_positive_quantity_falls_by_no_more_than_all_of_it(make_run):
    wild, shape = np.array([0.1, 0.2, 30.0]), (1, 1, 3)
    base = make_run(shape=shape, error=wild, peak_mb=10 * wild)
    other = make_run(shape=shape, error=0.05, peak_mb=0.5)
    rows = compare_runs(base, [other]).changes.set_index("quantity").loc[["error", "peak_mb"]]
    assert rows["change"].tolist() == pytest.approx([100 * (0.05 / wild.mean() - 1)] * 2)
    assert rows["low"].tolist() == [-100, -100]


def test_a_metric_that_is_no_ratio_changes_by_a_difference(make_run):
    scatter = np.resize([1e-3, -1e-3], 10)
    now = {"density": scatter - 0.5, "skill": 1.5 - ERROR + scatter, "cover": 0.99 + scatter}
    density = {"best": "low", "ranked": True, "bounds": (None, None), "margin": 0.02}
    base, other = (
        replace(run, metrics=METRICS | {"density": density})
        for run in (make_run(density=0.01), make_run(**now))
    )
    rows = compare_runs(base, [other]).changes.groupby("quantity").first()
    rows = rows.loc[["density", "skill", "cover"]]
    assert rows[["change", "low", "high"]].isna().all(axis=None)
    assert rows["difference"].tolist() == pytest.approx([-0.51, -0.5, -0.01])
    assert rows["verdict"].tolist() == ["improvement", "regression", "improvement"]


def test_the_interval_of_a_metric_that_is_best_when_high(make_run):
    shape, same = (1, 1, 10), {"measurement": "same"}
    before, after = 2 - ERROR[0, 0], 2 - ERROR[0, 0] - 0.1 * ERROR[1, 1]
    runs = make_run(shape=shape, **same), make_run(shape=shape, skill=after, **same)
    row = compare_runs(runs[0], runs[1:]).changes.set_index("quantity").loc["skill"]
    expected = stats.ttest_rel(after, before).confidence_interval()
    assert [row["difference_low"], row["difference_high"]] == pytest.approx(list(expected))
