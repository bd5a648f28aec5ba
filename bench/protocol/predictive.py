"""The one type for a predictive distribution, in whichever form a regressor gave it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from bench.contracts import Array
from bench.protocol.transform import TargetTransform

_TAIL = np.array([0.0005, 0.002, 0.005, 0.01, 0.0175, 0.0375])
LEVELS = np.sort(np.concatenate([_TAIL, np.arange(1, 40) / 40, 1 - _TAIL]))
"""At which quantiles are asked for and kept. Between them they are linear in the normal score."""
NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])

_NODES = (np.arange(-80, 80) + 0.5) / 16
_NODE_LEVELS = np.array([NormalDist().cdf(z) for z in _NODES])
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
"""The midpoint rule for an integral over the levels, in even steps of the normal score."""
_DIGITS = 13
_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class KnownDensity:
    """All that is kept of a density: its logarithm at the test targets."""

    at: Array
    values: Array

    def __call__(self, y: Array) -> Array:
        if not np.array_equal(y, self.at):
            raise ValueError("this density is known only at the test targets")
        return self.values


@dataclass(frozen=True, kw_only=True)
class Predictive:
    """Some rows' predictions. It meets `contracts.PredictiveDistribution`, if it `has_spread`.

    `mean` and all that its methods give are in the target's own units. The other fields are on the
    regressor's scale, which the `transform` leads to.
    """

    mean: Array
    middle: Array
    """What the regressor's `predict` gave."""
    scale: Array | None = None
    """The standard deviation, where the distribution is Gaussian about `middle`."""
    offsets: Array | None = None
    """Otherwise, rows × `LEVELS`: the quantiles less `middle`."""
    density: Callable[[Array], Array] | None = None
    """Beside `offsets`, the log density, if there is one."""
    transform: TargetTransform = field(default_factory=TargetTransform)

    @classmethod
    def gaussian(cls, middle: Array, scale: Array | None = None) -> Self:
        return cls(mean=middle, middle=middle, scale=scale)

    @classmethod
    def of_quantiles(
        cls, middle: Array, quantiles: Array, density: Callable[[Array], Array] | None = None
    ) -> Self:
        offsets = quantiles - middle[:, None]
        scale = offsets[:, -1] / NORMAL_SCORES[-1]
        misfit = np.abs(offsets - np.outer(scale, NORMAL_SCORES)).max(axis=1)
        if density and (misfit <= 1e-7 * scale).all():  # then one number says it all
            return cls.gaussian(middle, scale)
        return cls(mean=middle, middle=middle, offsets=offsets, density=density)

    @classmethod
    def mixture(cls, parts: Sequence["Predictive"]) -> Self:
        """With equal weights, before any transform. Of Gaussians, the Gaussian with its moments."""
        middles = np.array([part.middle for part in parts])
        middle = middles.mean(axis=0)
        if not all(part.has_spread for part in parts):
            return cls.gaussian(middle)
        if all(part.scale is not None for part in parts):
            variance = np.square([part.scale for part in parts if part.scale is not None]).mean(
                axis=0
            )
            return cls.gaussian(middle, np.sqrt(variance + middles.var(axis=0)))
        grids = np.stack([part.at_scores(NORMAL_SCORES) for part in parts], axis=1)

        def density(y: Array) -> Array:
            each = np.array([part.log_density(y) for part in parts])
            return np.asarray(np.logaddexp.reduce(each) - math.log(len(parts)))

        has_density = all(part.scale is not None or part.density for part in parts)
        quantiles = np.array([_mixed_quantiles(row) for row in grids])
        return cls.of_quantiles(middle, quantiles, density if has_density else None)

    @property
    def has_spread(self) -> bool:
        return self.scale is not None or self.offsets is not None

    def through(self, transform: TargetTransform, error: float | None = None) -> Self:
        """Of a regressor that saw the target through `transform`.

        Without a spread, that could give only the median, which for a logarithm is too low. The
        regressor's held-out `error` then stands in for a standard deviation.
        """
        moved = replace(self, transform=transform)
        scale = np.full(len(self.middle), error) if error and not self.has_spread else self.scale
        if not transform.is_linear and scale is not None:
            return replace(moved, mean=transform.moments(self.middle, scale)[0])
        if not transform.is_linear and self.offsets is not None:
            return replace(moved, mean=moved.expected(lambda y, _: y))
        return replace(moved, mean=transform.undo_point(self.middle))

    def known_at(self, y: Array) -> Self:
        """With no more of its density than can be stored: that at these targets."""
        seen = self.transform.apply(y)
        return (
            replace(self, density=KnownDensity(seen, self.density(seen))) if self.density else self
        )

    @cached_property
    def std(self) -> Array | None:
        if self.scale is not None:
            return self.transform.moments(self.middle, self.scale)[1]
        if self.offsets is None:
            return None
        mean = self.expected(lambda y, _: y)[:, None]
        return np.asarray(np.sqrt(self.expected(lambda y, _: (y - mean) ** 2)))

    def quantile(self, level: float) -> Array:
        found = self.transform.undo(self.at_scores(np.array([NormalDist().inv_cdf(level)]))[:, 0])
        size = max(np.abs(found).max(), abs(self.transform.centre))
        if self.offsets is None or not 1e-200 < size < np.inf:
            return found
        # A quantile of counts is a count. Coming back as 1e-17, it would leave every 0 outside.
        return np.round(found, _DIGITS - math.ceil(math.log10(size)))

    def interval(self, level: float) -> tuple[Array, Array]:
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def log_density(self, y: Array) -> Array | None:
        seen, stretch = self.transform.apply(y), np.log(self.transform.slope(y))
        if self.scale is None:
            return self.density(seen) + stretch if self.density else None
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            z = (seen - self.middle) / self.scale
            found = stretch - np.log(self.scale * math.sqrt(2 * math.pi)) - z * z / 2
        return np.where(self.scale > 0, found, np.where(y == self.mean, np.inf, -np.inf))

    def crps(self, y: Array) -> Array:
        """2 ∫ (p - [y < qₚ]) (y - qₚ) dp.

        For a Gaussian, with z = |y - mean| / (σ√2): |y - mean| erf(z) + σ (√2 exp(-z²) - 1) / √π.
        """
        transform = self.transform
        if self.scale is None or not transform.is_linear or transform.bounds != (None, None):
            return 2 * self.expected(lambda q, p: (p - (y[:, None] < q)) * (y[:, None] - q))
        error, std = np.abs(y - self.mean), self.scale * transform.unit
        with np.errstate(over="ignore"):
            z = np.divide(error, std * math.sqrt(2), out=np.full(len(y), np.inf), where=std != 0)
            spread = std * (math.sqrt(2) * np.exp(-z * z) - 1) / math.sqrt(math.pi)
        erf = np.fromiter(map(math.erf, z.tolist()), float, z.size)  # SciPy's is slow to import
        return np.asarray(error * erf + spread)

    def normal_score(self, y: Array) -> Array:
        """The z nearest to 0 at which the quantile of level Φ(z) is each row's `y`."""
        miss, tiny = self.transform.apply(y) - self.middle, np.finfo(float).tiny
        if self.offsets is None:
            assert self.scale is not None
            start, z, slope = 0 * miss, 0 * miss, self.scale
        else:
            is_high = (miss > self.offsets[:, len(LEVELS) // 2])[:, None]
            inwards = (
                np.where(is_high, -1, 1) * 10.0**-_DIGITS * np.ptp(self.offsets, axis=1)[:, None]
            )
            passed = self.offsets < miss[:, None] + inwards
            left = np.clip(passed.sum(axis=1) - 1, 0, len(LEVELS) - 2)
            start, end = (self.offsets[np.arange(len(y)), at] for at in (left, left + 1))
            z, slope = NORMAL_SCORES[left], (end - start) / np.diff(NORMAL_SCORES)[left]
        with np.errstate(over="ignore"):
            z = z + (miss - start) / np.maximum(slope, tiny, dtype=float)
        if self.offsets is None and self.transform.bounds == (None, None):
            return np.asarray(z)
        return np.where(y == self.quantile(0.5), 0, z)  # it may be an atom

    def at_scores(self, z: Array) -> Array:
        """Rows × normal scores: the quantiles, on the regressor's scale."""
        if self.offsets is None:
            assert self.scale is not None
            return np.asarray(self.middle[:, None] + np.outer(self.scale, z))
        left = np.clip(np.searchsorted(NORMAL_SCORES, z) - 1, 0, len(LEVELS) - 2)
        share = (z - NORMAL_SCORES[left]) / np.diff(NORMAL_SCORES)[left]
        low, high = self.offsets[:, left], self.offsets[:, left + 1]
        return np.asarray(self.middle[:, None] + (low + share * (high - low)))

    def expected(self, function: Callable[[Array, Array], Array]) -> Array:
        """For each row, the mean of function(quantile, level) over the levels."""
        total, step = np.zeros(len(self.middle)), max(_VALUES_AT_ONCE // len(self.middle), 1)
        for some in (slice(start, start + step) for start in range(0, len(_NODES), step)):
            quantiles = self.transform.undo(self.at_scores(_NODES[some]))
            total += function(quantiles, _NODE_LEVELS[some]) @ _WEIGHTS[some]
        return total


def _mixed_quantiles(parts: Array) -> Array:
    """Of one row, from parts × `LEVELS`: the inverse of their mean distribution function."""
    # Just below each knot too, since a part may have an atom there.
    knots = np.unique([parts, np.nextafter(parts, -np.inf)])
    levels = np.mean([np.interp(knots, part, LEVELS, 0, 1) for part in parts], axis=0)
    return np.asarray(np.interp(LEVELS, levels, knots))
