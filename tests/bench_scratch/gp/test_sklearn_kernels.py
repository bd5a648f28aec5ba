"""scikit-learn's kernel objects mean what they do to `GaussianProcessRegressor`."""

from functools import partial
from operator import add, mul

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import (
    RBF,
    ConstantKernel,
    DotProduct,
    ExpSineSquared,
    Matern,
    PairwiseKernel,
    RationalQuadratic,
    WhiteKernel,
)
from sklearn.model_selection import GridSearchCV

from bench_scratch import GPRegressor, LocalGPRegressor, SparseGPRegressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:The optimal value")
every_process = pytest.mark.parametrize(
    "Model",
    [GPRegressor, partial(SparseGPRegressor, 60), LocalGPRegressor],
    ids=["exact", "sparse", "local"],
)
sizes = st.floats(0.3, 3)


def fixed_kernels(m):
    scales = sizes | st.lists(sizes, min_size=m, max_size=m)
    smoothness = st.sampled_from([0.5, 0.8, 1.5, 2.5, 4.0, np.inf])
    leaves = [
        st.builds(RBF, scales, st.just("fixed")),
        st.builds(Matern, scales, st.just("fixed"), smoothness),
        st.builds(RationalQuadratic, sizes, sizes, st.just("fixed"), st.just("fixed")),
        *(st.builds(k, sizes, st.just("fixed")) for k in (DotProduct, ConstantKernel, WhiteKernel)),
    ]
    if m == 1:  # With more features it is not positive definite.
        leaves.append(st.builds(ExpSineSquared, sizes, sizes, st.just("fixed"), st.just("fixed")))
    return st.recursive(
        st.one_of(leaves),
        lambda parts: st.builds(add, parts, parts) | st.builds(mul, parts, parts),
        max_leaves=5,
    )


def seasons(n, seed=0):
    rng = np.random.default_rng(seed)
    years = rng.uniform(0, 10, n)
    y = 0.3 * years + np.sin(2 * np.pi * years) + 0.2 * rng.normal(size=n)
    return 2000 + years[:, None], y - y.mean()


