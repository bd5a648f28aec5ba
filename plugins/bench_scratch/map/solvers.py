"""Eight fixed methods for w = (XᵀX + λI)⁻¹Xᵀy. None refines its answer or turns to another."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import scipy.linalg

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.linear.posterior import Covariance
from bench_scratch.linear.problem import Accumulate, Problem
from bench_scratch.map.orthogonal import (
    back_substitute,
    triangle_condition,
    triangularise,
    upper_covariance,
)
from bench_scratch.map.solution import Solution

SINGULAR = 1e14
"""A condition number at which rounding alone could have made a singular matrix invertible."""


def numpy_loop(problem: Problem, penalty: float) -> Solution:
    """Add up the rows' outer products in a Python loop, then `numpy.linalg.solve`."""

    def accumulate(block: Floats, total: Floats) -> Floats:
        for row in block:
            total += np.outer(row, row).T  # Symmetric: the transpose is in the total's order.
        return total

    return _normal_equations(problem, penalty, accumulate, _by_lu)


def numpy_inv(problem: Problem, penalty: float) -> Solution:
    """The textbook formula, with `numpy.linalg.inv`."""
    return _normal_equations(problem, penalty, _by_matmul, _by_inverse)


def numpy_solve(problem: Problem, penalty: float) -> Solution:
    """`X.T @ X`, then `numpy.linalg.solve`."""
    return _normal_equations(problem, penalty, _by_matmul, _by_lu)


def blas_level2(problem: Problem, penalty: float) -> Solution:
    """One `syr` update for each row, then Cholesky."""

    def accumulate(block: Floats, total: Floats) -> Floats:
        for row in block:
            total = linalg.add_outer(total, row)
        return total

    return _normal_equations(problem, penalty, accumulate, _by_cholesky)


def blas_level3(problem: Problem, penalty: float) -> Solution:
    """`syrk`, then Cholesky."""
    return _normal_equations(problem, penalty, linalg.gram, _by_cholesky)


def numpy_lstsq(problem: Problem, penalty: float) -> Solution:
    """`numpy.linalg.lstsq` on [X; √λ I] w ≈ [y; 0]."""
    data = problem.centred
    X, y, size = data.X, data.y, data.X.shape[1]
    if penalty > 0:
        X, y = np.vstack([X, np.sqrt(penalty) * np.eye(size)]), np.append(y, np.zeros(size))
    weights, _, rank, _ = np.linalg.lstsq(X, y, rcond=None)
    covariance = partial(_svd_covariance, X)
    return Solution.through_means(data, np.asarray(weights, np.float64), covariance, int(rank))


def lapack_qr(problem: Problem, penalty: float) -> Solution:
    """Householder QR of [X; √λ I], then Rw = Qᵀy."""
    data = problem.centred
    if penalty == 0 and problem.is_wide:
        raise _singular("The design")
    R, projection, _ = triangularise(data.X, data.y, penalty)
    if not triangle_condition(R) < SINGULAR:
        raise _singular("The design")
    weights = back_substitute(R, projection)
    return Solution.through_means(data, weights, partial(upper_covariance, R))


def lapack_svd(problem: Problem, penalty: float) -> Solution:
    """X = USVᵀ by `gesdd`, then w = V S/(S² + λ) Uᵀy."""
    data = problem.centred
    U, values, V = _svd(data.X, truncate=penalty == 0)
    weights = V @ (values / (values**2 + penalty) * (data.y @ U))
    covariance = partial(Covariance.of_spectrum, values, V, penalty)
    return Solution.through_means(data, weights, covariance, len(values))


SOLVERS: dict[str, Callable[[Problem, float], Solution]] = {
    "numpy-loop": numpy_loop,
    "numpy-inv": numpy_inv,
    "numpy-solve": numpy_solve,
    "numpy-lstsq": numpy_lstsq,
    "blas-level2": blas_level2,
    "blas-level3": blas_level3,
    "lapack-qr": lapack_qr,
    "lapack-svd": lapack_svd,
}


def _normal_equations(
    problem: Problem,
    penalty: float,
    accumulate: Accumulate,
    solve: Callable[[Floats, Floats], Floats],
) -> Solution:
    """Solve (XᵀX + λI)w = Xᵀy, and refuse if the matrix is singular to working precision.

    LU objects only to a pivot of exactly 0, and otherwise returns noise. How much the same solve
    magnifies a few further right-hand sides tells the condition number, for every method alike.
    """
    moments = problem.moments_by(accumulate)
    matrix = linalg.add_to_diagonal(moments.gram, penalty)
    norms = np.sqrt(matrix.diagonal())[:, None]
    try:
        solved = solve(matrix, np.hstack([moments.cross[:, None], norms * _probes(len(matrix))]))
    except np.linalg.LinAlgError as error:
        raise _singular("XᵀX + (alpha/beta)I") from error
    if not np.linalg.norm(norms * solved[:, 1:]) < SINGULAR:
        raise _singular("XᵀX + (alpha/beta)I")
    return Solution.through_means(moments, solved[:, 0].copy(), partial(Covariance.of_gram, matrix))


def _by_matmul(block: Floats, total: Floats) -> Floats:
    total += (block.T @ block).T  # Symmetric: the transpose is in the total's order.
    return total


def _by_inverse(lower: Floats, right: Floats) -> Floats:
    return np.linalg.inv(linalg.symmetrised(lower)) @ right


def _by_lu(lower: Floats, right: Floats) -> Floats:
    return np.asarray(np.linalg.solve(linalg.symmetrised(lower), right), np.float64)


def _by_cholesky(lower: Floats, right: Floats) -> Floats:
    return linalg.cholesky_solve(linalg.cholesky(lower), right)


@cache
def _probes(size: int) -> Floats:
    """Fixed random vectors, which no structure in the data can be orthogonal to."""
    return np.random.default_rng(0).standard_normal((size, 3))


def _svd(X: Floats, *, truncate: bool) -> tuple[Floats, Floats, Floats]:
    """U, S and V. Truncation drops the singular values that `numpy.linalg.lstsq` would."""
    U, values, Vt = scipy.linalg.svd(X, full_matrices=False, check_finite=False)
    rank = np.count_nonzero(values > truncate * EPSILON * max(X.shape) * values[0])
    return U[:, :rank], values[:rank], Vt[:rank].T


def _svd_covariance(stacked: Floats) -> Covariance:
    _, values, V = _svd(stacked, truncate=True)
    return Covariance.of_spectrum(values, V, 0.0)


def _singular(matrix: str) -> np.linalg.LinAlgError:
    return np.linalg.LinAlgError(
        f"{matrix} is singular to working precision, so this solver cannot find the weights. "
        "Raise alpha, or use the solver 'auto' (scratch-map) or 'lapack-svd'."
    )
