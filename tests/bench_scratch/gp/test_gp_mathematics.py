"""The objectives and their derivatives, against dense formulas and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import RBF, Matern

from bench_scratch.gp import bound, quadratic
from bench_scratch.gp.bound import Bound
from bench_scratch.gp.evidence import Evidence
from bench_scratch.gp.inducing import cluster_centres
from bench_scratch.gp.kernels import KERNELS
from bench_scratch.gp.priors import PRIORS
from bench_scratch.gp.shared_lengthscale import SharedLengthscale
from bench_scratch.sites import Sites

REFERENCE = {"rbf": RBF(), "matern32": Matern(nu=1.5), "matern52": Matern(nu=2.5)}
every_kernel = pytest.mark.parametrize("kernel", KERNELS)
with_replicates = pytest.mark.parametrize("replicates", [0, 25])


def problem(n, m, replicates=0):
    rng = np.random.default_rng([n, m])
    X = rng.normal(size=(n, m))
    X = np.vstack([X, X[rng.integers(n, size=replicates)]])
    y = np.sin(X[:, 0]) + 0.2 * rng.normal(size=len(X))
    return X, y, np.append(rng.uniform(0.2, 2, m) / m, 0.07)


def correlations(kernel, theta, A, B):
    return REFERENCE[kernel](A * np.sqrt(theta[:-1]), B * np.sqrt(theta[:-1]))


def covariance(kernel, theta, X):
    return correlations(kernel, theta, X, X) + theta[-1] * np.eye(len(X))


def profiled(A, y):
    variance = y @ np.linalg.solve(A, y) / len(y)
    return -multivariate_normal(cov=variance * A).logpdf(y), variance


def differences(function, x, step=1e-6):
    return np.array([function(x + e) - function(x - e) for e in step * np.eye(len(x))]) / (2 * step)


@every_kernel
@pytest.mark.parametrize(("n", "m"), [(2, 1), (64, 3), (110, 4), (50, 40)])
@with_replicates
def test_evidence_and_gradient(kernel, n, m, replicates):
    X, y, theta = problem(n, m, replicates)
    evidence = Evidence(Sites.of(X, y), KERNELS[kernel])
    expected = differences(evidence.loss, theta)
    assert evidence.loss(theta) == pytest.approx(profiled(covariance(kernel, theta, X), y)[0])
    np.testing.assert_allclose(evidence.gradient(), expected, rtol=1e-5, atol=1e-6)


@every_kernel
@pytest.mark.parametrize(("n", "m"), [(110, 3), (50, 40)])
@with_replicates
def test_information_is_the_average_with_the_variance_profiled_out(kernel, n, m, replicates):
    X, y, theta = problem(n, m, replicates)
    A = covariance(kernel, theta, X)
    v = differences(lambda at: covariance(kernel, at, X), theta) @ np.linalg.solve(A, y)
    v = np.vstack([v, y])
    whole = v @ np.linalg.solve(A, v.T) / (2 * profiled(A, y)[1])
    expected = whole[:-1, :-1] - np.outer(whole[-1, :-1], whole[-1, :-1]) / whole[-1, -1]
    evidence = Evidence(Sites.of(X, y), KERNELS[kernel])
    evidence.loss(theta)
    np.testing.assert_allclose(evidence.information(), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("m", [4, 90])
def test_a_shared_lengthscale_follows_the_chain_rule(m):
    X, y, _ = problem(50, m)
    sites, theta = Sites.of(X, y), np.array([0.8 / m, 0.07])
    whole, shared = Evidence(sites, KERNELS["rbf"]), SharedLengthscale(sites, KERNELS["rbf"])
    jacobian = np.eye(2).repeat([m, 1], axis=1)
    assert shared.loss(theta) == pytest.approx(whole.loss(theta @ jacobian))
    np.testing.assert_allclose(shared.information(), jacobian @ whole.information() @ jacobian.T)
    np.testing.assert_allclose(shared.gradient(), jacobian @ whole.gradient())


@every_kernel
def test_the_sparse_process_leaves_out_a_row_as_a_refit_would(kernel):
    X, y, theta = problem(60, 2)
    Z = X[:8] + 0.1
    whole = Bound(X, y, KERNELS[kernel], theta, Z)
    held_out = whole.leave_one_out(5)
    for i in range(5):
        rest = Bound(np.delete(X, i, 0), np.delete(y, i), KERNELS[kernel], theta, Z).posterior()
        mean, std = rest.predict(X[[i]], True)
        assert held_out.mean[i] == pytest.approx(mean[0])
        share = held_out.variance[i] / whole.posterior().signal_variance
        assert share == pytest.approx(std[0] ** 2 / rest.signal_variance)


@every_kernel
@pytest.mark.parametrize("whiten_once", [False, True])
def test_bound_and_gradient(kernel, whiten_once, monkeypatch):
    monkeypatch.setattr(bound, "NEGLIGIBLE_NATS", np.inf if whiten_once else 0.0)
    X, y, theta = problem(500, 2)
    Z = X[:8] + 0.1
    cross = correlations(kernel, theta, X, Z)
    Q = cross @ np.linalg.solve(correlations(kernel, theta, Z, Z), cross.T)
    expected = profiled(Q + theta[-1] * np.eye(500), y)[0] + (500 - Q.trace()) / (2 * theta[-1])

    def at(x):
        return Bound(X, y, KERNELS[kernel], x[:3], x[3:].reshape(Z.shape))

    x = np.append(theta, Z)
    assert at(x).loss == pytest.approx(expected)
    numeric = differences(lambda x: at(x).loss, x, step=1e-5)
    np.testing.assert_allclose(np.append(*at(x).gradient()), numeric, rtol=1e-4, atol=1e-3)


@every_kernel
def test_bound_is_tight_when_every_row_is_an_inducing_point(kernel):
    X, y, theta = problem(40, 3)
    exact = Evidence(Sites.of(X, y), KERNELS[kernel]).posterior(theta)
    sparse = Bound(X, y, KERNELS[kernel], theta, X).posterior()
    assert sparse.log_evidence == pytest.approx(exact.log_evidence, abs=1e-5)
    np.testing.assert_allclose(sparse.predict(2 * X, True), exact.predict(2 * X, True), atol=1e-5)


@pytest.mark.parametrize("name", ["sparse", "lognormal"])
def test_prior_gradient(name):
    theta, prior = problem(30, 5)[2], PRIORS[name]
    expected = differences(lambda at: prior.penalty(at, 30)[0], theta)
    np.testing.assert_allclose(prior.penalty(theta, 30)[1], expected, rtol=1e-5)


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_box_minimum_equals_bounded_least_squares(seed, size):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(size + 1, size)) + rng.normal(), 3 * rng.normal(size=size + 1)
    lower, upper = -rng.random(size) * rng.integers(2, size=size), rng.random(size) + 0.01
    expected = lsq_linear(A, b, (lower, upper), method="bvls", tol=1e-13).x
    found = quadratic.minimise_in_box(A.T @ A, -A.T @ b, lower, upper)
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_secant_update_matches_the_change_or_else_stays_positive():
    step, H = np.array([1.0, 2.0]), np.eye(2)
    quadratic.secant_update(H, step, np.array([3.0, 1.0]))
    np.testing.assert_allclose(H @ step, [3, 1])
    quadratic.secant_update(H, step, -step)
    assert np.linalg.eigvalsh(H).min() > 0


def test_inducing_points_are_distinct_when_rows_repeat():
    distinct = np.random.default_rng(0).normal(size=(5, 2))
    Z = cluster_centres(np.tile(distinct, (30, 1)), np.ones(2), 20, np.random.RandomState(0))
    assert len(Z) == 5
    assert cdist(distinct, Z).min(axis=1).max() < 1e-12
