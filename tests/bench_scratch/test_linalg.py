import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench_scratch import linalg

either_order = pytest.mark.parametrize("order", ["C", "F"])


def matrix(rows, columns, order="C"):
    return np.asarray(np.random.default_rng(rows).normal(size=(rows, columns)), order=order)


@either_order
def test_products_match_numpy(order):
    A, B = matrix(7, 4, order), matrix(4, 3, order)
    assert_allclose(linalg.symmetrised(linalg.gram(A)), A.T @ A)
    assert_allclose(linalg.gram(A, add_to=linalg.gram(A)), np.tril(2 * A.T @ A))
    assert_allclose(linalg.matvec(A, B[:, 0]), A @ B[:, 0])
    assert_allclose(linalg.matmul(A, B), A @ B)
    assert_allclose(linalg.subtract_from_rows(A.copy(order), A[0]), A - A[0])
    assert_allclose(linalg.add_outer(linalg.gram(A), A[0], -1.0), np.tril(A[1:].T @ A[1:]))
    assert_allclose(linalg.squared_row_norms(A), (A**2).sum(axis=1))


@either_order
def test_products_do_not_copy_a_read_only_matrix(order):
    A = matrix(4000, 20, order)
    A.flags.writeable = False
    tracemalloc.start()
    linalg.gram(A), linalg.matvec(A, np.ones(20)), linalg.matmul(A.T, A)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < A.nbytes / 10


@either_order
@pytest.mark.parametrize("transpose", [False, True])
def test_cholesky_family_matches_numpy(order, transpose):
    A, B = matrix(9, 5), matrix(5, 3, order)
    whole = A.T @ A + np.eye(5)
    L = linalg.cholesky(linalg.add_to_diagonal(linalg.gram(A), 1.0))
    assert_allclose(L, np.linalg.cholesky(whole))
    assert_allclose(linalg.cholesky_solve(L, B), np.linalg.solve(whole, B))
    assert_allclose(linalg.symmetrised(linalg.cholesky_inverse(L)), np.linalg.inv(whole))
    assert_allclose(linalg.log_determinant(L), np.linalg.slogdet(whole)[1])
    assert_allclose(linalg.triangular_inverse(L) @ L, np.eye(5), atol=1e-14)
    assert_allclose(linalg.triangular_product(L, B), L @ B)
    for right in (B, B[:, 0]):
        expected = np.linalg.solve(L.T if transpose else L, right)
        assert_allclose(linalg.triangular_solve(L, right, transpose=transpose), expected)


def test_cholesky_refuses_an_indefinite_matrix():
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        linalg.cholesky(np.array([[1.0, 2.0], [2.0, 1.0]]))


def test_row_blocks_cover_every_row_once():
    assert [(b.start, b.stop) for b in linalg.row_blocks(10, 5, 20)] == [(0, 4), (4, 8), (8, 10)]


@pytest.mark.parametrize("size", [127, 128, 301, 639, 640])
@pytest.mark.parametrize("overwrite", [False, True])
def test_inverses_in_halves_leave_the_upper_triangle_unread(size, overwrite):
    A = np.random.default_rng(size).normal(size=(size, 2 * size))
    whole = A @ A.T
    L = linalg.cholesky(np.asfortranarray(whole), clean=False)
    given = L.copy(order="F")
    inverse = linalg.cholesky_inverse(given, overwrite=overwrite)
    assert_allclose(linalg.symmetrised(inverse), np.linalg.inv(whole), atol=1e-14)
    assert np.shares_memory(inverse, given) if overwrite else np.array_equal(given, L)
