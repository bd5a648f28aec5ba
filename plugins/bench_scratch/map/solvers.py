"""Eight fixed methods for w = (XᵀX + λI)⁻¹Xᵀy. None refines its answer or turns to another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import scipy.linalg

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.linear.posterior import Covariance
from bench_scratch.linear.problem import Accumulate, Problem
from bench_scratch.map.orthogonal import (
    back_substitute,
    row_space,
    triangle_condition,
    triangularise,
    upper_covariance,
)
from bench_scratch.map.solution import Solution

SINGULAR = 1e14
"""A condition number at which rounding alone could have made a singular matrix invertible."""


@dataclass(frozen=True)
class Truncated:
    """The shortest w that minimises ‖b - Aw‖, once A's negligible singular values are dropped."""

    weights: Floats
    rank: int
    compute_root: Callable[[], Floats]
    """Gives VS⁻¹, a root of (AᵀA)⁻¹."""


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

    def solve(A: Floats, b: Floats) -> Truncated:
        weights, _, rank, _ = np.linalg.lstsq(A, b, rcond=None)
        return Truncated(np.asarray(weights, np.float64), int(rank), partial(_svd_root, A))

    return _by_singular_values(problem, penalty, solve)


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
    """[X; √λ I] = USVᵀ by `gesdd`, then w = VS⁻¹Uᵀ[y; 0]."""

    def solve(A: Floats, b: Floats) -> Truncated:
        U, values, V = _svd(A)
        return Truncated(V @ (b @ U / values), len(values), partial(np.divide, V, values))

    return _by_singular_values(problem, penalty, solve)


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


def _by_singular_values(
    problem: Problem, penalty: float, solve: Callable[[Floats, Floats], Truncated]
) -> Solution:
    """Solve [X; √λ I] w ≈ [y; 0] with its columns scaled to one length.

    An SVD is exact only to ε times the longest column, which would drown the short ones.
    """
    data = problem.centred
    A, b, span = data.X, data.y, None
    if penalty > 0:
        if problem.is_wide:  # w lies among X's rows, which leaves N unknowns in place of M.
            span, A = row_space(A)
        size = A.shape[1]
        A, b = np.vstack([A, np.sqrt(penalty) * np.eye(size)]), np.append(b, np.zeros(size))
    squares = linalg.squared_row_norms(A.T)
    problem.require_finite_squares(squares)
    lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
    found = solve(A / lengths, b)
    if (rank := found.rank) < np.count_nonzero(squares):
        # Many weights fit equally well, and the shortest is meant in the columns' own units.
        found, lengths = solve(A, b), np.ones_like(lengths)
        if found.rank < rank:
            raise _singular("The design")
    weights = found.weights / lengths if span is None else span @ (found.weights / lengths)
    covariance = partial(_unscaled_covariance, found, lengths, span, penalty)
    return Solution.through_means(data, weights, covariance, found.rank)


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


def _svd(A: Floats) -> tuple[Floats, Floats, Floats]:
    """U, S and V, less the singular values that `numpy.linalg.lstsq` would drop."""
    U, values, Vt = scipy.linalg.svd(A, full_matrices=False, check_finite=False)
    rank = np.count_nonzero(values > EPSILON * max(A.shape) * values[0])
    return U[:, :rank], values[:rank], Vt[:rank].T


def _svd_root(A: Floats) -> Floats:
    _, values, V = _svd(A)
    return V / values


def _unscaled_covariance(
    found: Truncated, lengths: Floats, span: Floats | None, penalty: float
) -> Covariance:
    root = found.compute_root() / lengths[:, None]
    return Covariance(root) if span is None else Covariance.within(span, span @ root, penalty)


def _singular(matrix: str) -> np.linalg.LinAlgError:
    return np.linalg.LinAlgError(
        f"{matrix} is singular to working precision, so this solver cannot find the weights. "
        "Raise alpha, or use the solver 'auto' (scratch-map)."
    )
