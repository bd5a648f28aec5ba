"""The local process's parts, against dense formulas, finite differences and brute force."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, norm
from sklearn.gaussian_process.kernels import RBF, Matern

from bench_scratch.gp import GPRegressor, LocalGPRegressor
from bench_scratch.gp.kernels import KERNELS
from bench_scratch.gp.local import neighbours
from bench_scratch.gp.local.evidence import LocalEvidence
from bench_scratch.gp.local.neighbours import ABSENT, NeighbourIndex
from bench_scratch.gp.local.threads import Threads
from bench_scratch.sites import Sites, without_copies

REFERENCE = {"rbf": RBF, "matern32": partial(Matern, nu=1.5), "matern52": partial(Matern, nu=2.5)}
every_kernel = pytest.mark.parametrize("kernel", KERNELS)
with_replicates = pytest.mark.parametrize("replicates", [0, 25])


def problem(n, m, replicates=0):
    rng = np.random.default_rng([n, m])
    X = rng.normal(size=(n, m))
    X = np.vstack([X, X[rng.integers(n, size=replicates)]])
    y = np.sin(X[:, 0]) + 0.2 * rng.normal(size=len(X))
    return X, y, np.append(rng.uniform(0.2, 2, m) / m, 0.07)


def covariance(kernel, theta, X):
    return REFERENCE[kernel](theta[:-1] ** -0.5)(X) + theta[-1] * np.eye(len(X))


def local_evidence(kernel, X, y, theta, count, positions=None):
    sites = Sites.of(X, y)
    positions = np.arange(len(sites)) if positions is None else positions
    near = NeighbourIndex(sites.X, theta[:-1]).earlier(positions, count, Threads())
    return LocalEvidence(sites, positions, near, KERNELS[kernel], Threads())


def differences(function, x, step=1e-6):
    return np.array([function(x + e) - function(x - e) for e in step * np.eye(len(x))]) / (2 * step)


@every_kernel
@with_replicates
@pytest.mark.parametrize(("n", "m"), [(2, 1), (70, 3), (30, 40)])
def test_with_all_earlier_rows_the_evidence_is_exact(kernel, n, m, replicates):
    X, y, theta = problem(n, m, replicates)
    evidence, A = local_evidence(kernel, X, y, theta, n), covariance(kernel, theta, X)
    best = y @ np.linalg.solve(A, y) / len(y)
    assert evidence.signal_variance(theta) == pytest.approx(best)
    assert -evidence.loss(theta) == pytest.approx(multivariate_normal(cov=best * A).logpdf(y))
    assert evidence.log_density(theta, 3.0) == pytest.approx(
        multivariate_normal(cov=3 * A).logpdf(y)
    )


def test_with_few_neighbours_the_evidence_is_a_product_of_conditional_densities(monkeypatch):
    monkeypatch.setattr(neighbours, "SLACK", 0)
    X, y, theta = problem(80, 3)
    A, positions = covariance("matern32", theta, X), np.r_[:7, 50:80]
    expected = 0.0
    for i in positions:
        near = np.argsort(-A[i, :i])[:5]
        b = np.linalg.solve(A[np.ix_(near, near)], A[near, i])
        expected += norm(b @ y[near], np.sqrt(A[i, i] - b @ A[near, i])).logpdf(y[i])
    evidence = local_evidence("matern32", X, y, theta, 5, positions)
    assert evidence.log_density(theta, 1.0) == pytest.approx(expected)


@every_kernel
@with_replicates
@pytest.mark.parametrize(("n", "m"), [(2, 1), (150, 4), (30, 20)])
def test_gradient(kernel, n, m, replicates):
    X, y, theta = problem(n, m, replicates)
    evidence = local_evidence(kernel, X, y, theta, 6)
    expected = differences(evidence.loss, theta)
    evidence.loss(theta)
    np.testing.assert_allclose(evidence.gradient(), expected, rtol=1e-5, atol=1e-6)


@with_replicates
def test_information_is_on_average_that_of_the_exact_process(replicates):
    X, _, theta = problem(40, 2, replicates)
    A = covariance("matern32", theta, X)
    by_theta = np.linalg.solve(A, differences(lambda t: covariance("matern32", t, X), theta))
    traces = np.einsum("aii->a", by_theta)
    fisher = 0.5 * (
        np.einsum("aij,bji->ab", by_theta, by_theta) - np.outer(traces, traces) / len(X)
    )
    found = []
    for y in np.random.default_rng(0).multivariate_normal(np.zeros(len(X)), A, size=100):
        evidence = local_evidence("matern32", X, y, theta, 40)
        evidence.loss(theta)
        found.append(evidence.information())
    scale = np.sqrt(np.outer(fisher.diagonal(), fisher.diagonal()))
    np.testing.assert_allclose(np.mean(found, axis=0) / scale, fisher / scale, atol=0.08)


@every_kernel
@with_replicates
def test_with_all_rows_as_neighbours_the_fit_is_the_exact_process(kernel, replicates):
    X, y, _ = problem(50, 2, replicates)
    X, y, X_test = X * [3, 0.01] + 7, 5 * y + 40, problem(20, 2)[0] * [3, 0.01] + 7
    model = LocalGPRegressor(50, 50, kernel=kernel, prior=None).fit(X, y)
    k = model.signal_variance_ * REFERENCE[kernel](model.lengthscales_)
    K, cross = k(X) + model.noise_variance_ * np.eye(len(X)), k(X_test, X)
    variance = np.diag(k(X_test) - cross @ np.linalg.solve(K, cross.T)) + model.noise_variance_
    mean, std = model.predict(X_test, return_std=True)
    np.testing.assert_allclose(mean, y.mean() + cross @ np.linalg.solve(K, y - y.mean()))
    np.testing.assert_allclose(std**2, variance)
    assert model.log_evidence_ == pytest.approx(multivariate_normal(cov=K).logpdf(y - y.mean()))
    assert model.log_evidence_ == pytest.approx(
        GPRegressor(kernel, prior=None).fit(X, y).log_evidence_, abs=0.3
    )


@pytest.mark.parametrize("m", [3, 60], ids=["tree", "scan"])
def test_neighbours_are_the_nearest(monkeypatch, m):
    monkeypatch.setattr(neighbours, "SLACK", 0)
    monkeypatch.setattr(neighbours, "TIE_BREAK", 0)
    monkeypatch.setattr(neighbours, "SCANNED_AT_ONCE", 99)
    X, _, theta = problem(400, m)
    w = np.append(0.0, theta[1:-1])
    index, distances = NeighbourIndex(X, w), cdist(X, X, w=w)
    assert (index._tree is None) == (m == 60)
    np.testing.assert_array_equal(index.nearest(X, 9), distances.argsort(axis=1)[:, :9])
    for i, found in enumerate(index.earlier(np.arange(400), 9, Threads())):
        assert list(found) == [*distances[i, :i].argsort(), *[ABSENT] * 9][:9]


def test_sites_hold_each_inputs_mean_count_and_scatter():
    targets = {(0, 1): [1, 2, 6], (1, 0): [7, 7], (2, 2): [3, 5, 3, 5], (3, 0): [8, 8, 11]}
    targets |= {(i, 9): [20 + i] for i in range(30)}
    rows = np.array([[*x, y] for x, values in targets.items() for y in values], dtype=float)
    sites = Sites.of(*without_copies(rows[:, :2], rows[:, 2]))
    np.testing.assert_array_equal(sites.X, list(targets))
    np.testing.assert_allclose(sites.y[:5], [3, 7, 4, 9, 20])
    # 7, 7 is two copies of one row, and 3, 5, 3, 5 is two copies of two.
    np.testing.assert_array_equal(sites.counts[:5], [3, 1, 2, 3, 1])
    np.testing.assert_allclose(sites.scatter[:5], [14, 0, 2, 6, 0])


def test_coarse_targets_that_agree_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    X, y = rng.integers(20, size=(2000, 2)).astype(float), rng.binomial(1, 0.1, 2000).astype(float)
    assert len(without_copies(X, y)[1]) == 2000
    assert len(without_copies(np.tile(rng.random((2000, 2)), (2, 1)), np.tile(y, 2))[1]) == 2000
