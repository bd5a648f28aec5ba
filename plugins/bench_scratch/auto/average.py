"""Weights for the members and a calibration of their deviation, from held-out rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from bench_scratch.auto.members import Candidate, Member
from bench_scratch.auto.views import RANKED
from bench_scratch.gp.intervals.noise_levels import NoiseLevels
from bench_scratch.inputs import EPSILON, Floats

EVEN_ROWS = 15.0
"""The pull towards equal weights is worth this many rows' errors."""
LEAST_WEIGHT = 0.05
"""A member with less is not worth its time in `predict`."""
FARTHEST_ERROR = 5.0
"""In deviations. An error counts as no more, so that a few wild ones cannot widen every interval."""
TRUSTING_ROWS = 10
"""The members' own deviations are trusted as much as this many held-out errors."""


@dataclass(frozen=True)
class Average:
    members: tuple[Member, ...]
    weights: Floats
    widening: float
    """A factor on the variance."""
    levels: NoiseLevels

    @classmethod
    def of(cls, candidates: list[Candidate], Z: Floats, y: Floats) -> Average:
        """Z and y are the rows that the candidates predicted."""
        means = np.array([candidate.mean for candidate in candidates])
        variances = np.array([candidate.variance for candidate in candidates])
        # Halfway between plain and standardised errors, so that a long tail does not decide alone.
        weights = _weights((y - means) / variances.mean(axis=0) ** 0.25)
        kept = weights >= LEAST_WEIGHT
        members = tuple(c.member for c, keep in zip(candidates, kept, strict=True) if keep)
        weights = weights[kept] / weights[kept].sum()

        mean, variance = _pooled(weights, means[kept], variances[kept])
        ratios = np.minimum((y - mean) ** 2 / variance, FARTHEST_ERROR**2)
        widening = float(ratios.sum() + TRUSTING_ROWS) / (len(y) + TRUSTING_ROWS)
        levels = NoiseLevels.of(Z[:, RANKED], mean, ratios / widening, np.ones(len(y)))
        return cls(members, weights, widening, levels)

    def mean(self, Z: Floats) -> Floats:
        return self.weights @ np.array([member.mean(Z) for member in self.members])

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        means, variances = np.stack([member.moments(Z) for member in self.members], axis=1)
        mean, variance = _pooled(self.weights, means, variances)
        return mean, variance * self.widening * self.levels.at(Z[:, RANKED], mean)

    def effects(self) -> Floats:
        return self.weights @ np.array([member.effects() for member in self.members])


def _pooled(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The moments of the mixture, which is wider where the members disagree."""
    mean = weights @ means
    return mean, weights @ (variances + (means - mean) ** 2)


def _weights(errors: Floats) -> Floats:
    """The w ≥ 0 with Σw = 1 that minimise |wᵀE|² + λ|w|², for errors E of members × rows.

    The loss is homogeneous, so a soft constraint on Σw changes only the length of w.
    """
    k, n = errors.shape
    least = np.sqrt((errors**2).mean(axis=1).min()) + EPSILON
    A = np.vstack([errors.T / least, np.sqrt(EVEN_ROWS) * np.eye(k), np.full(k, np.sqrt(n))])
    weights: Floats = nnls(A, np.append(np.zeros(n + k), np.sqrt(n)))[0]
    return weights / weights.sum()
