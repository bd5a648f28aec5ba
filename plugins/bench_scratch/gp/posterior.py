"""A fitted process, exact or sparse, in standardised units."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp.intervals.calibration import HeldOut
from bench_scratch.gp.kernels import Kernel, exponents, lifted
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.sites import Sites

SOLVE_ROWS = 256
"""The fewest right-hand sides with which a triangular solve runs at full speed."""
FARTHEST = 1e100
"""In lengthscales. Nothing is correlated so far out, and the square does not overflow."""


def profiled_loss(misfit: float, log_determinant: float, n: int) -> tuple[float, float]:
    """-ln N(y | 0, s²A) at its best s², and that s², from yᵀA⁻¹y and ln |A|."""
    variance = max(float(misfit) / n, EPSILON**2)  # A constant y has no misfit.
    return 0.5 * (n * (1 + math.log(2 * math.pi * variance)) + log_determinant), variance


@dataclass(frozen=True)
class Posterior:
    """With k the correlations of a new point with the centres, and v = L⁻¹k, a new observation has

    mean kᵀa and variance s² (g + 1 - |v|² + |L_B⁻¹v|²). The last term is the sparse process's
    uncertainty about the values at its centres.
    """

    kernel: Kernel
    theta: Floats
    """(w₁, ..., w_M, g)."""
    signal_variance: float
    log_evidence: float
    centres: Floats
    """The training or inducing points, divided by the lengthscales and lifted."""
    weights: Floats
    factor: Floats
    inner_factor: Floats | None = None

    def predict(self, X: Floats, with_deviation: bool) -> tuple[Floats, Floats]:
        """Means and deviations, in blocks of rows. The deviations are empty unless asked for."""
        n = len(self.centres)
        entries = max(linalg.CACHE_ENTRIES, n * (SOLVE_ROWS if with_deviation else 16))
        inverse_lengthscales = np.sqrt(self.theta[:-1])
        mean, deviation = np.empty(len(X)), np.empty(len(X) if with_deviation else 0)
        for rows in linalg.row_blocks(len(X), n, entries):
            points = lifted((X[rows] * inverse_lengthscales).clip(-FARTHEST, FARTHEST))
            k = self.kernel(exponents(points, self.centres))
            mean[rows] = linalg.matvec(k, self.weights)
            if with_deviation:
                deviation[rows] = self._deviation(k)
        return mean, deviation

    def leave_one_out(self, sites: Sites, count: int) -> HeldOut:
        """For the last `count` of an exact process's sites, each given all the others.

        The error is aᵢ / A⁻¹ᵢᵢ and its variance s² / A⁻¹ᵢᵢ. For the last rows, A⁻¹ᵢᵢ needs only the
        last block of the factor.
        """
        precisions = linalg.inverse_diagonal(self.factor[-count:, -count:])
        last = sites[-count:]
        mean = last.y - self.weights[-count:] / precisions
        return HeldOut(last, mean, self.signal_variance / precisions)

    def _deviation(self, k: Floats) -> Floats:
        v = linalg.triangular_solve(self.factor, k.T, overwrite=True)
        latent = np.maximum(1 - linalg.squared_row_norms(v.T), 0.0)
        if self.inner_factor is not None:
            v = linalg.triangular_solve(self.inner_factor, v, overwrite=True)
            latent += linalg.squared_row_norms(v.T)
        deviation: Floats = np.sqrt(self.signal_variance * (latent + self.theta[-1]))
        return deviation


class Predictor(Protocol):
    """What an estimator asks of a fitted process."""

    @property
    def theta(self) -> Floats: ...
    @property
    def signal_variance(self) -> float: ...
    def predict(self, X: Floats, with_deviation: bool) -> tuple[Floats, Floats]: ...


Process = TypeVar("Process", bound=Predictor)


@dataclass(frozen=True)
class Fit(Generic[Process]):
    posterior: Process
    iterations: int
    converged: bool
    held_out: Callable[[], HeldOut]
    """A call, since a fit that is only a starting point never needs it."""
