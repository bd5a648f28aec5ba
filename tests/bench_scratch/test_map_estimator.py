"""Learned precisions, bases, and the choice of method."""

import tracemalloc
from importlib.metadata import entry_points
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from scipy.stats import t as student_t
from sklearn.linear_model import BayesianRidge

from bench_scratch.map import MAPRegressor, variants
from bench_scratch.map.estimator import SolverName
from bench_scratch.map.solvers import SOLVERS


def regression(rows, columns, noise=1.0, condition=None):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    if condition:
        U, values, Vt = np.linalg.svd(X, full_matrices=False)
        X = U * np.geomspace(1, 1 / condition, len(values)) @ Vt
    return X, X @ rng.normal(size=columns) + noise * rng.normal(size=rows)


@pytest.mark.parametrize("shape", [(200, 20), (30, 1), (40, 45)])
@pytest.mark.parametrize("solver", ["auto", "numpy-inv"])
def test_learned_precisions_are_those_of_bayesian_ridge(shape, solver):
    X, y = regression(*shape, noise=3.0)
    peer = BayesianRidge(fit_intercept=False, tol=1e-12, max_iter=10_000).fit(X, y)
    model = MAPRegressor(fit_intercept=False, solver=solver).fit(X, y)
    assert_allclose([model.alpha_, model.beta_], [peer.lambda_, peer.alpha_], rtol=1e-4)
    mean, deviation = model.predict(X, True)
    assert_allclose((mean, deviation / model.widening_**0.5), peer.predict(X, True), rtol=1e-4)


@pytest.mark.parametrize("given", [{}, {"alpha": 40.0}, {"beta": 0.01}])
@pytest.mark.parametrize("shape", [(30, 5), (20, 22)])
@pytest.mark.parametrize("repeated_column", [False, True])
def test_learned_precisions_maximise_the_evidence(given, shape, repeated_column):
    X, y = regression(*shape, noise=3.0)
    if repeated_column:
        X[:, 0] = X[:, 1]
    # A flat prior on the intercept leaves the likelihood of y's contrasts.
    contrasts = np.linalg.svd(np.ones((1, len(y))))[2][1:]

    def evidence(alpha, beta):
        covariance = contrasts @ (X @ X.T / alpha + np.eye(len(y)) / beta) @ contrasts.T
        return multivariate_normal(cov=covariance).logpdf(contrasts @ y)

    model = MAPRegressor(**given).fit(X, y + 100)
    best = {"alpha": model.alpha_, "beta": model.beta_}
    assert given.items() <= best.items()
    for name in best.keys() - given.keys():
        for factor in (0.01, 0.99, 1.01, 100):
            assert evidence(**best | {name: best[name] * factor}) <= evidence(**best) + 1e-7


@pytest.mark.parametrize(
    ("shape", "given"),
    [(shape, {}) for shape in [(7, 2), (10, 9), (12, 10), (12, 11), (12, 13), (30, 29)]]
    + [((10, 9), {"alpha": 1.0})],
)
def test_with_about_as_many_weights_as_rows_the_noise_is_not_taken_for_none(shape, given):
    rng, (rows, columns), scores = np.random.default_rng(0), shape, []
    for _ in range(60):
        X = rng.normal(size=(rows + 100, columns))
        y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=len(X))
        mean, deviation = MAPRegressor(**given).fit(X[:rows], y[:rows]).predict(X[rows:], True)
        scores.append((y[rows:] - mean) / deviation)
    assert 0.91 <= np.mean(np.abs(scores) < 1.96) <= 0.98
    assert np.mean(np.square(scores)) < 2


def test_least_squares_predicts_with_the_variance_of_students_t():
    X, y = regression(9, 2)
    design = np.column_stack([X, np.ones(9)])
    noise = np.linalg.lstsq(design, y, rcond=None)[1] / 6
    leverage = (design @ np.linalg.pinv(design)).diagonal()
    expected = student_t(6, scale=np.sqrt(noise * (1 + leverage))).std()
    assert_allclose(MAPRegressor(alpha=0).fit(X, y).predict(X, True)[1], expected)


def test_the_evidence_is_stationary_when_scales_differ_by_sixteen_decades():
    X, y = regression(50, 6)
    X *= 10.0 ** np.array([0, -8, 8, 3, -3, 5])
    model = MAPRegressor(fit_intercept=False).fit(X, y)
    determined = 6 - model.alpha_ * (model.coef_std_**2).sum()
    assert_allclose(model.alpha_ * (model.coef_**2).sum(), determined, rtol=1e-4)
    assert_allclose(model.beta_ * ((y - model.predict(X)) ** 2).sum(), 50 - determined, rtol=1e-4)


@pytest.mark.parametrize("alpha", [None, 0])
@pytest.mark.parametrize("noise", [1e-11, 1e-5, 1.0])
def test_small_noise_is_measured(alpha, noise):
    assert_allclose(
        MAPRegressor(alpha).fit(*regression(500, 5, noise)).beta_ ** -0.5, noise, rtol=0.1
    )


