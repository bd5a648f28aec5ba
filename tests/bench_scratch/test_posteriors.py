"""Covariances, samples, distributions, weights and known noise, for every estimator with them."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal, norm
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel
from sklearn.linear_model import Ridge

from bench_scratch import (
    ARDRegressor,
    GPRegressor,
    LocalGPRegressor,
    MAPRegressor,
    SparseGPRegressor,
)
from bench_scratch.map.solvers import SOLVERS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
PROCESSES = {
    "exact": GPRegressor,
    "sparse": partial(SparseGPRegressor, 25),
    "local": partial(LocalGPRegressor, 15, 30),
}
LINEAR = {"map": MAPRegressor, "ard": ARDRegressor}
MODELS = (
    PROCESSES | LINEAR | {f"raw {k}": partial(v, calibrate=False) for k, v in PROCESSES.items()}
)
MODELS["curves"] = partial(MAPRegressor, basis="gaussian", degree=60)


def each_of(models):
    return pytest.mark.parametrize("Model", models.values(), ids=list(models))


def plane(X):
    return 5 + 3 * X[:, 0] - X[:, 1]


def wave(X):
    return 5 + np.sin(4 * X[:, 0]) + X[:, 1]


def draw(n, function=wave, std=0.1, seed=0):
    """Rows, targets, and new rows of which some lie outside."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, 2))
    return X, function(X) + std * rng.normal(size=n), rng.uniform(-0.2, 1.2, (12, 2))


def uneven(n):
    return np.random.default_rng(1).choice([0.01, 1.0], n)


@each_of(MODELS)
@pytest.mark.parametrize("include_noise", [True, False])
def test_the_answers_describe_one_normal_distribution(Model, include_noise):
    X, y, new = draw(80)
    new[1] = new[0] + 1e-3
    model, options = Model().fit(X, 100 * y), {"include_noise": include_noise}
    mean, std = model.predict(new, return_std=True, **options)
    same, covariance = model.predict(new, return_cov=True, **options)
    assert_allclose([same, model.predict(new)], [mean, mean])
    assert_allclose(covariance.diagonal(), std**2)
    assert_array_equal(covariance, covariance.T)
    assert np.linalg.eigvalsh(covariance / np.outer(std, std)).min() > -1e-6

    samples = model.sample_y(new, 20_000, **options)
    assert_allclose((samples.mean(axis=1) - mean) / std, 0, atol=0.04)
    assert_allclose((np.cov(samples) - covariance) / np.outer(std, std), 0, atol=0.05)
    if not include_noise:  # Two draws of the function at nearly one input are nearly equal.
        assert np.corrcoef(samples[:2])[0, 1] > 0.98

    distribution, levels = model.predict_distribution(new, **options), np.array([[0.1], [0.9]])
    assert_allclose([distribution.mean(), distribution.std()], [mean, std])
    assert_allclose(distribution.ppf(levels), mean + norm.ppf(levels) * std)
    assert_allclose(distribution.cdf(distribution.ppf(0.3)), np.full(12, 0.3))
    assert_allclose(distribution.logpdf(mean), -np.log(std * np.sqrt(2 * np.pi)))


@each_of(MODELS)
def test_samples_follow_their_seed(Model):
    X, y, new = draw(40)
    model = Model().fit(X, y)
    assert model.sample_y(new).shape == (12, 1)
    assert_array_equal(model.sample_y(new, 3), model.sample_y(new, 3, random_state=0))
    assert (model.sample_y(new, 3) != model.sample_y(new, 3, random_state=1)).all()
    with pytest.raises(ValueError, match="not for both"):
        model.predict(new, return_std=True, return_cov=True)


@each_of(PROCESSES)
def test_calibration_is_a_switch_that_moves_no_mean(Model):
    X, y, new = draw(60)
    for prior in ("sparse", None):
        calibrated, raw = (Model(prior=prior, calibrate=c).fit(X, y) for c in (True, False))
        assert_array_equal(calibrated.predict(new), raw.predict(new))
        assert (calibrated.predict(new, True)[1] > raw.predict(new, True)[1]).all()
        total, latent = (raw.predict(new, True, include_noise=i)[1] ** 2 for i in (True, False))
        assert_allclose(total - latent, raw.noise_variance_)


