"""A covariance conditioned on many sites, through its values at a few (Snelson and Ghahramani).

With LLᵀ the kernels' covariance among the centres, L⁻¹k(x) are further functions beside the bases,
so the model is linear. The variance that they fail to carry counts as noise.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench_scratch import linalg
from bench_scratch.auto.covariance import Covariance
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

JITTER = 1e-9
"""As a share of a matrix's largest entry."""
ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Projection:
    covariance: Covariance
    centres: Floats
    inverse_factor: Floats

    def functions(self, Z: Floats) -> tuple[Floats, Floats]:
        """Rows × functions, and each row's variance outside them."""
        k = self.covariance.stationary(Z, self.centres)
        whitened = linalg.triangular_product(self.inverse_factor, k.T).T
        left_over = self.covariance.stationary_variance - linalg.squared_row_norms(whitened)
        return np.hstack([self.covariance.functions(Z), whitened]), left_over.clip(0.0)


@dataclass(frozen=True)
class ProjectedPosterior:
    projection: Projection
    coefficients: Floats
    inverse_factor: Floats
    """Of the coefficients' posterior precision."""

    @classmethod
    def of(cls, covariance: Covariance, sites: Sites, centres: Floats) -> ProjectedPosterior:
        among_centres = covariance.stationary(centres, centres)
        projection = Projection(covariance, centres, _inverse_factor(among_centres))
        size = projection.functions(centres[:1])[0].shape[1]
        precision, moment = np.eye(size, order="F"), np.zeros(size)
        for rows in linalg.row_blocks(len(sites), 1, ROWS_AT_ONCE):
            functions, left_over = projection.functions(sites.X[rows])
            noise = covariance.noise / sites.counts[rows] + left_over
            moment += (sites.y[rows] / noise) @ functions
            precision = linalg.gram(functions / np.sqrt(noise)[:, None], add_to=precision)
        inverse = _inverse_factor(precision)
        return cls(projection, inverse.T @ (inverse @ moment), inverse)

    @property
    def covariance(self) -> Covariance:
        return self.projection.covariance

    def mean(self, Z: Floats) -> Floats:
        return self.projection.functions(Z)[0] @ self.coefficients

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of a new observation."""
        mean, doubt, left_over = self._latent(Z)
        return mean, doubt + left_over + self.covariance.noise

    def leave_one_out(self, sites: Sites) -> tuple[Floats, Floats]:
        """The same at training sites, given the others. A site's leverage is doubt / noise."""
        mean, doubt, left_over = self._latent(sites.X)
        noise = self.covariance.noise / sites.counts + left_over
        widening = 1 / (1 - doubt / noise).clip(JITTER)
        variance = widening * doubt + left_over + self.covariance.noise
        return sites.y - widening * (sites.y - mean), variance

    def _latent(self, Z: Floats) -> tuple[Floats, Floats, Floats]:
        functions, left_over = self.projection.functions(Z)
        whitened = linalg.triangular_product(self.inverse_factor, functions.T)
        return functions @ self.coefficients, linalg.squared_row_norms(whitened.T), left_over


def _inverse_factor(A: Floats) -> Floats:
    linalg.add_to_diagonal(A, JITTER * A.diagonal() + np.finfo(float).tiny)
    return linalg.triangular_inverse(linalg.cholesky(A))
