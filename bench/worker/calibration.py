"""The spread of a prediction, set so that its interval holds on rows that were held out.

Both `calibrate = true` and `predict` use this.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from bench.contracts import Array
from bench.protocol.predictive import LEVELS, NORMAL_SCORES, Predictive

LEVEL = 0.95
Z = 1.959963984540054
"""The standard deviations on each side that hold `LEVEL` of a normal distribution."""
ENOUGH_ROWS = 2000
"""So many independent rows give a coverage of 95% to within half a point."""

_OTHER_LEVELS = np.array([0.2, 0.5, 0.6, 0.7, 0.8, 0.9, LEVEL, 0.98, 0.99, 0.995, 0.999])
_MEDIAN = len(LEVELS) // 2
_BIN_ROWS, _MOST_BINS = 30, 10
_LEAST_DEVIATION = 0.02
"""Of the root mean squared error. A model that claims to be certain cannot be scaled to fit."""
_SURE = 1.645
"""Standard errors, for a one-sided 95%."""
_PARTS = 5


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows that the model was not fitted to, on its own scale."""

    middle: Array
    deviation: Array | None
    errors: Array
    added: Array
    """The deviation that unknown features and extrapolation add."""
    period: Array | None = None
    """In a split by time, each row's test block."""

    @classmethod
    def of(cls, folds: Sequence[tuple[Predictive, Array]], in_time: bool) -> Self:
        """From each fold's predictions, and its targets on the same scale.

        A skewed prediction counts from its median, by its spread on the side where the target fell.
        """
        parts = []
        for predictive, y in folds:
            middle, deviation = predictive.middle, predictive.scale
            if predictive.offsets is not None:
                low, middle, high = predictive.at_scores(np.array([-Z, 0, Z])).T
                deviation = np.where(y > middle, high - middle, middle - low) / Z
            parts.append((middle, deviation, y - middle))
        middles, deviations, errors = zip(*parts, strict=True)
        sizes = list(map(len, errors))
        return cls(
            np.concatenate(middles),
            None if any(each is None for each in deviations) else np.concatenate(deviations),
            np.concatenate(errors),
            np.zeros(sum(sizes)),
            np.repeat(range(len(sizes)), sizes) if in_time else None,
        )

    def __getitem__(self, rows: Array) -> "HeldOut":
        deviation = None if self.deviation is None else self.deviation[rows]
        period = None if self.period is None else self.period[rows]
        return HeldOut(self.middle[rows], deviation, self.errors[rows], self.added[rows], period)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """An interval is middle ± Z √((factor × deviation)² + added²), on the regressor's scale.

    The fields are part of the model file's format.
    """

    has_deviation: bool
    error: float
    """The held-out root mean square. It is the deviation of a model that has none."""
    least_deviation: float
    middles: Sequence[float]
    factors: Sequence[float]
    """The factor is a broken line through these points, level beyond its ends."""
    levels: Sequence[float] = (LEVEL,)
    tails: Sequence[float] = (1.0,)
    """At each of these levels, the held-out errors' interval over a Gaussian's of equal 95% one."""

    def applied(
        self, predictive: Predictive, added: Array | None = None, level: float = LEVEL
    ) -> Predictive:
        """With the spread at which its interval of this `level` holds. Its mean stays."""
        middle, offsets = predictive.middle, predictive.offsets
        added = np.zeros(len(middle)) if added is None else added
        if offsets is None:
            tail = np.interp(_score(level), list(map(_score, self.levels)), self.tails)
            scale = self.half_width(middle, predictive.scale, added / tail) * tail / Z
            return replace(predictive, scale=scale)
        shift = offsets[:, _MEDIAN]
        scores = np.where(NORMAL_SCORES == 0, np.inf, NORMAL_SCORES)[:, None]
        median, deviations = middle + shift, (offsets.T - shift) / scores
        offsets = shift + NORMAL_SCORES[:, None] * self.half_width(median, deviations, added) / Z
        own, factor = predictive.density, np.interp(median, self.middles, self.factors)
        density = own and (lambda y: own(median + (y - median) / factor) - np.log(factor))
        return replace(predictive, offsets=offsets.T, density=density)

    def deviation(self, middle: Array, own: Array | None) -> Array:
        return np.full(len(middle), self.error) if own is None else own

    def half_width(self, middle: Array, own: Array | None, added: Array) -> Array:
        deviation = np.maximum(self.deviation(middle, own), self.least_deviation)
        factor = np.interp(middle, self.middles, self.factors)
        return np.asarray(Z * np.hypot(factor * deviation, added))


