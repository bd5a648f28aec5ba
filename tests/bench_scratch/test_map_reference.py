"""MAP regression against certified and exactly computed answers."""

import re
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench_scratch.map import MAPRegressor
from bench_scratch.map.solvers import SOLVERS

SINE_WEIGHTS = {
    0: "0.2957 0.4755 -6.3833 47.0476 32.2733 -253.7801 -58.3781 423.2818 31.9668 -216.8603",
    0.003: "0.1502 2.3942 -0.8533 -2.5221 -0.2475 -0.8058 0.1247 0.3041 0.5918 0.7880",
    0.03: "0.0951 1.5574 -0.6210 -0.6767 -0.1638 -0.4987 0.1207 -0.2125 0.3116 -0.0192",
    100: "-0.0029 0.0080 -0.0028 0.0034 -0.0022 0.0021 -0.0018 0.0015 -0.0016 0.0013",
}


def digits(found, exact):
    return -np.log10(max(np.max(np.abs(found - exact) / np.abs(exact)), 1e-16))


def powers(x, degree):
    # NumPy 1.26's `**` is not exact for whole numbers on processors with AVX-512.
    return np.vander(x, degree + 1, increasing=True)


def exact_least_squares(design, y, penalty=0):
    """Gauss-Jordan elimination on the normal equations, in rational numbers."""
    rational = np.vectorize(Fraction, otypes=[object])(np.column_stack([design, y]))
    system = rational[:, :-1].T @ rational
    system[np.diag_indices(len(system))] += Fraction(penalty)
    for pivot in range(len(system)):
        row = system[pivot] / system[pivot, pivot]
        system -= np.outer(system[:, pivot], row)
        system[pivot] = row
    return system[:, -1].astype(float)


def polynomial_fits(x, y, degree):
    """w₀, w₁, ... by the basis and by an explicit design, with and without an intercept."""
    design = powers(x, degree)
    for X, basis, fit_intercept in [
        (x[:, None], "polynomial", True),
        (x[:, None], "polynomial", False),
        (design[:, 1:], "linear", True),
        (design, "linear", False),
    ]:
        model = MAPRegressor(0, basis=basis, degree=degree, fit_intercept=fit_intercept).fit(X, y)
        yield np.append(model.intercept_, model.coef_) if fit_intercept else model.coef_


def nist(folder, name):
    """X, y, and the certified weights and deviations."""
    lines = (folder / "nist" / f"{name}.dat").read_text().splitlines()
    certified = [line.split()[1:] for line in lines[30:60] if re.match(r"\s*B\d+\s", line)]
    table = np.loadtxt(lines[60:])
    return table[:, 1:], table[:, 0], *np.array(certified, dtype=float).T


@pytest.mark.parametrize("solver", ["auto", *SOLVERS])
@pytest.mark.parametrize("alpha", SINE_WEIGHTS)
def test_degree_nine_polynomial_on_the_reference_sine(solver, alpha):
    x = np.linspace(-1, 1, 10)
    y = np.sin(np.pi * x) + np.random.RandomState(1111).normal(0, 0.3, 10)
    model = MAPRegressor(alpha, 0.3, "polynomial", 9, fit_intercept=False, solver=solver)
    expected = np.array(SINE_WEIGHTS[alpha].split(), dtype=float)
    assert_allclose(model.fit(x[:, None], y).coef_, expected, atol=5.1e-5, rtol=0)


@pytest.mark.parametrize(
    ("name", "degree", "least"), [("Norris", 1, 12), ("Wampler1", 5, 12), ("Filip", 10, 7)]
)
def test_nist_polynomials(public_data, name, degree, least):
    X, y, certified, _ = nist(public_data, name)
    assert min(digits(w, certified) for w in polynomial_fits(X[:, 0], y, degree)) >= least


