"""Least squares by orthogonal transformations, for any shape, rank and scale of columns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.linear.posterior import Covariance
from bench_scratch.linear.problem import Centred
from bench_scratch.map.solution import Solution

QR_PANEL = 32
VISIBLE = 0.01
"""A change in the predictions, as a share of y's length."""


@dataclass(frozen=True)
class Reduced:
    """‖y - Xw‖² = ‖projection - core Qᵀw‖² + outside, with a square core of full rank."""

    data: Centred
    core: Floats
    projection: Floats
    outside: float
    span: Floats | None
    """Q, an orthonormal basis of X's rows; None when it is the identity."""
    rounding: Floats
    """How large each column's rounding errors can be, as a length."""

    def solve(self, penalty: float) -> Solution:
        """Among equally good weights this gives the shortest, as they lie within the span."""
        R, projection, _ = triangularise(self.core, self.projection, penalty)
        weights = back_substitute(R, projection)
        if self.span is not None:
            weights = self.span @ weights
        covariance = partial(upper_covariance, R, self.span, penalty)
        return Solution.through_means(self.data, weights, covariance, len(R))

    def fits_rounding_errors(self, weights: Floats) -> bool:
        """Whether the weights are so large that rounding X would visibly change the predictions."""
        return bool(np.linalg.norm(self.rounding * weights) > VISIBLE * np.linalg.norm(self.data.y))

    def solve_damped(self, penalty: float) -> Solution:
        """Penalise each weight by λ + rounding², which is what X's rounding errors cost."""
        roots = np.sqrt(penalty + self.rounding**2)
        roots[roots == 0] = 1.0  # A constant column's weight is 0 under any penalty.
        R, projection, _ = triangularise(self.data.X / roots, self.data.y, 1.0)
        weights = back_substitute(R, projection) / roots
        covariance = partial(upper_covariance, R * roots)
        return Solution.through_means(self.data, weights, covariance, len(self.core))

    def eigen_projections(self) -> tuple[Floats, Floats]:
        """s² and (Uᵀy)² for X = USVᵀ. Large columns first keep small singular values accurate."""
        order = np.argsort(-linalg.squared_row_norms(self.core.T))
        R, projection, _ = triangularise(self.core[:, order], self.projection)
        if len(R) == 0:
            return projection, projection
        U, values, _ = scipy.linalg.svd(R, lapack_driver="gesvd", check_finite=False)
        return values**2, (projection @ U) ** 2


def reduce(data: Centred) -> Reduced:
    """A complete orthogonal decomposition, with the rank judged column by column.

    Each column is divided by its own rounding error, so a singular value under 1 is one that
    rounding could have made, and a column's units play no part.
    """
    rows, columns = data.X.shape
    norms = np.sqrt(linalg.squared_row_norms(data.X.T))
    from_arithmetic = math.sqrt(rows + columns) * norms
    from_storage = math.sqrt(rows * columns) * np.abs(data.x_mean) * (norms > 0)
    rounding = 4.0 * EPSILON * (from_arithmetic + from_storage)
    divisors = np.where(norms > 0, rounding, 1.0)

    X, y, outside = data.X, data.y, 0.0
    if rows >= columns:
        X, y, outside = triangularise(X, y)
        inverse, singular = lapack.dtrtri(X / divisors)
        if not singular and np.abs(inverse).max() * columns < 1.0:  # This bounds 1/σ from above.
            return Reduced(data, X, y, outside, None, rounding)

    U, values, Vt = scipy.linalg.svd(X / divisors, full_matrices=False, check_finite=False)
    rank = np.count_nonzero(values > 1.0)
    projection = y @ U
    outside += float(projection[rank:] @ projection[rank:])
    span, core = row_space(values[:rank, None] * Vt[:rank] * rounding)
    return Reduced(data, core, projection[:rank], outside, span, rounding)


def triangularise(X: Floats, y: Floats, penalty: float = 0.0) -> tuple[Floats, Floats, float]:
    """R, Qᵀy and the squared residual of [X; √λ I] w ≈ [y; 0], from one QR of both sides."""
    rows, columns = X.shape
    height = max(rows + (columns if penalty > 0 else 0), columns + 1)
    stacked = np.zeros((height, columns + 1), order="F")
    # Householder QR keeps small rows accurate only when large ones come first.
    prior_first = penalty > 0 and penalty > linalg.squared_row_norms(X.T).max(initial=0.0)
    data_rows = slice(columns, columns + rows) if prior_first else slice(0, rows)
    stacked[data_rows, :columns], stacked[data_rows, columns] = X, y
    if penalty > 0:
        start = 0 if prior_first else rows
        linalg.add_to_diagonal(stacked[start : start + columns, :columns], math.sqrt(penalty))
    factored = lapack.dgeqrt(min(QR_PANEL, columns + 1), stacked, overwrite_a=True)[0]
    R = np.triu(factored[:columns, :columns])
    return R, factored[:columns, columns].copy(), float(factored[columns, columns]) ** 2


def triangle_condition(R: Floats) -> float:
    """The condition number of R once its columns have unit length, in the Frobenius norm."""
    inverse, singular = lapack.dtrtri(R)
    if singular:
        return math.inf
    return math.sqrt(linalg.squared_row_norms(inverse) @ linalg.squared_row_norms(R.T))


def upper_covariance(R: Floats, span: Floats | None = None, penalty: float = 0.0) -> Covariance:
    """(RᵀR)⁻¹, carried from the span's coordinates to the weights'."""
    root = back_substitute(R, np.eye(len(R)))
    return Covariance(root) if span is None else Covariance.within(span, span @ root, penalty)


def back_substitute(R: Floats, right: Floats) -> Floats:
    """R⁻¹ times a vector or matrix. BLAS refuses the empty R of a design with no rank."""
    return linalg.triangular_solve(R.T, right, transpose=True) if len(R) else right


def row_space(A: Floats) -> tuple[Floats, Floats]:
    """Q and C with A = CQᵀ. Sorting and pivoting keep A's small columns accurate."""
    if len(A) == 0:
        return A.T, np.zeros((0, 0))
    order = np.argsort(-linalg.squared_row_norms(A.T))
    Q, R, pivots = scipy.linalg.qr(A.T[order], mode="economic", pivoting=True, check_finite=False)
    return Q[np.argsort(order)], R.T[np.argsort(pivots)]
