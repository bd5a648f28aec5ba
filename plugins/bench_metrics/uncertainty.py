"""How good a regressor's predictive distributions are. Most give each test row's value."""

from __future__ import annotations

import numpy as np

from bench.contracts import Array, PredictiveDistribution, metric

DECILES = tuple(k / 10 for k in range(1, 10))


@metric(bounds=(None, None), margin=0.02)  # what a 2% larger error costs, in nats
def nlpd(y: Array, distribution: PredictiveDistribution) -> Array | None:
    """Mean negative log density of the test targets, in nats; empty without a density."""
    if (density := distribution.log_density(y)) is None:
        return None
    # A point mass has no density. Leaving a certain miss empty would hide the worst answer.
    if (density == -np.inf).any():
        return np.where(density == np.inf, 0, -density)
    return None if (density == np.inf).any() else -density


@metric(bounds=(0, None))
def crps(y: Array, distribution: PredictiveDistribution) -> Array:
    """Continuous ranked probability score of the predictions; MAE when they are certain."""
    return distribution.crps(y)


@metric(bounds=(0, None))
def pinball(y: Array, distribution: PredictiveDistribution) -> Array:
    """Pinball loss of the predicted quantiles, averaged over the levels 0.1, 0.2, ..., 0.9."""
    misses = np.array([y - distribution.quantile(level) for level in DECILES])
    return np.asarray(((np.array(DECILES)[:, None] - (misses < 0)) * misses).mean(axis=0))


@metric(bounds=(0, None))
def interval_score95(y: Array, distribution: PredictiveDistribution) -> Array:
    """Width of the central 95% interval, plus 40 times any miss (Gneiting and Raftery, 2007)."""
    low, high = distribution.interval(0.95)
    return np.asarray(high - low + 2 / 0.05 * (np.maximum(low - y, 0) + np.maximum(y - high, 0)))


@metric(best=0.95, ranked=False, bounds=(0, 1))
def coverage95(y: Array, distribution: PredictiveDistribution) -> Array:
    """Share of the test targets inside the central 95% predictive interval."""
    low, high = distribution.interval(0.95)
    return np.asarray((low <= y) & (y <= high), float)


@metric(ranked=False, bounds=(0, None))
def width95(distribution: PredictiveDistribution) -> Array:
    """Mean width of the central 95% predictive interval."""
    low, high = distribution.interval(0.95)
    return np.asarray(high - low)


@metric(ranked=False, bounds=(0, 1))
def calibration_error(y: Array, distribution: PredictiveDistribution) -> float:
    """Mean distance of each decile's level from the share of the test targets below it.

    A target that equals its quantile may count on either side, so counts can be calibrated too.
    """
    quantiles = np.array([distribution.quantile(level) for level in DECILES])
    below, up_to = (y < quantiles).mean(axis=1), (y <= quantiles).mean(axis=1)
    return float(np.abs(np.clip(DECILES, below, up_to) - DECILES).mean())
