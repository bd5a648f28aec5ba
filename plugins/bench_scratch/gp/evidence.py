"""The exact evidence, its gradient and its average information, in one and a half N×N arrays.

The covariance is s²A with A = C(w) + gI: correlations C, and g = noise variance / signal variance.
The best s² is yᵀA⁻¹y / N, so the only parameters are θ = (w₁, ..., w_M, g).

A site of n replicates has g/n on the diagonal. With the scatter S, they add S/g to yᵀA⁻¹y and
(n - 1) ln g + ln n to ln |A|.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import blas

from bench_scratch import linalg
from bench_scratch.gp.coordinates import least_noise
from bench_scratch.gp.kernels import Kernel, exponents, lifted
from bench_scratch.gp.posterior import Posterior, profiled_loss
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

PANEL_ROWS = 64
"""Few enough rows to stay in cache, and enough for matrix products to run at full speed."""
FEATURES_AT_ONCE = 32
"""Bounds the temporary arrays, whatever the number of features."""
_UP_TO_DIAGONAL = np.tri(PANEL_ROWS, dtype=bool)


class Evidence:
    """The negative log evidence of standardised rows. `loss` moves it to a θ; the rest read there.

    One triangle of a square array holds in turn A, its Cholesky factor and its inverse. The same
    triangle of the slopes G = dC/dq is kept beside it, as panels of consecutive rows.
    """

    def __init__(self, sites: Sites, kernel: Kernel) -> None:
        self.X, self.y, self.kernel = np.ascontiguousarray(sites.X), sites.y, kernel
        n = len(sites)
        self._shares, self._scatter = 1 / sites.counts, float(sites.scatter.sum())
        self._rows, self._replicates = sites.rows, sites.replicates
        self._log_counts = float(np.log(sites.counts).sum())
        self._matrix = np.zeros((n, n), order="F")
        self._panels = [
            (slice(top, top + PANEL_ROWS), np.empty((min(PANEL_ROWS, n - top), n - top)))
            for top in range(0, n, PANEL_ROWS)
        ]
        self._factorised_at: Floats | None = None
        self._loss = math.inf

    def loss(self, theta: Floats) -> float:
        """-ln p(y | θ) at the best s²; infinite where rounding leaves A indefinite."""
        if self._factorised_at is theta:
            return self._loss
        self._factorised_at = None
        self._fill(theta)
        try:
            linalg.cholesky(self._matrix, overwrite=True, clean=False)
        except np.linalg.LinAlgError:
            return math.inf
        self._factorised_at = theta
        self._whitened_y = linalg.triangular_solve(self._matrix, self.y)
        self._weights = linalg.triangular_solve(self._matrix, self._whitened_y, transpose=True)
        self._g = float(theta[-1])
        misfit = float(self._whitened_y @ self._whitened_y) + self._scatter / self._g
        log_determinant = linalg.log_determinant(self._matrix) + self._log_counts
        log_determinant += self._replicates * math.log(self._g)
        self._loss, self._variance = profiled_loss(misfit, log_determinant, self._rows)
        return self._loss

    def factorisable(self, theta: Floats) -> Floats:
        """Move to θ, with g raised as far as it takes for A to have a factor."""
        least = least_noise(len(self.y))
        while theta[-1] < least or math.isinf(self.loss(theta)):
            theta = np.append(theta[:-1], max(10 * theta[-1], least))
        return theta

    def information(self) -> Floats:
        """The mean of the observed and the expected information. It comes before `gradient`.

        With a = A⁻¹y and vᵢ = (∂A/∂θᵢ) a, it is vᵢᵀA⁻¹vⱼ / 2s². Profiling s² out removes from each
        L⁻¹vᵢ its part along L⁻¹y.
        """
        n, m = self.X.shape
        v = np.empty((n, m + 1), order="F")
        for features in linalg.row_blocks(m, 1, FEATURES_AT_ONCE):
            v[:, features] = self._sensitivities(self.X[:, features])
        v[:, -1] = self._weights * self._shares
        v = linalg.triangular_solve(self._matrix, v, overwrite=True)
        # The replicates' scatter acts as one more row, on which only g bears.
        scatter_y = math.sqrt(self._scatter / self._g)
        scatter_v = np.append(np.zeros(m), scatter_y / self._g)
        along_y = linalg.matvec(v.T, self._whitened_y) + scatter_y * scatter_v
        along_y /= self._rows * self._variance
        blas.dger(-1.0, self._whitened_y, along_y, a=v, overwrite_a=True)
        scatter_v -= scatter_y * along_y
        products: Floats = linalg.matmul(v.T, v) + np.outer(scatter_v, scatter_v)
        return products / (2 * self._variance)

    @property
    def noise_variance(self) -> float:
        return self._variance * self._g

    def residuals(self) -> Floats:
        """Each site's target less the fitted mean there."""
        residuals: Floats = self._g * self._shares * self._weights
        return residuals

    def gradient(self) -> Floats:
        """∂loss/∂θᵢ = ½ tr(W ∂A/∂θᵢ), with W = A⁻¹ - aaᵀ/s². It uses up the factor.

        For wₘ that is -½ Σ_{i<j} Pᵢⱼ (xᵢₘ - xⱼₘ)², with P = W∘G. Expanding the square leaves P's
        row and column sums and one product PX for all the features.
        """
        self._factorised_at = None
        W = linalg.cholesky_inverse(self._matrix, overwrite=True)
        blas.dsyr(-1 / self._variance, self._weights, a=W, lower=True, overwrite_a=True)
        X, ones = self.X, np.ones(len(self.y))
        sums, PX = np.zeros_like(ones), np.empty_like(X)
        for rows, P in self._panels:
            P *= W.T[rows, rows.start :]
            blas.dgemv(1.0, P.T, ones, 1.0, sums, offy=rows.start, trans=True, overwrite_y=True)
            blas.dgemv(1.0, P.T, ones, 1.0, sums, offy=rows.start, overwrite_y=True)
            blas.dgemm(1.0, X[rows.start :].T, P.T, c=PX[rows].T, overwrite_c=True)
        by_w = np.einsum("im,im->m", PX, X) - 0.5 * np.einsum("i,im,im->m", sums, X, X)
        of_replicates = (self._replicates - self._scatter / (self._variance * self._g)) / self._g
        return np.append(by_w, 0.5 * (W.diagonal() @ self._shares + of_replicates))

    def posterior(self, theta: Floats) -> Posterior:
        """The fitted process at θ, which takes over the square array."""
        theta = self.factorisable(theta)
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
            np.copyto(panel[:, :height], 0.0, where=_UP_TO_DIAGONAL[:height, :height])
        np.fill_diagonal(self._matrix, 1 + theta[-1] * self._shares)

    def _sensitivities(self, X: Floats) -> Floats:
        """(∂A/∂wₘ) a = xₘ∘G(xₘ∘a) - ½ xₘ²∘Ga - ½ G(xₘ²∘a), for each column xₘ."""
        a, m = self._weights[:, None], X.shape[1]
        moments = np.ascontiguousarray(np.hstack([a, X * a, X * X * a]))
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
        zeroth, first, second = products[:, :1], products[:, 1 : m + 1], products[:, m + 1 :]
        return X * (first - 0.5 * X * zeroth) - 0.5 * second
