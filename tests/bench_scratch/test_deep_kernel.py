"""The deep-kernel process: its loss and gradient beside plain algebra, and what it promises."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from bench_scratch import DeepKernelRegressor, LocalGPRegressor
from bench_scratch.deep.network import Network, Ramps
from bench_scratch.deep.training import loss_and_gradient, noise_of
from bench_scratch.sites import Sites

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def network_and_blocks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 3))
    start = Network.initial(Ramps.of(X, np.array([1, 0.5, 2]), 3), 4, np.ones(3), 0.1, rng)
    moved = start.parameters + 0.2 * rng.normal(size=len(start.parameters))
    sites = Sites.unmerged(X, rng.normal(size=20), 1.0 + rng.integers(3, size=20))
    return replace(start, parameters=moved), sites[np.arange(20).reshape(2, 10)]


def test_the_loss_is_that_of_leaving_each_row_out():
    network, blocks = network_and_blocks()
    errors = []
    for X, y, weights in zip(blocks.X, blocks.y, blocks.weights, strict=True):
        outputs = network(X)
        A = np.exp(-cdist(outputs[:, 1:], outputs[:, 1:])) + np.diag(noise_of(network) / weights)
        rest = y - outputs[:, 0]
        for i, others in enumerate(~np.eye(10, dtype=bool)):
            errors.append(
                rest[i] - A[i, others] @ np.linalg.solve(A[others][:, others], rest[others])
            )
    assert loss_and_gradient(network, blocks)[0] == pytest.approx(np.square(errors).sum() / 2)


def test_the_gradient_is_that_of_finite_differences():
    network, blocks = network_and_blocks()
    dropout = 2.0 * (np.random.default_rng(1).random((2, 20, 4)) < 0.7)

    def loss(step):
        moved = replace(network, parameters=network.parameters + step)
        return loss_and_gradient(moved, blocks, dropout)[0]

    slopes = [(loss(step) - loss(-step)) / 2e-6 for step in 1e-6 * np.eye(len(network.parameters))]
    assert_allclose(loss_and_gradient(network, blocks, dropout)[1], slopes, rtol=1e-5, atol=1e-6)


def ridge(n, seed=0):
    """A kink across a slanted direction, which lengthscales along the axes cannot follow."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 7))
    return X, np.abs(X[:, :5].sum(axis=1)) + 0.1 * rng.normal(size=n)


@cache
def fitted():
    return DeepKernelRegressor(3).fit(*ridge(600))


def test_it_learns_what_lengthscales_cannot_covers_and_finds_the_features():
    model, (X, y) = fitted(), ridge(500, 1)
    plain = LocalGPRegressor().fit(*ridge(600))
    assert np.std(model.predict(X) - y) < 0.85 * np.std(plain.predict(X) - y)
    low, high = model.predict_distribution(X).interval(0.95)
    assert 0.93 < np.mean((low < y) & (y < high)) < 0.995
    assert model.relevance_[:5].min() > 5 * model.relevance_[5:].max()


def test_doubt_grows_away_from_the_rows_and_the_covariance_agrees():
    new = np.outer([0.3, 3, 30, 1e300], np.ones(7))
    mean, std = fitted().predict(new, return_std=True)
    assert np.isfinite([mean, std]).all()
    assert (std[1:] > 2 * std[0]).all()
    covariance = fitted().predict(new[:3], return_cov=True)[1]
    assert_allclose(covariance.diagonal(), std[:3] ** 2)
    assert np.linalg.eigvalsh(covariance).min() > 0


def test_units_order_copies_constant_columns_and_threads_change_nothing():
    (X, y), new = ridge(200), ridge(20, 1)[0]
    mean, std = DeepKernelRegressor(2).fit(X, y).predict(new, return_std=True)

    def recast(X):
        return np.column_stack([(X + 50) * np.geomspace(1e-100, 1e100, 7), np.ones(len(X))])

    with threadpool_limits(2):
        other = DeepKernelRegressor(2).fit(recast(np.r_[X[::-1], X]), np.r_[y[::-1], y] * 1e50)
    assert_allclose(other.predict(recast(new), True), [1e50 * mean, 1e50 * std], rtol=1e-4)


@pytest.mark.parametrize("n", [1, 2, 3, 7])
def test_a_handful_of_rows_gives_finite_answers(n):
    mean, std = DeepKernelRegressor(epochs=4).fit(*ridge(n)).predict(ridge(9, 1)[0], True)
    assert np.isfinite([mean, std]).all()
    assert (std > 0).all()


def test_constants():
    (X, y), model = ridge(30), DeepKernelRegressor(2, epochs=4)
    assert_allclose(model.fit(X, np.full(30, 3.0)).predict(X), 3)
    assert_array_equal(model.relevance_, 0)
    assert model.predict(X[:1] + 50, return_std=True)[1] > 1
    assert_allclose(model.fit(np.ones_like(X), y).predict(X, True)[0], y.mean())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_accepts_it():
    checks = check_estimator(DeepKernelRegressor(2, epochs=4))
    assert "failed" not in {check["status"] for check in checks}
