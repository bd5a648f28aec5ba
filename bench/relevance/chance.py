"""The effect that noise alone would lend a useless feature, in the place of each real one.

In least squares, k useless weights have an effect of σ²/n times χ²(k), where σ² is taken as the
test error. Two things inflate it: other columns that can stand in for this one, and rows that share
both their value and their noise, as those of one site do.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bench.contracts import Array
from bench.data.draw import Draw
from bench.relevance.dependence import Dependence

_MOST_INFLATION = 5.0
"""Numbers more collinear than this form a group, which gets a verdict. A category joins none, and
would get no verdict at all beside its own copy."""
_TWINS = 2.0
"""A sparse model gives one of two near copies the whole effect. Where that effect is t deviations
large it picks the wrong one with chance Φ(-t/2), which is 5% only at t = 3.3: twice χ²'s t², on the
80% of the rows that train."""
_LINEAR_ALPHA = 0.01
"""Stricter than the verdicts' 5%, as the F test opens a second way to matter."""


class Chance(NamedTuple):
    """A useless feature's effect is `effect` times χ²(`freedom`), before it becomes a share."""

    effect: float
    freedom: float


class Noise:
    """Of one fitted model. `errors` are on the test rows, in the units of the effects."""

    def __init__(self, draw: Draw, errors: Array, effects: Array, group_effects: Array) -> None:
        self._draw, self._dependence = draw, _dependence_of(draw)
        self._one_weight = float(np.mean(errors**2)) / len(draw.raw.y_train)
        self._shared = _shared_noise(errors, draw.test_clusters)
        self._grouped = {j for members in draw.related for j in members}
        self._rivals = _rivals(draw, effects, group_effects)
        self._fit = self._dependence.least_squares(
            [column for j in self._rivals for column in draw.feature_columns[j]]
        )

    def of_feature(self, j: int) -> Chance:
        draw, block = self._draw, self._draw.feature_columns[j]
        is_category = draw.features[j].levels is not None
        weights = max(len(block) - is_category, 1)  # a category's columns sum to a constant
        inflation, f = 1.0, 0.0
        if j in self._rivals:
            inflation, f = self._fit.inflation(block), self._fit.f_statistic(block, weights)
        elif j in self._grouped:
            inflation = np.inf  # it has a close relative, and was not tried beside it
        elif is_category and j < draw.m:
            f = self._fit.f_of_levels(draw.raw.X_train[:, j])
        inflation = _TWINS * inflation if j in self._grouped else min(inflation, _MOST_INFLATION)
        return self._chance(block, inflation, weights, f, weights)

    def of_group(self, k: int) -> Chance:
        block, inflation, f = self._draw.group_columns[k], 1.0, 0.0
        if self._rivals.issuperset(self._draw.related[k]):
            inflation = min(self._fit.inflation(block), _MOST_INFLATION)
            f = self._fit.f_statistic(block, len(block))
        return self._chance(block, inflation, self._dependence.freedom(block), f, len(block))

    def _chance(
        self, block: Sequence[int], inflation: float, freedom: float, f: float, weights: int
    ) -> Chance:
        """`f` is the F statistic of the block's `weights` in least squares, or 0 if untried."""
        clustered = 1.0
        if self._shared:
            clustering = self._dependence.clustering
            # Moulton's factor: 1 + (rows that count as one - 1) · the correlation of their noise.
            clustered += max(float(clustering.rows_alike[block].mean()) - 1, 0) * self._shared
            # A flexible model can tell clusters apart by such a column, and learn each one's noise.
            telling = float(clustering.between[block].mean()) ** 2
            freedom += (clustering.clusters - 1) * (1 - 1 / clustered) * telling
        # A model shrinks many small weights so far that their effect stays under χ², however real.
        if freedom > 1 and self._is_significant(f / clustered, weights):
            freedom = 1
        return Chance(self._one_weight * inflation * clustered, freedom)

    def _is_significant(self, f: float, weights: int) -> bool:
        from scipy.special import fdtrc  # slow to import, and most cells have no decoys

        return bool(fdtrc(weights, max(self._fit.spare_rows - weights, 1), f) <= _LINEAR_ALPHA)


@lru_cache(maxsize=1)
def _dependence_of(draw: Draw) -> Dependence:
    """Once for all the regressors, which take turns on each draw."""
    y = draw.prepared.transform.apply(draw.raw.y_train)
    return Dependence(draw.prepared.X, y, draw.training_clusters)


def _shared_noise(errors: Array, clusters: Array | None) -> float:
    """The correlation of the errors of two rows of one cluster."""
    if clusters is None or not errors.any():
        return 0.0
    _, cluster, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    products = np.sum(np.bincount(cluster, errors) ** 2) - np.sum(errors**2)
    pairs = np.sum(sizes * (sizes - 1))
    return float(np.clip(products / pairs / np.mean(errors**2), 0, 1)) if pairs else 0.0


def _rivals(draw: Draw, effects: Array, group_effects: Array) -> set[int]:
    """The features that the model uses most, and their relatives.

    Only these can lend another their effect, and a wide table has too few rows to try them all.
    """
    importance = effects.copy()
    for members, effect in zip(map(list, draw.related), group_effects, strict=True):
        importance[members] = max(effect, effects[members].max())
    falling = np.lexsort((-effects[: draw.m], -importance[: draw.m]))
    widths, most = np.diff(draw.encoder.starts), _dependence_of(draw).most_rivals
    falling = falling[widths[falling] <= most]
    return set(falling[np.cumsum(widths[falling]) <= most].tolist())
