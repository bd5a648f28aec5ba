"""Priors on the lengthscales, as penalties on θ = (w₁, ..., w_M, g) with wₘ = 1/lₘ²."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from bench_scratch.inputs import Floats

PriorName: TypeAlias = Literal["sparse", "lognormal"]


def faintest(theta: Floats, n: int) -> float:
    """g/N: the wₘ at which a feature's linear effect is as large as the noise in its estimate."""
    return float(theta[-1]) / n


class Prior:
    """The flat prior, under which the plain evidence is maximised."""

    def penalty(self, theta: Floats, n: int) -> tuple[float, Floats]:
        """-ln p(w) up to a constant, and its gradient in θ."""
        return 0.0, np.zeros_like(theta)

    @property
    def log_curvature(self) -> float:
        """The penalty's second derivative in ln wₘ if that is constant, which rules out wₘ = 0."""
        return 0.0


class Sparse(Prior):
    """p(wₘ) ∝ (1 + N wₘ / g)^-κ, with κ = ln(1 + 2M/N).

    The peak at zero switches off features that fit only noise, and the heavy tail barely shrinks
    the others. It fades as rows come to outnumber features.
    """

    def penalty(self, theta: Floats, n: int) -> tuple[float, Floats]:
        w, g, scale = theta[:-1], theta[-1], faintest(theta, n)
        kappa = math.log1p(2 * len(w) / n)
        by_w = kappa / (w + scale)
        return kappa * float(np.log1p(w / scale).sum()), np.append(by_w, -(by_w @ w) / g)


@dataclass(frozen=True)
class LogNormal(Prior):
    """ln(M wₘ) is normal, so the typical lengthscale grows as √M."""

    mean: float
    variance: float

    def penalty(self, theta: Floats, n: int) -> tuple[float, Floats]:
        w = theta[:-1]
        offsets = np.log(len(w) * w) - self.mean
        by_log_w = offsets / self.variance
        return 0.5 * float(offsets @ by_log_w), np.append(by_log_w / w, 0.0)

    @property
    def log_curvature(self) -> float:
        return 1 / self.variance


PRIORS: dict[PriorName | None, Prior] = {
    None: Prior(),
    "sparse": Sparse(),
    "lognormal": LogNormal(mean=-4.0, variance=9.0),
}
