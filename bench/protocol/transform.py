"""The scale on which a regressor sees the target, and the way back to the user's units."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from bench.contracts import Array, Bounds

ScaleKind: TypeAlias = Literal["plain", "sqrt", "log", "logit"]

_NODES = np.linspace(-8, 8, 65)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
"""The trapezoid rule for a standard normal. It bears a bound's kink better than Gauss's rule."""
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class TargetTransform:
    """A regressor sees (curve(y) - centre) / unit. All the fields can be saved as JSON.

    The curve is y, √(y + shift), log(y + shift) or log((y + shift) / (most + shift - y)). Outside
    `start` to `end` it goes on along its tangent. So every number has a place on it, and a model
    that extrapolates on a log scale errs in proportion, not exponentially.
    """

    kind: ScaleKind = "plain"
    shift: float = 0.0
    start: float = 0.0
    end: float = 0.0
    least: float | None = None
    most: float | None = None
    """The bounds that the curve presumes. Nothing comes back from beyond them."""
    centre: float = 0.0
    unit: float = 1.0
    average: float = 0.0
    """Of the training targets, in the user's units."""
    seen_average: float = 0.0
    seen_deviation: float = 1.0
    """Of the training targets, as a regressor sees them."""
    smearing: float = 1.0
    smeared_deviation: float = 1.0
    """Errors that are not Gaussian have another mean. For a rough model with errors of this size,
    it was so many times as far from `start` (after Duan, 1983, and Snowdon, 1991)."""
    bounds: Bounds = (None, None)
    """The target's own, within which every prediction is kept."""
    offset: float = 0.0
    """Taken off a mean before it is kept within them, so that they do not move the average."""

    @property
    def is_linear(self) -> bool:
        return self.kind == "plain"

    def apply(self, y: Array) -> Array:
        """From the user's units to the regressor's."""
        if not self.is_linear:
            held = np.clip(y, self.start, self.end)
            y = self._curve(held) + (y - held) * self._slope(held)
        return (y - self.centre) / self.unit

    def undo(self, values: Array) -> Array:
        """The way back for targets and quantiles, whose order it keeps; not for means."""
        values = values * self.unit + self.centre
        if self.is_linear:
            return within(self.bounds, values)
        held = np.clip(values, *self._curve(np.array([self.start, self.end])))
        y = self._inverse(held)
        y = y + (values - held) / self._slope(y)
        return within(self.bounds, within((self.least, self.most), y))

    def undo_point(self, middle: Array) -> Array:
        """A prediction without a spread. Unless this is linear it is a median, and not the mean."""
        return self.undo(middle - self.offset / self.unit if self.offset else middle)

    def slope(self, y: Array) -> Array:
        """The derivative of `apply`, by which a density changes."""
        if self.is_linear:
            return np.full(np.shape(y), 1 / self.unit)
        return self._slope(np.clip(y, self.start, self.end)) / self.unit

    def moments(self, middle: Array, deviation: Array) -> tuple[Array, Array]:
        """The mean and standard deviation, in the user's units, of a Gaussian prediction."""
        median = self.undo_point(middle)
        if self.is_linear:
            return median, deviation * self.unit
        # A model that is lost can claim any deviation, and exp(σ²/2) would turn that into a mean.
        excess = np.maximum(deviation / self.seen_deviation, 1)
        first, second = np.zeros(len(median)), np.zeros(len(median))
        for weight, y in self._outcomes(middle, deviation / excess):
            first += weight * (y - median)
            second += weight * (y - median) ** 2
        # A model with smaller errors has less to correct.
        smearing = self.smearing ** np.minimum(deviation / self.smeared_deviation, 1) ** 2
        mean = median + first
        mean = within((self.least, self.most), mean + (smearing - 1) * (mean - self.start))
        mean = within(
            self.bounds, np.where(self._says_nothing(middle, deviation), self.average, mean)
        )
        return mean, excess * np.sqrt(np.maximum(second - first**2, 0))

    def with_offset_for(self, predictions: Array) -> Self:
        """A line through mostly zeros dips below 0, and to clip it there would raise its average.

        The nearest predictions that have both the bounds and the average are clip(mean - offset).
        """
        means = predictions * self.unit + self.centre
        if not self.is_linear or np.array_equal(within(self.bounds, means), means):
            return self
        wanted, low, high = within(self.bounds, means.mean()), -np.ptp(means), np.ptp(means)
        for _ in range(60):
            offset = (low + high) / 2
            is_too_high = within(self.bounds, means - offset).mean() > wanted
            low, high = (offset, high) if is_too_high else (low, offset)
        return replace(self, offset=float(offset))

    def _outcomes(self, middle: Array, deviation: Array) -> Iterator[tuple[float, Array]]:
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            yield weight, self.undo(middle + node * deviation)

    def _says_nothing(self, middle: Array, deviation: Array) -> Array:
        """Where a prediction only repeats the training targets, whose own mean is known exactly."""
        is_average = np.abs(middle - self.seen_average) <= _ROUNDING * self.seen_deviation
        return np.asarray(is_average & (deviation >= (1 - _ROUNDING) * self.seen_deviation))

    def _curve(self, y: Array) -> Array:
        shifted = y + self.shift
        if self.kind == "logit":
            return np.asarray(np.log(shifted / (self._span - shifted)))
        return np.asarray(np.sqrt(shifted) if self.kind == "sqrt" else np.log(shifted))

    def _inverse(self, values: Array) -> Array:
        if self.kind == "logit":
            return np.asarray(self._span / (1 + np.exp(-values)) - self.shift)
        return np.asarray((values**2 if self.kind == "sqrt" else np.exp(values)) - self.shift)

    def _slope(self, y: Array) -> Array:
        shifted = y + self.shift
        if self.kind == "logit":
            return np.asarray(1 / shifted + 1 / (self._span - shifted))
        return np.asarray(0.5 / np.sqrt(shifted) if self.kind == "sqrt" else 1 / shifted)

    @property
    def _span(self) -> float:
        return (self.most or math.nan) + 2 * self.shift


def within(bounds: Bounds, values: Array) -> Array:
    return values if bounds == (None, None) else np.asarray(np.clip(values, *bounds))
