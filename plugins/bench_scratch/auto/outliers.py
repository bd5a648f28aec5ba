"""Telling a feature's mistyped value from a long tail.

A tail thins out gradually, and a mistake lies beyond a gap. With d₁ ≥ d₂ ≥ ... the distances from
the median, the steps ln(dₖ / dₖ₊₁) of a tail that falls as a power are exponential, with the mean
ξ/k. A step of several times ξ is a gap.
"""

from __future__ import annotations

import math

import numpy as np

from bench_scratch.inputs import Floats
from bench_scratch.state import Part, part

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


@part("feature bounds")
class Bounds(Part):
    """What each feature may be."""

    median: Floats
    low: Floats
    high: Floats
    wild: Floats
    """A distance from the median."""

    @classmethod
    def of(cls, X: Floats, y: Floats) -> Bounds:
        """A row whose target is far out too is trusted wherever it lies."""
        offsets = np.abs(y - np.median(y))
        vouched = offsets > _fences(offsets[:, None])
        median = np.median(X, axis=0)
        distances = np.abs(X - median)
        fences = np.maximum(_fences(distances), distances[vouched].max(axis=0, initial=0.0))
        trusted = distances <= fences
        low = X.min(axis=0, where=trusted, initial=np.inf)
        high = X.max(axis=0, where=trusted, initial=-np.inf)
        margin = MARGIN * (high - low)
        return cls(median, low - margin, high + margin, WILD * fences)

    def clip(self, X: Floats) -> Floats:
        """A copy with wild values at the median, and all within the bounds."""
        is_wild = np.abs(X - self.median) > self.wild
        return np.where(is_wild, self.median, X.clip(self.low, self.high))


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
