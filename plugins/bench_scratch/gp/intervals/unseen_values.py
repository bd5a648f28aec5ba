"""A least variance where a feature takes values that no training row has.

Held-out rows cannot show the error beyond a feature's range, or between the levels of a grid. On
smooth data with little noise, a process is then sure of itself and wrong. How much the fitted mean
bends along that feature says how large the error may be.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench_scratch.inputs import Floats, extremes
from bench_scratch.sites import Indices

PROFILE_ROWS = 4
"""Training rows, in each of which one feature at a time is varied."""
RANGE_STEPS = 4
"""The fewest that tell a bend in each half of the range from one in the middle."""
STEPS_OUTSIDE = np.append(2.0 ** np.arange(3, -9, -1), 0.0)
"""Where the parabola beyond the range is tabulated. Linear in between, it is up to ⅛ too high."""
BEND_GROWTH = 5.0
"""A bend may sharpen beyond the range. That of exp 3x is 4.5 times as large at 1.25 as at 0.75."""
MOST_LEVELS, ROWS_PER_LEVEL, SAMPLE_ROWS = 12, 3, 1000
"""A feature is on a grid if it has few values and they recur. On Branin's function, intervals
covered without help on 14 levels and failed on 10."""


@dataclass(frozen=True)
class UnseenValues:
    """For each feature, a deviation that is piecewise linear in it, and 0 where it was seen."""

    low: Floats
    high: Floats
    features: Indices
    on_grid: Indices
    knots: list[Floats]
    deviations: list[Floats]

    @classmethod
    def of(cls, X: Floats, w: Floats, mean_at: Callable[[Floats], Floats]) -> UnseenValues:
        """The rows must be in random order. Two levels show no bend, and are left alone."""
        low, high = extremes(X)
        features, on_grid, knots, deviations = [], [], [], []
        for m in np.flatnonzero(w).tolist():
            levels = np.unique(np.append(X[:SAMPLE_ROWS, m], [low[m], high[m]]))
            if len(levels) < 3:
                continue
            gridded = len(levels) <= min(MOST_LEVELS, len(X) / ROWS_PER_LEVEL)
            even = np.linspace(low[m], high[m], RANGE_STEPS + 1)
            profiles = _profiles(X, m, np.append(even, levels) if gridded else even, mean_at)
            outside = _beyond_range(profiles[:, : len(even)])
            reach = STEPS_OUTSIDE * (even[1] - even[0])
            at, inside = np.empty(0), np.empty(0)
            if gridded:
                at, inside = _between_levels(levels, profiles[:, len(even) :])
            features.append(m)
            on_grid.append(gridded)
            knots.append(np.concatenate([low[m] - reach, at, high[m] + reach[::-1]]))
            deviations.append(np.concatenate([outside, inside, outside[::-1]]))
        return cls(low, high, np.array(features, int), np.array(on_grid, bool), knots, deviations)

    def apply(self, X: Floats, mean: Floats, variance: Floats) -> Floats:
        """No more is asked than 1 + mean², the squared error if y is like any training target."""
        outside = np.asarray(((self.low > X) | (self.high < X)).any(axis=0))
        concerned = np.flatnonzero(self.on_grid | outside[self.features])
        if not len(concerned):
            return variance
        least = np.zeros(len(X))
        for i in concerned:
            least += np.interp(X[:, self.features[i]], self.knots[i], self.deviations[i]) ** 2
        return np.maximum(variance, np.minimum(least, 1 + mean * mean))


def _profiles(X: Floats, m: int, values: Floats, mean_at: Callable[[Floats], Floats]) -> Floats:
    """Rows × values: the mean at the first rows, with feature m set to each value."""
    points = np.repeat(X[:PROFILE_ROWS, None], len(values), axis=1)
    points[:, :, m] = values
    return mean_at(points.reshape(-1, X.shape[1])).reshape(len(points), -1)


def _beyond_range(profiles: Floats) -> Floats:
    """Taylor's ½ f″ d² at `STEPS_OUTSIDE`, from the sharpest bend within the range."""
    bend = max(_root_mean_square(bends) for bends in np.diff(profiles, 2).T)
    deviations: Floats = 0.5 * BEND_GROWTH * bend * STEPS_OUTSIDE**2
    return deviations


def _between_levels(levels: Floats, profiles: Floats) -> tuple[Floats, Floats]:
    """Knots at the inner levels and midway between levels, and the deviations there.

    Midway it is the error of interpolating a level from the others. That can be small by luck, so
    it is also taken without the first level and without the last.
    """
    spans = [slice(None), slice(1, None), slice(-1)] if len(levels) > 3 else [slice(None)]
    knots = np.interp(np.arange(0.5, len(levels) - 1, 0.5), np.arange(len(levels)), levels)
    deviations = np.zeros_like(knots)
    deviations[::2] = max(_interpolation_error(levels[span], profiles[:, span]) for span in spans)
    return knots, deviations


def _interpolation_error(levels: Floats, profiles: Floats) -> float:
    """Of the polynomial through all levels but one, at the level for which it is least.

    It is Σ λⱼ fⱼ / max |λⱼ|, with the barycentric weights λⱼ = 1 / Πₖ (xⱼ - xₖ).
    """
    weights = 1 / (levels[:, None] - levels + np.eye(len(levels))).prod(axis=1)
    return _root_mean_square(profiles @ weights) / float(np.abs(weights).max())


def _root_mean_square(values: Floats) -> float:
    return float(np.linalg.norm(values)) / float(np.sqrt(values.size))
