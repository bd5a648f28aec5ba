"""Linear ARD against direct formulas, known truths and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import gmean, multivariate_normal
from sklearn.datasets import make_friedman1
from sklearn.linear_model import ARDRegression

from bench_scratch import ARDRegressor
from bench_scratch.ard import design, stepwise


def linear(rows, columns, relevant, signal=3.0, correlation=0.0, seed=0):
    """Training rows, then 1000 test rows; the first `relevant` weights are not 0."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(rows + 1000, columns))
    X += np.sqrt(correlation) * rng.normal(size=(len(X), 1))
    clean = X[:, :relevant] @ (rng.uniform(0.5, 1.5, relevant) * rng.choice([-1, 1], relevant))
    y = clean + clean.std() / signal * rng.normal(size=len(X))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def marginal(X, y, precisions, noise_precision):
    covariance = X / precisions @ X.T + np.eye(len(y)) / noise_precision
    return multivariate_normal(cov=covariance).logpdf(y)


@pytest.mark.parametrize(
    ("shape", "relevant", "keeps_more_than_rows"),
    [((60, 8), 3, False), ((60, 20), 20, False), ((60, 300), 3, False), ((60, 120), 120, True)],
)
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_the_posterior_and_evidence_equal_the_direct_formulas(
    shape, relevant, keeps_more_than_rows, fit_intercept
):
    X, y, X_test, _ = linear(*shape, relevant, signal=10.0, correlation=0.3)
    units = np.geomspace(0.1, 10, shape[1])
    X, X_test = X * units, X_test * units
    model = ARDRegressor(fit_intercept=fit_intercept).fit(X, y)
    kept, alpha, beta = model.support_, model.weight_precisions_, model.noise_precision_
    assert (kept.sum() > len(X)) == keeps_more_than_rows
    assert_array_equal(kept, model.coef_ != 0)
    assert_array_equal(kept, np.isfinite(alpha))

    rows = np.linalg.svd(np.ones((1, len(y))))[2][1:] if fit_intercept else np.eye(len(y))
    A, b = rows @ X[:, kept], rows @ y
    covariance = np.linalg.inv(beta * A.T @ A + np.diag(alpha[kept]))
    assert_allclose(model.sigma_, covariance, rtol=1e-6, atol=1e-12)
    assert_allclose(model.coef_[kept], beta * covariance @ A.T @ b, rtol=1e-6)
    assert_allclose(model.coef_std_[kept] ** 2, covariance.diagonal())
    assert not model.coef_std_[~kept].any()
    assert_allclose(model.log_evidence_, marginal(A, b, alpha[kept], beta))

    offsets = (X_test - fit_intercept * X.mean(axis=0))[:, kept]
    variance = (1 + fit_intercept / len(y)) / beta + ((offsets @ covariance) * offsets).sum(axis=1)
    assert_allclose(model.predict(X_test, return_std=True)[1] ** 2, model.widening_ * variance)


def test_a_sparse_fit_maximises_the_evidence():
    X, y, *_ = linear(80, 12, 3, correlation=0.5)
    model = ARDRegressor(fit_intercept=False, tol=1e-8).fit(X, y)
    assert model.sparse_
    precisions = np.append(model.weight_precisions_[model.support_], model.noise_precision_)
    for changed in np.vstack([np.eye(len(precisions)), -np.eye(len(precisions))]):
        trial = precisions * 1.01**changed
        assert marginal(X[:, model.support_], y, trial[:-1], trial[-1]) < model.log_evidence_


