"""How much further a prediction may be off where a feature is unknown or beyond its range."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench.contracts import Array
from bench.data.encoding import Category, Encoder, Number
from bench.relevance.effects import search_by_halving
from bench.tabular.model.gaps import DesignedGap, by_design
from bench.worker.calibration import Z, reach

_HALVINGS = 64
_GAPS_TO_LEARN_FROM = 10
"""With so many, what a model has learned of a feature's absence is mostly not chance."""


@dataclass(frozen=True, eq=False)
class Widening:
    """From a sample of held-out rows, on the regressor's scale."""

    features: Sequence[Number | Category]
    errors: Array
    """Each row's target less its prediction."""
    shifts: Array
    """Rows × features: how much that error grows when the feature is made unknown."""
    designed_gaps: Sequence[DesignedGap]

    def deviation(self, rows: Array, encoder: Encoder) -> Array:
        """For each row, the part of its deviation that these add. Parts add as squares."""
        designed = np.zeros(len(rows))
        for gap in self.designed_gaps:  # gaps that go together were each measured on all of them
            designed = np.maximum(designed, gap.std * gap.explains(rows))
        unknown = encoder.unknown(rows) & ~by_design(self.designed_gaps, rows)
        outside = np.square(encoder.beyond(rows) * self._slopes).sum(axis=1)
        return np.asarray(np.sqrt(designed**2 + self._for_unknown(unknown) + outside))

    def _for_unknown(self, unknown: Array) -> Array:
        """The sample's errors, had it lacked the same features, against its errors as they were.

        Summing each row's shifts allows for features that move together, and a quantile for those
        that are far from normal, such as a flag.
        """
        variances, lacking = np.zeros(len(unknown)), unknown.any(axis=1)
        if lacking.any():
            packed, pattern = np.unique(
                np.packbits(unknown[lacking], 1), axis=0, return_inverse=True
            )
            patterns = np.unpackbits(packed, 1, count=unknown.shape[1])
            growth = patterns @ self.shifts.T
            added = (reach(self.errors + growth) ** 2 - reach(self.errors) ** 2) / Z**2
            # A small shift can leave the quantile where it was, by chance.
            variances[lacking] = np.maximum(added, np.mean(growth**2, axis=1))[pattern.ravel()]
        return variances

    @cached_property
    def _slopes(self) -> Array:
        """How far the target moves over each feature's range, give or take what rows can tell.

        Beyond the range that trend may go on or stop, whichever the model presumes.
        """
        variances = np.mean(self.shifts**2, axis=0) + np.mean(self.errors**2) / len(self.errors)
        ranges = [
            each.span / each.deviation if isinstance(each, Number) and each.span else 1.0
            for each in self.features
        ]
        return np.asarray(np.sqrt(variances) * ranges)


def measure_shifts(predict: Callable[[Array], Array], encoder: Encoder, rows: Array) -> Array:
    """Rows × features: each prediction less that with the feature unknown.

    Many features are tried in blocks. Those with the largest shifts are halved, and the features
    of any that is left share its shifts.
    """
    starts, stand_in, encoded = encoder.starts, encoder.when_unknown(), encoder.encode(rows)
    given, shifts = predict(encoded), np.empty(rows.shape)

    def try_without(first: int, end: int) -> float:
        X, columns = encoded.copy(), slice(starts[first], starts[end])
        X[:, columns] = stand_in[columns]
        shift = given - predict(X)
        shifts[:, first:end] = shift[:, None] / (end - first)
        return float(shift @ shift)

    search_by_halving(try_without, rows.shape[1], _HALVINGS)
    return shifts


def learn_widening(
    features: Sequence[Number | Category],
    errors: Array,
    shifts: Array,
    unknown: Array,
    gaps: Sequence[DesignedGap],
) -> Widening:
    """`unknown` says what the sample's rows lacked already."""
    shifts = shifts.copy()
    for j, feature in enumerate(features):
        known = shifts[~unknown[:, j], j]
        shifts[unknown[:, j], j] = np.resize(known, np.count_nonzero(unknown[:, j]))
        if isinstance(feature, Number) and feature.gaps >= _GAPS_TO_LEARN_FROM:
            shifts[:, j] -= shifts[:, j].mean()  # the effect of absence itself, which is no error
    return Widening(features, errors, shifts, gaps)


def measured_gap(gap: DesignedGap, rows: Array, errors: Array) -> DesignedGap:
    """With the variance that held-out `rows` with it surely have beyond those without."""
    sides = errors[gap.explains(rows)] ** 2, errors[~np.isnan(rows[:, gap.feature])] ** 2
    if min(map(len, sides)) < 2:
        return gap
    excess = sides[0].mean() - sides[1].mean()
    is_sure = excess > 2 * np.sqrt(sum(side.var(ddof=1) / len(side) for side in sides))
    return replace(gap, std=float(np.sqrt(excess))) if is_sure else gap
