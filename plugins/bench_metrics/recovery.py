"""How well a regressor recovers the true weights and the features that matter."""

from __future__ import annotations

import math

import numpy as np

from bench.contracts import Array, metric

EPSILON = float(np.finfo(float).eps)


def _relevant(truth: Array) -> Array:
    """However small a true share is, it counts, unless rounding alone could have made it."""
    return np.asarray(truth > 4 * EPSILON * truth.max())


def _area_under_roc(scores: Array, truth: Array) -> float | None:
    """The chance that a relevant feature outscores an irrelevant one; a tie counts a half."""
    relevant = _relevant(truth)
    hits, misses = scores[relevant], np.sort(scores[~relevant])
    if not hits.size or not misses.size or np.isnan(scores).any():
        return None
    beaten, beaten_or_tied = misses.searchsorted(hits, "left"), misses.searchsorted(hits, "right")
    return float((beaten + beaten_or_tied).mean() / (2 * misses.size))


@metric(best="high", bounds=(0, -math.log10(EPSILON)))
def weight_digits(weights: Array, true_weights: Array) -> float:
    """Correct digits of the worst weight, from 0 to 15.7.

    This is -log10 of the relative error, or of the absolute error where the true weight is 0.
    """
    scale = np.where(true_weights == 0, 1.0, np.abs(true_weights))
    worst = float((np.abs(weights - true_weights) / scale).max())
    return -math.log10(max(worst, EPSILON)) if worst < 1 else 0.0


@metric(bounds=(0, 1))
def relevance_error(effect: Array, truth: Array) -> float | None:
    """Half the summed distance between the model's effect shares and the true ones, from 0 to 1.

    A model that predicts a constant scores 1. Empty where the true function is constant.
    """
    if not truth.any():
        return None
    return float(np.abs(effect - truth).sum() / 2) if effect.any() else 1.0


@metric(best="high", bounds=(0, 1))
def relevance_auc(effect: Array, truth: Array) -> float | None:
    """How well the effect shares rank relevant features above irrelevant ones; 0.5 is chance."""
    return _area_under_roc(effect, truth)


@metric(best="high", bounds=(0, 1))
def native_auc(native: Array, truth: Array) -> float | None:
    """How well the model's own relevances rank relevant features above irrelevant ones."""
    return _area_under_roc(native, truth)


@metric(best="high", bounds=(0, 1))
def selection_f1(selected: Array, truth: Array) -> float | None:
    """F1 of the kept features against the relevant ones; empty where none is relevant."""
    relevant = _relevant(truth)
    if not relevant.any():
        return None
    return float(2 * np.count_nonzero(selected[relevant]) / (selected.sum() + relevant.sum()))
