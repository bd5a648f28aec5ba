"""Titsias's variational bound on the evidence, and its gradient, in blocks of rows.

With inducing points Z, LLᵀ = C(Z, Z) and V = L⁻¹C(Z, X), the covariance is s²A with A = VᵀV + gI:

    loss = -ln N(y | 0, s²A) + (N - tr VVᵀ) / 2g.

The rows enter only through sums, so nothing has the size N × inducing points.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas

from bench_scratch import linalg
from bench_scratch.gp.intervals.calibration import HeldOut
from bench_scratch.gp.kernels import Kernel, exponents, lifted
from bench_scratch.gp.posterior import Posterior, profiled_loss
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.sites import Sites

JITTER = 1e-9
"""Added to C(Z, Z), as if the inducing values were slightly noisy. The bound stays a bound."""
BLOCK_ROWS = 384
KEPT_ROWS_PER_POINT, MOST_KEPT_ENTRIES = 50, 2_000_000
"""How much of C(X, Z) is kept for the gradient, which computes the rest again."""
NEGLIGIBLE_NATS = 1e-4


class Bound:
    """The bound at one θ = (w₁, ..., w_M, g) and one set of inducing points."""

    def __init__(self, X: Floats, y: Floats, kernel: Kernel, theta: Floats, Z: Floats) -> None:
        self._X, self._y, self._Z, self._kernel, self._theta = X, y, Z, kernel, theta
        self._centres = lifted(Z * np.sqrt(theta[:-1]))
        self._inducing_slopes = exponents(self._centres, self._centres)
        self._L = _jittered_factor(kernel(self._inducing_slopes))
        self._L_inverse = linalg.triangular_inverse(self._L)
        self._kept: dict[int, tuple[Floats, Floats]] = {}

        n, g = len(y), theta[-1]
        gram, projection = self._whitened_sums()
        self._unexplained = n - gram.trace()
        """N - tr VVᵀ: the prior variance that the inducing points miss, in units of s²."""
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

        inner = linalg.add_to_diagonal(shrinkage + self._B, -1.0)
        by_inducing = _congruent(self._L_inverse, inner, transpose=True)
        by_inducing += np.outer(a, a / s2)
        sums.add(by_inducing * self._inducing_slopes, Z)
        sums.squares /= 2  # The ½ cancels only for Z, which stands at both ends of a pair.

        by_data, residual_squares = _congruent(self._L_inverse, shrinkage, transpose=True) / g, 0.0
        for rows, C, slopes in self._blocks():
            residuals = self._y[rows] - linalg.matvec(C, a)
            residual_squares += float(residuals @ residuals)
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

    def leave_one_out(self, count: int) -> HeldOut:
        """For the first `count` rows, each given all the others.

        The mean is a ridge regression on the columns v of V. Without a row of leverage
        h = vᵀB⁻¹v / g, its residual is 1 / (1 - h) times as large, and so is the variance g.
        """
        X, y, g = self._X[:count], self._y[:count], self._theta[-1]
        C = self._kernel(exponents(lifted(X * np.sqrt(self._theta[:-1])), self._centres))
        residuals = y - linalg.matvec(C, self._weights)
        V = linalg.triangular_solve(self._L, C.T, overwrite=True)
        unexplained = np.maximum(1 - linalg.squared_row_norms(V.T), 0.0)
        V = linalg.triangular_solve(self._L_B, V, overwrite=True)
        kept = np.maximum(1 - linalg.squared_row_norms(V.T) / g, g / (1 + g))  # As |v| ≤ 1.
        variance = self._variance * (unexplained + g / kept)
        return HeldOut(Sites.unmerged(X, y), y - residuals / kept, variance)

    def _blocks(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """Rows, their correlations with the inducing points, and the slopes of those."""
        inverse_lengthscales, count = np.sqrt(self._theta[:-1]), len(self._Z)
        kept_rows = min(KEPT_ROWS_PER_POINT * count, MOST_KEPT_ENTRIES // count)
        for rows in linalg.row_blocks(len(self._X), 1, BLOCK_ROWS):
            block = self._kept.get(rows.start)
            if block is None:
                slopes = exponents(lifted(self._X[rows] * inverse_lengthscales), self._centres)
                block = self._kernel(slopes), slopes
            if rows.stop <= kept_rows:
                self._kept[rows.start] = block
            yield rows, *block

    def _whitened_sums(self) -> tuple[Floats, Floats]:
        """VVᵀ and Vy.

        Whitening the sums once is quicker than whitening every block, but it squares L's condition
        number, which puts an error of about εN |L⁻¹|² / g in the loss.
        """
        n, g, inverse = len(self._y), self._theta[-1], self._L_inverse
        once = EPSILON * n * linalg.squared_row_norms(inverse).sum() / g < NEGLIGIBLE_NATS
        gram, projection = np.zeros_like(self._L), np.zeros(len(self._L))
        for rows, C, _ in self._blocks():
            V = C.T if once else blas.dtrmm(1.0, inverse, C.T, lower=True)
            gram = linalg.gram(V.T, add_to=gram)
            projection += linalg.matvec(V, self._y[rows])
        if once:
            return _congruent(inverse, gram), linalg.matvec(inverse, projection)
        return gram, projection


def _congruent(T: Floats, lower: Floats, *, transpose: bool = False) -> Floats:
    """TSTᵀ or TᵀST, for a lower triangular T and the symmetric S with this lower triangle."""
    half = blas.dtrmm(1.0, T, linalg.symmetrised(lower), lower=True, trans_a=transpose)
    whole: Floats = blas.dtrmm(1.0, T, half, lower=True, side=True, trans_a=not transpose)
    return whole


def _jittered_factor(correlations: Floats) -> Floats:
    """Rounding in the distances can outweigh the usual jitter when lengthscales are very short."""
    jitter = JITTER
    while True:
        jittered = correlations.copy(order="F")
        np.fill_diagonal(jittered, 1 + jitter)
        try:
            return linalg.cholesky(jittered, overwrite=True)
        except np.linalg.LinAlgError:
            if jitter > len(correlations):
                raise
            jitter *= 100


class _PairSums:
    """Σᵢⱼ Pᵢⱼ (xᵢ - zⱼ)² for each feature, and Σᵢ Pᵢⱼ (xᵢ - zⱼ) for each inducing point."""

    def __init__(self, Z: Floats) -> None:
        self._Z = Z
        self.squares, self.differences = np.zeros(Z.shape[1]), np.zeros_like(Z)

    def add(self, P: Floats, X: Floats) -> None:
        first = linalg.matmul(P.T, X)
        differences = first - linalg.matvec(P.T, np.ones(len(X)))[:, None] * self._Z
        self.differences += differences
        self.squares += linalg.matvec(P, np.ones(len(self._Z))) @ (X * X)
        self.squares -= np.einsum("jm,jm->m", first + differences, self._Z)
