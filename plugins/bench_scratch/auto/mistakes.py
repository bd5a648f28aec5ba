"""Telling a mistyped value from a long tail.

A tail thins out gradually, and a mistake lies beyond a gap. With d₁ ≥ d₂ ≥ ... the distances from
the median, the steps ln(dₖ / dₖ₊₁) of a tail that falls as a power are exponential, with the mean
ξ/k. A step of several times ξ is a gap.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bench_scratch.auto.warps import Logarithm, normal_log_likelihood
from bench_scratch.gp import GPRegressor
from bench_scratch.inputs import Floats, Scaling
from bench_scratch.map import MAPRegressor

Mask: TypeAlias = NDArray[np.bool_]

GAP_IN_TAIL_INDICES = 6.0
"""A tail that falls as a power takes so long a step once in e⁶ ≈ 400 times; others, less often."""
LEAST_GAP = 4.0
"""As a ratio of distances. In a normal sample of 200, the fence is then some 11 deviations out."""
MOST_MISTAKES = 0.03
"""As a share of the values. More are a population of their own."""
TAIL_SHARE, FEWEST_IN_TAIL = 0.1, 8
"""The values next in line, from which ξ is estimated."""
MARGIN = 1.0
"""How far a trend is followed beyond the training values, as a share of their range."""
WILD = 3.0
"""In fences. A feature's value so far out says nothing, not even that it is high or low."""
PATTERN_ROWS = 100
"""Of suspects and of other rows, in the search for what the suspects have in common."""


@dataclass(frozen=True)
class Bounds:
    """What each feature may be."""

    median: Floats
    low: Floats
    high: Floats
    wild: Floats
    """A distance from the median."""

    @classmethod
    def of(cls, X: Floats, vouched: Mask) -> Bounds:
        """The values of the `vouched` rows are trusted wherever they lie."""
        median = np.median(X, axis=0)
        distances = np.abs(X - median)
        fences = np.maximum(_fences(distances), distances[vouched].max(axis=0, initial=0.0))
        trusted = distances <= fences
        low = X.min(axis=0, where=trusted, initial=np.inf)
        high = X.max(axis=0, where=trusted, initial=-np.inf)
        margin = MARGIN * (high - low)
        return cls(median, low - margin, high + margin, WILD * fences)

    def tame(self, X: Floats) -> Floats:
        """A copy with wild values at the median, and all within the bounds."""
        is_wild = np.abs(X - self.median) > self.wild
        return np.where(is_wild, self.median, X.clip(self.low, self.high))

    def exceeded(self, X: Floats) -> Mask:
        return (self.low > X) | (self.high < X)


def judge_targets(X: Floats, y: Floats) -> tuple[Mask, Mask]:
    """Of the rows whose targets are far out: the mistakes, and those that X accounts for."""
    offsets = y - np.median(y)
    suspect = (np.abs(offsets) > _fences(np.abs(offsets)[:, None])) | _beyond_any_tail(y)
    vouched = np.zeros_like(suspect)
    if suspect.any():
        trusted = Scaling.of(X[~suspect])
        line = MAPRegressor().fit(trusted.apply(X[~suspect]), offsets[~suspect])
        misses = line.predict(trusted.apply(X[suspect])) - offsets[suspect]
        on_line = np.abs(misses) < 0.5 * np.abs(offsets[suspect])
        vouched[suspect] = on_line | _form_a_pattern(X, suspect)
    return suspect & ~vouched, vouched


def _beyond_any_tail(y: Floats) -> Mask:
    """Far out even when a logarithm has drawn the tail in. Many wild values leave no gap."""
    if len(y) < FEWEST_IN_TAIL / TAIL_SHARE or Scaling.of(y).constant:
        return np.zeros(len(y), dtype=bool)
    column = Scaling.of(y).apply(y)[:, None]
    z = Logarithm.best(column, normal_log_likelihood).apply(column)[:, 0]
    distances = np.abs(z - np.median(z))
    far: Mask = distances > LEAST_GAP * np.quantile(distances[distances > 0], 1 - TAIL_SHARE)
    return far


def _form_a_pattern(X: Floats, suspect: Mask) -> bool:
    """Whether most suspects can be told from the other rows by their features, as a rare class."""
    suspects, others = (np.flatnonzero(mask)[:PATTERN_ROWS] for mask in (suspect, ~suspect))
    if len(suspects) < 2:
        return False
    rows = np.concatenate([suspects, others])
    process = GPRegressor(kernel="matern32").fit(X[rows], suspect[rows].astype(float))
    halfway_from_chance = (1 + len(suspects) / len(rows)) / 2
    return bool(np.median(process.leave_one_out(X[suspects])[0]) > halfway_from_chance)


def _fences(distances: Floats) -> Floats:
    """One gap beyond the farthest trusted value; infinite where too few values are off centre."""
    n, m = distances.shape
    suspects, tail = math.ceil(MOST_MISTAKES * n), max(int(TAIL_SHARE * n), FEWEST_IN_TAIL)
    fences = np.full(m, np.inf)
    if n <= suspects + tail:
        return fences
    farthest = np.sort(distances, axis=0)[: -(suspects + tail + 2) : -1]
    judged = farthest[-1] > 0
    logs = np.log(farthest[:, judged])
    steps = logs[:-1] - logs[1:]
    tail_index = (np.arange(1, len(logs))[:, None] * steps)[suspects:].mean(axis=0)
    gap = np.maximum(GAP_IN_TAIL_INDICES * tail_index, math.log(LEAST_GAP))
    mistakes = (np.arange(1, suspects + 1)[:, None] * (steps[:suspects] > gap)).max(axis=0)
    with np.errstate(over="ignore"):
        fences[judged] = np.exp(np.take_along_axis(logs, mistakes[None], axis=0)[0] + gap)
    return fences
