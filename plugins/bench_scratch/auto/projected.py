"""A covariance conditioned on many sites, through its values at a few (Snelson and Ghahramani).

With LLᵀ the kernels' covariance among the centres, L⁻¹k(x) are further functions beside the bases,
so the model is linear. The variance that they fail to carry counts as noise.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench_scratch import linalg
from bench_scratch.auto.covariance import Covariance
from bench_scratch.auto.exact import inverse_factor
from bench_scratch.auto.variances import POOLING
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.sites import Indices, Sites

JITTER = 1e-10
"""The noise at the centres, whose covariance may be singular."""
ROWS_AT_ONCE = 256
REFINING_STEPS = 4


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

    def groups(self) -> Indices:
        """A number for each function, shared by those of one feature in one basis."""
        each = [basis.size for basis in self.covariance.bases for w in basis.weights if w > 0]
        sizes = [1, *each, len(self.centres)]
        return np.repeat(np.arange(len(sizes)), sizes)

    def normal_equations(self, sites: Sites) -> tuple[Floats, Floats]:
        """The lower triangle of ΦᵀN⁻¹Φ, and ΦᵀN⁻¹y, for functions Φ and noise N."""
        size = len(self.groups())
        gram, moment = np.zeros((size, size), order="F"), np.zeros(size)
        for rows in linalg.row_blocks(len(sites), 1, ROWS_AT_ONCE):
            functions, left_over = self.functions(sites.X[rows])
            noise = self.covariance.noise / sites.counts[rows] + left_over
            moment += (sites.y[rows] / noise) @ functions
            functions /= np.sqrt(noise)[:, None]
            gram = linalg.gram(functions, add_to=gram)
        return gram, moment


@dataclass(frozen=True)
class ProjectedPosterior:
    projection: Projection
    coefficients: Floats
    inverse_factor: Floats
    """Of the coefficients' posterior precision."""

    def mean(self, Z: Floats) -> Floats:
        covariance, centres = self.projection.covariance, self.projection.centres
        of_bases, of_centres = np.split(self.coefficients, [-len(centres)])
        weights = of_centres @ self.projection.inverse_factor
        return covariance.functions(Z) @ of_bases + covariance.stationary(Z, centres) @ weights

    def effects(self) -> Floats:
        return self.projection.covariance.effects(self.coefficients)

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        mean, doubt, left_over = self._latent(Z)
        return mean, doubt + left_over + self.projection.covariance.noise

    def leave_one_out(self, sites: Sites) -> tuple[Floats, Floats]:
        """The same at training sites, given the others. A site's leverage is doubt / its noise."""
        mean, doubt, left_over = self._latent(sites.X)
        noise = self.projection.covariance.noise
        widening = 1 / (1 - doubt / (noise / sites.counts + left_over)).clip(EPSILON)
        return sites.y - widening * (sites.y - mean), widening * doubt + left_over + noise

    def _latent(self, Z: Floats) -> tuple[Floats, Floats, Floats]:
        functions, left_over = self.projection.functions(Z)
        whitened = linalg.triangular_product(self.inverse_factor, functions.T)
        return functions @ self.coefficients, linalg.squared_row_norms(whitened.T), left_over


def project(
    covariance: Covariance, sites: Sites, centres: int, held_out: int
) -> ProjectedPosterior:
    """On the first `centres` sites. The last `held_out` have no say in the prior."""
    points = sites.X[:centres].copy()
    among_centres = covariance.stationary(points, points)
    projection = Projection(covariance, points, inverse_factor(among_centres, JITTER))
    gram, moment = projection.normal_equations(sites[:-held_out])
    variances = _prior_variances(gram, moment, projection.groups())
    last_gram, last_moment = projection.normal_equations(sites[-held_out:])
    inverse = inverse_factor(gram + last_gram, 1 / variances)
    return ProjectedPosterior(projection, inverse.T @ (inverse @ (moment + last_moment)), inverse)


def _prior_variances(gram: Floats, moment: Floats, groups: Indices) -> Floats:
    """The covariance came from a few hundred sites. MacKay's updates now draw on them all."""
    variances = np.ones(len(groups))
    for _ in range(REFINING_STEPS):
        inverse = inverse_factor(gram, 1 / variances)
        sizes = np.bincount(groups, (inverse.T @ (inverse @ moment)) ** 2)
        freedoms = np.bincount(groups, 1 - linalg.squared_row_norms(inverse.T) / variances)
        variances = ((sizes + POOLING) / (freedoms + POOLING))[groups]
    return variances
