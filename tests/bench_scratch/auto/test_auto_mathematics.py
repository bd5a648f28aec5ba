"""Each part of the average beside an answer that is reached in another way."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import lognorm, multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from bench_scratch.auto import projected
from bench_scratch.auto.average import Average
from bench_scratch.auto.covariance import Covariance, Curves, Rough, Slopes, Smooth
from bench_scratch.auto.exact import condition
from bench_scratch.auto.framings import framings
from bench_scratch.auto.local import Nearby
from bench_scratch.auto.members import Candidate
from bench_scratch.auto.variances import learn_variances
from bench_scratch.auto.views import PLAIN, Views
from bench_scratch.auto.warps import Logarithm, TargetWarp, normal_log_likelihood
from bench_scratch.sites import Sites

ONES = np.ones(2)
BLEND = Covariance(
    (Slopes(PLAIN, 0.3 * ONES), Curves(0.1 * ONES)),
    (Smooth(PLAIN, ONES, 0.5), Rough(ONES, 0.2)),
    noise=0.3,
)


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    return X, np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + 0.2 * rng.normal(size=n)


def viewed(n):
    X, y = rows(n)
    return Sites.unmerged(Views.of(X).apply(X), y)


def matrix(covariance, Z):
    functions = covariance.functions(Z)
    return functions @ functions.T + covariance.stationary(Z, Z) + covariance.noise * np.eye(len(Z))


def test_an_exact_posterior_is_scikit_learns():
    sites, new = viewed(60)[:50], viewed(60).X[50:]
    covariance = Covariance((Slopes(PLAIN, ONES),), (Smooth(PLAIN, np.array([4, 0.25]), 2),), 0.3)
    kernel = DotProduct(1) + 2 * Matern([0.5, 2], nu=1.5) + WhiteKernel(0.3)
    peer = GaussianProcessRegressor(kernel, optimizer=None).fit(sites.X[:, PLAIN], sites.y)
    mean, deviation = peer.predict(new[:, PLAIN], return_std=True)
    posterior = condition(covariance, sites)[0]
    assert_allclose(posterior.moments(new), (mean, deviation**2), rtol=1e-6)
    assert_allclose(posterior.mean(new), mean, rtol=1e-6)


def test_leaving_a_site_out_equals_a_fit_without_it():
    sites = viewed(30)
    _, mean, variance = condition(BLEND, sites)
    without = condition(BLEND, sites[1:])[0]
    assert_allclose(without.moments(sites.X[:1]), (mean[:1], variance[:1]))


def test_a_stray_site_barely_moves_the_posterior():
    sites = viewed(80)
    spoilt = replace(sites, y=sites.y + 30 * np.eye(80)[0])
    clean, robust = (condition(BLEND, some)[0].mean(sites.X) for some in (sites, spoilt))
    A = matrix(BLEND, sites.X)
    textbook = spoilt.y - BLEND.noise * np.linalg.solve(A, spoilt.y)
    assert np.abs(robust - clean).max() < 0.2 < 3 < np.abs(textbook - clean).max()


def test_projecting_on_every_site_is_exact(monkeypatch):
    monkeypatch.setattr(projected, "REFINING_STEPS", 0)
    sites, new = viewed(50)[:40], viewed(50).X[40:]
    exact, *left_out = condition(BLEND, sites)
    posterior = projected.project(BLEND, sites, centres=40, held_out=10)
    assert_allclose(posterior.moments(new), exact.moments(new), atol=1e-6)
    assert_allclose(posterior.mean(new), exact.mean(new), atol=1e-6)
    assert_allclose(posterior.leave_one_out(sites), left_out, atol=1e-6)


def test_the_learned_variances_nearly_maximise_the_evidence():
    sites, kernels = viewed(80), [Smooth(PLAIN, ONES), Rough(ONES)]

    def loss(covariance):
        return -multivariate_normal.logpdf(sites.y, cov=matrix(covariance, sites.X))

    def with_logs(logs):
        *variances, noise = np.exp(logs)
        return Covariance(
            (),
            tuple(replace(k, variance=v) for k, v in zip(kernels, variances, strict=True)),
            noise,
        )

    best = minimize(lambda logs: loss(with_logs(logs)), np.zeros(3), bounds=[(-12, 5)] * 3)
    assert loss(learn_variances([], kernels, sites)) < best.fun + 1


def test_a_local_member_leaves_out_the_site_itself():
    X, y = rows(400)
    framing = framings(X, y, Views.of(X))[0]
    sites = framing.viewed(slice(None))
    nearby = Nearby.of(framing, np.ones(2, dtype=bool), sites)
    left_out = nearby.leave_one_out(sites[-1:])[0]
    assert abs(left_out - sites.y[-1]) < 0.6
    before = nearby.mean(sites.X[-1:])
    nearby.process.sites.y[-1] += 100
    assert nearby.leave_one_out(sites[-1:])[0] == left_out
    assert nearby.mean(sites.X[-1:]) > before + 1


@pytest.mark.parametrize("side", [1, -1])
def test_a_logarithm_straightens_either_tail_and_can_be_undone(side):
    normal = np.random.default_rng(0).normal(size=(500, 1))
    X = 7 + side * np.exp(normal)
    logarithm = Logarithm.best(X, normal_log_likelihood)
    assert side * np.corrcoef(logarithm.apply(X).T, normal.T)[0, 1] > 0.99
    anywhere = np.linspace(-100, 100, 11)[:, None]
    assert_allclose(logarithm.restore(logarithm.apply(anywhere)), anywhere, atol=1e-9)


def test_a_warped_normal_has_the_log_normal_moments():
    warp = TargetWarp.of(np.array([1.0, 1e6]), Logarithm(np.ones(1), np.ones(1)), margin=1)
    mean, variance = warp.apply(np.exp([5.0])), 0.25 / warp.scaling.scale**2
    truth = lognorm(0.5, scale=np.exp(5))
    assert_allclose(warp.mean(mean, variance), truth.mean(), rtol=1e-6)
    assert_allclose(warp.variance(mean, np.array([variance])), truth.var(), rtol=1e-4)


def test_weights_follow_precision_and_intervals_are_widened_to_cover():
    rng, n = np.random.default_rng(0), 20_000
    y, warp = rng.normal(size=n), TargetWarp.of(np.array([-1.0, 1.0]), Logarithm.straight(), 99)
    shared = rng.normal(size=n)

    def candidate(name, errors):
        return Candidate.of(name, warp, (), (y + errors, np.full(n, 0.25)))

    Z = rng.random((n, 3, 1))
    independent = [candidate(str(s), s * rng.normal(size=n)) for s in (1, 2, 30)]
    assert_allclose(Average.of(independent, Z, y, 0).weights, [0.8, 0.2], atol=0.02)
    assert Average.of([candidate("one", shared)], Z, y, 0).widening == pytest.approx(4, rel=0.1)
