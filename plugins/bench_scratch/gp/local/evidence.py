"""The local evidence of some sites given those before them, its gradient and its information.

p(y) is the product of each target's density given all earlier ones. Here a target is given only its
nearest earlier ones. With the residual r and the variance s²d, a site adds ½ (r²/s²d + ln s²d) to
the loss. If it has n rows with the scatter S, they add ½ (S/s²g + (n - 1) ln s²g + ln n) to that.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from bench_scratch.gp.coordinates import least_noise
from bench_scratch.gp.intervals.calibration import HeldOut
from bench_scratch.gp.kernels import Kernel
from bench_scratch.gp.local.conditionals import Conditionals, point_blocks
from bench_scratch.gp.local.threads import Threads
from bench_scratch.gp.posterior import profiled_loss
from bench_scratch.inputs import Floats
from bench_scratch.sites import Indices, Sites


class LocalEvidence:
    """It covers the sites at `positions`, each given its row of `neighbours`.

    As in `Evidence`, `loss` moves it to a θ, and `gradient` and `information` read there.
    """

    def __init__(
        self,
        sites: Sites,
        positions: Indices,
        neighbours: Indices,
        kernel: Kernel,
        threads: Threads,
    ) -> None:
        self._sites, self._neighbours = sites, neighbours
        self._kernel, self._threads = kernel, threads
        self._covered = covered = sites[positions]
        self.X, self.y, self._counts = covered.X, covered.y, covered.counts
        self._rows, self._scatter = covered.rows, float(covered.scatter.sum())
        self._replicates = covered.replicates
        self._theta, self._loss = np.empty(0), math.inf

    def loss(self, theta: Floats) -> float:
        """-ln p(y | θ) at the best s². Derivatives are taken now, while each factor is at hand."""
        if theta is self._theta:
            return self._loss
        mean, variance, by_mean, by_d = self._read(
            theta, lambda f: (f.mean, f.variance, *f.derivatives())
        )
        d = variance + theta[-1] / self._counts
        by_d[:, -1] += 1 / self._counts
        self._theta, self._mean, self._d = theta, mean, d
        self._loss, self._variance = profiled_loss(*self._sums(mean, d, theta[-1]), self._rows)
        deviations = np.sqrt(self._variance * d)
        self._residuals = (self.y - mean) / deviations
        self._by_mean, self._by_log_d = by_mean / deviations[:, None], by_d / d[:, None]
        return self._loss

    def factorisable(self, theta: Floats) -> Floats:
        """θ with g no less than the optimisers allow. A neighbourhood has a factor at any θ."""
        return np.append(theta[:-1], max(theta[-1], least_noise(len(self.y))))

    def gradient(self) -> Floats:
        """Σ ½ (1 - e²) ∂ln d - e ∂mean / s√d, with the standardised residuals e = r / s√d."""
        e, g = self._residuals, self._theta[-1]
        gradient: Floats = 0.5 * (1 - e * e) @ self._by_log_d - e @ self._by_mean
        gradient[-1] += 0.5 * (self._replicates - self._scatter / (self._variance * g)) / g
        return gradient

    def information(self) -> Floats:
        """The Fisher information of the normal densities, Σ ∂mean ∂meanᵀ / s²d + ½ ∂ln d ∂ln dᵀ.

        A replicate has d = g. Profiling s² out centres the ∂ln d.
        """
        by_log_g = np.append(np.zeros(self.X.shape[1]), 1 / self._theta[-1])
        centre = (self._by_log_d.sum(axis=0) + self._replicates * by_log_g) / self._rows
        of_replicates = math.sqrt(self._replicates) * (by_log_g - centre)
        centred = np.vstack([self._by_log_d - centre, of_replicates])
        information: Floats = self._by_mean.T @ self._by_mean + 0.5 * (centred.T @ centred)
        return information

    def signal_variance(self, theta: Floats) -> float:
        """The best s² at θ."""
        self.loss(theta)
        return self._variance

    def held_out(self, theta: Floats, count: int) -> HeldOut:
        """For the last `count` of its sites, each given its neighbours."""
        variance = self.signal_variance(theta) * self._d[-count:]
        return HeldOut(self._covered[-count:], self._mean[-count:], variance)

    def log_density(self, theta: Floats, signal_variance: float) -> float:
        """ln p(y | θ, s²). It takes no derivatives, and leaves the present θ as it is."""
        mean, variance = self._read(theta, lambda f: (f.mean, f.variance))
        misfit, log_determinant = self._sums(mean, variance + theta[-1] / self._counts, theta[-1])
        normaliser = self._rows * math.log(2 * math.pi * signal_variance)
        return -0.5 * (misfit / signal_variance + log_determinant + normaliser)

    def _sums(self, mean: Floats, d: Floats, g: float) -> tuple[float, float]:
        """What stands for yᵀA⁻¹y and for ln |A|."""
        misfit = ((self.y - mean) ** 2 / d).sum() + self._scatter / g
        return float(misfit), float(np.log(d * self._counts).sum() + self._replicates * math.log(g))

    def _read(
        self, theta: Floats, arrays: Callable[[Conditionals], tuple[Floats, ...]]
    ) -> list[Floats]:
        """The arrays of each block's conditionals, joined over the blocks."""

        def of_block(some: slice) -> tuple[Floats, ...]:
            X, neighbours = self.X[some], self._neighbours[some]
            return arrays(Conditionals(X, neighbours, self._sites, self._kernel, theta))

        sites, count = self._neighbours.shape
        blocks = self._threads.map(of_block, point_blocks(sites, count, self.X.shape[1]))
        return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]