@settings(max_examples=200)
@given(st.data(), st.integers(1, 3), st.integers(1, 150), st.booleans(), st.booleans())
def test_fixed_kernels_agree_with_scikit_learn(data, m, n, is_known, normalize_y):
    kernel, rng = data.draw(fixed_kernels(m)), np.random.default_rng([n, m])
    X, new = rng.normal(size=(n, m)), rng.normal(size=(9, m))
    X[n // 2], new[0] = X[0], X[0]
    y = 3 + np.sin(X[:, 0]) + 0.3 * rng.normal(size=n)
    noise = rng.uniform(0.05, 0.3, n) if is_known else np.zeros(n)
    kernel = kernel if is_known else kernel + WhiteKernel(0.1, "fixed")
    unit = y.std() if normalize_y and n > 1 else 1.0
    ours = GPRegressor(kernel, calibrate=False, normalize_y=normalize_y)
    ours.fit(X, y, noise=noise * unit**2 if is_known else None)
    peer = GaussianProcessRegressor(kernel, alpha=noise, normalize_y=normalize_y).fit(X, y)

    mean, covariance = peer.predict(new, return_cov=True)
    covariance += noise.mean() * unit**2 * np.eye(9)  # scikit-learn leaves `alpha` out.
    assert_allclose(ours.predict(new), mean, rtol=1e-8, atol=1e-8)
    assert_allclose(ours.predict(new, return_cov=True)[1], covariance, rtol=1e-8, atol=1e-8)
    assert_allclose(ours.predict(new, True)[1] ** 2, covariance.diagonal(), rtol=1e-8, atol=1e-8)
    evidence = peer.log_marginal_likelihood_value_ - n * np.log(unit)
    assert_allclose(ours.log_evidence_, evidence, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("Model", [SparseGPRegressor, partial(LocalGPRegressor, 30, 30)])
def test_the_other_processes_agree_on_a_table_that_they_see_whole(Model):
    kernel = DotProduct(2, "fixed") * Matern(2, "fixed", nu=0.5) + WhiteKernel(0.1, "fixed")
    X, y = seasons(30)
    ours = Model(kernel=kernel, calibrate=False).fit(X - 2005, y)
    peer = GaussianProcessRegressor(kernel, alpha=0).fit(X - 2005, y)
    answers = (model.predict(X - 2004.5, return_cov=True) for model in (ours, peer))
    for found, expected in zip(*answers, strict=True):
        assert_allclose(found, expected, atol=1e-8)
    assert ours.log_evidence_ == pytest.approx(peer.log_marginal_likelihood_value_, abs=1e-8)


def test_time_stamps_keep_their_digits():
    seconds = 1.7e9 + np.sort(np.random.default_rng(0).uniform(0, 30, 60))[:, None]
    seconds[30:] += 3e7
    kernel, y = Matern(2.0, "fixed", nu=0.5) + WhiteKernel(0.01, "fixed"), np.sin(seconds[:, 0])
    ours, peer = GPRegressor(kernel), GaussianProcessRegressor(kernel, alpha=0)
    assert_allclose(*(m.fit(seconds, y).predict(seconds + 0.5) for m in (ours, peer)), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("period", [1.0, 0.8])
def test_a_trend_and_a_season_reach_scikit_learns_evidence(period, seed):
    kernel = 1.0 * RBF(10.0) + 1.0 * ExpSineSquared(1.0, period) + WhiteKernel(0.1)
    X, y = seasons(150, seed)
    ours, peer = GPRegressor(kernel).fit(X, y), GaussianProcessRegressor(kernel).fit(X, y)
    assert ours.log_evidence_ > peer.log_marginal_likelihood_value_ - 0.1
    assert ours.log_evidence_ == pytest.approx(peer.log_marginal_likelihood(ours.kernel_.theta))
    assert ours.kernel_.k1.k2.k2.periodicity == pytest.approx(1, abs=0.01)


def test_a_ridge_on_which_two_parts_share_a_constant_is_followed_to_its_peak():
    rng = np.random.default_rng([500, 101])
    t = np.sort(rng.uniform(0, 40, (500, 1)), axis=0)
    y = rng.uniform(0.1, 1) * t + 0.01 * t**2 + np.sin(2 * np.pi * t) + 0.4 * np.cos(4 * np.pi * t)
    y = y[:, 0] + rng.normal(0, rng.uniform(0.1, 0.5), 500)

    def evidence(sigma_0, variance, lengthscale):
        season = ExpSineSquared(lengthscale, 1.05, periodicity_bounds=(0.5, 2))
        kernel = DotProduct(sigma_0) + variance * season + WhiteKernel()
        return GPRegressor(kernel).fit(t, y - y.mean()).log_evidence_

    assert evidence(1.0, 1.0, 1.0) > evidence(20.0, 3.0, 1.7) - 0.2


@every_process
def test_every_process_learns_a_season(Model):
    kernel = 1.0 * RBF(10.0) + 1.0 * ExpSineSquared(1.0, 1.1) + WhiteKernel(0.1)
    X, y = seasons(1200)
    model = Model(kernel=kernel).fit(X[:700], y[:700])
    mean, std = model.predict(X[700:], return_std=True)
    assert np.sqrt(np.mean((mean - y[700:]) ** 2)) < 0.225
    assert 0.92 < np.mean(np.abs(mean - y[700:]) < 1.96 * std) < 0.98
    assert model.noise_variance_ == pytest.approx(0.04, rel=0.2)
    assert model.kernel is kernel
    assert kernel.k2.noise_level == 0.1


@every_process
def test_bounds_and_fixed_parameters_hold(Model):
    kernel = ConstantKernel(2.0, "fixed") * RBF(5.0, (3.0, 8.0)) + WhiteKernel(1e-2, (1e-3, 0.1))
    fitted = Model(kernel=kernel).fit(*seasons(400)).kernel_
    assert fitted.k1.k1.constant_value == 2.0
    assert 3 - 1e-9 <= fitted.k1.k2.length_scale <= 8 + 1e-9
    assert fitted.k2.noise_level == pytest.approx(0.1)  # The season passes for more.


def test_lengthscales_are_in_the_features_units_and_relevance_is_not():
    rng = np.random.default_rng(0)
    X = rng.random((120, 2)) * [1, 100]
    model = GPRegressor(1.0 * RBF([1, 100]) + WhiteKernel())
    model.fit(X, np.sin(6 * X[:, 0]) + X[:, 1] / 100 + 0.1 * rng.normal(size=120))
    assert_allclose(model.lengthscales_, model.kernel_.k1.k2.length_scale)
    assert_allclose(model.relevance_, X.std(axis=0) / model.lengthscales_)
    assert model.signal_variance_ == pytest.approx(model.kernel_.k1.k1.constant_value)
    assert not hasattr(GPRegressor().fit(X, X[:, 0]), "kernel_")


def test_restarts_leave_a_poor_start():
    kernel = 1.0 * RBF(1e4, (1e-2, 1e5)) + WhiteKernel(1.0, (1e-3, 10))
    once, often = (GPRegressor(kernel, restarts=k).fit(*seasons(80)) for k in (0, 30))
    assert often.log_evidence_ > once.log_evidence_ + 20


def test_a_kernel_without_noise_interpolates():
    X = np.linspace(0, 1, 12)[:, None]
    model = GPRegressor(1.0 * RBF(), calibrate=False).fit(X, np.sin(6 * X[:, 0]))
    mean, std = model.predict(X, return_std=True)
    assert_allclose(mean, np.sin(6 * X[:, 0]), atol=1e-4)
    assert std.max() < 1e-4


def test_a_grid_search_reaches_a_kernels_parameters():
    model = GPRegressor(RBF(1.0, "fixed") + WhiteKernel(0.1, "fixed"))
    search = GridSearchCV(model, {"kernel__k1__length_scale": [0.3, 30.0]}).fit(*seasons(100))
    assert search.best_params_ == {"kernel__k1__length_scale": 0.3}


class Bent(RBF):
    pass


@every_process
@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (RBF() ** 2, "Exponentiation"),
        (1.0 * PairwiseKernel() + WhiteKernel(), "PairwiseKernel"),
        (Bent(), "Bent"),
        (RBF([1, 1, 1]), "3 lengthscales, for 2 features"),
        (RBF(-1.0), "positive"),
        (RationalQuadratic([1, 1]), "one number"),
        (ExpSineSquared(0.5, 0.3, "fixed", "fixed"), "not positive definite"),
    ],
)
def test_a_kernel_that_cannot_serve_is_refused_with_the_cause(Model, kernel, cause):
    X = np.random.default_rng(0).normal(size=(100, 2))
    with pytest.raises(ValueError, match=cause):
        Model(kernel=kernel).fit(X, X[:, 0])
