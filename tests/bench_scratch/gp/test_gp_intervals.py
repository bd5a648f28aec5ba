"""95% intervals where the textbook variance fails: few rows, copies, grids and uneven noise."""

from functools import partial

import numpy as np
import pytest

from bench_scratch import GPRegressor, LocalGPRegressor, MAPRegressor, SparseGPRegressor

pytestmark = pytest.mark.filterwarnings("error")
every_process = pytest.mark.parametrize(
    "Model",
    [GPRegressor, partial(SparseGPRegressor, n_inducing=30), LocalGPRegressor],
    ids=["exact", "sparse", "local"],
)


def covered(model, X, y):
    mean, std = model.predict(X, return_std=True)
    return np.abs(y - mean) < 1.96 * std


def friedman1(X):
    waves = 10 * np.sin(np.pi * X[:, 0] * X[:, 1])
    return waves + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


def branin(X):
    a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
    valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def noisy_friedman1(n, m, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((n + 500, m))
    y = friedman1(X) + rng.normal(size=len(X))
    return X[:n], y[:n], X[n:], y[n:]


@pytest.mark.parametrize(("n", "m"), [(20, 5), (40, 10), (100, 10), (60, 60)])
def test_few_rows_for_each_lengthscale(n, m):
    draws = [noisy_friedman1(n, m, seed) for seed in range(100, 112)]
    coverage = np.mean([covered(GPRegressor().fit(X, y), *test) for X, y, *test in draws])
    assert 0.9 < coverage < 0.99


@every_process
@pytest.mark.parametrize("seed", range(100, 102))
def test_three_copies_of_a_table_give_the_predictions_of_one(Model, seed):
    X, y, X_test, _ = noisy_friedman1(100, 5, seed)
    everywhere = np.vstack([X, X_test])
    thrice = Model().fit(X.repeat(3, axis=0), y.repeat(3)).predict(everywhere, return_std=True)
    np.testing.assert_allclose(thrice, Model().fit(X, y).predict(everywhere, return_std=True))


@every_process
def test_rows_drawn_with_replacement_do_not_hide_the_noise(Model):
    X, y, X_test, y_test = noisy_friedman1(300, 5, seed=100)
    rows = np.random.default_rng(0).integers(300, size=300)
    model = Model().fit(X[rows], y[rows])
    assert covered(model, X_test, y_test).mean() > 0.9
    assert model.predict(X, return_std=True)[1].min() > 0.7


def test_plain_evidence_takes_the_rows_as_they_are():
    X, y, *_ = noisy_friedman1(60, 5, seed=100)
    assert GPRegressor(prior=None).fit(X.repeat(2, axis=0), y.repeat(2)).noise_variance_ < 1e-6


def price_list():
    rng = np.random.default_rng(100)
    prices, places = rng.normal(size=(8, 8)), rng.integers(8, size=(900, 2))
    return 0.1 * places, prices[places[:, 0], places[:, 1]]


@pytest.mark.parametrize("Model", [GPRegressor, SparseGPRegressor, LocalGPRegressor])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_inputs_that_always_recur_with_one_target_are_interpolated(Model, dtype):
    X, y = price_list()
    mean, std = Model().fit(X[:700], y[:700]).predict(X[700:].astype(dtype), return_std=True)
    np.testing.assert_allclose(mean, y[700:], atol=1e-5)
    assert np.all((std > 0) & (std < 0.1))


def test_too_few_inducing_points_for_a_price_list_still_cover_it():
    X, y = price_list()
    assert covered(SparseGPRegressor(30).fit(X[:700], y[:700]), X[700:], y[700:]).mean() > 0.9


@pytest.mark.parametrize("levels", [(2, 2, 3, 4), (4, 12, 2, 2, 3), (2,) * 10], ids=str)
def test_a_yes_or_no_target_of_categories_is_within_a_nat_of_a_linear_model(levels):
    for seed in range(100, 108):
        rng = np.random.default_rng(seed)
        shares = [rng.dirichlet(np.full(k, 2)) for k in levels]
        X = np.hstack([rng.multinomial(1, share, size=1150) for share in shares])
        odds = X @ rng.normal(0, 5, X.shape[1])
        y = odds + rng.logistic(size=len(X)) > np.quantile(odds, 0.85)
        ours, line = (
            -model.fit(X[:150], y[:150]).predict_distribution(X[150:]).logpdf(y[150:]).mean()
            for model in (GPRegressor(), MAPRegressor())
        )
        assert ours < line + 1


@pytest.mark.parametrize("kernel", ["rbf", "matern52"])
@pytest.mark.parametrize("levels", [5, 6, 7, 8, 10])
def test_between_the_levels_of_a_noiseless_grid(levels, kernel):
    X = np.indices((levels, levels)).reshape(2, -1).T / (levels - 1)
    model = GPRegressor(kernel).fit(X, branin(X))
    X_test = np.random.default_rng(100).random((1000, 2))
    assert covered(model, X_test, branin(X_test)).mean() >= 0.8
    assert np.median(model.predict(X_test, return_std=True)[1]) < 0.3 * branin(X).std()


@pytest.mark.parametrize(("Model", "n"), [(GPRegressor, 200), (LocalGPRegressor, 1500)])
@pytest.mark.parametrize(
    "function",
    [lambda X: np.sin(6 * X[:, 0]) + X[:, 1], lambda X: np.exp(3 * X[:, 0]) * X[:, 1]],
    ids=["sine", "exponential"],
)
def test_beyond_the_range_of_noiseless_data(Model, n, function):
    rng = np.random.default_rng(100)
    X, X_test = rng.random((n, 2)), rng.random((500, 2)) * [0.5, 1] + [1, 0]
    assert covered(Model().fit(X, function(X)), X_test, function(X_test)).mean() > 0.9


@every_process
@pytest.mark.parametrize("driver", ["mean", "feature"])
def test_intervals_follow_noise_that_varies(Model, driver):
    rng = np.random.default_rng(100)
    X = rng.random((2600, 3))
    level = (X[:, 0] + X[:, 1]) / 2 if driver == "mean" else X[:, 2]
    y = 10 * (X[:, 0] + X[:, 1]) + np.exp(2.5 * level - 2) * rng.normal(size=len(X))
    model = Model().fit(X[:600], y[:600])
    X, y, level = X[600:], y[600:], level[600:]
    quiet, loud = level < np.quantile(level, 0.25), level > np.quantile(level, 0.75)
    std = model.predict(X, return_std=True)[1]
    assert covered(model, X[loud], y[loud]).mean() > 0.89
    assert std[quiet].mean() < 0.65 * std[loud].mean()


@every_process
def test_even_noise_keeps_even_intervals_of_its_own_width(Model):
    rng = np.random.default_rng(100)
    X = rng.random((600, 3))
    model = Model().fit(X, np.sin(4 * X[:, 0]) + 0.3 * rng.normal(size=600))
    np.testing.assert_allclose(model.predict(X, return_std=True)[1], 0.3, rtol=0.2)
