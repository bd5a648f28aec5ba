"""BLAS and LAPACK calls that copy nothing behind the caller's back.

SciPy's wrappers copy any matrix that is not in Fortran order. A C-ordered matrix is the Fortran-
ordered view of its transpose, so these functions pass that view and flip the transpose flag.
Symmetric and triangular matrices are Fortran-ordered, and only their lower triangle counts.
Products, factors and inverses keep the precision, single or double, of the matrix that they get.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, cast

import numpy as np
from scipy.linalg import blas, lapack

from bench_scratch.inputs import EPSILON, Floats

CACHE_ENTRIES = 32_768
"""The float64 values of a block that stays in a core's second-level cache."""
HALVED_SIZES = range(100, 1024)
"""At these, OpenBLAS inverts a triangle quickest in halves. Below, single precision is quicker
to solve for the identity."""


def routine(name: str, A: Floats) -> Any:
    """The BLAS or LAPACK routine for A's precision."""
    return _routine(name, A.itemsize)


@cache
def _routine(name: str, itemsize: int) -> Any:
    typed = ("s" if itemsize == 4 else "d") + name
    return vars(blas).get(typed) or vars(lapack)[typed]


def row_blocks(rows: int, columns: int, entries: int = CACHE_ENTRIES) -> Iterator[slice]:
    """Consecutive slices of rows, each of about `entries` values."""
    step = max(1, entries // max(1, columns))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def fortran_view(A: Floats) -> tuple[Floats, bool]:
    """A or Aᵀ, whichever BLAS can read in place, and whether it is the transpose."""
    return (A, False) if A.flags.f_contiguous else (A.T, True)


def gram(A: Floats, add_to: Floats | None = None) -> Floats:
    """The lower triangle of AᵀA by `syrk`, added in place to `add_to` when that is given."""
    view, transposed = fortran_view(A)
    if add_to is None:
        add_to = np.zeros((A.shape[1], A.shape[1]), A.dtype, order="F")
    result: Floats = routine("syrk", A)(
        1.0, view, beta=1.0, c=add_to, trans=not transposed, lower=True, overwrite_c=True
    )
    return result


def matvec(A: Floats, x: Floats) -> Floats:
    """Ax by `gemv`."""
    view, transposed = fortran_view(A)
    result: Floats = routine("gemv", A)(1.0, view, x, trans=transposed)
    return result


def matmul(A: Floats, B: Floats) -> Floats:
    """AB by `gemm`, in Fortran order."""
    (left, flip_left), (right, flip_right) = fortran_view(A), fortran_view(B)
    result: Floats = routine("gemm", A)(1.0, left, right, trans_a=flip_left, trans_b=flip_right)
    return result


def add_outer(lower: Floats, x: Floats, factor: float = 1.0) -> Floats:
    """A + factor xxᵀ by `syr`, in place in A's lower triangle."""
    result: Floats = routine("syr", lower)(factor, x, a=lower, lower=True, overwrite_a=True)
    return result


def subtract_from_rows(A: Floats, row: Floats) -> Floats:
    """A - row, in place, by `ger`: NumPy's broadcasting is slower when A is narrow or short."""
    view, transposed = fortran_view(A)
    ones = np.ones(len(A))
    left, right = (row, ones) if transposed else (ones, row)
    result: Floats = blas.dger(-1.0, left, right, a=view, overwrite_a=True)
    return result.T if transposed else result


def add_to_diagonal(A: Floats, values: Floats | float) -> Floats:
    """A + diag(values), in place."""
    np.einsum("ii->i", A)[...] += values
    return A


def symmetrised(lower: Floats) -> Floats:
    """The whole symmetric matrix of a lower triangle, as a new array."""
    indices = np.arange(len(lower), dtype=np.int32)
    return np.where(indices[:, None] >= indices, lower, lower.T).T


def cholesky(A: Floats, *, overwrite: bool = False, clean: bool = True) -> Floats:
    """L with LLᵀ = A by `potrf`. `clean=False` leaves the upper triangle as it was."""
    factor, info = routine("potrf", A)(A, lower=True, overwrite_a=overwrite, clean=clean)
    if info:
        raise np.linalg.LinAlgError(
            f"Cholesky factorisation failed at pivot {info} of {len(A)}: "
            "the matrix is not positive definite to working precision"
        )
    return cast(Floats, factor)


def least_noise(n: int) -> float:
    """The share of a diagonal that outweighs the rounding in a Cholesky factorisation of n rows."""
    return 10 * n * EPSILON


def jittered_cholesky(matrix: Callable[[float], Floats], jitter: float) -> Floats:
    """The factor of `matrix(jitter)`, with as much more jitter as rounding calls for."""
    while True:
        try:
            return cholesky(matrix(jitter), overwrite=True)
        except np.linalg.LinAlgError:
            if (jitter := 10 * jitter) > 1e-4:
                raise np.linalg.LinAlgError(
                    "The kernel's matrix is not positive definite on these rows, as a periodic "
                    "kernel's need not be with several features. Add noise, or change the kernel."
                ) from None


def shifted_cholesky(A: Floats, shift: Floats | float, jitter: float) -> Floats:
    """The factor of A + diag(shift), with a share `jitter` or more of A's diagonal added too."""
    return jittered_cholesky(
        lambda share: add_to_diagonal(A.copy(order="F"), shift + share * A.diagonal()), jitter
    )


def cholesky_solve(L: Floats, b: Floats) -> Floats:
    """(LLᵀ)⁻¹b by `potrs`."""
    solution: Floats = lapack.dpotrs(L, b, lower=True)[0]
    return solution


def cholesky_inverse(L: Floats, *, overwrite: bool = False) -> Floats:
    """The lower triangle of (LLᵀ)⁻¹ = L⁻ᵀL⁻¹, by the two steps of `potri`."""
    root = triangular_inverse(L, overwrite=overwrite)
    inverse: Floats = routine("lauum", L)(root, lower=True, overwrite_c=True)[0]
    return inverse


def log_determinant(L: Floats) -> float:
    """ln |LLᵀ| = 2 Σ ln Lᵢᵢ."""
    return 2.0 * float(np.log(L.diagonal(), dtype=np.float64).sum())


def triangular_inverse(L: Floats, *, overwrite: bool = False) -> Floats:
    """L⁻¹ by `trtri`. In halves, that of [A 0; B C] is [A⁻¹ 0; -C⁻¹BA⁻¹ C⁻¹]."""
    if len(L) < HALVED_SIZES.start and L.itemsize == 4:
        identity = np.eye(len(L), dtype=L.dtype)
        return triangular_solve(L, identity, transpose=True, overwrite=True).T
    if len(L) not in HALVED_SIZES:
        whole: Floats = routine("trtri", L)(L, lower=True, overwrite_c=overwrite)[0]
        return whole
    inverse = np.asfortranarray(L) if overwrite else L.copy(order="F")
    top, bottom = slice(len(L) // 2), slice(len(L) // 2, None)
    inverse[top, top] = first = triangular_inverse(L[top, top])
    inverse[bottom, bottom] = second = triangular_inverse(L[bottom, bottom])
    trmm = routine("trmm", L)
    corner = trmm(-1.0, first, L[bottom, top], lower=True, side=True)
    inverse[bottom, top] = trmm(1.0, second, corner, lower=True, overwrite_b=True)
    return inverse


def inverse_diagonal(L: Floats) -> Floats:
    """The diagonal of (LLᵀ)⁻¹, in one more array of L's size. L's upper triangle is not read."""
    return squared_row_norms(triangular_inverse(np.triu(L.T).T, overwrite=True).T)


def triangular_solve(
    L: Floats, B: Floats, *, transpose: bool = False, overwrite: bool = False
) -> Floats:
    """L⁻¹B, or L⁻ᵀB, for a vector or for a matrix in either memory order."""
    if B.ndim == 1:
        solve = routine("trsv", L)
        return cast(Floats, solve(L, B, lower=True, trans=transpose, overwrite_x=overwrite))
    if B.shape[1] == 1:  # `trsm` would first repack the whole of L.
        return triangular_solve(L, B[:, 0], transpose=transpose, overwrite=overwrite)[:, None]
    view, flipped = fortran_view(B)
    solution: Floats = routine("trsm", L)(
        1.0, L, view, side=flipped, lower=True, trans_a=transpose != flipped, overwrite_b=overwrite
    )
    return solution.T if flipped else solution


def triangular_product(L: Floats, B: Floats) -> Floats:
    """LB by `trmm`, which runs about twice as fast as `trsm`."""
    view, flipped = fortran_view(B)
    product: Floats = blas.dtrmm(1.0, L, view, side=flipped, lower=True, trans_a=flipped)
    return product.T if flipped else product


def squared_row_norms(A: Floats) -> Floats:
    """Σⱼ Aᵢⱼ², without a temporary as large as A. For one row, calling `einsum` takes longest."""
    norms: Floats = A.dot(A[0]) if len(A) == 1 else np.einsum("ij,ij->i", A, A)
    return norms
