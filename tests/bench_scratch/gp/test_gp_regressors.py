"""What a user can count on, with no preprocessing."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from bench_scratch.gp import GPRegressor, LocalGPRegressor, SparseGPRegressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SmallSparse = partial(SparseGPRegressor, n_inducing=15)
every_process = pytest.mark.parametrize(
    "Model", [GPRegressor, SmallSparse, LocalGPRegressor], ids=["exact", "sparse", "local"]
)


def draw(function, n, m, noise, seed=0):
    """Training rows, and test rows with their noise-free targets."""
    rng = np.random.default_rng(seed)
    X, X_test = rng.random((n, m)), rng.random((500, m))
    return X, function(X) + noise * rng.normal(size=n), X_test, function(X_test)


def plane(X):
    return X[:, 0] + X[:, 1]


def sine_and_line(X):
    return np.sin(4 * X[:, 0]) + X[:, 1]


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@every_process
@settings(max_examples=15)
@given(
    seed=st.integers(0, 1000),
    function=st.sampled_from([plane, sine_and_line]),
    powers=st.lists(st.floats(-8, 8), min_size=6, max_size=6),
    shifts=st.lists(st.floats(-1e6, 1e6), min_size=6, max_size=6),
)
def test_units_change_nothing(Model, seed, function, powers, shifts):
    X, y, X_test, _ = draw(function, 100, 5, 0.1, seed)
    scale, shift = 10 ** np.array(powers), np.array(shifts) * np.append(X.std(axis=0), y.std())
    moved = Model().fit((X + shift[:5]) * scale[:5], (y + shift[5]) * scale[5])
    mean, std = moved.predict((X_test + shift[:5]) * scale[:5], return_std=True)
    expected = Model().fit(X, y).predict(X_test, return_std=True)
    restored = mean / scale[5] - shift[5], std / scale[5]
    np.testing.assert_allclose(restored, expected, rtol=0, atol=1e-3 * y.std())


@every_process
def test_a_slow_sine_on_a_huge_range(Model):
    x, x_test = np.linspace(0, 2e6, 25), np.linspace(0, 2e6, 300)
    predicted = Model().fit(x[:, None], np.sin(x / 3e5)).predict(x_test[:, None])
    assert np.sqrt(np.mean((predicted - np.sin(x_test / 3e5)) ** 2)) < 0.01


@every_process
def test_close_inputs_far_from_the_origin_stay_distinct(Model):
    steps = np.arange(30.0)
    X, y = 1e13 + 100 * steps[:, None], np.sin(steps / 3)
    np.testing.assert_allclose(Model().fit(X, y).predict(X), y, atol=0.01)


@pytest.mark.parametrize(("n", "m"), [(200, 100), (80, 320)], ids=["newton", "quasi-newton"])
def test_two_features_are_found_among_many(n, m):
    X, y, X_test, y_test = draw(sine_and_line, n, m, 0.05)
    model = GPRegressor().fit(X, y)
    assert model.score(X_test, y_test) > 0.95
    assert set(np.argsort(model.relevance_)[-2:]) == {0, 1}
    assert model.converged_


@pytest.mark.parametrize("Model", [GPRegressor, partial(SparseGPRegressor, n_inducing=40)])
def test_noise_free_cosine_product(Model):
    def cosine_product(u):
        p = 0.1 * u[:, 0] * u[:, 2]
        return np.cos(p / 2) + p / 10

    X, y, X_test, y_test = draw(cosine_product, 100, 3, 0.0)
    model = Model().fit(X * [1, 100, 0.1], y)
    assert np.abs(model.predict(X_test * [1, 100, 0.1]) - y_test).mean() < 1e-4 * y.std()
    assert model.relevance_[1] < 1e-3 * model.relevance_[[0, 2]].min()


@pytest.mark.parametrize("seed", range(4))
def test_a_feature_with_no_linear_effect_is_not_lost(seed):
    def ishigami(u):
        x = np.pi * (2 * u - 1)
        return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2

    X, y, X_test, y_test = draw(ishigami, 300, 6, 0.3, seed)
    assert GPRegressor().fit(X, y).score(X_test, y_test) > 0.93


@every_process
def test_the_std_is_smallest_among_the_data(Model):
    X, y, *_ = draw(lambda X: np.sin(6 * X[:, 0]), 60, 1, 0.1)
    places = np.array([[1e6 + 0.5], [1e6 - 1], [1e6 + 2], [0.0], [1e200]])
    std = Model().fit(X + 1e6, y).predict(places, return_std=True)[1]
    assert np.all(std[1:] > 2 * std[0])


def test_prediction_equals_the_direct_formula_with_more_features_than_rows():
    X, y, X_test, _ = draw(sine_and_line, 30, 50, 0.1)
    model = GPRegressor(prior=None, calibrate=False).fit(X, y)
    kernel = model.signal_variance_ * RBF(model.lengthscales_)
    K, cross = kernel(X) + model.noise_variance_ * np.eye(30), kernel(X_test, X)
    variance = np.diag(kernel(X_test) - cross @ np.linalg.solve(K, cross.T)) + model.noise_variance_
    mean, std = model.predict(X_test, return_std=True)
    np.testing.assert_allclose(mean, y.mean() + cross @ np.linalg.solve(K, y - y.mean()), atol=1e-8)
    np.testing.assert_allclose(std**2, variance, rtol=1e-6)


@pytest.mark.parametrize("Model", [GPRegressor, partial(SparseGPRegressor, n_inducing=50)])
def test_intervals_cover_draws_from_the_model(Model):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(3):
        X = rng.random((900, 3))
        y = np.linalg.cholesky(RBF([0.3, 0.6, 2])(X) + 0.01 * np.eye(900)) @ rng.normal(size=900)
        mean, std = Model().fit(X[:400], y[:400]).predict(X[400:], return_std=True)
        covered.append(np.abs(y[400:] - mean) < 1.96 * std)
    assert 0.92 < np.mean(covered) < 0.98


AWKWARD = {
    "constant column": lambda X: np.column_stack([X, np.full(len(X), 0.3)]),
    "duplicate column": lambda X: X[:, [0, 1, 2, 0]],
    "collinear column": lambda X: np.column_stack([X, X[:, 0] - 2 * X[:, 1]]),
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (1000 * X).astype(int),
    "Fortran order": np.asfortranarray,
    "DataFrame": lambda X: pd.DataFrame(X, columns=list("abc")),
}


@every_process
@pytest.mark.parametrize("form", AWKWARD)
def test_awkward_inputs(Model, form):
    X, y, X_test, y_test = draw(sine_and_line, 80, 3, 0.05)
    model = Model().fit(AWKWARD[form](X), y)
    assert model.score(AWKWARD[form](X_test), y_test) > 0.98
    assert np.isfinite([*model.lengthscales_, model.log_evidence_, model.noise_variance_]).all()


@every_process
@pytest.mark.parametrize("prior", [None, "sparse", "lognormal"])
def test_duplicate_rows(Model, prior):
    X, y, X_test, y_test = draw(sine_and_line, 60, 2, 0.05)
    model = Model(prior=prior).fit(np.vstack([X, X[:10]]), np.append(y, y[:10]))
    assert model.score(X_test, y_test) > 0.95


@pytest.mark.parametrize(
    ("Model", "n", "most"),
    [
        (GPRegressor, 1, 2),
        (LocalGPRegressor, 1, 2),
        (GPRegressor, 40, 1e-4),
        (LocalGPRegressor, 40, 1e-4),
        (SmallSparse, 40, 0.4),  # Its points do not pass through every row.
    ],
)
def test_equal_targets_say_nothing_of_places_far_away(Model, n, most):
    X, *_ = draw(plane, n, 3, 0)
    model = Model().fit(X, np.full(n, 0.7))
    mean, std = model.predict(np.vstack([X, X + 100]), return_std=True)
    np.testing.assert_allclose(mean, 0.7)
    assert np.all((std[:n] > 0) & (std[:n] < most))
    assert np.all(std[n:] > 0.5)
    assert not model.relevance_.any()


@every_process
def test_constant_features_leave_the_mean_and_std_of_the_target(Model):
    y = np.random.default_rng(0).normal(5, 2, size=50)
    model = Model().fit(np.ones((50, 2)), y)
    mean, std = model.predict([[1.0, 3.0]], return_std=True)
    assert mean[0] == pytest.approx(y.mean())
    assert y.std() < std[0] < 1.15 * y.std()  # From 50 rows, it is known to a tenth.
    assert not model.relevance_.any()


@every_process
def test_two_rows(Model):
    mean, std = Model().fit([[0.0], [1.0]], [1.0, 3.0]).predict([[0.5]], return_std=True)
    assert mean[0] == pytest.approx(2)
    assert 0.1 < std[0] < 10


@every_process
def test_pure_noise_is_not_fitted(Model):
    X, y, X_test, _ = draw(lambda X: np.zeros(len(X)), 150, 10, 1.0)
    mean, std = Model().fit(X, y).predict(X_test, return_std=True)
    assert mean.std() < 0.35
    assert std.mean() == pytest.approx(1, abs=0.15)


@every_process
def test_nan_is_named(Model):
    X, y, *_ = draw(plane, 20, 2, 0.1)
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3, column 1"):
        Model().fit(X, y)


@every_process
def test_not_converging_is_reported(Model):
    X, y, *_ = draw(sine_and_line, 80, 3, 0.05)
    with pytest.warns(ConvergenceWarning):
        assert not Model(max_iter=1).fit(X, y).converged_
    assert Model().fit(X, y).converged_


def test_restarts_find_a_peak_that_the_first_start_misses():
    X, y, *_ = draw(lambda X: np.sin(45 * X[:, 0]), 60, 1, 0.05)
    once, often = (GPRegressor(prior=None, restarts=k).fit(X, y) for k in (0, 20))
    assert often.log_evidence_ > once.log_evidence_ - 0.1
    assert often.noise_variance_ == pytest.approx(0.05**2, rel=0.7)


def test_too_many_rows_are_refused_before_allocating(monkeypatch):
    monkeypatch.setattr("bench_scratch.gp.estimators.free_memory_mb", lambda: 134.0)
    X, y, *_ = draw(plane, 5000, 2, 0.1)

    def fit():
        with pytest.raises(MemoryError, match="SparseGPRegressor"):
            GPRegressor().fit(X, y)

    assert peak_bytes(fit) < 2**21
    assert "scratch-sparse-gp" in GPRegressor().skip_reason(5000, 2)
    assert GPRegressor().skip_reason(1000, 2) is None


def test_sparse_process_learns_from_a_subset_first_and_then_from_every_row():
    X, y, X_test, y_test = draw(sine_and_line, 12_000, 3, 0.3)
    model = SmallSparse().fit(X, y)
    assert np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)) < 0.015
    assert model.noise_variance_ == pytest.approx(0.09, rel=0.05)


def test_sparse_process_resolves_faint_noise_on_a_smooth_function():
    def smooth(X):
        return np.sin(np.pi * X[:, 0] * X[:, 1]) + X[:, 2]

    X, y, X_test, y_test = draw(smooth, 500, 3, 1e-3)
    model = SparseGPRegressor(n_inducing=70).fit(X, y)
    assert np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)) < 1e-3
    assert np.sqrt(model.noise_variance_) == pytest.approx(1e-3, rel=0.3)


@pytest.mark.parametrize(
    "model", [GPRegressor(), SparseGPRegressor(12, tol=0.2), LocalGPRegressor()], ids=repr
)
def test_scikit_learn_checks(model):
    known = {"check_sample_weight_equivalence_on_dense_data": "weights are precisions, not counts"}
    checks = check_estimator(model, expected_failed_checks=known)
    assert "failed" not in {check["status"] for check in checks}


@every_process
def test_pickle_pipeline_and_grid_search(Model):
    X, y, X_test, y_test = draw(sine_and_line, 60, 2, 0.05)
    pipeline = make_pipeline(MinMaxScaler(), Model())
    grid = {f"{pipeline.steps[1][0]}__kernel": ["rbf", "matern32"]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert search.score(X_test, y_test) > 0.98
    copy = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(copy.predict(X_test), search.predict(X_test))


def test_leaving_out_a_row_leaves_out_all_that_share_its_inputs():
    X, _, *_ = draw(plane, 80, 2, 0)
    X = np.vstack([X, X[:20], X[:5]])
    y = sine_and_line(X) + 0.1 * np.random.default_rng(1).normal(size=len(X))
    model = GPRegressor("rbf", prior=None, calibrate=False).fit(X, y)
    K = model.signal_variance_ * RBF(model.lengthscales_)(X) + model.noise_variance_ * np.eye(105)
    for i, (mean, std) in enumerate(zip(*model.leave_one_out(X), strict=True)):
        rest = (X[i] != X).any(axis=1)
        b = np.linalg.solve(K[np.ix_(rest, rest)], K[rest, i])
        assert mean == pytest.approx(y.mean() + b @ (y[rest] - y.mean()))
        assert std**2 == pytest.approx(K[i, i] - b @ K[rest, i])
    with pytest.raises(ValueError, match="fitted on"):
        model.leave_one_out(X + 1)
