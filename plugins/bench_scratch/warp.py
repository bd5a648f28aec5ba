"""The warp of a target or a feature: a logarithm for values whose origin is arbitrary."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bench_scratch.inputs import EPSILON, Floats, Scaling
from bench_scratch.linear.evidence import Spectrum
from bench_scratch.state import Part, part

SHIFTS = 0.05 * 2.0 ** np.arange(8)
"""How far beyond the values the origin may lie, in their median distance from their edge."""
LEAST_GAIN = 2.0
"""In nats, for a logarithm to be preferred to a straight line."""
PENALTIES = np.logspace(-6, 3, 30)
"""Ridge penalties for each feature, from a nearly exact fit to nearly none."""
NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
NODE_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


@part("logarithm")
class Logarithm(Part):
    """z = ln(1 + b (x - edge)) / b for each column, and z = x - edge where the bend b is 0.

    b > 0 draws in a tail on the right, from the lowest value, and b < 0 one on the left. Beyond
    the edge the curve goes on straight, so every x has a z.
    """

    edge: Floats
    bend: Floats

    @classmethod
    def best(cls, X: Floats, log_likelihood: Callable[[Floats], Floats]) -> Logarithm:
        """Box and Cox's choice: the likelihood of z, times the slopes dz/dx, is highest."""
        low, high = X.min(axis=0), X.max(axis=0)
        best_edge, best_bend, best = low, np.zeros_like(low), log_likelihood(X) + LEAST_GAIN
        for edge, side in ((low, 1.0), (high, -1.0)):
            typical = _median_of_positive(np.abs(X - edge))
            for shift in SHIFTS:
                bend = side / (shift * typical)
                logs = np.log1p(bend * (X - edge))
                score = log_likelihood(logs / bend) - logs.sum(axis=0)
                best_edge = np.where(score > best, edge, best_edge)
                best_bend = np.where(score > best, bend, best_bend)
                best = np.maximum(score, best)
        return cls(best_edge, best_bend)

    @classmethod
    def straight(cls) -> Logarithm:
        return cls(np.zeros(1), np.zeros(1))

    def apply(self, X: Floats) -> Floats:
        offsets = X - self.edge
        bent = self.bend * offsets
        np.divide(np.log1p(bent.clip(0.0)), self.bend, out=offsets, where=bent > 0)
        return offsets

    def restore(self, Z: Floats) -> Floats:
        bent = self.bend * Z
        offsets: Floats = np.divide(np.expm1(bent), self.bend, out=Z.copy(), where=bent > 0)
        return self.edge + offsets


def normal_log_likelihood(Z: Floats) -> Floats:
    """Of each column as a normal sample, up to a constant."""
    log_likelihood: Floats = -0.5 * len(Z) * np.log(Z.var(axis=0) + np.finfo(float).tiny)
    return log_likelihood


def ridge_log_likelihood(X: Floats) -> Callable[[Floats], Floats]:
    """Of one column as a linear function of X with normal noise, at the best ridge penalty."""
    axes, lengths, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)

    def log_likelihood(Z: Floats) -> Floats:
        z = Z[:, 0] - Z.mean()
        squares = (z @ axes) ** 2
        outside = max(float(z @ z - squares.sum()), 0.0) + EPSILON
        spectrum = Spectrum(lengths**2 / X.shape[1], squares, outside, len(z))
        deviances = spectrum.deviance(PENALTIES, len(z) / spectrum.misfit(PENALTIES))
        return np.array([-0.5 * deviances.min()])

    return log_likelihood


def _median_of_positive(distances: Floats) -> Floats:
    """For each column; 1 if it has none."""
    middle = ((distances == 0).sum(axis=0) + len(distances) - 1) // 2
    median = np.take_along_axis(np.sort(distances, axis=0), middle[None], axis=0)[0]
    return np.where(median > 0, median, 1.0)


@part("target warp")
class TargetWarp(Part):
    """From y to a standardised logarithm of it, and from a normal belief in that to y's moments."""

    logarithm: Logarithm
    scaling: Scaling
    limits: Floats
    """The least and the most that z may be, so that the exponential cannot run away."""

    @classmethod
    def of(cls, y: Floats, logarithm: Logarithm, margin: float) -> TargetWarp:
        scaling = Scaling.of(logarithm.apply(y))
        limits = np.array([y.min(), y.max()]) + margin * np.ptp(y) * np.array([-1, 1])
        return cls(logarithm, scaling, scaling.apply(logarithm.apply(limits)))

    def apply(self, y: Floats) -> Floats:
        return self.scaling.apply(self.logarithm.apply(y))

    def mean(self, mean: Floats, variance: float) -> Floats:
        """Of y, where z is normal."""
        y_mean: Floats = self._nodes(mean, np.full(len(mean), variance)) @ NODE_WEIGHTS
        return y_mean

    def variance(self, mean: Floats, variance: Floats) -> Floats:
        y = self._nodes(mean, variance)
        squares: Floats = (y - (y @ NODE_WEIGHTS)[:, None]) ** 2 @ NODE_WEIGHTS
        return squares

    def clipped(self, mean: Floats) -> Floats:
        """How much farther y would lie without the limits, if it went on straight from them."""
        within = mean.clip(*self.limits)
        growth = np.exp(np.maximum(self.logarithm.bend * self.scaling.restore(within), 0.0))
        beyond: Floats = (mean - within) * self.scaling.scale * growth
        return beyond

    def _nodes(self, mean: Floats, variance: Floats) -> Floats:
        """y at the points of Gauss-Hermite quadrature."""
        z = mean.clip(*self.limits)[:, None] + np.sqrt(variance)[:, None] * NODES
        if self.logarithm.bend.any():
            z = z.clip(*self.limits)
        return self.logarithm.restore(self.scaling.restore(z))
