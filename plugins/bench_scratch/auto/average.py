"""Weights for the members and a calibration of their deviation, from held-out rows."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import chdtri

from bench_scratch import linalg
from bench_scratch.auto.members import Candidate, Member
from bench_scratch.auto.views import RANKED
from bench_scratch.gp.intervals.noise_levels import NoiseLevels
from bench_scratch.inputs import EPSILON, Floats

EVEN_ROWS = 15.0
"""The pull towards equal weights is worth this many rows' errors."""
LEAST_WEIGHT = 0.05
"""A member with less is not worth its time in `predict`."""
MEAN_STEP = 0.25
"""In deviations of y. Leaving a target out moves the mean a little the other way, so the finest
digits of a held-out mean give its error away."""
COVERAGE = 0.95
FARTHEST_ERROR = 5.0
"""In deviations. An error counts as no more, so that a few wild ones cannot decide."""


@dataclass(frozen=True)
class Average:
    members: tuple[Member, ...]
    weights: Floats
    widening: float
    """A factor on the variance."""
    levels: NoiseLevels
    measured_noise: float
    """The variance that replicates showed, if there were many. It needs no widening."""

    @classmethod
    def of(
        cls, candidates: list[Candidate], Z: Floats, y: Floats, measured_noise: float
    ) -> Average:
        """Z and y are the rows that the candidates predicted."""
        losses = linalg.squared_row_norms(_tempered_errors(candidates, y))
        candidates = [
            candidate
            for candidate, loss in zip(candidates, losses, strict=True)
            if loss == losses.min() or not candidate.is_specialist
        ]
        means = np.array([candidate.mean for candidate in candidates])
        variances = np.array([candidate.variance for candidate in candidates])
        weights = _weights(_tempered_errors(candidates, y))
        kept = weights >= LEAST_WEIGHT
        members = tuple(c.member for c, keep in zip(candidates, kept, strict=True) if keep)
        weights = weights[kept] / weights[kept].sum()

        mean, variance = _pooled(weights, means[kept], variances[kept])
        ratios = np.minimum((y - mean) ** 2 / variance, FARTHEST_ERROR**2)
        relative = ratios / (ratios.mean() + EPSILON)
        coarse_mean = MEAN_STEP * np.round(mean / MEAN_STEP)
        levels = NoiseLevels.of(Z[:, RANKED], coarse_mean, relative, np.ones(len(y)))
        # Held-out rows have closer kin than new ones often do, so small errors narrow nothing.
        widening = max(_to_cover(ratios / levels.at(Z[:, RANKED], mean)), 1.0)
        return cls(members, weights, widening, levels, measured_noise)

    def mean(self, Z: Floats) -> Floats:
        means: Floats = np.array([member.mean(Z) for member in self.members])
        return self.weights @ means

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        means, variances = np.stack([member.moments(Z) for member in self.members], axis=1)
        mean, variance = _pooled(self.weights, means, variances)
        variance += (self.widening - 1) * (variance - self.measured_noise).clip(0.0)
        return mean, variance * self.levels.at(Z[:, RANKED], mean)

    def effects(self) -> Floats:
        effects: Floats = np.array([member.effects() for member in self.members])
        return self.weights @ effects


def _tempered_errors(candidates: list[Candidate], y: Floats) -> Floats:
    """Members × rows. A row that all of them miss by far is scaled down, lest it choose alone."""
    errors = y - np.array([candidate.mean for candidate in candidates])
    deviations = np.sqrt([candidate.variance for candidate in candidates])
    least_miss = np.abs(errors / deviations).min(axis=0)
    tempered: Floats = errors / np.maximum(least_miss / FARTHEST_ERROR, 1.0)
    return tempered


def _to_cover(ratios: Floats) -> float:
    """The factor on the variances at which intervals hold their share of the errors.

    The share is raised by one standard error, since so few rows lie beyond it.
    """
    share = COVERAGE + math.sqrt(COVERAGE * (1 - COVERAGE) / len(ratios))
    return float(np.quantile(ratios, min(share, 1.0)) / chdtri(1, 1 - COVERAGE))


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
    return weights / float(weights.sum())
