"""The predictive distribution, beside SciPy's own normal and t."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bench_scratch.auto.mixture import Mixture, Shape

rng = np.random.default_rng(0)
WEIGHTS = np.outer([0.7, 0.3], [0.5, 0.4, 0.1])
MEANS, STDS = 5 * rng.normal(size=(4, 2, 3)), rng.lognormal(0, 2, size=(4, 2, 3))
MIXTURE = Mixture(WEIGHTS, MEANS, STDS)


def by_scipy(read):
    def component(k, j):
        mean, std = MEANS[:, k, j], STDS[:, k, j]
        return stats.t(4, mean, std / 2**0.5) if j == 2 else stats.norm(mean, std)

    return sum(WEIGHTS[k, j] * read(component(k, j)) for k, j in np.ndindex(2, 3))


def test_density_and_moments():
    y = 10 * rng.normal(size=(5, 4))
    assert_allclose(MIXTURE.pdf(y), by_scipy(lambda each: each.pdf(y)))
    assert_allclose(MIXTURE.cdf(y), by_scipy(lambda each: each.cdf(y)))
    assert_allclose(MIXTURE.mean(), mean := by_scipy(lambda each: each.mean()))
    assert_allclose(MIXTURE.var(), by_scipy(lambda each: each.moment(2)) - mean**2)


def test_quantiles():
    levels = np.array([1e-6, 0.025, 0.3, 0.5, 0.9, 1 - 1e-6])[:, None]
    quantiles = MIXTURE.ppf(levels)
    assert_allclose(by_scipy(lambda each: each.cdf(quantiles)), levels.repeat(4, 1), rtol=1e-5)
    assert_allclose(MIXTURE.ppf([0, 1, 2, 0.5]), [-np.inf, np.inf, np.nan, MIXTURE.median()[3]])


def test_draws():
    levels = MIXTURE.cdf(MIXTURE.rvs((500, 4), random_state=0))
    assert stats.kstest(levels.ravel(), "uniform").pvalue > 0.01


@pytest.mark.parametrize("truth", [stats.norm(), stats.t(3), stats.skewnorm(6)])
def test_a_shape_comes_close_to_the_true_density(truth):
    errors, new = truth.rvs((2, 3000), random_state=0)
    shape, zeros = Shape.of(errors[:, None], np.ones(1)), np.zeros(len(new))
    found = shape.around(zeros[:, None], np.ones(1), zeros + 1, errors.mean(), zeros)
    assert_allclose(found.mean(), errors.mean())
    assert found.logpdf(new).mean() > truth.logpdf(new).mean() - 0.03