def test_without_calibration_the_default_prior_gives_the_posterior():
    X, y, new = draw(20)
    model = GPRegressor(calibrate=False).fit(X, y)
    kernel = model.signal_variance_ * RBF(model.lengthscales_)
    cross, K = kernel(new, X), kernel(X) + model.noise_variance_ * np.eye(20)
    expected = kernel(new) - cross @ np.linalg.solve(K, cross.T)
    assert_allclose(model.predict(new, False, True, include_noise=False)[1], expected, atol=1e-9)


@pytest.mark.parametrize("form", ["weights", "noise", "both"])
@each_of({"exact": GPRegressor, "local": partial(LocalGPRegressor, 60, 60)})
def test_uneven_noise_equals_the_dense_formulas(Model, form):
    X, _, new = draw(60)
    X[-10:] = X[:10]
    variances, weights = uneven(60) / 10, np.linspace(1, 3, 60)
    y = wave(X) + np.sqrt(variances) * np.random.default_rng(2).normal(size=60)
    model, centre = Model(kernel="matern32", calibrate=False), y.mean()
    if form == "weights":
        model.fit(X, y, 1 / variances)
        variances, centre = model.noise_variance_ * variances, np.average(y, weights=1 / variances)
    else:
        weights = weights if form == "both" else np.ones(60)
        model.fit(X, y, weights, noise=variances)
        assert model.noise_variance_ == pytest.approx(variances.mean(), rel=1e-5)
        variances, centre = variances / weights, model.predict([[1e9, 1e9]])[0]
    kernel = model.signal_variance_ * Matern(model.lengthscales_, nu=1.5)
    cross, K = kernel(new, X), kernel(X) + np.diag(variances)
    mean, covariance = model.predict(new, return_cov=True, include_noise=False)
    assert_allclose(mean, centre + cross @ np.linalg.solve(K, y - centre), atol=1e-5)
    assert_allclose(covariance, kernel(new) - cross @ np.linalg.solve(K, cross.T), atol=1e-6)
    evidence = multivariate_normal(cov=K).logpdf(y - centre)
    assert model.log_evidence_ == pytest.approx(evidence, abs=1e-3)


def test_known_noise_leaves_the_other_parameters_at_their_best():
    X, y, _ = draw(80)
    named = GPRegressor("matern52", prior=None).fit(X, y, noise=0.02)
    given = GPRegressor(1.0 * Matern([1, 1], nu=2.5), normalize_y=True).fit(X, y, noise=0.02)
    assert named.log_evidence_ == pytest.approx(given.log_evidence_, abs=0.1)
    assert_allclose([named.noise_variance_, given.noise_variance_], 0.02, rtol=1e-5)


@each_of(PROCESSES | LINEAR)
def test_weights_quieten_noisy_rows_and_give_the_noise_of_weight_one(Model):
    function, weights = plane if Model in LINEAR.values() else wave, 1 / uneven(400)
    X, y, _ = draw(400, function, std=weights**-0.5)
    new = np.random.default_rng(3).random((300, 2))
    even, weighted = Model().fit(X, y), Model().fit(X, y, sample_weight=weights)
    errors = [np.std(model.predict(new) - function(new)) for model in (even, weighted)]
    assert errors[1] < 0.5 * errors[0]
    assert np.median(weighted.predict(new, True)[1]) == pytest.approx(1, rel=0.2)


@each_of(PROCESSES | LINEAR)
def test_the_scale_of_the_weights_moves_no_mean(Model):
    weights = 1 / uneven(100)
    X, y, new = draw(100, std=0.3 * weights**-0.5)
    means = [Model().fit(X, y, sample_weight=c * weights).predict(new) for c in (1, 1000)]
    assert_allclose(*means, atol=1e-4)


@each_of(PROCESSES | LINEAR)
def test_a_row_of_weight_zero_is_left_out(Model):
    X, y, new = draw(60)
    spoilt = np.append(y[:50], np.full(10, 1e6))
    weighted = Model().fit(X, spoilt, sample_weight=np.arange(60) < 50)
    assert_allclose(weighted.predict(new, True), Model().fit(X[:50], y[:50]).predict(new, True))
    ones = Model().fit(X, y, sample_weight=np.ones(60))
    assert_array_equal(ones.predict(new, True), Model().fit(X, y).predict(new, True))


@pytest.mark.parametrize(
    "model",
    [
        MAPRegressor(2.0, 5.0),
        GPRegressor(RBF(1, "fixed") + WhiteKernel(0.1, "fixed"), calibrate=False),
    ],
    ids=["map", "exact"],
)
def test_with_given_noise_a_whole_weight_is_that_many_rows(model):
    X, y, new = draw(30)
    counts = np.arange(30) % 4
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(new, True)
    assert_allclose(model.fit(X, y, counts).predict(new, True), repeated)


