"""The search for the most probable set of features."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from bench_scratch import linalg
from bench_scratch.ard.design import Design
from bench_scratch.ard.pairs import Pairs, similar_pairs
from bench_scratch.ard.selection import COLLINEAR, SMALLEST_RESIDUAL, Selection

PATIENCE = 8.0
"""How far the deviance may rise above its best, in thresholds, with as many features as rows."""
NEGLIGIBLE_DEVIANCE = 12.0
"""A set this far behind the best has odds of 1 in 400."""


@dataclass(frozen=True)
class Trial:
    """A set of features that the search has passed through."""

    deviance: float
    features: list[int]
    residual: float


def select(design: Design) -> Selection:
    """Add features and drop them, in turn, until no more probable set turns up."""
    selection = Selection(design)
    best = _trial(selection)
    if design.allows_full_fit:
        selection.add_all(_indispensable(design, selection.threshold))
    best = _descend(selection, best)
    if design.is_wide or (design.is_crowded and design.allows_full_fit):
        pairs = similar_pairs(design)
        while _add_pair(selection, pairs):
            before, best = best, _descend(selection, best)
            if set(best.features) == set(before.features):  # The gain was only rounding.
                break
    return selection


def doubt(selection: Selection) -> float:
    """The factor on the squared error for the chance that the weakest features are false.

    If a smaller set is the truth, the residual is really larger by some Δ, and what the others
    fitted was noise, which adds Δ again. This averages that over the sets by their probability.
    """
    best = _trial(selection)
    trials = [best, *_shrink(selection, best)]
    odds = [math.exp(0.5 * (best.deviance - trial.deviance)) for trial in trials]
    factors = [2.0 * trial.residual / best.residual - 1.0 for trial in trials]
    return fmean(factors, odds)


def _descend(selection: Selection, best: Trial) -> Trial:
    """Leave the selection at the best set that rounds of growing and shrinking reach."""
    design = selection.design
    patience = PATIENCE * selection.threshold * min(design.features / design.freedom, 2.0)
    while True:
        grown = _grow(selection, best, patience)
        shrunk = min([grown, *_shrink(selection, grown)], key=lambda trial: trial.deviance)
        selection.keep_only(shrunk.features)
        if set(shrunk.features) in (set(best.features), set(grown.features)):
            return shrunk
        best = shrunk


def _trial(selection: Selection) -> Trial:
    deviance = selection.deviance(len(selection.chosen), selection.residual)
    return Trial(deviance, selection.chosen.copy(), selection.residual)


def _indispensable(design: Design, threshold: float) -> list[int]:
    """The features that pass the threshold even beside all the others.

    Starting from them saves steps, and finds those that matter only together.
    """
    gram = linalg.add_to_diagonal(design.gram_of(np.arange(design.features)), COLLINEAR)
    inverse = linalg.triangular_inverse(linalg.cholesky(gram, overwrite=True), overwrite=True)
    projections = inverse @ design.cross
    residual = max(design.y_squares - float(projections @ projections), SMALLEST_RESIDUAL)
    s = 1.0 / linalg.squared_row_norms(inverse.T)
    least_rise = residual * math.expm1(threshold / (design.freedom - design.features))
    # The ridge is all that keeps dependent columns apart: one of them has s ≤ M times the ridge.
    independent = s > 10 * COLLINEAR * design.features
    passes = independent & ((projections @ inverse) ** 2 * s > least_rise)
    features: list[int] = passes.nonzero()[0].tolist()
    return features


def _grow(selection: Selection, best: Trial, patience: float) -> Trial:
    """Add the best feature while the deviance stays near its least, and return the best set.

    Features not yet found count as noise and hide one another, so the deviance can rise before it
    falls. The further it has already fallen, the less of the patience is spent on that chance.
    """
    deviance = _trial(selection).deviance
    while True:
        if (before := deviance) < best.deviance:
            best = _trial(selection)
        reductions = selection.reductions()
        feature = int(reductions.argmax())
        if reductions[feature] <= selection.noise_variance or not _has_room(selection, 1):
            return best
        after = selection.residual - float(reductions[feature])
        deviance = selection.deviance(len(selection.chosen) + 1, after)
        fallen = -best.deviance
        if deviance > max(before, best.deviance + patience - fallen):
            return best
        selection.add(feature)


def _has_room(selection: Selection, count: int) -> bool:
    """Two sets of over N/2 features can fit the same target exactly, so neither is evidence."""
    return 2 * (len(selection.chosen) + count) <= selection.design.freedom


def _add_pair(selection: Selection, pairs: Pairs) -> bool:
    """Add the pair that lowers the squared residual most, if that makes the set more probable."""
    if not (len(pairs.first) and _has_room(selection, 2)):
        return False
    s, q, first, second = selection.s, selection.q, pairs.first, pairs.second
    factor = selection.factor
    shared = pairs.correlations - np.einsum("ij,ij->j", factor[:, first], factor[:, second])
    first_s = np.where(s[first] > COLLINEAR, s[first], np.inf)
    second_s = s[second] - shared**2 / first_s
    second_q = q[second] - shared * q[first] / first_s
    usable = np.minimum(s[first], second_s) > COLLINEAR
    reductions = q[first] ** 2 / first_s + second_q**2 / np.maximum(second_s, COLLINEAR)
    reductions[~usable] = 0.0
    best = int(reductions.argmax())
    after = selection.residual - float(reductions[best])
    if selection.deviance(len(selection.chosen) + 2, after) >= _trial(selection).deviance:
        return False
    selection.add(int(first[best]))
    selection.add(int(second[best]))
    return True


def _shrink(selection: Selection, best: Trial) -> list[Trial]:
    """The sets left by dropping the weakest feature in turn, until they are plainly too small."""
    if not selection.chosen:
        return []
    standing, features = selection.standing(), selection.chosen.copy()
    weights, residual = standing.projections.copy(), selection.residual
    covariance = standing.directions.T @ standing.directions
    dropped, trials = np.zeros(len(weights)), []
    least, size = best.deviance, len(best.features)
    while features:
        rises = weights * weights / (covariance.diagonal() + dropped) + dropped
        weakest = int(rises.argmin())
        residual += float(rises[weakest])
        features.remove(selection.chosen[weakest])
        deviance = selection.deviance(len(features), residual)
        least = min(least, deviance)
        if len(features) < size and deviance > least + NEGLIGIBLE_DEVIANCE:
            break
        trials.append(Trial(deviance, features.copy(), residual))
        column = covariance[weakest] / covariance[weakest, weakest]
        weights -= weights[weakest] * column
        covariance -= covariance[weakest][:, None] * column
        dropped[weakest] = 2.0  # More than yᵀy, so it is never the weakest again.
    return trials
