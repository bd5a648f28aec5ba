"""How well a regressor predicts, in the units of the dataset's target."""

from __future__ import annotations

import math

import numpy as np

from bench.contracts import Array, metric


def _root_mean_square(errors: Array) -> float | None:
    return math.sqrt(np.square(errors).mean()) if errors.size else None


@metric(bounds=(0, None))
def mae(y: Array, mean: Array) -> Array:
    """Mean absolute error on the test rows."""
    return np.asarray(np.abs(y - mean))


@metric(bounds=(0, None), root=True)
def rmse(y: Array, mean: Array) -> Array:
    """Root mean squared error on the test rows."""
    return np.asarray(np.square(y - mean))


@metric(best="high", bounds=(None, 1))
def r2(y: Array, mean: Array) -> float | None:
    """Share of the test targets' variance that is explained; empty where they do not vary."""
    if y.min() == y.max():
        return None
    return float(1 - np.square(y - mean).mean() / y.var())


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