def test_nist_longley_weights_and_deviations(public_data):
    X, y, certified, deviations = nist(public_data, "Longley")
    model = MAPRegressor(alpha=0).fit(X, y)
    assert digits(np.append(model.intercept_, model.coef_), certified) >= 12
    assert_allclose(model.coef_std_, deviations[1:], rtol=1e-9)


@pytest.mark.parametrize("residual", [0, 1, 1e2, 1e4])
def test_a_quintic_under_huge_residuals(residual):
    # A sixth difference is orthogonal to every quintic, so the weights stay exactly 1.
    x = np.arange(21.0)
    noise = np.convolve(np.random.default_rng(0).integers(-99, 99, 15), [1, -6, 15, -20, 15, -6, 1])
    y = powers(x, 5).sum(axis=1) + residual * noise
    assert min(digits(w, np.ones(6)) for w in polynomial_fits(x, y, 5)) >= 14


def test_a_tiny_intercept_beside_huge_inputs():
    x = np.tile(np.arange(1.0, 21.0) * 150_000, 2)
    y = powers(x, 2) @ [7e-4, 7e-7, -3e-15] + np.random.default_rng(0).normal(0, 2e-4, 40)
    exact = exact_least_squares(powers(x, 2), y)
    assert min(digits(w, exact) for w in polynomial_fits(x, y, 2)) >= 14


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("condition", [1e1, 1e3, 1e5, 1e7, 1e9])
def test_rotated_designs_are_solved_exactly(condition, fit_intercept):
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.normal(size=(rows, 6)))[0] for rows in (40, 6))
    X, y = U * np.geomspace(1, 1 / condition, 6) @ V, rng.normal(size=40)
    exact = exact_least_squares(np.column_stack([X, np.ones(40)]) if fit_intercept else X, y)
    model = MAPRegressor(0, 1, fit_intercept=fit_intercept).fit(X, y)
    assert digits(model.coef_, exact[:6]) >= 12


@pytest.mark.parametrize(
    ("shape", "alpha"), [((40, 9), 0), ((40, 9), 1), ((6, 10), 1), ((9, 9), 1e6)]
)
def test_columns_scaled_over_nineteen_decades_are_solved(shape, alpha):
    rng = np.random.default_rng(0)
    scales = rng.permutation(np.geomspace(1e-3, 1e16, shape[1]))
    X, y = rng.normal(size=shape) * scales, rng.normal(size=shape[0])
    exact = exact_least_squares(X, y, alpha) * scales
    # With more weights than rows, scaling does not cure the condition number that the others face.
    for solver in ("auto", *(SOLVERS if shape[0] >= shape[1] else ["lapack-svd", "numpy-lstsq"])):
        model = MAPRegressor(alpha, 1, fit_intercept=False, solver=solver)
        assert_allclose(model.fit(X, y).coef_ * scales, exact, atol=1e-6 * np.abs(exact).max())


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_huge_repeated_column_beside_small_ones_is_refused(solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))[:, [0, 0, 1, 2]] * [1e16, 1e16, 1, 1e-3]
    with pytest.raises(np.linalg.LinAlgError, match="singular to working precision"):
        MAPRegressor(1, 1, solver=solver).fit(X, rng.normal(size=40))


def test_refinement_spans_many_blocks_of_rows():
    x = np.tile(np.arange(21.0), 1000)
    y = powers(x, 7).sum(axis=1) + np.repeat(np.tile([1e6, -1e6], 500), 21)
    assert min(digits(w, np.ones(8)) for w in polynomial_fits(x, y, 7)) >= 14


def test_a_quintic_whose_weights_fall_tenfold():
    x, exact = np.arange(21.0), 10.0 ** -np.arange(6)
    y = np.round(powers(x, 5) @ exact, 5)
    assert min(digits(w, exact) for w in polynomial_fits(x, y, 5)) >= 12


def test_a_line_through_the_origin():
    x = np.arange(60.0, 71.0)
    model = MAPRegressor(0, fit_intercept=False).fit(x[:, None], x + 70)
    assert digits(model.coef_, 251 / 121) >= 15
