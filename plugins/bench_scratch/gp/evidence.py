"""The exact evidence, its gradient and its average information, in one and a half N×N arrays.

The covariance is s²A with A = C(w) + gI: correlations C, and g = noise variance / signal variance.
The best s² is yᵀA⁻¹y / N, so the only parameters are θ = (w₁, ..., w_M, g).
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import blas

from bench_scratch import linalg
from bench_scratch.gp.kernels import Kernel, exponents, lifted
from bench_scratch.gp.posterior import Posterior, profiled_loss
from bench_scratch.inputs import Floats

PANEL_ROWS = 48
"""Few enough rows to stay in cache, and enough for matrix products to run at full speed."""
_ABOVE_DIAGONAL = np.triu(np.ones((PANEL_ROWS, PANEL_ROWS)), 1)


class Evidence:
    """The negative log evidence of standardised rows. `loss` moves it to a θ; the rest read there.

    One triangle of a square array holds in turn A, its Cholesky factor and its inverse. The same
    triangle of the slopes G = dC/dq is kept beside it, as panels of consecutive rows.
    """

    def __init__(self, X: Floats, y: Floats, kernel: Kernel) -> None:
        self.X, self.y, self.kernel = np.ascontiguousarray(X), y, kernel
        n = len(y)
        self._matrix = np.zeros((n, n), order="F")
        self._panels = [
            (slice(top, top + PANEL_ROWS), np.empty((min(PANEL_ROWS, n - top), n - top)))
            for top in range(0, n, PANEL_ROWS)
        ]
        self._factorised_at: Floats | None = None

    def loss(self, theta: Floats) -> float:
        """-ln p(y | θ) at the best s²; infinite where rounding leaves A indefinite."""
        self._factorised_at = None
        self._fill(theta)
        try:
            linalg.cholesky(self._matrix, overwrite=True, clean=False)
        except np.linalg.LinAlgError:
            return math.inf
        self._factorised_at = theta
        self._whitened_y = linalg.triangular_solve(self._matrix, self.y)
        self._weights = linalg.triangular_solve(self._matrix, self._whitened_y, transpose=True)
        self._loss, self._variance = profiled_loss(
            self._whitened_y @ self._whitened_y, linalg.log_determinant(self._matrix), len(self.y)
        )
        return self._loss

    def information(self) -> Floats:
        """R such that RᵀR stands in for the Hessian. It needs the factor, so comes before `gradient`.

        With a = A⁻¹y and vᵢ = (∂A/∂θᵢ) a, the mean of the observed and the expected information
        is vᵢᵀA⁻¹vⱼ / 2s². Profiling s² out removes from each L⁻¹vᵢ its part along L⁻¹y.
        """
        root = linalg.triangular_solve(self._matrix, self._sensitivities(), overwrite=True)
        along_y = linalg.matvec(root.T, self._whitened_y) / (len(self.y) * self._variance)
        root -= np.outer(self._whitened_y, along_y)
        root /= math.sqrt(2 * self._variance)
        return root

    def gradient(self) -> Floats:
        """∂loss/∂θᵢ = ½ tr(W ∂A/∂θᵢ), with W = A⁻¹ - aaᵀ/s². It uses up the factor.

        For wₘ that is -½ Σ_{i<j} Pᵢⱼ (xᵢₘ - xⱼₘ)², with P = W∘G. Expanding the square leaves P's
        row and column sums and one product PX for all the features.
        """
        self._factorised_at = None
        W = linalg.cholesky_inverse(self._matrix, overwrite=True)
        blas.dsyr(-1 / self._variance, self._weights, a=W, lower=True, overwrite_a=True)
        sums, cross = np.zeros(len(self.y)), np.zeros(self.X.shape[1])
        for rows, P in self._panels:
            P *= W.T[rows, rows.start :]
            sums[rows] += P.sum(axis=1)
            sums[rows.start :] += P.sum(axis=0)
            cross += np.einsum("im,im->m", linalg.matmul(P, self.X[rows.start :]), self.X[rows])
        squares = np.einsum("i,im,im->m", sums, self.X, self.X)
        return np.append(cross - 0.5 * squares, 0.5 * W.trace())

    def posterior(self, theta: Floats) -> Posterior:
        """The fitted process at θ, which takes over the square array."""
        if self._factorised_at is None or not np.array_equal(theta, self._factorised_at):
            self.loss(theta)
        centres = lifted(self.X * np.sqrt(theta[:-1]))
        return Posterior(
            self.kernel, theta, self._variance, -self._loss, centres, self._weights, self._matrix
        )

    def _fill(self, theta: Floats) -> None:
        points = lifted(self.X * np.sqrt(theta[:-1]))
        for rows, panel in self._panels:
            exponents(points[rows], points[rows.start :], out=panel)
            self._matrix.T[rows, rows.start :] = self.kernel(panel)
            height = len(panel)
            panel[:, :height] *= _ABOVE_DIAGONAL[:height, :height]
        np.fill_diagonal(self._matrix, 1 + theta[-1])

    def _sensitivities(self) -> Floats:
        """The columns (∂A/∂θᵢ) a: for wₘ, xₘ∘G(xₘ∘a) - ½ xₘ²∘Ga - ½ G(xₘ²∘a); for g, a."""
        X, a = self.X, self._weights[:, None]
        m = X.shape[1]
        moments = np.hstack([a, X * a, X * X * a])
        products = np.zeros_like(moments)
        for rows, G in self._panels:
            below = slice(rows.start, None)
            blas.dgemm(1.0, moments[below].T, G.T, beta=1.0, c=products[rows].T, overwrite_c=True)
            blas.dgemm(
                1.0,
                moments[rows].T,
                G.T,
                trans_b=True,
                beta=1.0,
                c=products[below].T,
                overwrite_c=True,
            )
        del moments
        zeroth, first, second = products[:, :1], products[:, 1 : m + 1], products[:, m + 1 :]
        return np.hstack([X * (first - 0.5 * X * zeroth) - 0.5 * second, a])
