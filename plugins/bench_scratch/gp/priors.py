"""Priors on the free parameters θ, and the coordinates in which optimisers move them.

All but `Bounded` are for an ARD process, whose θ is (w₁, ..., w_M, g) with wₘ = 1/lₘ².
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from bench_scratch.gp.process import Evidence
from bench_scratch.inputs import Floats

PriorName: TypeAlias = Literal["sparse", "lognormal"]

SMALLEST, LARGEST = 1e-24, 1e8
"""For a wₘ or a g that must be positive."""


class Coordinates:
    """u = ln(θ + offset), measured from a given θ."""

    def __init__(self, theta: Floats, offset: Floats, least: Floats, most: Floats | float) -> None:
        self.offset, self.least, self.most = offset, least, most
        self.slope = theta + offset
        """dθ/du at the origin."""
        self.lower, self.upper = np.minimum(self.of(least), 0.0), np.maximum(self.of(most), 0.0)

    def of(self, theta: Floats | float) -> Floats:
        u: Floats = np.log((theta + self.offset) / self.slope)
        return u

    def theta(self, u: Floats) -> Floats:
        inside = np.maximum(self.slope * np.exp(u) - self.offset, self.least)
        return np.where(u > self.lower, np.minimum(inside, self.most), self.least)


class Prior:
    """The flat prior, under which the plain evidence is maximised."""

    log_curvature = 0.0
    """The penalty's second derivative in ln wₘ if that is constant, which rules out wₘ = 0."""

    def penalty(self, theta: Floats, n: int) -> tuple[float, Floats]:
        """-ln p(θ) up to a constant, and its gradient."""
        return 0.0, np.zeros(len(theta))

    def coordinates(self, theta: Floats, evidence: Evidence) -> Coordinates:
        """The loss is nearly quadratic in ln wₘ for a feature that matters, and in wₘ for one that
        does not. An offset of g/N gives both, so a feature can reach exactly zero and come back."""
        offset, least = np.zeros((2, len(theta)))
        if self.log_curvature:
            least[:-1] = SMALLEST
        else:
            offset[:-1] = _faintest(theta, len(evidence.sites))
        least[-1] = evidence.least_noise if evidence.family.known_noise is None else SMALLEST
        return Coordinates(theta, offset, least, LARGEST)

    def draw(self, start: Floats, rng: np.random.RandomState) -> Floats:
        """A θ from which to search again."""
        return start * np.exp(1.5 * rng.standard_normal(len(start)))

    def allowed(self, theta: Floats, evidence: Evidence) -> Floats:
        """θ itself if it is within the bounds, so that an evidence which is there need not move."""
        coordinates = self.coordinates(np.maximum(theta, SMALLEST), evidence)
        inside = theta.clip(coordinates.least, coordinates.most)
        return theta if (inside == theta).all() else inside


class Sparse(Prior):
    """p(wₘ) ∝ (1 + N wₘ / g)^-κ, with κ = ln(1 + 2M/N).

    The peak at zero switches off features that fit only noise, and the heavy tail barely shrinks
    the others. It fades as rows come to outnumber features.
    """

    def penalty(self, theta: Floats, n: int) -> tuple[float, Floats]:
        w, g, scale = theta[:-1], theta[-1], _faintest(theta, n)
        kappa = math.log1p(2 * len(w) / n)
        by_w = kappa / (w + scale)
        return kappa * float(np.log1p(w / scale).sum()), np.append(by_w, -(by_w @ w) / g)


class LogNormal(Prior):
    """ln(M wₘ) is normal, so the typical lengthscale grows as √M."""

    def __init__(self, mean: float, variance: float) -> None:
        self.mean, self.log_curvature = mean, 1 / variance

    def penalty(self, theta: Floats, n: int) -> tuple[float, Floats]:
        w = theta[:-1]
        offsets = np.log(len(w) * w) - self.mean
        by_log_w = offsets * self.log_curvature
        return 0.5 * float(offsets @ by_log_w), np.append(by_log_w / w, 0.0)


@dataclass(frozen=True)
class Bounded(Prior):
    """Between bounds, ln θ is flat or, given a `centre`, broadly normal about that."""

    least: Floats
    most: Floats
    centre: Floats | None = None

    def penalty(self, theta: Floats, n: int) -> tuple[float, Floats]:
        if self.centre is None:
            return super().penalty(theta, n)
        z = np.log(theta / self.centre) / 5
        return 0.5 * float(z @ z), z / (5 * theta)

    def coordinates(self, theta: Floats, evidence: Evidence) -> Coordinates:
        return Coordinates(theta, np.zeros(len(theta)), self.least, self.most)

    def draw(self, start: Floats, rng: np.random.RandomState) -> Floats:
        return np.exp(rng.uniform(np.log(self.least), np.log(self.most)))


def _faintest(theta: Floats, n: int) -> float:
    """g/N: the wₘ at which a feature's linear effect is as large as the noise in its estimate."""
    return float(theta[-1]) / n


PRIORS: dict[PriorName | None, Prior] = {
    None: Prior(),
    "sparse": Sparse(),
    "lognormal": LogNormal(mean=-4.0, variance=9.0),
}
