import numpy as np
from scipy import stats

from bench_sklearn.forest import QuantileForest

LEVELS = np.array([0.025, 0.25, 0.5, 0.9])


def test_it_finds_each_groups_own_quantiles():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=20_000)
    y = np.where(x, rng.exponential(size=len(x)), rng.normal(5, 2, len(x)))
    model = QuantileForest(n_estimators=5, random_state=0).fit(x[:, None], y)
    expected = [stats.norm(5, 2).ppf(LEVELS), stats.expon.ppf(LEVELS)]
    np.testing.assert_allclose(model.predict_quantiles([[0], [1]], LEVELS), expected, atol=0.1)


def test_its_quantiles_follow_meinshausens_weights():
    rng = np.random.default_rng(0)
    X, y, new = rng.random((60, 2)), rng.normal(size=60), rng.random((7, 2))
    model = QuantileForest(n_estimators=9, random_state=0).fit(X, y)
    together = model.forest_.apply(new)[:, None] == model.forest_.apply(X)
    weights = (together / together.sum(axis=1, keepdims=True)).mean(axis=2)
    for own, quantiles in zip(weights, model.predict_quantiles(new, LEVELS), strict=True):
        assert np.all(own @ (y[:, None] < quantiles) <= LEVELS + 1e-12)
        assert np.all(own @ (y[:, None] <= quantiles) >= LEVELS - 1e-12)
