"""How well a regressor predicts, in the units of the dataset's target."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from bench.contracts import Array, Curved, metric

NORMAL_975 = 1.959963984540054
"""The standard normal's 97.5% quantile."""


def _root_mean_square(errors: Array) -> float | None:
    return math.sqrt(np.square(errors).mean()) if errors.size else None


@metric(bounds=(0, None))
def mae(y: Array, mean: Array) -> float:
    """Mean absolute error on the test rows."""
    return float(np.abs(y - mean).mean())


@metric(bounds=(0, None))
def rmse(y: Array, mean: Array) -> float | None:
    """Root mean squared error on the test rows."""
    return _root_mean_square(y - mean)


@metric(best="high", bounds=(None, 1))
def r2(y: Array, mean: Array) -> float | None:
    """Share of the test targets' variance that is explained; empty where they do not vary."""
    if y.min() == y.max():
        return None
    return float(1 - np.square(y - mean).mean() / y.var())


@metric(bounds=(None, None), margin=0.02)  # what a 2% larger error costs, in nats
def nlpd(y: Array, mean: Array, std: Array, curved: Curved | None = None) -> float | None:
    """Mean negative log density of the test targets under the predictions, in nats."""
    if curved is not None and np.isfinite(densities := curved.log_density(y)).all():
        return float(-densities.mean())
    certain = std == 0
    if certain.any():
        # A point mass has no density. Leaving a certain miss empty would hide the worst answer.
        return math.inf if (y != mean)[certain].any() else None
    z = (y - mean) / std
    return float((0.5 * z * z + np.log(std)).mean() + 0.5 * math.log(2 * math.pi))


@metric(bounds=(0, None))
def crps(y: Array, mean: Array, std: Array, curved: Curved | None = None) -> float:
    """Continuous ranked probability score of the predictions; MAE when they are certain.

    For a Gaussian, with z = |y - mean| / (σ√2): |y - mean| erf(z) + σ (√2 exp(-z²) - 1) / √π.
    """
    if curved is not None:
        return _crps_by_quantiles(y, curved)
    error = np.abs(y - mean)
    with np.errstate(over="ignore"):
        z = np.divide(error, std * math.sqrt(2), out=np.full(error.shape, np.inf), where=std != 0)
        spread = std * (math.sqrt(2) * np.exp(-z * z) - 1) / math.sqrt(math.pi)
    erf = np.fromiter(map(math.erf, z.tolist()), float, z.size)  # SciPy's is slow to import
    return float((error * erf + spread).mean())


def _crps_by_quantiles(y: Array, curved: Curved) -> float:
    """2 ∫ (p - [y < qₚ]) (y - qₚ) dp, in even steps of z, where p = Φ(z)."""
    normal, step, total = NormalDist(), 0.05, 0.0
    for z in np.arange(-7, 7, step).tolist():
        level = normal.cdf(z)
        miss = y - curved.quantile(level)
        total += float(((level - (miss < 0)) * miss).mean()) * normal.pdf(z)
    return 2 * step * total


@metric(best=0.95, ranked=False, bounds=(0, 1))
def coverage95(y: Array, mean: Array, std: Array, curved: Curved | None = None) -> float:
    """Share of the test targets inside the central 95% predictive interval."""
    if curved is not None:
        return curved.share_inside(y, 0.95)
    return float((np.abs(y - mean) <= NORMAL_975 * std).mean())


@metric(ranked=False, bounds=(0, None))
def train_rmse(y_train: Array, train_mean: Array) -> float | None:
    """Root mean squared error on the training rows."""
    return _root_mean_square(y_train - train_mean)


@metric(ranked=False, bounds=(0, None))
def rmse_inside(y: Array, mean: Array, inside: Array) -> float | None:
    """RMSE on the test rows whose every feature is within the training range."""
    return _root_mean_square((y - mean)[inside])


@metric(ranked=False, bounds=(0, None))
def rmse_outside(y: Array, mean: Array, inside: Array) -> float | None:
    """RMSE on the test rows with a feature outside the training range."""
    return _root_mean_square((y - mean)[~inside])