@given(
    st.integers(0, 1000),
    st.sampled_from([(100, 5, 2), (100, 20, 20), (60, 200, 3), (50, 100, 100)]),
    st.sampled_from([0.0, 0.9]),
    st.floats(-8, 8),
    st.sampled_from([0.0, 1e6]),
)
def test_units_change_nothing(seed, sizes, correlation, y_exponent, largest_shift):
    X, y, X_test, _ = linear(*sizes, correlation=correlation, seed=seed)
    rng = np.random.default_rng(seed)
    scales = 10.0 ** rng.uniform(-8, 8, X.shape[1])
    shifts = largest_shift * rng.uniform(-1, 1, X.shape[1])
    y_scale, y_shift = 10.0**y_exponent, largest_shift * y.std()
    plain = ARDRegressor().fit(X, y)
    moved = ARDRegressor().fit((X + shifts) * scales, (y + y_shift) * y_scale)
    mean, deviation = moved.predict((X_test + shifts) * scales, return_std=True)
    found = (mean / y_scale - y_shift, deviation / y_scale)
    assert_allclose(found, plain.predict(X_test, return_std=True), atol=1e-6 * y.std(), rtol=0)
    assert_array_equal(moved.support_, plain.support_)
    assert_allclose(moved.relevance_, plain.relevance_, atol=1e-6)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e3, 1.0), (1.0, 1e-3)])
def test_units_that_make_a_weight_small_do_not_drop_it(x_scale, y_scale):
    X, y, *_ = linear(100, 5, 2)
    X[:, 0] *= x_scale
    assert_array_equal(ARDRegressor().fit(X, y * y_scale).support_, [1, 1, 0, 0, 0])


@pytest.mark.parametrize("shape", [(300, 100), (200, 600)])
def test_a_sparse_truth_is_recovered(shape):
    scores = []
    for seed in range(10):
        support = ARDRegressor().fit(*linear(*shape, 15, seed=seed)[:2]).support_
        scores.append(2 * support[:15].sum() / (support.sum() + 15))
    assert np.mean(scores) >= 0.95


@pytest.mark.parametrize("shape", [(30, 4), (100, 400)])
def test_without_noise_the_weights_are_exact(shape):
    X = np.random.default_rng(0).normal(size=shape)
    weights = np.append([2.0, -1e-3, 0.5], np.zeros(shape[1] - 3))
    model = ARDRegressor().fit(X, X @ weights + 4)
    assert_allclose(model.coef_, weights, rtol=1e-7)
    assert_allclose(model.intercept_, 4)


@pytest.mark.parametrize(
    "shape", [(200, 10), (1000, 161), (1000, 400), (300, 295), (200, 200), (1000, 1500), (60, 5000)]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_difference_of_two_nearly_equal_columns_is_found(shape, sign):
    rng = np.random.default_rng(shape)
    X, (first, second) = rng.normal(size=shape), rng.choice(shape[1], 2, replace=False)
    y = 5 * X[:, second] + rng.normal(size=len(X))
    X[:, second] = sign * (X[:, first] + X[:, second] / 20)
    model = ARDRegressor().fit(X + 7, y)
    assert_allclose(model.coef_[[first, second]], [-100, sign * 100], rtol=0.1)
    assert model.support_.sum() <= 3


@pytest.mark.parametrize("columns", [10, 200, 400])
def test_a_column_that_nearly_equals_a_sum_of_others_is_found(columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, columns))
    y = 5 * X[:, 0] + rng.normal(size=len(X))
    X[:, 0] = X[:, -3:].sum(axis=1) + X[:, 0] / 20
    assert_allclose(ARDRegressor().fit(X, y).coef_[[0, -3, -2, -1]], [100] + [-100] * 3, rtol=0.05)


@pytest.mark.parametrize("shape", [(100, 5), (200, 50), (100, 400), (20, 100), (50, 2000)])
def test_pure_noise_selects_next_to_nothing(shape):
    rng = np.random.default_rng(0)
    fits = (
        ARDRegressor().fit(rng.normal(size=shape), rng.normal(size=shape[0])) for _ in range(40)
    )
    assert np.mean([model.support_.sum() for model in fits]) < 0.25


@pytest.mark.parametrize("shape", [(8, 5), (12, 11), (20, 100), (50, 320), (50, 2000)])
@pytest.mark.parametrize("relevant", [0, 5])
def test_intervals_cover_when_rows_are_few(shape, relevant):
    rng, (rows, columns), covered = np.random.default_rng(shape), shape, []
    for _ in range(20 if columns > 100 else 80):
        X = rng.normal(size=(rows + 50, columns))
        y = X[:, :relevant].sum(axis=1) + rng.normal(size=len(X))
        mean, deviation = ARDRegressor().fit(X[:rows], y[:rows]).predict(X[rows:], True)
        covered.append(np.abs(y[rows:] - mean) < 1.96 * deviation)
    assert 0.9 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("shape", [(30, 28), (50, 50), (60, 120)])
