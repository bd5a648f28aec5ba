"""Weights for the members and a calibration of their deviation, from held-out rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from bench_scratch.auto.members import Candidate, Member
from bench_scratch.inputs import EPSILON, Floats

EVEN_ROWS = 15.0
"""The pull towards equal weights is worth this many rows' errors."""
LEAST_WEIGHT = 0.05


@dataclass(frozen=True)
class Average:
    members: tuple[Member, ...]
    weights: Floats
    scale: float

    @classmethod
    def of(cls, candidates: list[Candidate], y: Floats) -> Average:
        means = np.array([candidate.mean for candidate in candidates])
        variances = np.array([candidate.variance for candidate in candidates])
        weights = _weights((y - means) / variances.mean(axis=0) ** 0.25)
        kept = weights >= LEAST_WEIGHT
        weights = weights[kept] / weights[kept].sum()
        mean, variance = _pooled(weights, means[kept], variances[kept])
        squares = np.minimum((y - mean) ** 2 / variance, 25.0)
        members = tuple(c.member for c, keep in zip(candidates, kept, strict=True) if keep)
        return cls(members, weights, float(np.sqrt((squares.sum() + 10) / (len(y) + 10))))

    def mean(self, Z: Floats) -> Floats:
        return self.weights @ np.array([member.mean(Z) for member in self.members])

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        means, variances = np.stack([member.moments(Z) for member in self.members], axis=1)
        mean, variance = _pooled(self.weights, means, variances)
        return mean, variance * self.scale**2

    def variances(self) -> Floats:
        return self.weights @ np.array([member.variances() for member in self.members])


def _pooled(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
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
