"""What a user can count on, with no settings and no preprocessing."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

from bench_scratch import AutoRegressor, GPRegressor
from bench_scratch.auto import tables

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
both_sizes = pytest.mark.parametrize("n", [150, 1300], ids=["exact", "local"])


def wave(X):
    return 3 * np.sin(2 * X[:, 0]) + 2 * X[:, 1]


def draw(n, m=4, function=wave, noise=1.0, seed=0):
    """Training rows, and 500 test rows."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n + 500, m))
    y = function(X) + noise * rng.normal(size=n + 500)
    return X[:n], y[:n], X[n:], y[n:]


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@cache
def clean_rmse(n):
    X, y, *test = draw(n)
    return rmse(AutoRegressor().fit(X, y), *test)


@cache
def line_and_wave(n):
    return AutoRegressor().fit(*draw(n, function=lambda X: 3 * X[:, 0] + np.sin(3 * X[:, 1]))[:2])


def coverage(model, X, y):
    mean, std = model.predict(X, return_std=True)
    return np.mean(np.abs(y - mean) < 1.96 * std)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_accepts_it():
    assert "failed" not in {check["status"] for check in check_estimator(AutoRegressor())}


@pytest.mark.parametrize("n", [150, 520, 1300])
def test_it_matches_a_process_covers_and_finds_the_features(n):
    X, y, *test = draw(n)
    model = AutoRegressor().fit(X, y)
    assert rmse(model, *test) < 1.05 * rmse(GPRegressor().fit(X, y), *test)
    assert 0.87 < coverage(model, *test) < 0.99
    assert model.relevance_[:2].min() > 2 * model.relevance_[2:].max()
    assert sum(model.member_weights_.values()) == pytest.approx(1)
    mean, std = pickle.loads(pickle.dumps(model)).predict(test[0], return_std=True)
    assert_allclose(mean, model.predict(test[0]), atol=1e-6)
    assert_array_equal(std, model.predict(test[0], return_std=True)[1])


@both_sizes
def test_units_and_origins_change_nothing(n):
    X, y, new, _ = draw(n)
    units = np.array([1e-100, 3.0, 1e100, 0.01])
    mean, std = AutoRegressor().fit(X, y).predict(new, return_std=True)
    other = AutoRegressor().fit((X + 50) * units, (y - 1000) * 1e50)
    other_mean, other_std = other.predict((new + 50) * units, return_std=True)
    assert_allclose(other_mean / 1e50 + 1000, mean, atol=0.01)
    assert_allclose(other_std / 1e50, std, rtol=0.01)


def test_the_order_of_the_rows_changes_nothing_and_the_seed_little():
    X, y, new, _ = draw(60)
    mean = AutoRegressor().fit(X, y).predict(new)
    assert_allclose(AutoRegressor().fit(X[::-1], y[::-1]).predict(new), mean, atol=1e-9)
    assert 0 < np.std(AutoRegressor(random_state=1).fit(X, y).predict(new) - mean) < 0.15 * y.std()


def test_the_deep_kernel_joins_where_it_pays_unless_it_has_no_epochs():
    X, y, *test = draw(500, 6, lambda X: np.abs(X.sum(axis=1)), 0.1)
    deep, shallow = (AutoRegressor(epochs).fit(X, y) for epochs in (200, 0))
    assert deep.member_weights_["plain deep kernel"] > 0.5
    assert "plain deep kernel" not in shallow.member_weights_
    assert rmse(deep, *test) < 0.9 * rmse(shallow, *test)


def test_a_formula_has_no_step_where_the_solvers_change(monkeypatch):
    monkeypatch.setattr(tables, "MOST_EXACT_SITES", 150)
    X, y, new, truth = draw(151, m=2, noise=0)
    inside = np.abs(new).max(axis=1) < 1.5
    errors = [
        rmse(AutoRegressor().fit(X[:n], y[:n]), new[inside], truth[inside]) for n in (150, 151)
    ]
    assert errors[1] < 3 * errors[0] < 1e-3


