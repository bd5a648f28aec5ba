from importlib.metadata import entry_points

import numpy as np
import pytest
from sklearn import metrics

from bench.contracts import NEEDS
from bench_metrics import recovery


def test_shipped_metrics_declare_known_needs_and_whether_they_rank():
    points = entry_points(group="bench.metrics")
    shipped = {each.name: each.load() for each in points if each.module.startswith("bench_metrics")}
    assert all(set(metric.needs) <= set(NEEDS) for metric in shipped.values())
    unranked = {name for name, metric in shipped.items() if not metric.ranked}
    assert unranked == {
        "train_rmse",
        "coverage95",
        "rmse_inside",
        "rmse_outside",
        "width95",
        "calibration_error",
    }


@pytest.mark.parametrize("seed", range(10))
def test_auc_and_f1_equal_scikit_learns_with_ties(seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation([0.9, 0.1, 1e-11, 0, 0, 0, 0, 0])
    scores = rng.integers(0, 4, 8).astype(float)
    expected = pytest.approx(metrics.roc_auc_score(truth > 0, scores))
    assert recovery.native_auc(scores, truth) == expected
    assert recovery.relevance_auc(scores, truth) == expected
    f1 = metrics.f1_score(truth > 0, scores > 1)
    assert recovery.selection_f1(scores > 1, truth) == pytest.approx(f1)


def test_a_share_made_by_rounding_is_not_relevant():
    assert recovery.selection_f1(np.array([True, False]), np.array([1, 1e-17])) == 1


def test_ranking_needs_both_kinds_of_feature():
    scores = np.array([1.0, 2.0])
    assert recovery.native_auc(scores, np.array([0.5, 0.5])) is None
    assert recovery.native_auc(scores, np.zeros(2)) is None
    assert recovery.selection_f1(scores > 1, np.zeros(2)) is None


@pytest.mark.parametrize(
    ("effect", "truth", "expected"),
    [
        ([0.5, 0.5, 0], [0.5, 0.5, 0], 0),
        ([0.5, 0.25, 0.25], [0.5, 0.5, 0], 0.25),
        ([0, 0, 1], [0.5, 0.5, 0], 1),
        ([0, 0, 0], [0.5, 0.5, 0], 1),
        ([1, 0, 0], [0, 0, 0], None),
    ],
)
def test_relevance_error(effect, truth, expected):
    assert recovery.relevance_error(np.array(effect), np.array(truth)) == expected


@pytest.mark.parametrize(
    ("weights", "digits"),
    [
        ([1000.001, -2, 0], 6),
        ([1000.001, -2.002, 0], 3),
        ([1000, -2, 1e-4], 4),
        ([1000, 2, 0], 0),
        ([np.nan, -2, 0], 0),
        ([1000, -2, 0], 15.65),
    ],
)
def test_weight_digits_are_those_of_the_worst_weight(weights, digits):
    found = recovery.weight_digits(np.array(weights), np.array([1000.0, -2, 0]))
    assert found == pytest.approx(digits, abs=0.01)
