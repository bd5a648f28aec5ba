"""The posterior at given prior variances, and what the other features leave each one to explain."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bench_scratch import linalg
from bench_scratch.ard.design import Design
from bench_scratch.ard.selection import SMALLEST_RESIDUAL
from bench_scratch.inputs import Floats, Indices
from bench_scratch.linear.posterior import Covariance

LARGEST_VARIANCE = 1e12
"""Keeps the factorisations possible when columns repeat and there is no noise."""
UNRESOLVED = 1e-14
"""A difference from 1 that is mostly rounding."""


@dataclass(frozen=True)
class Fit:
    """The posterior under wⱼ ~ N(0, σ²vⱼ) for the subset's features, and wⱼ = 0 for the others.

    With B = XV^½ and V = diag(v), the covariance of y is σ²C, where C = I + BBᵀ.
    """

    subset: Subset
    variances: Floats
    """v."""
    weights: Floats
    shrinkage: Floats
    """1/(1 + vs), which is also each weight's posterior variance over its prior variance."""
    misfit: float
    """yᵀC⁻¹y."""
    factor: Floats
    """The Cholesky factor of C or of I + BᵀB, whose determinants are equal."""
    compute_covariance: Callable[[], Covariance]
    """Gives (I + BᵀB)⁻¹."""
    tuning_freedom: float = 0.0
    """The degrees of freedom that choosing v from the data used up."""

    @property
    def noise_variance(self) -> float:
        """With no freedom used up, this is the σ² that maximises the evidence."""
        return self.misfit / (self.subset.design.freedom - self.tuning_freedom)

    @property
    def log_evidence(self) -> float:
        """ln p(y) = -½(N ln 2πσ² + ln |C| + yᵀC⁻¹y/σ²)."""
        noise = self.subset.design.freedom * math.log(2.0 * math.pi * self.noise_variance)
        complexity = linalg.log_determinant(self.factor)
        return -0.5 * (noise + complexity + self.misfit / self.noise_variance)

    @cached_property
    def without_own_prior(self) -> tuple[Floats, Floats]:
        """s and z²: without its own prior, a weight has precision s/σ² and z-score z."""
        determined = np.maximum(1.0 - self.shrinkage, UNRESOLVED)
        posterior_variances = self.variances * self.shrinkage
        z_squared = self.weights**2 / (posterior_variances * determined * self.noise_variance)
        return determined / posterior_variances, z_squared


class Subset:
    """Some features' share of the data, from which the posterior is found on the smaller side."""

    def __init__(self, design: Design, kept: Indices) -> None:
        self.design, self.kept = design, kept
        self._is_wide = len(kept) > design.freedom
        self._matrix = design.columns(kept) if self._is_wide else design.gram_of(kept)
        self._vector = design.target() if self._is_wide else design.cross[kept]

    def fit(self, variances: Floats) -> Fit:
        variances = np.minimum(variances, LARGEST_VARIANCE)
        return self._dual(variances) if self._is_wide else self._primal(variances)

    def squared_effect(self, weights: Floats) -> float:
        """‖Xw‖²."""
        product = self._matrix @ weights
        return float(product @ (product if self._is_wide else weights))

    def _primal(self, variances: Floats) -> Fit:
        """w = V^½(I + BᵀB)⁻¹Bᵀy."""
        roots = np.sqrt(variances)
        matrix = self._matrix * roots
        matrix *= roots[:, None]
        factor = inverse = matrix
        if len(roots):  # LAPACK refuses an empty matrix.
            factor = linalg.cholesky(linalg.add_to_diagonal(matrix, 1.0), overwrite=True)
            inverse = linalg.triangular_inverse(factor)
        projections = inverse @ (roots * self._vector)
        return Fit(
            self,
            variances,
            weights=roots * (projections @ inverse),
            shrinkage=linalg.squared_row_norms(inverse.T),
            misfit=max(self.design.y_squares - float(projections @ projections), SMALLEST_RESIDUAL),
            factor=factor,
            compute_covariance=partial(Covariance, inverse.T),
        )

    def _dual(self, variances: Floats) -> Fit:
        """w = V^½BᵀC⁻¹y."""
        roots = np.sqrt(variances)
        B = self._matrix * roots
        factor = linalg.cholesky(linalg.add_to_diagonal(linalg.gram(B.T), 1.0), overwrite=True)
        inverse = linalg.triangular_inverse(factor)
        whitened, projections = linalg.triangular_product(inverse, B), inverse @ self._vector
        return Fit(
            self,
            variances,
            weights=roots * (projections @ whitened),
            shrinkage=np.maximum(1.0 - linalg.squared_row_norms(whitened.T), UNRESOLVED),
            misfit=max(float(projections @ projections), SMALLEST_RESIDUAL),
            factor=factor,
            compute_covariance=partial(Covariance.of_design, B, 1.0),
        )