@pytest.mark.parametrize("solver", ["auto", *SOLVERS])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("m", [3, 50])
def test_weighted_map_is_weighted_ridge(solver, fit_intercept, m):
    rng = np.random.default_rng(0)
    X, y, weights = 4 + rng.normal(size=(30, m)), rng.normal(size=30), rng.lognormal(size=30)
    ours = MAPRegressor(3.0, 2.0, fit_intercept=fit_intercept, solver=solver).fit(X, y, weights)
    peer = Ridge(1.5, fit_intercept=fit_intercept).fit(X, y, weights)
    assert_allclose(ours.predict(X + 1), peer.predict(X + 1), atol=1e-9)


def test_weighted_ard_equals_the_dense_formulas():
    weights = 1 / uneven(50)
    X, y, new = draw(50, plane, std=0.3 * weights**-0.5)
    model = ARDRegressor().fit(X, y, weights)
    prior, noise = 1 / model.weight_precisions_, np.diag(1 / (model.noise_precision_ * weights))
    design, at = (np.column_stack([rows, np.ones(len(rows))]) for rows in (X, new))
    sigma = np.linalg.inv(design.T @ np.linalg.solve(noise, design) + np.diag([*1 / prior, 0]))
    mean, covariance = model.predict(new, return_cov=True, include_noise=False)
    assert_allclose(mean, at @ sigma @ design.T @ np.linalg.solve(noise, y))
    assert_allclose(covariance, model.widening_ * at @ sigma @ at.T)
    contrasts = np.linalg.svd(np.ones((1, 50)))[2][1:]
    marginal = multivariate_normal(cov=contrasts @ (X * prior @ X.T + noise) @ contrasts.T)
    assert model.log_evidence_ == pytest.approx(marginal.logpdf(contrasts @ y))


@each_of(PROCESSES)
@pytest.mark.parametrize("calibrate", [True, False])
@pytest.mark.parametrize("function", [wave, lambda X: np.abs(X[:, 0] - 0.4) * np.sin(20 * X[:, 1])])
def test_no_noise_interpolates(Model, calibrate, function):
    X, y, new = draw(25, function, std=0)
    model = Model(kernel="matern52", calibrate=calibrate).fit(X, y, noise=0)
    mean, std = model.predict(X, return_std=True)
    assert_allclose(mean, y, atol=1e-4)
    assert std.max() < 1e-3 < model.predict(new + 1, return_std=True)[1].min()
    assert_allclose(model.sample_y(X, 2).T, [y, y], atol=5e-3)


def test_inducing_points_that_cannot_interpolate_still_fit_and_cover():
    X, y, _ = draw(1000, lambda X: np.abs(X[:, 0] - 0.4) + X[:, 1] ** 2, std=0)
    mean, std = SparseGPRegressor(30).fit(X[:500], y[:500], noise=0).predict(X[500:], True)
    assert np.std(mean - y[500:]) < 0.05 * y.std()
    assert np.mean(np.abs(mean - y[500:]) < 1.96 * std) > 0.9


@each_of(PROCESSES)
def test_a_row_with_huge_known_noise_has_no_say(Model):
    X, y, new = draw(60)
    noise = np.append(np.full(59, 0.01), 1e12)
    spoilt = Model().fit(X, np.append(y[:59], 1e6), noise=noise)
    clean = Model().fit(X[:59], y[:59], noise=0.01)
    assert_allclose(spoilt.predict(new.clip(0, 1)), clean.predict(new.clip(0, 1)), atol=0.05)


BAD = [
    (np.ones(9), r"shape \(9,\)"),
    (np.append(np.ones(9), -1), "negative at row 9"),
    (np.append(np.nan, np.ones(9)), "NaN at row 0"),
]


@each_of(PROCESSES | LINEAR)
@pytest.mark.parametrize(("values", "cause"), [*BAD, (np.zeros(10), "zero for every row")])
def test_bad_weights_are_refused(Model, values, cause):
    with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
        Model().fit(*draw(10)[:2], sample_weight=values)


@pytest.mark.parametrize(("values", "cause"), BAD)
def test_bad_noise_is_refused(values, cause):
    with pytest.raises(ValueError, match=f"noise.*{cause}"):
        GPRegressor().fit(*draw(10)[:2], noise=values)
