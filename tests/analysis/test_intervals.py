import numpy as np
import pytest
from scipy import stats

from bench.analysis.intervals import summarize


def coverage(summary, truth):
    return ((summary["low"] <= truth) & (truth <= summary["high"])).mean()


def test_interval_is_students(make_results):
    values = np.random.default_rng(0).normal(size=7)
    row = summarize(make_results((1, 1, 7), score=values), ["score"]).iloc[0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (row["mean"], row["low"], row["high"]) == pytest.approx((values.mean(), *expected))


def test_overlapping_splits_widen_the_interval_by_nadeau_and_bengios_factor(make_results):
    results = make_results((2, 1, 10), score=np.arange(10.0), overlap=[[[0.0]], [[0.25]]])
    fresh, split = summarize(results, ["score"]).eval("high - low")
    assert split / fresh == pytest.approx(np.sqrt(1 + 10 * 0.25))


def test_failed_cells_are_counted_but_not_averaged(make_results):
    results = make_results((1, 1, 3), score=[1.0, 50.0, np.nan], status=["ok", "error", "timeout"])
    row = summarize(results, ["score"]).iloc[0]
    assert (row["mean"], row["count"], row["cells"]) == (1.0, 1, 3)
    assert np.isnan([row["low"], row["high"]]).all()


def test_costs_are_kept_apart_by_hardware_and_metrics_are_pooled(make_results):
    results = make_results(
        (1, 1, 5),
        score=[1, 2, 3, 4, np.nan],
        fit_seconds=[1, 1, 9, 9, np.nan],
        hardware=["a", "a", "b", "b", ""],
        status=["ok"] * 4 + ["skipped"],
    )
    summary = summarize(results, ["score", "fit_seconds"])
    assert summary[["quantity", "hardware", "mean", "cells"]].to_numpy().tolist() == [
        ["score", "", 2.5, 5],
        ["fit_seconds", "a", 1.0, 3],
        ["fit_seconds", "b", 9.0, 2],
    ]


def test_constant_infinite_and_huge_values(make_results):
    score = [[2.0, 2.0], [1.0, np.inf], [np.inf, -np.inf], [1e300, -1e300]]
    summary = summarize(make_results((1, 4, 2), score=score), ["score"])
    np.testing.assert_array_equal(summary["mean"], [2.0, np.inf, np.nan, 0.0])
    np.testing.assert_array_equal(summary["low"], [2.0, np.nan, np.nan, np.nan])


def test_no_cells_give_no_rows(make_results):
    assert summarize(make_results((0, 0, 0), score=1.0), ["score"])["mean"].empty


@pytest.mark.parametrize("power", [1, 2], ids=["mae", "rmse"])
def test_coverage_over_fresh_draws(make_results, power):
    errors = np.abs(np.random.default_rng(1).normal(size=(2000, 1, 10, 200)))
    score = (errors**power).mean(axis=-1) ** (1 / power)
    summary = summarize(make_results(score.shape, score=score), ["score"])
    assert 0.93 <= coverage(summary, score.mean()) <= 0.97


def test_coverage_over_splits_of_one_table(make_results):
    rng = np.random.default_rng(2)
    tables = np.repeat(rng.normal(size=(1000, 1, 1, 250)), 10, axis=2)
    train, test = np.split(rng.permuted(tables, axis=-1), [200], axis=-1)
    score = np.sqrt(((test - train.mean(axis=-1, keepdims=True)) ** 2).mean(axis=-1))
    corrected, naive = (
        coverage(summarize(make_results(score.shape, s=score, overlap=share), ["s"]), score.mean())
        for share in (50 / 200, 0.0)
    )
    assert naive < 0.85
    assert 0.92 <= corrected <= 0.98
