"""Titsias's variational bound on the evidence, and its gradient, in blocks of rows.

With inducing points Z, LLᵀ = C(Z, Z) and V = L⁻¹C(Z, X), the covariance is s²A with A = VᵀV + gI:

    loss = -ln N(y | 0, s²A) + (N - tr VVᵀ) / 2g.

Only sums over the rows are kept, so nothing has the size N × inducing points.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas

from bench_scratch import linalg
from bench_scratch.gp.kernels import Kernel, exponents, lifted
from bench_scratch.gp.posterior import Posterior, profiled_loss
from bench_scratch.inputs import Floats

JITTER = 1e-9
"""Added to C(Z, Z), as if the inducing values were slightly noisy. The bound stays a bound."""
BLOCK_ROWS = 512


class Bound:
    """The bound at one θ = (w₁, ..., w_M, g) and one set of inducing points."""

    def __init__(self, X: Floats, y: Floats, kernel: Kernel, theta: Floats, Z: Floats) -> None:
        self._X, self._y, self._Z, self._kernel, self._theta = X, y, Z, kernel, theta
        self._centres = lifted(Z * np.sqrt(theta[:-1]))
        self._inducing_slopes = exponents(self._centres, self._centres)
        correlations = kernel(self._inducing_slopes).copy(order="F")
        np.fill_diagonal(correlations, 1 + JITTER)
        self._L = linalg.cholesky(correlations, overwrite=True)
        self._L_inverse = linalg.triangular_inverse(self._L)

        n, g = len(y), theta[-1]
        gram, projection = self._whitened_sums()
        self._unexplained = n - gram.trace()
        self._B = linalg.add_to_diagonal(gram / g, 1.0)  # B = I + VVᵀ/g, and |A| = gᴺ |B|
        self._L_B = linalg.cholesky(self._B)
        whitened_weights = linalg.cholesky_solve(self._L_B, projection) / g
        self._weights = linalg.triangular_solve(self._L, whitened_weights, transpose=True)
        self.loss, self._variance = profiled_loss(
            (y @ y - projection @ whitened_weights) / g,
            n * math.log(g) + linalg.log_determinant(self._L_B),
            n,
        )
        self.loss += self._unexplained / (2 * g)

    def gradient(self) -> tuple[Floats, Floats]:
        """The loss's gradients in θ and in Z. With weights a and residuals r = y - C(X, Z) a,

        ∂loss/∂C(X, Z) = C(X, Z) L⁻ᵀ(B⁻¹ - I)L⁻¹ / g - raᵀ / gs²
        ∂loss/∂C(Z, Z) = ½ L⁻ᵀ(B⁻¹ + B - 2I)L⁻¹ + ½ aaᵀ / s²
        """
        X, Z, a, g, s2 = self._X, self._Z, self._weights, self._theta[-1], self._variance
        shrinkage = linalg.add_to_diagonal(linalg.cholesky_inverse(self._L_B), -1.0)
        sums = _PairSums(Z)

        by_inducing = self._unwhitened(linalg.add_to_diagonal(shrinkage + self._B, -1.0))
        by_inducing += np.outer(a, a / s2)
        sums.add(by_inducing * self._inducing_slopes, Z)
        sums.squares /= 2  # Both ends of a pair are inducing points: w counts it once, Z twice.

        by_data, residual_squares = self._unwhitened(shrinkage) / g, 0.0
        for rows, C, slopes in self._blocks():
            residuals = self._y[rows] - linalg.matvec(C, a)
            residual_squares += residuals @ residuals
            P = linalg.matmul(by_data, C.T)
            blas.dger(-1 / (g * s2), a, residuals, a=P, overwrite_a=True)
            P *= slopes.T
            sums.add(P.T, X[rows])

        by_g = (len(X) + shrinkage.trace() - (residual_squares / s2 + self._unexplained) / g) / (
            2 * g
        )
        return np.append(-0.5 * sums.squares, by_g), sums.differences * self._theta[:-1]

    def posterior(self) -> Posterior:
        return Posterior(
            self._kernel,
            self._theta,
            self._variance,
            -self.loss,
            self._centres,
            self._weights,
            self._L,
            self._L_B,
        )

    def _blocks(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """Rows, their correlations with the inducing points, and the slopes of those."""
        inverse_lengthscales = np.sqrt(self._theta[:-1])
        for rows in linalg.row_blocks(len(self._X), 1, BLOCK_ROWS):
            slopes = exponents(lifted(self._X[rows] * inverse_lengthscales), self._centres)
            yield rows, self._kernel(slopes), slopes

    def _whitened_sums(self) -> tuple[Floats, Floats]:
        """VVᵀ and Vy. Whitening the sums instead of each block would square L's condition number."""
        gram, projection = np.zeros_like(self._L), np.zeros(len(self._L))
        for rows, C, _ in self._blocks():
            V = blas.dtrmm(1.0, self._L_inverse, C.T, lower=True, overwrite_b=True)
            gram = linalg.gram(V.T, add_to=gram)
            projection += linalg.matvec(V, self._y[rows])
        return gram, projection

    def _unwhitened(self, lower: Floats) -> Floats:
        """L⁻ᵀSL⁻¹ for the symmetric S with this lower triangle."""
        half = blas.dtrmm(1.0, self._L_inverse, linalg.symmetrised(lower), lower=True, trans_a=True)
        whole: Floats = blas.dtrmm(
            1.0, self._L_inverse, half, lower=True, side=True, overwrite_b=True
        )
        return whole


class _PairSums:
    """Σᵢⱼ Pᵢⱼ (xᵢ - zⱼ)² for each feature, and Σᵢ Pᵢⱼ (xᵢ - zⱼ) for each inducing point."""

    def __init__(self, Z: Floats) -> None:
        self._Z = Z
        self.squares, self.differences = np.zeros(Z.shape[1]), np.zeros_like(Z)

    def add(self, P: Floats, X: Floats) -> None:
        first = linalg.matmul(P.T, X)
        differences = first - P.sum(axis=0)[:, None] * self._Z
        self.differences += differences
        self.squares += P.sum(axis=1) @ (X * X) - ((first + differences) * self._Z).sum(axis=0)
