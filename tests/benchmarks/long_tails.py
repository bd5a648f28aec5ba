"""Tables without a mistake, whose columns are skewed, bounded or now and then extreme."""

import numpy as np
from scipy.special import expit


def _plane(X, rng):
    return 2 * X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=len(X))


def _by_target(function):
    def draw(rng, rows):
        X = rng.normal(size=(rows, 4))
        return X, np.asarray(function(rng, X[:, 0], X[:, 1], rng.normal(size=rows)), float)

    return draw


def _by_features(function):
    """A plane, beside two useless columns of another kind."""

    def draw(rng, rows):
        X = np.column_stack([rng.normal(size=(rows, 2)), function(rng, (rows, 2))])
        return X, _plane(X, rng)

    return draw


def _share(rng, a, b, noise):
    mean = expit(1.5 * a + b)
    return rng.beta(20 * mean, 20 * (1 - mean)).round(3)


def plane_of_skewed_features(rng, rows):
    X = rng.lognormal(size=(rows, 4))
    return X, 3 + _plane(X, rng)


def power_law(rng, rows):
    X = rng.lognormal(0, 0.7, (rows, 4))
    return X, X[:, 0] ** 1.5 * X[:, 1] * rng.lognormal(0, 0.2, rows)


def rare_flag(rng, rows):
    X = rng.normal(size=(rows, 4))
    X[:, 2] = np.arange(rows) < rng.integers(1, 4)
    return X, 10 + _plane(X, rng) + 50 * X[:, 2]


def real_extreme(rng, rows):
    X = rng.normal(size=(rows, 4))
    X[0, 0] = 40
    return X, _plane(X, rng)


TABLES = {
    "plane": _by_target(lambda rng, a, b, e: 2 * a + b + 0.5 * e),
    "positive plane": _by_target(lambda rng, a, b, e: 20 + 2 * a + b + 0.5 * e),
    "heavy noise": _by_target(lambda rng, a, b, e: 2 * a + b + rng.standard_t(3, len(e))),
    "log-normal": _by_target(lambda rng, a, b, e: np.exp(1.5 * a + 0.8 * b + 0.5 * e)),
    "mildly log-normal": _by_target(lambda rng, a, b, e: np.exp(0.4 * a + 0.3 * b + 0.2 * e)),
    "shifted log-normal": _by_target(lambda rng, a, b, e: np.exp(a + 0.4 * e) - 3),
    "wavy log-normal": _by_target(lambda rng, a, b, e: np.exp(np.sin(2 * a) + 0.3 * e)),
    "Pareto": _by_target(lambda rng, a, b, e: np.exp(a / 2) * (1 + rng.pareto(2, len(e)))),
    "gamma": _by_target(lambda rng, a, b, e: rng.exponential(np.exp(0.7 * a))),
    "counts": _by_target(lambda rng, a, b, e: rng.poisson(np.exp(0.5 + 0.8 * a + 0.4 * b))),
    "zero-inflated": _by_target(
        lambda rng, a, b, e: (rng.random(len(e)) < expit(a - 1)) * np.exp(2 + 0.6 * (b + e))
    ),
    "share": _by_target(_share),
    "log-normal features": _by_features(lambda rng, shape: rng.lognormal(0, 1.5, shape)),
    "Pareto features": _by_features(lambda rng, shape: rng.pareto(1.2, shape)),
    "zero-inflated features": _by_features(
        lambda rng, shape: rng.negative_binomial(0.15, 0.3, shape)
    ),
    "plane of skewed features": plane_of_skewed_features,
    "power law": power_law,
    "rare flag": rare_flag,
    "real extreme": real_extreme,
}


def drawn(name, rows, seed=0):
    return TABLES[name](np.random.default_rng([seed, rows]), rows)
