"""What a user can count on from the local process, beyond what all three processes share."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern
from threadpoolctl import threadpool_info, threadpool_limits

from bench_scratch.gp import GPRegressor, LocalGPRegressor
from bench_scratch.gp.vecchia import Conditionals

pytestmark = pytest.mark.filterwarnings("error")
EFFECTS = np.random.default_rng(1).normal(size=12)


def sine_and_line(X):
    return np.sin(4 * X[:, 0]) + X[:, 1]


def uniform(m):
    return lambda rng, n: rng.random((n, m))


def grid(rng, n):
    return rng.integers(15, size=(n, 3)) / 14


def one_hot_and_number(rng, n):
    return np.column_stack([np.eye(12)[rng.integers(12, size=n)], rng.random(n)])


def draw(inputs, function, n, noise):
    """Training and test rows, both with noise."""
    rng = np.random.default_rng(0)
    X = inputs(rng, n + 1000)
    y = function(X) + noise * rng.normal(size=len(X))
    return X[:n], y[:n], X[n:], y[n:]


def rmse_and_coverage(model, X, y):
    mean, std = model.predict(X, return_std=True)
    return np.sqrt(np.mean((mean - y) ** 2)), np.mean(np.abs(mean - y) < 1.96 * std)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


SHAPES = {
    "more rows than conditionals": (uniform(4), sine_and_line, 12_000),
    "a fast wiggle": (uniform(5), lambda X: 2 * np.sin(40 * X[:, 0]), 2000),
    "fine detail": (uniform(2), lambda X: np.sin(40 * X[:, 0]) * np.cos(25 * X[:, 1]), 8000),
    "pure noise": (uniform(6), lambda X: np.zeros(len(X)), 1500),
    "40 features": (uniform(40), sine_and_line, 1000),
    "a grid": (grid, sine_and_line, 2000),
    "replicates": (lambda rng, n: rng.integers(12, size=(n, 1)), lambda X: EFFECTS[X[:, 0]], 5000),
    "one-hot": (one_hot_and_number, lambda X: X[:, :12] @ EFFECTS + np.sin(4 * X[:, 12]), 1500),
    "only a tied column matters": (
        lambda rng, n: np.column_stack([rng.integers(4, size=n), rng.random((n, 2))]),
        lambda X: np.sin(2 * X[:, 0]),
        2000,
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_error_is_near_the_noise_and_intervals_cover(shape):
    X, y, X_test, y_test = draw(*SHAPES[shape], noise=0.3)
    model = LocalGPRegressor().fit(X, y)
    rmse, coverage = rmse_and_coverage(model, X_test, y_test)
    assert rmse < 0.3 * 1.1
    assert 0.925 < coverage < 0.975
    assert model.predict(X_test, return_std=True)[1].mean() == pytest.approx(0.3, rel=0.1)


def test_a_draw_from_the_model_gives_back_its_parameters():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 3))
    K = 4 * Matern([0.1, 0.3, 1e9], nu=1.5)(X) + 0.04 * np.eye(2000)
    y = np.linalg.cholesky(K) @ rng.normal(size=2000)
    model = LocalGPRegressor().fit(X[:1200], y[:1200])
    np.testing.assert_allclose(model.lengthscales_[:2], [0.1, 0.3], rtol=0.3)
    assert model.lengthscales_[2] > 10
    assert model.noise_variance_ == pytest.approx(0.04, rel=0.2)
    assert 0.925 < rmse_and_coverage(model, X[1200:], y[1200:])[1] < 0.975


def test_a_feature_with_no_linear_effect_is_found_among_many():
    def ishigami(u):
        x = np.pi * (2 * u - 1)
        return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2

    X, y, X_test, y_test = draw(uniform(20), ishigami, 1500, 0.3)
    model = LocalGPRegressor().fit(X, y)
    assert set(np.argsort(model.relevance_)[-3:]) == {0, 1, 2}
    assert model.score(X_test, y_test) > 0.98


@pytest.mark.parametrize("replicates", [1, 2])
def test_copied_rows_count_once(replicates):
    X, _, X_test, _ = draw(uniform(3), sine_and_line, 400, 0)
    X = np.tile(X, (replicates, 1))
    y = sine_and_line(X) + 0.3 * np.random.default_rng(1).normal(size=len(X))
    once = LocalGPRegressor().fit(X, y)
    thrice = LocalGPRegressor().fit(np.tile(X, (3, 1)), np.tile(y, 3))
    expected = once.predict(X_test, return_std=True)
    np.testing.assert_allclose(thrice.predict(X_test), expected[0], atol=0.1)
    assert thrice.noise_variance_ == pytest.approx(once.noise_variance_, rel=0.05)
    # The two draw different orders, and the approximation depends a little on the order.
    assert thrice.log_evidence_ == pytest.approx(once.log_evidence_, abs=0.03 * len(y))


@pytest.mark.parametrize("kernel", ["rbf", "matern32", "matern52"])
def test_noiseless_data(kernel):
    X, y, X_test, y_test = draw(uniform(2), sine_and_line, 1000, 0)
    rmse, coverage = rmse_and_coverage(LocalGPRegressor(kernel=kernel).fit(X, y), X_test, y_test)
    assert rmse < 1e-4
    assert coverage > 0.9


def test_intervals_cover_far_from_dense_data():
    X, y, X_test, y_test = draw(uniform(1), lambda X: np.sin(20 * np.pi * X[:, 0]), 5000, 0.01)
    assert rmse_and_coverage(LocalGPRegressor().fit(X, y), X_test + 1, y_test)[1] > 0.9


@pytest.mark.parametrize(("n", "m"), [(320, 100), (60, 320)], ids=["newton", "quasi-newton"])
def test_two_features_are_found_in_a_wide_table(n, m):
    X, y, X_test, y_test = draw(uniform(m), sine_and_line, n, 0.05)
    model = LocalGPRegressor().fit(X, y)
    assert model.score(X_test, y_test) > 0.95
    assert set(np.argsort(model.relevance_)[-2:]) == {0, 1}


@pytest.mark.parametrize("n", [1, 2, 3, 5])
@pytest.mark.parametrize("settings", [(), (1, 1, 1)], ids=["default", "least"])
def test_tiny_tables(n, settings):
    X, y, X_test, _ = draw(uniform(2), sine_and_line, n, 0.1)
    model = LocalGPRegressor(*settings).fit(X, y)
    mean, std = model.predict(X_test, return_std=True)
    assert np.isfinite([*mean, *std, model.log_evidence_]).all()
    assert (std > 0).all()


def test_units_do_not_choose_among_equally_near_rows():
    X, y, X_test, _ = draw(grid, sine_and_line, 1000, 0.3)
    scale, shift = np.array([0.003, 7e5, 1.1]), np.array([-5.0, 1e3, 0.3])
    moved = LocalGPRegressor().fit((X + shift) * scale, y).predict((X_test + shift) * scale)
    np.testing.assert_allclose(moved, LocalGPRegressor().fit(X, y).predict(X_test), atol=1e-6)


@pytest.mark.parametrize("replicates", [0, 25])
def test_with_all_rows_as_neighbours_it_is_the_exact_process(replicates):
    X, _, X_test, _ = draw(uniform(2), sine_and_line, 50, 0)
    X = np.vstack([X, X[:replicates]])
    y = 40 + 5 * sine_and_line(X) + np.random.default_rng(1).normal(size=len(X))
    exact = GPRegressor("matern32", prior=None).fit(X, y)
    local = LocalGPRegressor(50, 50, prior=None).fit(X, y)
    assert local.log_evidence_ == pytest.approx(exact.log_evidence_, abs=0.1)
    np.testing.assert_allclose(local.predict(X_test, True), exact.predict(X_test, True), rtol=0.03)


def test_the_evidence_follows_a_new_fit():
    X, y, *_ = draw(uniform(2), sine_and_line, 100, 0.1)
    model = LocalGPRegressor()
    assert not hasattr(model, "log_evidence_")
    first = model.fit(X, y).log_evidence_
    assert model.fit(X, 2 * y).log_evidence_ == pytest.approx(first - 100 * np.log(2))


@pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot control this BLAS")
def test_it_uses_the_threads_that_blas_is_allowed_with_equal_results(monkeypatch):
    X, y, X_test, _ = draw(uniform(3), sine_and_line, 1200, 0.3)
    caller, workers, at_once = threading.current_thread(), set(), []

    moments = Conditionals.moments

    def watched(conditionals):
        if threading.current_thread() not in workers:
            assert blas_threads() == {1}
            workers.add(threading.current_thread())
            at_once.append(sum(worker.is_alive() for worker in workers - {caller}))
        return moments(conditionals)

    monkeypatch.setattr(Conditionals, "moments", watched)
    results = []
    for allowed in (1, 2, 3):
        with threadpool_limits(allowed):
            workers.clear()
            at_once.clear()
            model = LocalGPRegressor().fit(X, y)
            started = max(at_once)
            assert started == 0 if allowed == 1 else 2 <= started <= allowed
            results.append(np.r_[*model.predict(X_test, return_std=True), model.log_evidence_])
            assert blas_threads() == {allowed}
    np.testing.assert_array_equal(results[1:], [results[0]] * 2)


@pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot control this BLAS")
def test_callers_at_once_leave_the_limit_as_it_was():
    X, y, X_test, _ = draw(uniform(2), sine_and_line, 100, 0.3)
    model = LocalGPRegressor().fit(X, y)
    with threadpool_limits(2), ThreadPoolExecutor(4) as callers:
        parts = list(callers.map(model.predict, np.split(X_test, 20)))
        assert blas_threads() == {2}
    np.testing.assert_allclose(np.concatenate(parts), model.predict(X_test))
