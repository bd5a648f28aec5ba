"""A covariance conditioned on every site, with extra noise for the sites that stray."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench_scratch import linalg
from bench_scratch.auto.covariance import Covariance
from bench_scratch.gp.coordinates import least_noise
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

STRAY = 3.0
"""In deviations of the prediction from the other sites."""
PASSES = 3
"""A stray site makes its neighbours seem to stray too, until it has its extra noise."""


def inverse_factor(A: Floats, diagonal: Floats | float) -> Floats:
    """L⁻¹, where LLᵀ = A + diag(diagonal), and as much more as it takes to outweigh rounding."""
    rounding = least_noise(len(A))
    while True:
        total = linalg.add_to_diagonal(A.copy(order="F"), diagonal + rounding * A.diagonal())
        try:
            return linalg.triangular_inverse(linalg.cholesky(total, overwrite=True), overwrite=True)
        except np.linalg.LinAlgError:
            if rounding > 1:
                raise
            rounding *= 100


@dataclass(frozen=True)
class Solution:
    """Of Aa = y, where A is the covariance of the targets y, noise included."""

    inverse_factor: Floats
    """L⁻¹, where A = LLᵀ."""
    weights: Floats
    precisions: Floats
    """The diagonal of A⁻¹. Given the other sites, yᵢ has the variance 1/pᵢ and the error aᵢ/pᵢ."""

    @classmethod
    def of(cls, K: Floats, noise: Floats, y: Floats) -> Solution:
        inverse = inverse_factor(K.T, noise)
        return cls(inverse, inverse.T @ (inverse @ y), linalg.squared_row_norms(inverse.T))

    @property
    def errors(self) -> Floats:
        return self.weights / self.precisions

    def extra_noise(self, present: Floats, counts: Floats) -> Floats:
        """What would bring each site's error within `STRAY` deviations, which gives heavy tails.

        Replicates vouch for their site, however far it lies from the others.
        """
        needed: Floats = (self.errors / STRAY) ** 2 - (1 / self.precisions - present)
        return np.where(counts > 1, 0.0, needed.clip(0.0))


@dataclass(frozen=True)
class ExactPosterior:
    covariance: Covariance
    centres: Floats
    weights: Floats
    coefficients: Floats
    """The posterior means for the covariance's functions."""
    inverse_factor: Floats

    def mean(self, Z: Floats) -> Floats:
        stationary = self.covariance.stationary(Z, self.centres)
        return self.covariance.functions(Z) @ self.coefficients + stationary @ self.weights

    def effects(self) -> Floats:
        return self.covariance.effects(self.coefficients)

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of a new observation."""
        covariance, functions = self.covariance, self.covariance.functions(Z)
        k = covariance.stationary(Z, self.centres)
        k += functions @ covariance.functions(self.centres).T
        prior = linalg.squared_row_norms(functions) + covariance.stationary_variance
        explained = linalg.squared_row_norms(linalg.triangular_product(self.inverse_factor, k.T).T)
        return k @ self.weights, (prior - explained).clip(0.0) + covariance.noise


def condition(covariance: Covariance, sites: Sites) -> tuple[ExactPosterior, Floats, Floats]:
    """The posterior, and the mean and variance of a row at each site given all the other sites."""
    functions = covariance.functions(sites.X)
    K = functions @ functions.T + covariance.stationary(sites.X, sites.X)
    noise, extra = covariance.noise / sites.counts, np.zeros(len(sites))
    solution = Solution.of(K, noise, sites.y)
    for _ in range(PASSES - 1):
        if not (needed := solution.extra_noise(extra, sites.counts)).any():
            break
        solution, extra = Solution.of(K, noise + needed, sites.y), needed
    coefficients = functions.T @ solution.weights
    posterior = ExactPosterior(
        covariance, sites.X, solution.weights, coefficients, solution.inverse_factor
    )
    latent = (1 / solution.precisions - noise - extra).clip(0.0)
    return posterior, sites.y - solution.errors, latent + covariance.noise
