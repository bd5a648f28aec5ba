"""The search for the features that stand out from chance."""

from __future__ import annotations

import math

import numpy as np

from bench_scratch import linalg
from bench_scratch.ard.design import Design
from bench_scratch.ard.selection import COLLINEAR, SMALLEST_RESIDUAL, Selection

PATIENCE = 8.0
"""How far below its peak the score may fall, in thresholds, with as many features as rows."""
MOST_ROUNDS = 10


def select(design: Design) -> Selection:
    """Add features and drop them, in turn, until each chosen one passes the threshold."""
    selection = Selection(design)
    if design.has_whole_gram and design.features < design.freedom:
        selection.add_all(_indispensable(design, selection.threshold))
    patience = PATIENCE * selection.threshold * min(design.features / design.freedom, 2.0)
    for _ in range(MOST_ROUNDS):
        before = set(selection.chosen)
        _add_while_promising(selection, patience)
        strong = _strong_features(selection)
        if len(strong) == len(selection.chosen):
            break
        selection.keep_only(strong)
        if set(strong) == before:
            break
        patience = 0.0
    return selection


def _indispensable(design: Design, threshold: float) -> list[int]:
    """The features that pass the threshold even beside all the others.

    Starting from them saves steps, and finds those that matter only together, as when y follows
    the small difference between two similar columns.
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


def _add_while_promising(selection: Selection, patience: float) -> None:
    """Add the best feature while the score, Σ(z² - threshold), is near enough to its peak.

    Features not yet found count as noise and hide one another, so the score can fall before it
    rises. The higher it has already risen, the less of the patience is spent on that chance.
    """
    so_far = _z_squared(1.0, selection.residual, selection.freedom)
    score = peak = max(so_far - selection.threshold * len(selection.chosen), 0.0)
    least_freedom = max(1, selection.design.freedom // 3)
    while selection.freedom > least_freedom:
        reductions = selection.reductions()
        best = int(reductions.argmax())
        after = max(selection.residual - float(reductions[best]), SMALLEST_RESIDUAL)
        gain = _z_squared(selection.residual, after, selection.freedom - 1)
        score += gain - selection.threshold
        peak = max(peak, score)
        if gain < 1.0 or (gain < selection.threshold and peak - score > patience - peak):
            break
        selection.add(best)


def _strong_features(selection: Selection) -> list[int]:
    """The chosen features that are left after dropping, weakest first, any that fall short."""
    if not selection.chosen:
        return []
    standing = selection.standing()
    weights, residual = standing.projections.copy(), selection.residual
    covariance = standing.directions.T @ standing.directions
    dropped = np.zeros(len(weights))
    for freedom in range(selection.freedom, selection.design.freedom):
        rises = weights * weights / (covariance.diagonal() + dropped) + dropped
        weakest = int(rises.argmin())
        rise = float(rises[weakest])
        if _z_squared(residual + rise, residual, freedom) >= selection.threshold:
            break
        column = covariance[weakest] / covariance[weakest, weakest]
        weights -= weights[weakest] * column
        covariance -= covariance[weakest][:, None] * column
        residual += rise
        dropped[weakest] = 2.0  # More than yᵀy, so it is never the weakest again.
    return [j for j, gone in zip(selection.chosen, dropped.tolist(), strict=True) if not gone]


def _z_squared(residual_without: float, residual_with: float, freedom: int) -> float:
    """The likelihood ratio's form of z², which keeps a Gaussian tail when there are few rows."""
    return freedom * math.log(residual_without / residual_with)
