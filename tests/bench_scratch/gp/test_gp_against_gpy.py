"""GPy, given our hyperparameters in the data's own units, must give our answers."""

import numpy as np
import pytest

from bench_scratch.gp import GPRegressor, SparseGPRegressor

GPy = pytest.importorskip("GPy")

KERNELS = {"rbf": GPy.kern.RBF, "matern32": GPy.kern.Matern32, "matern52": GPy.kern.Matern52}
pytestmark = pytest.mark.parametrize("kernel", KERNELS)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    u = rng.random((120, 2))
    y = np.sin(7 * u[:, 0]) * np.cos(5 * u[:, 1]) + 0.1 * rng.normal(size=120)
    return u * [3, 50] + [0, 20], 40 + 7 * y


def with_our_values(ours, kernel):
    return KERNELS[kernel](2, ours.signal_variance_, ours.lengthscales_, ARD=True)


def assert_same(ours, theirs, X, y):
    theirs.likelihood.variance = ours.noise_variance_
    mean, variance = theirs.predict(1.1 * X)
    our_mean, our_std = ours.predict(1.1 * X, return_std=True)
    assert ours.log_evidence_ == pytest.approx(np.squeeze(theirs.log_likelihood()), abs=1e-3)
    np.testing.assert_allclose(our_mean, mean.ravel() + y.mean(), rtol=1e-5)
    np.testing.assert_allclose(our_std**2, variance.ravel(), rtol=1e-4)


def test_exact(data, kernel):
    X, y = data
    ours = GPRegressor(kernel, prior=None, calibrate=False).fit(X, y)
    theirs = GPy.models.GPRegression(X, y[:, None] - y.mean(), with_our_values(ours, kernel))
    assert_same(ours, theirs, X, y)


def test_sparse(data, kernel):
    X, y = data
    ours = SparseGPRegressor(15, kernel, prior=None, calibrate=False).fit(X, y)
    theirs = GPy.models.SparseGPRegression(
        X, y[:, None] - y.mean(), with_our_values(ours, kernel), Z=ours.inducing_points_
    )
    assert_same(ours, theirs, X, y)


def test_gpy_cannot_improve_on_our_optimum(data, kernel):
    X, y = data
    ours = GPRegressor(kernel, prior=None).fit(X, y)
    theirs = GPy.models.GPRegression(
        X, y[:, None] - y.mean(), with_our_values(ours, kernel), noise_var=ours.noise_variance_
    )
    theirs.optimize()
    assert theirs.log_likelihood() < ours.log_evidence_ + 0.2
