"""The three solvers, against dense formulas and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from scipy.stats import multivariate_normal, norm
from sklearn.gaussian_process.kernels import (
    RBF,
    DotProduct,
    ExpSineSquared,
    Matern,
    RationalQuadratic,
    WhiteKernel,
)

from bench_scratch.gp import inducing, neighbours, optimisers, sklearn_kernels
from bench_scratch.gp.exact import Exact
from bench_scratch.gp.inducing import Inducing, pivots
from bench_scratch.gp.neighbours import NeighbourIndex
from bench_scratch.gp.priors import PRIORS
from bench_scratch.gp.process import Family, Process
from bench_scratch.gp.vecchia import Vecchia
from bench_scratch.sites import Sites

every_kernel = pytest.mark.parametrize("nu", [np.inf, 1.5, 2.5])
with_replicates = pytest.mark.parametrize("replicates", [0, 25])
SOLVERS = {
    "exact": lambda X: Exact(),
    "inducing": lambda X: Inducing(X[:4] + 0.1),
    "vecchia": lambda X: Vecchia(NeighbourIndex(X, np.ones(X.shape[1])), 6, 6, len(X)),
}
WHOLE_SOLVERS = {
    "exact": lambda X: Exact(),
    "inducing": Inducing,
    "vecchia": lambda X: Vecchia(NeighbourIndex(X, np.ones(X.shape[1])), *[len(X)] * 3),
}
"""With every site an inducing point, or a neighbour."""
COMPOSITES = [
    (1, 2.0 * RBF(3.0) + 0.5 * RBF(5.0) * ExpSineSquared(1.2, 0.7) + WhiteKernel(0.1)),
    (2, RationalQuadratic(0.8, 1.5) * DotProduct(0.5) + WhiteKernel(0.2) * DotProduct(1.0)),
    (3, Matern([1, 2, 3], nu=0.5) * Matern(2.0, nu=0.8) + 0.3 + WhiteKernel(0.1, "fixed")),
    (2, (RBF([1, 2], "fixed") + WhiteKernel(0.1)) * (Matern([2, 1], nu=3.5) + WhiteKernel(0.2))),
]


def problem(n, m, replicates=0):
    """Rows, targets, their weights, and a θ."""
    rng = np.random.default_rng([n, m])
    X = rng.normal(size=(n, m))
    X = np.vstack([X, X[rng.integers(n, size=replicates)]])
    y = np.sin(X[:, 0]) + 0.2 * rng.normal(size=len(X))
    return X, y, rng.uniform(0.5, 2, len(X)), np.append(rng.uniform(0.2, 2, m) / m, 0.07)


def correlations(nu, theta, A, B):
    return Matern(theta[:-1] ** -0.5, nu=nu)(A, B)


def covariance(nu, theta, X, weights):
    return correlations(nu, theta, X, X) + np.diag(theta[-1] / weights)


def profiled(A, y):
    scale = y @ np.linalg.solve(A, y) / len(y)
    return -multivariate_normal(cov=scale * A).logpdf(y), scale


def of_weights(weights, sites):
    """The constant that a solver leaves out of the log evidence."""
    return (np.log(weights).sum() - np.log(sites.weights).sum()) / 2


def differences(function, x, step=1e-6):
    return np.array([function(x + e) - function(x - e) for e in step * np.eye(len(x))]) / (2 * step)


def assert_gradient(evidence, theta):
    expected = differences(evidence.loss, theta)
    evidence.loss(theta)
    assert_allclose(evidence.gradient(), expected, rtol=1e-4, atol=1e-4)


@every_kernel
@with_replicates
@pytest.mark.parametrize("solver", WHOLE_SOLVERS)
def test_a_whole_solver_is_the_dense_process(solver, nu, replicates):
    X, y, weights, theta = problem(30, 3, replicates)
    sites, new = Sites.of(X, y, weights), problem(7, 3)[0]
    solver, A = WHOLE_SOLVERS[solver](sites.X), covariance(nu, theta, X, weights)
    loss, scale = profiled(A, y)
    evidence = solver.evidence(Family(Process.ard(nu, theta)), sites)
    assert evidence.loss(theta) - of_weights(weights, sites) == pytest.approx(loss, abs=1e-5)
    assert evidence.process.scale == pytest.approx(scale)

    posterior, cross = solver.condition(evidence.process, sites), correlations(nu, theta, new, X)
    expected = scale * (correlations(nu, theta, new, new) - cross @ np.linalg.solve(A, cross.T))
    mean, latent, noise = posterior.predict(new)
    assert posterior.log_evidence + of_weights(weights, sites) == pytest.approx(-loss, abs=1e-5)
    assert_allclose([mean, posterior.mean(new)], [cross @ np.linalg.solve(A, y)] * 2, atol=1e-6)
    assert_allclose(posterior.covariance(new), expected, atol=1e-6)
    assert_allclose(latent, expected.diagonal(), atol=1e-6)
    assert_allclose(noise, scale * theta[-1])


@every_kernel
@with_replicates
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("n", "m"), [(9, 1), (150, 4), (30, 20)])
def test_gradient(solver, nu, n, m, replicates):
    X, y, weights, theta = problem(n, m, replicates)
    sites = Sites.of(X, y, weights)
    assert_gradient(SOLVERS[solver](sites.X).evidence(Family(Process.ard(nu, theta)), sites), theta)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("m", "kernel"), COMPOSITES)
def test_gradient_of_sums_and_products(solver, m, kernel):
    X, y, weights, _ = problem(140, m)
    search = sklearn_kernels.search_for(kernel, m, None, max_iter=1)
    sites = replace(Sites.unmerged(X, y, weights), extra_noise=weights / 10)
    assert_gradient(SOLVERS[solver](X).evidence(search.family, sites), search.start)


@pytest.mark.parametrize("solver", SOLVERS)
def test_gradient_of_one_lengthscale_for_all_features(solver):
    X, y, _, _ = problem(50, 6)
    theta = np.array([0.1, 0.07])
    family = Family(Process.ard(2.5, theta))
    assert_gradient(SOLVERS[solver](X).evidence(family, Sites.of(X, y)), theta)


@pytest.mark.parametrize("solver", SOLVERS)
def test_leaving_a_site_out_is_conditioning_without_it(solver):
    X, y, weights, theta = problem(60, 2, replicates=25)
    sites, process = Sites.of(X, y, weights), Process.ard(2.5, theta, scale=1.7)
    held_out = SOLVERS[solver](sites.X).condition(process, sites).leave_one_out(sites[-3:])
    for i in (-3, -2, -1):
        rest = sites[np.delete(np.arange(60), i)]
        without = SOLVERS[solver](rest.X).condition(process, rest).predict(sites.X[[i]])
        assert_allclose(np.ravel(without), np.array(held_out)[:, i], rtol=1e-6)


@every_kernel
@pytest.mark.parametrize(("n", "m"), [(150, 3), (50, 40)])
@with_replicates
def test_information_is_the_average_with_the_scale_profiled_out(nu, n, m, replicates):
    X, y, weights, theta = problem(n, m, replicates)
    A = covariance(nu, theta, X, weights)
    v = differences(lambda at: covariance(nu, at, X, weights), theta) @ np.linalg.solve(A, y)
    v = np.vstack([v, y])
    whole = v @ np.linalg.solve(A, v.T) / (2 * profiled(A, y)[1])
    expected = whole[:-1, :-1] - np.outer(whole[-1, :-1], whole[-1, :-1]) / whole[-1, -1]
    evidence = Exact().evidence(Family(Process.ard(nu, theta)), Sites.of(X, y, weights))
    evidence.loss(theta)
    assert_allclose(evidence.information(), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("g", [0.07, 1e-3, 1e-7])
@pytest.mark.parametrize("tolerance", [0.03, 0.6, 6])
def test_what_a_tolerance_saves_costs_less_than_that_tolerance(tolerance, g):
    """Single precision, and an estimated inverse. The cost of a wrong gradient is ½ eᵀH⁻¹e."""
    X, _, _, theta = problem(600, 3)
    theta[-1] = g
    A = covariance(2.5, theta, X, np.ones(600))
    y = np.linalg.cholesky(A) @ np.random.default_rng(0).normal(size=600)
    exact, quick = (Exact().evidence(Family(Process.ard(2.5, theta)), Sites.of(X, y)) for _ in "ab")
    quick.tolerance = tolerance
    assert abs(quick.loss(theta) - exact.loss(theta)) < tolerance / 2
    information, error = exact.information(), quick.gradient() - exact.gradient()
    assert error @ np.linalg.solve(information, error) / 2 < tolerance


@every_kernel
@pytest.mark.parametrize("whiten_once", [False, True])
def test_bound_and_its_gradient_in_the_points(nu, whiten_once, monkeypatch):
    monkeypatch.setattr(inducing, "NEGLIGIBLE_NATS", np.inf if whiten_once else 0.0)
    X, y, weights, theta = problem(500, 2)
    Z, sites, noise = X[:8] + 0.1, Sites.of(X, y, weights), theta[-1] / weights
    cross = correlations(nu, theta, X, Z)
    Q = cross @ np.linalg.solve(correlations(nu, theta, Z, Z), cross.T)
    expected = profiled(Q + np.diag(noise), y)[0] + ((1 - Q.diagonal()) / noise).sum() / 2

    def at(points):
        return Inducing(points.reshape(Z.shape)).evidence(Family(Process.ard(nu, theta)), sites)

    bound = at(Z)
    assert bound.loss(theta) == pytest.approx(expected)
    assert Inducing(Z).condition(bound.process, sites).log_evidence == pytest.approx(-expected)
    bound.gradient()
    numeric = differences(lambda points: at(points).loss(theta), Z.ravel(), step=1e-5)
    assert_allclose(bound.by_points.ravel(), numeric, rtol=1e-4, atol=1e-3)


def test_with_few_neighbours_the_evidence_is_a_product_of_conditional_densities(monkeypatch):
    monkeypatch.setattr(neighbours, "SLACK", 0)
    X, y, weights, theta = problem(80, 3)
    A, expected = covariance(1.5, theta, X, weights), 0.0
    for i in [0, *range(49, 80)]:
        near = np.argsort(-A[i, :i])[:5]
        b = np.linalg.solve(A[np.ix_(near, near)], A[near, i])
        expected -= norm(b @ y[near], np.sqrt(A[i, i] - b @ A[near, i])).logpdf(y[i])
    solver = Vecchia(NeighbourIndex(X, theta[:-1]), 5, 5, n_conditionals=32)
    family = Family(Process.ard(1.5, theta), learns_scale=False)
    assert solver.evidence(family, Sites.of(X, y, weights)).loss(theta) == pytest.approx(expected)


@with_replicates
def test_local_information_is_on_average_that_of_the_exact_process(replicates):
    X, _, weights, theta = problem(40, 2, replicates)
    A, family = covariance(1.5, theta, X, weights), Family(Process.ard(1.5, theta))
    by_theta = np.linalg.solve(A, differences(lambda at: covariance(1.5, at, X, weights), theta))
    traces, products = np.einsum("aii->a", by_theta), np.einsum("aij,bji->ab", by_theta, by_theta)
    fisher, found = 0.5 * (products - np.outer(traces, traces) / len(X)), []
    for y in np.random.default_rng(0).multivariate_normal(np.zeros(len(X)), A, size=100):
        sites = Sites.of(X, y, weights)
        evidence = WHOLE_SOLVERS["vecchia"](sites.X).evidence(family, sites)
        evidence.loss(theta)
        found.append(evidence.information())
    scale = np.sqrt(np.outer(fisher.diagonal(), fisher.diagonal()))
    assert_allclose(np.mean(found, axis=0) / scale, fisher / scale, atol=0.08)


def test_a_local_covariance_is_that_of_the_errors_which_its_predictions_make():
    X, _, weights, theta = problem(40, 2)
    new, process, solver = problem(6, 2)[0], Process.ard(1.5, theta), SOLVERS["vecchia"](X)
    # The mean is linear in y, so each unit vector gives one column of its map.
    fits = [solver.condition(process, Sites.of(X, unit, weights)) for unit in np.eye(40)]
    errors = np.hstack([np.eye(6), -np.column_stack([fit.mean(new) for fit in fits])])
    joint = covariance(1.5, theta, np.vstack([new, X]), np.append(np.full(6, np.inf), weights))
    assert_allclose(fits[0].covariance(new), errors @ joint @ errors.T, atol=1e-10)


@pytest.mark.parametrize("name", ["sparse", "lognormal"])
def test_prior_gradient(name):
    theta, prior = problem(30, 5)[3], PRIORS[name]
    expected = differences(lambda at: prior.penalty(at, 30)[0], theta)
    assert_allclose(prior.penalty(theta, 30)[1], expected, rtol=1e-5)


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_box_minimum_equals_bounded_least_squares(seed, size):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(size + 1, size)) + rng.normal(), 3 * rng.normal(size=size + 1)
    lower, upper = -rng.random(size) * rng.integers(2, size=size), rng.random(size) + 0.01
    expected = lsq_linear(A, b, (lower, upper), method="bvls", tol=1e-13).x
    found = optimisers.minimise_in_box(A.T @ A, -A.T @ b, lower, upper)
    assert_allclose(found, expected, atol=1e-7)


def test_secant_update_matches_the_change_or_else_stays_positive():
    step, H = np.array([1.0, 2.0]), np.eye(2)
    optimisers.secant_update(H, step, np.array([3.0, 1.0]))
    assert_allclose(H @ step, [3, 1])
    optimisers.secant_update(H, step, -step)
    assert np.linalg.eigvalsh(H).min() > 0


def test_pivots_take_every_distinct_row_before_any_twice():
    distinct = np.random.default_rng(0).normal(size=(5, 2))
    Z, missed = pivots(Process.ard(np.inf, np.ones(3)).kernel, np.tile(distinct, (30, 1)), 5)
    assert_allclose(np.unique(Z, axis=0), np.unique(distinct, axis=0))
    assert missed < 1e-7
