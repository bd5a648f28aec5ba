"""Target encoding: a category of many levels as one number, how far each moves the target.

The effects are those of a random-intercept model, fitted by turns with a `RoughFit` of the other
columns. A level of few rows is drawn towards 0, which is also the effect of an unknown level.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.contracts import Array
from bench.data.rough_fit import RoughFit

_FOLDS = 10
_TURNS = 3


@dataclass(frozen=True)
class TargetEncoding:
    of_levels: Array
    of_training_rows: Array
    """Each from the other folds' rows. With its own target in it, a model would overrate it."""


def target_encodings(
    categories: Sequence[Array], others: Array, y: Array, units: Array
) -> list[TargetEncoding]:
    """Each category numbers the training rows' levels from 0. A unit's rows share a fold."""
    distinct, unit = np.unique(units, return_inverse=True)
    folds = np.random.default_rng(0).permutation(len(distinct))[unit] % _FOLDS
    shares = np.zeros((len(categories), len(y)))
    targets = shares.copy()
    for _ in range(_TURNS):
        rest = y - shares.sum(axis=0)
        left = rest - RoughFit(others, rest, curved=True).predict(others)
        for k, levels in enumerate(categories):
            targets[k] = left + shares[k]
            shares[k] = _effects(levels, targets[k], levels.max() + 1)[levels]
            left = targets[k] - shares[k]
    return [_cross_fitted(*pair, folds) for pair in zip(categories, targets, strict=True)]


def _cross_fitted(levels: Array, target: Array, folds: Array) -> TargetEncoding:
    count, of_rows = levels.max() + 1, np.zeros(len(target))
    for fold in np.unique(folds):
        if not (held := folds == fold).all():
            of_rows[held] = _effects(levels[~held], target[~held], count)[levels[held]]
    return TargetEncoding(_effects(levels, target, count), of_rows)


def _effects(levels: Array, target: Array, count: int) -> Array:
    """A level's sum over n + σ²/τ², with the variances within and between levels from ANOVA."""
    target = target - target.mean()
    sizes, sums = np.bincount(levels, minlength=count), np.bincount(levels, target, count)
    present = np.count_nonzero(sizes)
    between = np.sum(sums**2 / np.maximum(sizes, 1))
    within = (target @ target - between) / max(len(target) - present, 1)
    spread = (between - (present - 1) * within) / max(len(target) - sizes @ sizes / len(target), 1)
    # Levels that seem all alike keep a small effect, so that every fold's column is on one scale.
    ratio = within / max(spread, within / 100, np.finfo(float).tiny)
    return np.asarray(sums / np.maximum(sizes + ratio, 1))
