"""Identities of MAP regression, over every solver and over awkward designs."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import Ridge

from bench_scratch.map import MAPRegressor
from bench_scratch.map.solvers import SOLVERS

EPSILON = np.finfo(float).eps
FINDS_SHORTEST = {"auto", "numpy-lstsq", "lapack-svd"}

pytestmark = pytest.mark.parametrize("solver", ["auto", *SOLVERS])


@dataclass(frozen=True)
class Case:
    X: np.ndarray
    y: np.ndarray
    fit_intercept: bool
    penalty: float

    @property
    def centred(self):
        if not self.fit_intercept:
            return self.X, self.y
        return self.X - self.X.mean(axis=0), self.y - self.y.mean()

    def fit(self, solver, penalty=None, beta=1.0):
        alpha = beta * (self.penalty if penalty is None else penalty)
        model = MAPRegressor(alpha, beta, fit_intercept=self.fit_intercept, solver=solver)
        return model.fit(self.X, self.y)

    def tolerance(self, weights, smallest_eigenvalue=0.0):
        """The forward error of the normal equations: ε κ(XᵀX + λI) (‖w‖ + ‖y‖/‖X‖)."""
        size = np.linalg.norm(self.X, 2)
        condition = 1 + size**2 / (smallest_eigenvalue or self.penalty)
        return 50 * EPSILON * condition * (np.linalg.norm(weights) + np.linalg.norm(self.y) / size)

    def assert_close(self, found, expected):
        assert np.linalg.norm(found - expected) <= self.tolerance(expected)


@st.composite
def cases(draw, decades=(0, 4)):
    """Tall or wide, in either memory order, perhaps collinear, perhaps badly scaled."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    rows, columns = draw(st.integers(3, 30)), draw(st.integers(1, 20))
    X = rng.normal(size=(rows, columns)) + draw(st.sampled_from([0, 3]))
    if columns > 2 and draw(st.booleans()):
        X[:, 0] = X[:, 1] - 2 * X[:, 2]
    y = X @ rng.normal(size=columns) + rng.normal(size=rows)
    X *= 10.0 ** (draw(st.sampled_from(decades)) * rng.uniform(-1, 1, columns))
    penalty = np.linalg.norm(X, 2) ** 2 * 10.0 ** draw(st.integers(-9, 2))
    return Case(np.asarray(X, order=draw(st.sampled_from("CF"))), y, draw(st.booleans()), penalty)


@given(cases())
def test_equals_ridge(solver, case):
    ridge = Ridge(case.penalty, fit_intercept=case.fit_intercept, solver="svd").fit(case.X, case.y)
    model = case.fit(solver, beta=0.3)
    case.assert_close(model.coef_, ridge.coef_)
    slack = case.tolerance(ridge.coef_) * np.linalg.norm(case.X)
    assert abs(model.intercept_ - ridge.intercept_) <= slack


@given(cases(), st.floats(1e-6, 1e6))
def test_only_the_ratio_moves_the_weights(solver, case, beta):
    case.assert_close(case.fit(solver, beta=beta).coef_, case.fit(solver).coef_)


@given(cases(decades=(0, 1)))
def test_no_prior_is_least_squares_or_a_refusal(solver, case):
    X, y = case.centred
    expected, _, rank, values = np.linalg.lstsq(X, y, rcond=1e-11)
    if rank < X.shape[1] and solver not in FINDS_SHORTEST:
        with pytest.raises(np.linalg.LinAlgError, match="singular to working precision"):
            case.fit(solver, penalty=0)
    else:
        error = np.linalg.norm(case.fit(solver, penalty=0).coef_ - expected)
        assert error <= case.tolerance(expected, values[rank - 1] ** 2)


@given(cases())
def test_the_gradient_vanishes(solver, case):
    model = case.fit(solver)
    residual = case.y - model.predict(case.X)
    gradient = case.X.T @ residual - case.penalty * model.coef_
    # An explicit inverse is not backward stable, so its gradient carries the condition number.
    eigenvalue = case.penalty if solver == "numpy-inv" else np.inf
    curvature = np.linalg.norm(case.X, 2) ** 2 + case.penalty
    assert np.linalg.norm(gradient) <= curvature * case.tolerance(model.coef_, eigenvalue)


@given(cases(), st.floats(1, 1e3))
def test_the_weights_never_grow_with_alpha(solver, case, factor):
    weak, strong = (case.fit(solver, case.penalty * each).coef_ for each in (1, factor))
    assert np.linalg.norm(strong) <= np.linalg.norm(weak) + case.tolerance(weak)


@given(cases())
def test_primal_equals_dual(solver, case):
    (X, y), found = case.centred, case.fit(solver).coef_
    case.assert_close(found, np.linalg.solve(X.T @ X + case.penalty * np.eye(X.shape[1]), X.T @ y))
    case.assert_close(found, X.T @ np.linalg.solve(X @ X.T + case.penalty * np.eye(len(X)), y))


@given(cases())
def test_equals_a_linear_kernel_gaussian_process(solver, case):
    (X, y), model = case.centred, case.fit(solver)
    process = GaussianProcessRegressor(DotProduct(0, "fixed"), alpha=case.penalty).fit(X, y)
    case.assert_close(model.coef_, process.predict(np.eye(X.shape[1])))


@given(cases())
def test_the_covariance_equals_the_direct_formula(solver, case):
    (X, _), model = case.centred, case.fit(solver, beta=4.0)
    direct = np.linalg.inv(4.0 * (X.T @ X + case.penalty * np.eye(X.shape[1])))
    relative = 50 * EPSILON * (1 + np.linalg.norm(case.X, 2) ** 2 / case.penalty)
    assert np.linalg.norm(model.sigma_ - direct) <= relative * np.linalg.norm(direct)
    np.testing.assert_allclose(model.coef_std_**2, direct.diagonal(), rtol=relative)
    variance = (1 + case.fit_intercept / len(X)) / 4.0 + ((X @ direct) * X).sum(axis=1)
    np.testing.assert_allclose(model.predict(case.X, True)[1] ** 2, variance, rtol=relative)
