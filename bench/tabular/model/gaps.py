"""Gaps that are there by design, as `watts` has in every row whose `method` is `oven`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.contracts import Array
from bench.data.encoding import Category, Number

_CHANCE = 0.05
"""That gaps at random would seem to follow some value."""
_MOST_ROWS, _MOST_VALUES = 20_000, 50


@dataclass(frozen=True, kw_only=True)
class DesignedGap:
    """No training row had `feature` where the feature `cause` had this `value` (None: any)."""

    feature: int
    cause: int
    value: float | None
    std: float = 0.0
    """What such rows' held-out errors had beyond the others', on the regressor's scale."""

    def explains(self, rows: Array) -> Array:
        cause = rows[:, self.cause]
        applies = ~np.isnan(cause) if self.value is None else cause == self.value
        return np.asarray(applies & np.isnan(rows[:, self.feature]))


def by_design(gaps: Sequence[DesignedGap], rows: Array) -> Array:
    """Rows × features: the gaps that are explained."""
    explained = np.zeros(rows.shape, bool)
    for gap in gaps:
        explained[:, gap.feature] |= gap.explains(rows)
    return explained


def find_designed_gaps(features: Sequence[Number | Category], rows: Array) -> list[DesignedGap]:
    gappy = [j for j, each in enumerate(features) if isinstance(each, Number) and each.marker]
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
    lacking, found = np.isnan(rows[:, gappy]).astype(np.float32), []
    for cause in range(len(features) if gappy else 0):
        values, counts = np.unique(rows[~np.isnan(rows[:, cause]), cause], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
        values = values[commonest[counts[commonest] > 1]]
        has = np.column_stack([~np.isnan(rows[:, cause]), rows[:, [cause]] == values])
        sizes = has.sum(axis=0)
        for k, j in np.argwhere(has.T.astype(np.float32) @ lacking == sizes[:, None]).tolist():
            gap = DesignedGap(
                feature=gappy[j], cause=cause, value=float(values[k - 1]) if k else None
            )
            found.append((_chance(len(rows), int(lacking[:, j].sum()), int(sizes[k])), gap))
    kept: list[DesignedGap] = []
    for chance, gap in sorted(found, key=lambda pair: pair[0]):
        explained = gap.explains(rows), gappy.index(gap.feature)
        if chance * len(features) <= _CHANCE and lacking[explained].any():
            lacking[explained] = 0  # so that a second cause of the same gaps is not kept
            kept.append(gap)
    return kept


def _chance(rows: int, gaps: int, size: int) -> float:
    """That some `size` rows all have a gap, if the gaps fall at random."""
    ways = math.lgamma(gaps + 1) - math.lgamma(gaps - size + 1)
    return math.exp(ways - math.lgamma(rows + 1) + math.lgamma(rows - size + 1))