def test_slips_from_an_exact_relation_get_heavy_tails_and_leave_the_rest_sharp():
    X, y, new, truth = draw(150, function=lambda X: X[:, 0] + X[:, 1], noise=1e-3)
    y[:2] += [1, -3]
    distribution = AutoRegressor().fit(X, y).predict_distribution(new)
    assert distribution.logpdf(truth).mean() > 2  # The best normal density gives 0.
    assert distribution.logpdf(truth + 2).mean() > -12


def test_skewed_noise_gives_skewed_quantiles():
    X, y, new, _ = draw(190, function=lambda X: 5 * X[:, 0], noise=0)
    noise = np.random.default_rng(1).exponential(size=190)
    distribution = AutoRegressor().fit(X, y + noise).predict_distribution(new)
    found = np.median(distribution.ppf([[0.05], [0.5], [0.95]]) - 5 * new[:, 0], axis=1)
    assert_allclose(found, -np.log([0.95, 0.5, 0.05]), atol=0.3, rtol=0.1)


def test_intervals_cover_95_in_100_over_draws():
    draws = [draw(80, seed=seed) for seed in range(10)]
    covered = [coverage(AutoRegressor().fit(X, y), *test) for X, y, *test in draws]
    assert 0.935 < np.mean(covered) < 0.98


def test_copied_rows_count_once():
    X, y, new, _ = draw(60)
    once, thrice = AutoRegressor().fit(X, y), AutoRegressor().fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert_allclose(thrice.predict(new, True), once.predict(new, True))


@pytest.mark.parametrize("sites", [2, 4, 12])
def test_replicates_show_the_noise(sites):
    rng = np.random.default_rng(0)
    X, level = rng.normal(size=(sites, 2)), 5 * rng.normal(size=sites)
    y = np.tile(level, 100) + rng.normal(size=100 * sites)
    mean, std = AutoRegressor().fit(np.tile(X, (100, 1)), y).predict(X, return_std=True)
    assert_allclose(mean, level, atol=0.4)
    # A warp that suits the levels by chance makes the noise seem to vary with them.
    assert_allclose(std.mean(), 1, rtol=0.2)
    assert 0.8 < std.min() <= std.max() < 1.5


def test_a_formula_is_fitted_closely():
    X, y, new, truth = draw(120, m=2, noise=0)
    inside = np.abs(new).max(axis=1) < 1.5
    assert rmse(AutoRegressor().fit(X, y), new[inside], truth[inside]) < 1e-3


def test_a_skewed_target_gets_a_logarithm_and_deviations_that_grow_with_it():
    X, z, new, z_new = draw(200, function=lambda X: X[:, 0], noise=0.3)
    model = AutoRegressor().fit(X, np.exp(z))
    assert sum(w for name, w in model.member_weights_.items() if "warped" in name) > 0.5
    mean, std = model.predict(new, return_std=True)
    top, bottom = mean > np.quantile(mean, 0.9), mean < np.quantile(mean, 0.1)
    assert std[top].mean() > 4 * std[bottom].mean()
    assert coverage(model, new[top], np.exp(z_new[top])) > 0.85


RARE_TARGETS = {
    "mostly zero": lambda rng, rare: rare * rng.lognormal(6, 1, len(rare)),
    "rare losses": lambda rng, rare: rng.normal(size=len(rare)) - 1000 * rare,
    "binary": lambda rng, rare: 1.0 * rare,
}


@pytest.mark.parametrize(("n", "chance", "slope"), [(300, 0.02, 0), (300, 0.1, 1), (6000, 0.02, 0)])
@pytest.mark.parametrize("kind", RARE_TARGETS)
def test_predictions_of_a_rare_target_average_to_its_mean(kind, n, chance, slope):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + 3000, 3))
    y = RARE_TARGETS[kind](rng, rng.random(n) < chance * np.exp(slope * X[:n, 0] / 2))
    assert AutoRegressor().fit(X[:n], y).predict(X[n:]).mean() == pytest.approx(y.mean(), rel=0.1)


def test_one_wild_target_counts_in_the_mean_but_leaves_the_shape_and_the_coverage():
    X, y, new, y_new = draw(150)
    y[0] += 1e4
    model = AutoRegressor().fit(X, y)
    errors = model.predict(new) - y_new
    assert errors.mean() == pytest.approx(1e4 / 150, rel=0.1)
    assert errors.std() < 1.2 * clean_rmse(150)
    assert coverage(model, new, y_new) > 0.9


