"""The row-by-row test, against closed forms and through whole runs.

The runs are a quick version of tests/benchmarks/test_calibration.py.
"""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bench
from bench.analysis.rows import Contrast, paired_gap, persistence

PATH = Path(__file__).parents[1] / "benchmarks" / "equals.py"
EQUALS = runpy.run_path(str(PATH))
DIFFERENCE = Contrast(as_ratio=False)


def gap_of(own, other, clusters=None, shuffles=1, contrast=DIFFERENCE):
    clusters = np.arange(len(own)) if clusters is None else clusters
    folds = (np.split(each, 5) * shuffles for each in (own, other, clusters))
    return paired_gap(*folds, "kfold", contrast)


def losses(rows=1000):
    """Every fold has the same, so that the fits add no scatter of their own."""
    return np.tile(np.random.default_rng(0).chisquare(1, (2, rows // 5)), 5)


def test_the_gap_is_that_of_the_pooled_scores():
    own, other = losses()
    assert gap_of(own, other).mean == pytest.approx((own - other).mean())
    ratio = gap_of(own, other, contrast=Contrast(as_ratio=True, root=True)).mean
    assert ratio == pytest.approx(np.log(own.mean() ** 0.5 / other.mean() ** 0.5))


def test_its_standard_error_is_a_little_above_that_of_a_paired_t_test():
    own, other = losses()
    gap = gap_of(own, other)
    assert 1 < gap.standard_error / stats.sem(own - other) < 1.1
    assert gap.freedom == pytest.approx(999)


def test_testing_the_same_rows_again_adds_no_certainty():
    assert gap_of(*losses(), shuffles=4) == pytest.approx(gap_of(*losses()))


def test_copies_of_a_row_count_as_one():
    own, other = losses()
    copied = (each.repeat(7) for each in (own, other, np.arange(1000)))
    assert gap_of(*copied) == pytest.approx(gap_of(own, other))


def test_a_gap_that_belongs_to_the_fits_is_judged_by_their_number():
    by_fit = np.array([0.3, -0.1, 0.2, 0.5, 0.1])
    gap = gap_of(1 + by_fit.repeat(2000), np.ones(10_000))
    assert gap.standard_error == pytest.approx(stats.sem(by_fit), rel=0.06)
    assert gap.freedom == pytest.approx(4, abs=0.01)


def test_no_gap_without_predictions_or_from_one_fit_or_cluster():
    rows = np.arange(3.0)
    assert paired_gap([rows, None], [rows] * 2, [rows] * 2, "kfold", DIFFERENCE) is None
    assert paired_gap([rows**2], [rows], [rows], "kfold", DIFFERENCE) is None
    assert gap_of(*losses(), clusters=np.zeros(1000)) is None


def test_persistence_is_that_of_an_autoregression():
    noise = np.random.default_rng(0).normal(size=20_000)
    series = np.convolve(noise, 0.5 ** np.arange(30), "valid")
    assert persistence(series) == pytest.approx(1.5 / 0.5, rel=0.05)
    assert persistence(noise) == pytest.approx(1, abs=0.05)


def run(project, *arguments):
    return bench.run(EQUALS["suite"](*arguments), report=False)


@pytest.mark.parametrize("kind", EQUALS["KINDS"])
def test_equals_are_seldom_called_worse(project, kind):
    done = run(project, kind, 60, 12, EQUALS["PAIRS"])
    alarms = sum(12 * EQUALS["called_worse"](done, pair) for pair in EQUALS["PAIRS"])
    assert alarms <= stats.binom.isf(0.05, 48, 0.05)


def test_a_tenth_more_error_is_found_in_200_rows(project):
    done = run(project, "Gaussian", 200, 20, EQUALS["UNEQUAL"])
    assert EQUALS["called_worse"](done, "10% worse") >= 0.85