@pytest.mark.parametrize("solver", ["auto", "numpy-lstsq", "lapack-svd"])
def test_without_a_prior_a_weight_that_others_can_replace_has_no_finite_deviation(solver):
    X, y = regression(50, 4)
    X *= [1, 100, 1e-3, 1e3]
    widened = np.column_stack([X, X[:, 0] - X[:, 1], np.full(50, 0.3)])
    deviations = MAPRegressor(0, solver=solver).fit(widened, y).coef_std_
    assert np.isinf(deviations[[0, 1, 4, 5]]).all()
    assert_allclose(deviations[2:4], MAPRegressor(0).fit(X, y).coef_std_[2:4])


def test_a_fit_through_every_point_allows_for_all_of_the_variance():
    X, y = regression(6, 5)
    model = MAPRegressor(alpha=0).fit(X, y)
    assert_allclose(model.predict(X), y)
    assert_allclose(1 / model.beta_, y.var(ddof=1))


@pytest.mark.parametrize(
    ("shape", "condition", "method"),
    [
        ((50, 5), 10, "cholesky"),
        ((50, 5), 1e4, "refined-cholesky"),
        ((50, 5), 1e7, "refined-qr"),
        ((5, 50), 10, "dual-cholesky"),
        ((5, 50), 1e7, "refined-qr"),
    ],
)
def test_the_method_follows_shape_and_condition(shape, condition, method):
    X, y = regression(*shape, condition=condition)
    model = MAPRegressor(1e-16, 1.0, fit_intercept=False).fit(X, y)
    assert model.solver_ == method
    U, values, Vt = np.linalg.svd(X, full_matrices=False)
    expected = (values / (values**2 + 1e-16) * (y @ U)) @ Vt
    assert np.linalg.norm(model.coef_ - expected) < 1e-14 * condition * np.linalg.norm(expected)


@pytest.mark.parametrize("alpha", [0, None])
def test_rounding_between_huge_repeated_columns_does_not_stand_in_for_a_tiny_one(alpha):
    X, y = regression(60, 4, noise=0.0)
    X = np.column_stack([X, X[:, 0], X[:, 0] + X[:, 1]]) * [3e9, 1e9, 1e-9, 1e-8, 7e9, 1e9]
    assert_allclose(MAPRegressor(alpha).fit(X, y).predict(X), y, atol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_where_each_fixed_solver_gives_up(solver):
    model = MAPRegressor(0, 1, solver=solver)
    assert model.fit(*regression(200, 10, 0.0, condition=1e7)).solver_ == solver
    X, y = regression(200, 10, 0.0, condition=1e9)
    if solver in ("numpy-lstsq", "lapack-qr", "lapack-svd"):
        assert_allclose(model.fit(X, y).predict(X), y, atol=1e-12)
    else:
        with pytest.raises(np.linalg.LinAlgError, match="singular to working precision"):
            model.fit(X, y)


def test_each_solver_is_a_plugin_that_cannot_be_given_another():
    assert set(get_args(SolverName)) == {"auto", *SOLVERS}
    for solver in SOLVERS:
        model = entry_points(group="bench.regressors")[f"map-{solver}"].load()()
        assert model.fit(*regression(20, 2)).solver_ == solver
        assert model.get_params().keys() == MAPRegressor().get_params().keys() - {"solver"}


@pytest.mark.parametrize("estimator", [MAPRegressor, variants.BlasLevel3])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shift", [0.0, 1e6])
def test_level_three_fits_without_copying_the_data(estimator, order, shift):
    X, y = regression(40_000, 50)
    moved = np.asarray(X + shift, order=order)
    tracemalloc.start()
    model = estimator(0.0, 1.0).fit(moved, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 5
    assert_allclose(model.coef_, np.linalg.lstsq(X - X.mean(0), y, rcond=None)[0], atol=1e-9)


def test_a_polynomial_basis_names_its_weights_and_rates_the_features():
    X = pd.DataFrame(regression(50, 3)[0], columns=list("abc"))
    y = 7 + 2 * X.a - 3 * X.b**2
    model = MAPRegressor(0, basis="polynomial", degree=2, fit_intercept=False).fit(X, y)
    assert model.weight_names_ == ["1", "a", "a^2", "b", "b^2", "c", "c^2"]
    assert_allclose(model.coef_, [7, 2, 0, 0, -3, 0, 0], atol=1e-12)
    assert_allclose(model.relevance_, [np.std(2 * X.a), np.std(3 * X.b**2), 0], atol=1e-12)

    model.set_params(fit_intercept=True).fit(X, y)
    assert model.weight_names_[0] == "a"
    assert_allclose(model.intercept_, 7)

    model.set_params(basis="linear").fit(X, y)
    assert not hasattr(model, "weight_names_")
    assert not hasattr(model, "relevance_")


def test_a_gaussian_basis_follows_a_curve_in_any_units():
    x = np.linspace(0, 1, 80)
    X, y = np.column_stack([1e6 * x + 1e9, np.ones(80)]), np.sin(6 * x)
    model = MAPRegressor(basis="gaussian", degree=20).fit(X[::2], y[::2])
    assert_allclose(model.predict(X[1:-1:2]), y[1:-1:2], atol=0.01)
    assert_allclose(model.relevance_, [y[::2].std(), 0], atol=0.01)


@pytest.mark.parametrize("basis", ["linear", "polynomial"])
def test_overflow_is_reported(basis):
    X, y = regression(10, 2)
    with pytest.raises(ValueError, match="overflow"):
        MAPRegressor(basis=basis).fit(1e200 * X, y)