def calibrate(rows: HeldOut) -> Calibration:
    error = math.sqrt(np.mean(rows.errors**2))
    least = max(_LEAST_DEVIATION * error, float(np.finfo(float).tiny))
    own = np.full(len(rows.errors), error) if rows.deviation is None else rows.deviation
    deviation = np.maximum(own, least)
    # Rows that are much widened say little of the width that the others need.
    plain = rows.added <= max(np.median(rows.added), np.median(np.abs(rows.errors)) / 2)
    middles, shape = _shape(rows.middle[plain], np.abs(rows.errors / deviation)[plain])
    expected = deviation * np.interp(rows.middle, middles, shape)
    unexplained = np.sqrt(np.maximum((rows.errors / Z) ** 2 - rows.added**2, 0))
    # The next period may be as unlike the others as any of these was, so each must be held.
    periods = np.zeros(len(expected)) if rows.period is None else rows.period
    factor = max(
        _factor((rows.errors / Z / expected)[plain], keeps_its_own=rows.deviation is not None),
        *(float(reach((unexplained / expected)[periods == k])) for k in np.unique(periods)),
    )
    levels = _OTHER_LEVELS[(1 - _OTHER_LEVELS) * (plain.sum() + 1) >= 1]
    tails = np.array(
        [reach((rows.errors / expected)[plain], p) / _score(p) for p in (LEVEL, *levels)]
    )
    has_tails = LEVEL in levels and tails.all()
    return Calibration(
        levels=levels.tolist() if has_tails else (LEVEL,),
        tails=(tails[1:] / tails[0]).tolist() if has_tails else (1.0,),
        has_deviation=rows.deviation is not None,
        error=error,
        least_deviation=least,
        middles=middles.tolist(),
        factors=(factor * shape).tolist(),
    )


def check_intervals(rows: HeldOut) -> list[Array]:
    """For each part of the rows, which are held by intervals that were calibrated on the others.

    In time only earlier periods calibrate, as for new rows, and so the first goes unchecked.
    """
    count, held = len(rows.errors), []
    part = np.arange(count) * _PARTS // count if rows.period is None else rows.period
    for k in np.unique(part):
        if (known := part != k if rows.period is None else part < k).any():
            tried = rows[part == k]
            widths = calibrate(rows[known]).half_width(tried.middle, tried.deviation, tried.added)
            held.append(np.abs(tried.errors) <= widths)
    return held


def fold_count(rows: int, in_time: bool) -> int:
    """Ten for a short table, whose model suffers from the loss of a fifth."""
    return 10 if rows <= 200 and not in_time else 5


def reach(errors: Array, level: float = LEVEL) -> Array:
    """The size that a new error like these (along the last axis) stays within, with this chance.

    That is the one of rank level × (n + 1), whatever their distribution.
    """
    return np.asarray(np.quantile(np.abs(errors), level, axis=-1, method="weibull"))


def _score(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def _factor(needed: Array, keeps_its_own: bool) -> float:
    """From each row's. A model's own intervals are narrowed only where they are surely wide."""
    count, factor = len(needed), float(reach(needed))
    if LEVEL * (count + 1) > count:
        # The largest of n errors holds only n / (n + 1) of new ones. This is Student's t over Z,
        # to second order in 1 / n (Abramowitz and Stegun, 26.7.5).
        allowance = 1 + (Z**2 + 1) / (4 * count) + (5 * Z**4 + 16 * Z**2 + 3) / (96 * count**2)
        factor = max(factor, allowance * Z * math.sqrt(np.mean(needed**2)))
    if not keeps_its_own or factor >= 1:
        return factor
    level = LEVEL + _SURE * math.sqrt(LEVEL * (1 - LEVEL) / count)
    return 1.0 if level >= 1 else min(1.0, float(reach(needed, level)))


def _shape(middle: Array, sizes: Array) -> tuple[Array, Array]:
    """How the errors' sizes vary with the prediction: bins' middles, and their relative sizes.

    The bins' logarithms are drawn together by the share of their scatter that is chance.
    """
    count = min(len(sizes) // _BIN_ROWS, _MOST_BINS)
    level = np.zeros(1), np.ones(1)
    if count < 2:
        return level
    bins = np.array_split(np.argsort(middle, kind="stable"), count)
    middles = np.array([np.median(middle[rows]) for rows in bins])
    means = np.array([sizes[rows].mean() for rows in bins])
    if not means.all() or not np.diff(middles).all():
        return level
    logarithms = np.log(means / sizes.mean())
    chance = np.mean([sizes[rows].var() / len(rows) for rows in bins] / means**2)
    scatter = logarithms.var(ddof=1)
    return (middles, np.exp(logarithms * (1 - chance / scatter))) if scatter > chance else level