def test_a_narrow_peak_without_noise_is_fitted():
    x = np.linspace(0, 1, 201)
    model = AutoRegressor().fit(x[:, None], x + 20 * np.exp(-0.5 * ((x - 0.5) / 0.005) ** 2))
    (low,), (high,) = model.predict_distribution([[0.5]]).interval(0.9)
    assert 19.5 < low < 20.5 < high < 21.5
    assert model.predict([[0.5]]) == pytest.approx(20.5, abs=0.2)


def test_a_rare_class_with_far_targets_is_kept():
    X, y, *_ = draw(200)
    X[:, 3] = np.arange(200) < 4
    model = AutoRegressor().fit(X, y + 500 * X[:, 3])
    assert_allclose(model.predict(X[:4]), 500, atol=20)


@both_sizes
def test_wild_features_spoil_neither_the_fit_nor_a_deviation(n):
    X, y, new, y_new = draw(n)
    X[0, 0], X[1, 1] = 1e9, -99999
    model = AutoRegressor().fit(X, y)
    assert rmse(model, new, y_new) < 1.05 * clean_rmse(n)
    far = np.outer([0, 10, -30, 1e6, 1e300], np.ones(4))
    mean, std = model.predict(far, return_std=True)
    assert np.abs(mean).max() < 2 * np.ptp(y)
    assert (std[1:] > 1.5 * std[0]).all()
    assert np.isfinite(std).all()


@both_sizes
@pytest.mark.parametrize("x", [6, 12, 60, 1e4])
def test_a_trend_that_is_clipped_stays_within_the_interval(n, x):
    model, new = line_and_wave(n), np.array([[x, 0, 0, 0], [-x, 0, 0, 0]])
    low, high = model.predict_distribution(new).interval(0.95)
    assert ((low < 3 * new[:, 0]) & (3 * new[:, 0] < high)).all()


def test_a_large_table_follows_a_trend_out_of_its_rows():
    X, y, new, y_new = draw(1300, function=lambda X: wave(X) + 3 * X[:, 2])
    new[:, 2] += 4
    assert rmse(AutoRegressor().fit(X, y), new, y_new + 12) < 1.5


def test_a_few_of_many_features_are_found():
    X, y, *test = draw(50, 2000, lambda X: X[:, :3] @ [3, 2, 2])
    model = AutoRegressor().fit(X, y)
    assert set(model.relevance_.argsort()[-3:]) == {0, 1, 2}
    assert rmse(model, *test) < 1.4
    assert coverage(model, *test) > 0.9


@pytest.mark.parametrize(("n", "m", "draws"), [(50, 300, 5), (1300, 3, 1)])
def test_pure_noise_is_covered(n, m, draws):
    for seed in range(draws):
        X, y, *test = draw(n, m, lambda X: 0 * X[:, 0], seed=seed)
        model = AutoRegressor().fit(X, y)
        assert rmse(model, *test) < 1.2
        assert coverage(model, *test) > 0.87


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_a_handful_of_rows_gives_finite_answers(n):
    X, y, new, _ = draw(n)
    mean, std = AutoRegressor().fit(X, y).predict(new, return_std=True)
    assert np.isfinite([mean, std]).all()
    assert (std > 0).all()


def test_constants():
    X, y, new, _ = draw(100)
    assert_allclose(AutoRegressor().fit(X, np.full(100, 3.0)).predict(new), 3)
    mean, std = AutoRegressor().fit(np.ones_like(X), y).predict(new, return_std=True)
    assert_allclose(mean, y.mean())
    assert_allclose(std, y.std())


def test_a_rare_flag_is_as_relevant_as_the_variance_that_it_brings():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=500), np.arange(500) < 10])
    parts = X * [1, 3]
    model = AutoRegressor().fit(X, parts.sum(axis=1) + rng.normal(0, 0.1, 500))
    wanted = parts[:, 1].std() / parts[:, 0].std()
    assert model.relevance_[1] / model.relevance_[0] == pytest.approx(wanted, rel=0.2)
