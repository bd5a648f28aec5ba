"""The exact solver: the evidence with its derivatives, and the posterior.

One triangle of a square array holds in turn A, its Cholesky factor and its inverse. The same
triangle of each of the kernel's slopes is kept beside it, as panels of consecutive rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bench_scratch import linalg
from bench_scratch.estimator import Prediction
from bench_scratch.gp.kernels import Kernel, Matern, Slope, filled
from bench_scratch.gp.pairs import Points, Rectangle
from bench_scratch.gp.process import Evidence, Family, Fit, Posterior, Process
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites
from bench_scratch.state import part

PANEL_ROWS = 128
"""Few enough rows to stay in cache, and enough for matrix products to run at full speed. A table
of one panel gains nothing from single precision or from an estimated inverse."""
SINGLE_ROUNDING = 1.5e-7
"""Single precision puts an error of about this × N/g nats in the loss."""
_ABOVE_DIAGONAL = 1 - np.tri(PANEL_ROWS, dtype=np.float32)


class Exact:
    def evidence(self, family: Family, sites: Sites) -> ExactEvidence:
        return ExactEvidence(family, sites)

    def condition(self, process: Process, sites: Sites) -> ExactPosterior:
        kernel, points = process.kernel, Points(sites.X)
        noise, prior = process.site_noise(sites), kernel.diagonal(sites.X)
        A = np.zeros((len(sites),) * 2, order="F")

        def matrix(jitter: float) -> Floats:
            for _ in _fill(A, kernel, points, prior + np.maximum(noise, jitter * prior)):
                pass
            return A

        factor = linalg.jittered_cholesky(matrix, linalg.least_noise(len(sites)))
        _, weights, fit = _solve(factor, sites.y)
        return ExactPosterior(process, sites.X, weights, factor, fit.log_evidence(process, sites))


@part("exact posterior")
class ExactPosterior(Posterior):
    """With k the covariances of x with the centres, f(x) has the mean kᵀa and loses |L⁻¹k|²."""

    process: Process
    centres: Floats
    weights: Floats
    """a = A⁻¹y."""
    factor: Floats
    """L, with LLᵀ = A."""
    log_evidence: float

    def mean(self, X: Floats) -> Floats:
        total = self.process.kernel.weighted_sum
        return np.concatenate(
            [
                total(Points(rows), self._points, self.weights) + self._trend(rows)
                for rows in self._blocks(X, 16)
            ]
        )

    def predict(self, X: Floats) -> Prediction:
        mean, explained, uncertain = self._moments(X)
        latent = self.process.kernel.diagonal(X) - explained + uncertain
        return self.process.prediction(X, mean, latent)

    def covariance(self, X: Floats) -> Floats:
        V, U = self._roots(X, self.process.kernel(Points(X), self._points))
        return self.process.scale * (self.process.kernel.gram(X) - V @ V.T + U @ U.T)

    def leave_one_out(self, last: Sites) -> Prediction:
        """The error is aᵢ / A⁻¹ᵢᵢ and its variance 1 / A⁻¹ᵢᵢ, from the factor's last block."""
        some = slice(-len(last), None)
        variances = 1 / linalg.inverse_diagonal(self.factor[some, some])
        latent = variances - self.process.site_noise(last)
        return self.process.prediction(last.X, last.y - self.weights[some] * variances, latent)

    @cached_property
    def _points(self) -> Points:
        return Points(self.centres)

    def _blocks(self, X: Floats, fewest: int) -> Iterator[Floats]:
        step = max(linalg.CACHE_ENTRIES // len(self.centres), fewest)
        return (X[top : top + step] for top in range(0, len(X), step))

    def _moments(self, X: Floats) -> list[Floats]:
        """The mean, |V|² and |U|². With under 256 rows, a triangular solve is not at full speed."""
        blocks = []
        for rows in self._blocks(X, 256):
            k = self.process.kernel(Points(rows), self._points)
            mean = linalg.matvec(k, self.weights) + self._trend(rows)
            blocks.append([mean, *map(linalg.squared_row_norms, self._roots(rows, k))])
        return blocks[0] if len(blocks) == 1 else list(np.concatenate(blocks, axis=1))

    def _trend(self, X: Floats) -> Floats | float:
        """The part of the mean that does not pass through the centres."""
        return 0.0

    def _roots(self, X: Floats, k: Floats) -> tuple[Floats, Floats]:
        """V and U, such that the covariance of f is the kernel's - VVᵀ + UUᵀ. It overwrites k."""
        return linalg.triangular_solve(self.factor, k.T, overwrite=True).T, k[:, :0]


class ExactEvidence(Evidence):
    def __init__(self, family: Family, sites: Sites) -> None:
        super().__init__(family, sites)
        self._matrix = np.empty((0, 0))
        self._panels: dict[int, Iterable[Slope]] = {}

    def _factorise(self) -> Fit:
        kernel, X, dtype = self.process.kernel, self.sites.X, self._precision()
        if self._matrix.dtype != dtype or not self._matrix.size:
            del self._matrix
            self._centred = (X - X.mean(axis=0)).astype(dtype)
            self._matrix = np.zeros((len(X),) * 2, dtype, order="F")
        diagonal = kernel.diagonal(X) + self._noise
        # Replacing the panels one at a time lets each take over the memory of another.
        self._panels.update(_fill(self._matrix, kernel, Points(X), diagonal))
        self._are_trimmed = False
        linalg.cholesky(self._matrix, overwrite=True, clean=False)
        self._whitened_y, self._weights, fit = _solve(self._matrix, self.sites.y)
        return fit

    def residuals(self) -> Floats:
        """Each site's target less the fitted mean there."""
        return self._noise * self._weights

    def _precision(self) -> type[np.floating]:
        kernel = self.process.kernel
        if not isinstance(kernel, Matern) or kernel.by_differences or len(self.sites) <= PANEL_ROWS:
            return np.float64
        error = SINGLE_ROUNDING * len(self.sites) / self._noise.min()
        # The gradient expands (x - x')², which cancels when lengthscales are very short.
        is_smooth = SINGLE_ROUNDING * kernel.weights.max() < 0.01
        return np.float32 if is_smooth and error < min(self.tolerance / 4, 0.5) else np.float64

    def _information(self) -> Floats:
        """The mean of the observed and the expected: vᵢᵀA⁻¹vⱼ / 2s², with vᵢ = (∂A/∂θᵢ) a."""
        a, columns = self._weights[:, None].astype(self._matrix.dtype), []
        for by_feature, panels in self._slopes():
            if not by_feature:
                columns.append(self._symmetric_product(panels, a))
                continue
            for some in linalg.row_blocks(self._centred.shape[1], 1, 32):  # It bounds the memory.
                X = self._centred[:, some]
                columns.append(_by_weights(X, self._symmetric_product(panels, _moments(X) * a)))
        v = np.concatenate([*columns, self._noise_slopes() * a], axis=1, dtype=self._matrix.dtype)
        v = np.column_stack([linalg.triangular_solve(self._matrix, v), self._whitened_y])
        return linalg.matmul(v.T, v) / (2 * self.process.scale)

    def _gradient(self) -> Floats:
        """∂loss/∂θᵢ = ½ tr(W ∂A/∂θᵢ), with W = A⁻¹ - aaᵀ/s². The slopes are overwritten."""
        W = linalg.add_outer(self._inverse(), self._weights, -1 / self.process.scale)
        gradient = []
        for by_feature, panels in self._slopes():
            for top, P in panels:
                P *= W.T[top : top + len(P), top:]
            if by_feature:
                moments = _moments(self._centred)
                products = np.hstack([linalg.matmul(moments[top:].T, P.T) for top, P in panels])
                gradient.append(_by_weights(self._centred, products.T).sum(axis=0, dtype=float))
            else:
                gradient.append(np.array([sum(P.sum() for _, P in panels)]))
        return np.concatenate([*gradient, 0.5 * W.diagonal() @ self._noise_slopes()])

    def _inverse(self) -> Floats:
        """A⁻¹, in place of the factor, or its estimate L⁻ᵀZZᵀL⁻¹/k from k columns of random signs.

        That takes N²k operations for N³/3, and leaves a peak of P parameters short by about P/2k
        nats (Stein, Chen and Anitescu, 2013).
        """
        L, n = self._matrix, len(self.sites)
        wanted = 2 * np.count_nonzero(self.process.parameters)
        if n <= PANEL_ROWS or not wanted < self.tolerance * n / 4:
            return linalg.cholesky_inverse(L, overwrite=True)
        k = max(int(wanted / self.tolerance), 16)
        Z = linalg.triangular_solve(
            L, _signs(k, n).T.astype(L.dtype), transpose=True, overwrite=True
        )
        estimate: Floats = linalg.routine("syrk", L)(1 / k, Z, c=L, lower=True, overwrite_c=True)
        return estimate

    def _slopes(self) -> list[tuple[bool, list[tuple[int, Floats]]]]:
        """For each slope, the panels of a triangle T for which the whole matrix is T + Tᵀ."""
        if not self._are_trimmed:
            n, self._are_trimmed = len(self.sites), True
            for top, slopes in self._panels.items():
                height = min(PANEL_ROWS, n - top)
                self._panels[top] = [_trimmed(slope, height, n - top) for slope in slopes]
        return [
            (
                same[0].by_feature,
                [(top, G.values) for top, G in zip(self._panels, same, strict=True)],
            )
            for same in zip(*self._panels.values(), strict=True)
        ]

    def _symmetric_product(self, panels: list[tuple[int, Floats]], B: Floats) -> Floats:
        """(T + Tᵀ) B."""
        B = np.ascontiguousarray(B, self._matrix.dtype)
        product, gemm = np.zeros_like(B), linalg.routine("gemm", B)
        for top, T in panels:
            rows = slice(top, top + len(T))
            gemm(1.0, B[top:].T, T.T, 1.0, product[rows].T, overwrite_c=True)
            gemm(1.0, B[rows].T, T.T, 1.0, product[top:].T, trans_b=True, overwrite_c=True)
        return product


def _fill(
    A: Floats, kernel: Kernel, points: Points, diagonal: Floats
) -> Iterator[tuple[int, Iterable[Slope]]]:
    """Write A's lower triangle, and give the first row and the slopes of each panel."""
    for top in range(0, len(A), PANEL_ROWS):
        rows = slice(top, top + PANEL_ROWS)
        A.T[rows, top:], slopes = kernel.evaluate(
            Rectangle(points[rows], points[top:], A.dtype.type)
        )
        yield top, slopes
    np.fill_diagonal(A, diagonal)


def _solve(factor: Floats, y: Floats) -> tuple[Floats, Floats, Fit]:
    """L⁻¹y and A⁻¹y, in double precision whatever the factor's."""
    whitened = linalg.triangular_solve(factor, y).astype(float)
    weights = linalg.triangular_solve(factor, whitened, transpose=True).astype(float)
    return whitened, weights, Fit(float(whitened @ whitened), linalg.log_determinant(factor))


def _signs(k: int, n: int) -> NDArray[np.int8]:
    """Always the same, so that the gradient is a smooth function of θ."""
    bits = np.random.PCG64(0).random_raw(k * n // 64 + 1).view(np.uint8)
    return (1 - 2 * np.unpackbits(bits, count=k * n).view(np.int8)).reshape(k, n)


def _trimmed(slope: Slope, height: int, width: int) -> Slope:
    """The part above the diagonal, and half of that, which no lengthscale changes."""
    G = filled(slope.values, (height, width))
    diagonal = 0.0 if slope.by_feature else 0.5 * G.diagonal()
    G[:, :height] *= _ABOVE_DIAGONAL[:height, :height]
    np.fill_diagonal(G, diagonal)
    return Slope(G, slope.by_feature)


def _moments(X: Floats) -> Floats:
    return np.concatenate([np.ones((len(X), 1), X.dtype), X, X * X], axis=1)


def _by_weights(X: Floats, products: Floats) -> Floats:
    """-½ Σⱼ Gᵢⱼ (xᵢₘ - xⱼₘ)² for each row i and feature m, from G times `_moments`."""
    m = X.shape[1]
    return X * (products[:, 1 : m + 1] - 0.5 * X * products[:, :1]) - 0.5 * products[:, m + 1 :]
