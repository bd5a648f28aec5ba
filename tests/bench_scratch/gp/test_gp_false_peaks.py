"""Functions that pass for noise at long lengthscales, where the evidence has a false peak."""

import numpy as np
import pytest

from bench_scratch.gp import GPRegressor, LocalGPRegressor, SparseGPRegressor

pytestmark = pytest.mark.filterwarnings("error")
several_draws = pytest.mark.parametrize("seed", range(100, 104))
two_kernels = pytest.mark.parametrize("kernel", ["rbf", "matern52"])


def error(model, function, X, noise, rng):
    """The RMSE of a fit against the function itself, at new inputs within the range of X."""
    model.fit(X, function(X) + noise * rng.normal(size=len(X)))
    X_test = rng.uniform(X.min(axis=0), X.max(axis=0), (500, X.shape[1]))
    return np.sqrt(np.mean((model.predict(X_test) - function(X_test)) ** 2))


def ten_cycles(X):
    return np.sin(20 * np.pi * X[:, 0])


def fast_wiggle(X):
    return 5 * np.sin(40 * X[:, 0])


@several_draws
@pytest.mark.parametrize("prior", ["sparse", "lognormal", None])
@pytest.mark.parametrize("spacing", ["even", "random"])
def test_ten_noiseless_cycles(spacing, prior, seed):
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 1, 200) if spacing == "even" else rng.random(200)
    model = GPRegressor(prior=prior, random_state=seed)
    assert error(model, ten_cycles, x[:, None], 0.0, rng) < 0.01


@several_draws
@two_kernels
@pytest.mark.parametrize("trend", [3, 30, 100])
def test_a_season_on_a_trend(trend, kernel, seed):
    def monthly(X):
        return trend * X[:, 0] / 144 + np.sin(2 * np.pi * X[:, 0] / 12)

    # The trend alone would be 0.71 from the function.
    months = np.arange(144.0)[:, None]
    assert error(GPRegressor(kernel), monthly, months, 0.2, np.random.default_rng(seed)) < 0.2


@several_draws
@pytest.mark.parametrize(
    "model",
    [GPRegressor(), GPRegressor("matern52"), SparseGPRegressor(40), LocalGPRegressor()],
    ids=repr,
)
def test_a_fast_wiggle_in_one_of_five_features(model, seed):
    rng = np.random.default_rng(seed)
    assert error(model, fast_wiggle, rng.random((300, 5)), 1.0, rng) < 0.6


@several_draws
def test_a_fast_wiggle_beside_a_stronger_line(seed):
    def wiggle_and_line(X):
        return 2 * np.sin(40 * X[:, 0]) + 8 * X[:, 1]

    rng = np.random.default_rng(seed)
    assert error(GPRegressor(), wiggle_and_line, rng.random((300, 5)), 1.0, rng) < 0.7


@several_draws
def test_a_product_of_wiggles_where_neither_feature_has_an_effect_alone(seed):
    def product(X):
        return np.sin(12 * X[:, 0]) * np.sin(12 * X[:, 1])

    rng = np.random.default_rng(seed)
    assert error(GPRegressor(), product, rng.random((300, 8)), 0.1, rng) < 0.1


@several_draws
def test_a_signal_in_the_small_difference_of_two_features(seed):
    rng = np.random.default_rng(seed)
    X, z = rng.normal(size=(400, 5)), rng.normal(size=400)
    X[:, 1] = X[:, 0] + z / 50
    y = z + 0.2 * rng.normal(size=400)
    assert GPRegressor().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9


@several_draws
def test_a_spectrum_whose_signal_is_in_small_differences_between_channels(seed):
    rng = np.random.default_rng(seed)
    bands = np.exp(-(((np.linspace(0, 1, 100) - np.linspace(0, 1, 8)[:, None]) / 0.2) ** 2))
    amounts = rng.normal(size=(240, 8))
    baselines = 5 * rng.normal(size=(240, 1)) + 2 * rng.normal(size=(240, 1)) * bands[0]
    X = baselines + amounts @ bands + 0.003 * rng.normal(size=(240, 100))
    y = amounts[:, 3] + 0.2 * rng.normal(size=240)
    assert GPRegressor().fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.7  # A flat fit has 0.


@several_draws
@pytest.mark.parametrize("prior", ["sparse", None])
def test_gentle_bends_in_many_features(prior, seed):
    def sines(X):
        frequencies = np.linspace(np.pi / 10, np.pi, 8)
        return (np.sin(frequencies * (2 * X - 1)) / np.minimum(frequencies, 1)).sum(axis=1)

    rng = np.random.default_rng(seed)
    assert error(GPRegressor(prior=prior), sines, rng.random((350, 8)), 0.15, rng) < 0.22


def test_the_local_process_finds_detail_too_fine_for_its_pilot():
    def product(X):
        return np.sin(40 * X[:, 0]) * np.cos(25 * X[:, 1])

    rng = np.random.default_rng(100)
    assert error(LocalGPRegressor(), product, rng.random((8000, 8)), 0.2, rng) < 0.1


@several_draws
def test_the_local_process_finds_prices_that_change_from_street_to_street(seed):
    rng, n = np.random.default_rng(seed), 7000
    towns, sizes = 10 * rng.random((40, 2)), rng.pareto(1, 40).clip(0.2, 30)
    places = towns[rng.choice(40, n, p=sizes / sizes.sum())] + 0.12 * rng.normal(size=(n, 2))
    waves = np.cos(places @ rng.normal(0, 25, (2, 200)) + 7 * rng.random(200)).sum(axis=1)
    others = rng.lognormal(0, 0.4, (n, 6))
    X = np.column_stack([places, others])
    y = 0.06 * waves + np.log(others[:, :3]) @ [1, -0.5, 0.5] + 0.15 * rng.normal(size=n)
    errors = LocalGPRegressor().fit(X[:6000], y[:6000]).predict(X[6000:]) - y[6000:]
    assert errors.std() < 0.45  # Without the places it is 0.62.