def test_intervals_cover_when_every_feature_matters_and_rows_are_few(shape):
    covered = []
    for seed in range(120):
        X, y, X_test, y_test = linear(*shape, shape[1], seed=seed)
        mean, deviation = ARDRegressor().fit(X, y).predict(X_test, True)
        covered.append(np.abs(y_test - mean) < 1.96 * deviation)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_intervals_are_not_needlessly_wide_when_a_wide_table_has_no_noise():
    errors = []
    for seed in range(10):
        X, y, X_test, y_test = linear(100, 130, 130, signal=np.inf, seed=seed)
        mean, deviation = ARDRegressor().fit(X, y).predict(X_test, True)
        errors.append((y_test - mean) / deviation)
    assert 0.75 < np.std(errors) < 1.15


def test_five_of_thousands_of_correlated_features_are_recovered():
    scores = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(100, 5000)) + rng.normal(size=(100, 1))
        y = X[:, :5] @ [1, -1, 1, -1, 1] + rng.normal(size=100)
        support = ARDRegressor().fit(X, y).support_
        scores.append(2 * support[:5].sum() / (support.sum() + 5))
    assert np.mean(scores) >= 0.9


@pytest.mark.parametrize(
    ("relevant", "signal", "correlation"), [(40, 3, 0), (40, 0.5, 0), (8, 0.7, 0), (20, 3, 0.9)]
)
def test_dense_weak_or_correlated_weights_predict_as_well_as_the_peer(
    relevant, signal, correlation
):
    ratios = []
    for seed in range(8):
        X, y, X_test, y_test = linear(200, 40, relevant, signal, correlation, seed)
        ours, peer = (
            np.linalg.norm(model.fit(X, y).predict(X_test) - y_test)
            for model in (ARDRegressor(), ARDRegression())
        )
        ratios.append(ours / peer)
    assert np.mean(ratios) <= 1.02


def test_on_16_rows_of_a_curved_function_it_is_nearly_level_with_the_peer():
    ratios = []
    for seed in range(1000, 1060):
        X, y = make_friedman1(216, 8, noise=1.0, random_state=seed)
        ours, peer = (
            np.linalg.norm(model.fit(X[:16], y[:16]).predict(X[16:]) - y[16:])
            for model in (ARDRegressor(), ARDRegression())
        )
        ratios.append(ours / peer)
    assert gmean(ratios) < 1.05


@pytest.mark.parametrize("relevant", [5, 200])
@pytest.mark.parametrize("shift", [0.0, 1.0, 1e3])
def test_gram_rows_on_demand_give_the_same_fit_as_the_whole_matrix(monkeypatch, relevant, shift):
    X, y, *_ = linear(450, 200, relevant)
    # The whole matrix also gives the search a head start, which is not what is compared here.
    monkeypatch.setattr(stepwise, "_indispensable", lambda *_: [])
    on_demand = ARDRegressor().fit(X + shift, y)
    monkeypatch.setattr(design, "SMALL_GRAM_FEATURES", 200)
    assert_allclose(on_demand.predict(X, True), ARDRegressor().fit(X + shift, y).predict(X, True))


@pytest.mark.parametrize("levels", [3, 30, 100])
def test_indicators_of_every_level_fit_exact_group_means(levels):
    rng = np.random.default_rng(0)
    X = np.eye(levels)[rng.integers(levels, size=20 * levels)]
    for means in (np.eye(levels)[0], rng.normal(size=levels)):
        assert_allclose(ARDRegressor().fit(X, X @ means).predict(X), X @ means, atol=1e-6)


def test_running_out_of_iterations_is_recorded():
    X, y, *_ = linear(100, 40, 40, correlation=0.9)
    stopped, finished = ARDRegressor(max_iter=1).fit(X, y), ARDRegressor().fit(X, y)
    assert (stopped.n_iter_, stopped.converged_) == (1, False)
    assert finished.n_iter_ > 1
    assert finished.converged_
