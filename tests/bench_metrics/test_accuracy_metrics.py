import numpy as np
import pytest
from scipy import integrate, stats
from sklearn import metrics

from bench.protocol.predictive import Predictive
from bench_metrics import accuracy, uncertainty

gaussian = Predictive.gaussian
RNG = np.random.default_rng(0)
Y, MEAN, STD = RNG.normal(5, 3, 40), RNG.normal(5, 3, 40), RNG.uniform(0.5, 4, 40)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (accuracy.mae, metrics.mean_absolute_error),
        (accuracy.rmse, metrics.root_mean_squared_error),
        (accuracy.train_rmse, metrics.root_mean_squared_error),
        (accuracy.r2, metrics.r2_score),
    ],
)
def test_point_metrics_equal_scikit_learns(ours, theirs):
    assert ours(Y, MEAN) == pytest.approx(theirs(Y, MEAN), rel=1e-12)


def test_r2_is_empty_for_a_constant_target():
    assert accuracy.r2(np.full(7, 0.1), np.arange(7.0)) is None


def test_nlpd_is_the_gaussian_log_density():
    assert uncertainty.nlpd(Y, gaussian(MEAN, STD)) == pytest.approx(
        -stats.norm.logpdf(Y, MEAN, STD).mean()
    )


def test_crps_equals_its_defining_integral():
    def integral(y, mean, std):
        below = integrate.quad(lambda t: stats.norm.cdf(t, mean, std) ** 2, y - 60, y)[0]
        return below + integrate.quad(lambda t: stats.norm.sf(t, mean, std) ** 2, y, y + 60)[0]

    expected = np.mean([integral(*row) for row in zip(Y[:4], MEAN[:4], STD[:4], strict=True)])
    assert uncertainty.crps(Y[:4], gaussian(MEAN[:4], STD[:4])) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("std", [0.0, 1e-300])
def test_crps_of_certain_predictions_is_the_mae(std):
    mean = np.where(np.arange(40) < 5, Y, MEAN)
    assert uncertainty.crps(Y, gaussian(mean, np.full(40, std))) == pytest.approx(
        accuracy.mae(Y, mean)
    )


def test_coverage_counts_targets_in_the_central_interval():
    low, high = stats.norm.interval(0.95, MEAN, STD)
    assert uncertainty.coverage95(Y, gaussian(MEAN, STD)) == np.mean((low <= Y) & (high >= Y))
    assert uncertainty.coverage95.best == 0.95


def test_rmse_is_split_at_the_training_range():
    y, mean, inside = np.zeros(3), np.array([3.0, 1.0, 7.0]), np.array([True, False, False])
    assert accuracy.rmse_inside(y, mean, inside) == 3
    assert accuracy.rmse_outside(y, mean, inside) == 5
    assert accuracy.rmse_inside(y, mean, np.zeros(3, bool)) is None
    assert accuracy.rmse_outside(y, mean, np.ones(3, bool)) is None
