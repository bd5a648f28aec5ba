"""The stack's members, beside answers that are reached in another way."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as theirs

from bench_scratch.auto import blends
from bench_scratch.auto.blends import Blend
from bench_scratch.auto.features import PLAIN, RANKED, FeatureMap, block, in_form
from bench_scratch.gp.kernels import Cosines, Laplacian, Linear, Matern
from bench_scratch.sites import Sites

ON_PLAIN, ON_RANKS = in_form(PLAIN, np.ones(2)), in_form(RANKED, np.ones(2))
KERNELS = [Matern(1.5, ON_PLAIN), Laplacian(ON_RANKS)]
BLEND = Blend([Linear(0.3 * ON_PLAIN), Cosines(0.1 * ON_RANKS)], KERNELS, np.array([0.5, 0.2]), 0.3)


def mapped(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    y = np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + 0.2 * rng.normal(size=n)
    return Sites.unmerged(FeatureMap.of(X).apply(X), y)


def matrix(blend, Z):
    of_bases = sum(basis.functions(Z) @ basis.functions(Z).T for basis in blend.bases)
    of_kernels = sum(v * k.gram(Z) for v, k in zip(blend.variances, blend.kernels, strict=True))
    return 1 + of_bases + of_kernels + blend.noise * np.eye(len(Z))


def test_an_exact_posterior_is_scikit_learns():
    sites, new = mapped(60)[:50], mapped(60).X[50:]
    smooth = Matern(1.5, in_form(PLAIN, np.array([4, 0.25])))
    blend = Blend([Linear(ON_PLAIN)], [smooth], np.array([2.0]), 0.3)
    kernel = theirs.DotProduct(1) + 2 * theirs.Matern([0.5, 2], nu=1.5) + theirs.WhiteKernel(0.3)
    peer = GaussianProcessRegressor(kernel, optimizer=None).fit(block(sites.X, PLAIN), sites.y)
    mean, std = peer.predict(block(new, PLAIN), return_std=True)
    ours = blend.condition(sites)[0].predict(new)
    assert_allclose([ours.mean, ours.variance], [mean, std**2], rtol=1e-6)


def test_the_rough_kernel_is_a_product_of_exponentials():
    Z = mapped(20).X
    factors = [theirs.Matern(nu=0.5)(column[:, None]) for column in block(Z, RANKED).T]
    assert_allclose(Laplacian(ON_RANKS).gram(Z), np.prod(factors, axis=0))


def test_leaving_a_site_out_equals_a_fit_without_it():
    sites = mapped(30)
    held_out, without = BLEND.condition(sites)[1], BLEND.condition(sites[1:])[0]
    assert_allclose(without.predict(sites.X[:1]), np.array(held_out)[:, :1])


def test_a_stray_site_barely_moves_the_posterior():
    sites = mapped(80)
    spoilt = replace(sites, y=sites.y + 30 * np.eye(80)[0])
    clean, robust = (
        BLEND.condition(BLEND.with_strays(some))[0].mean(sites.X) for some in (sites, spoilt)
    )
    textbook = spoilt.y - BLEND.noise * np.linalg.solve(matrix(BLEND, sites.X), spoilt.y)
    assert np.abs(robust - clean).max() < 0.2 < 3 < np.abs(textbook - clean).max()


def test_projecting_on_every_site_is_exact(monkeypatch):
    monkeypatch.setattr(blends, "REFINING_STEPS", 0)
    sites, new = mapped(50)[:40], mapped(50).X[40:]
    exact, held_out, _ = BLEND.condition(sites)
    projected, last_held_out, _ = BLEND.project(sites, points=40, count=10)
    assert_allclose(projected.predict(new), exact.predict(new), atol=1e-6)
    assert_allclose(projected.mean(new), exact.mean(new), atol=1e-6)
    assert_allclose(last_held_out, np.array(held_out)[:, -10:], atol=1e-6)


def test_the_learned_variances_nearly_maximise_the_evidence():
    sites = mapped(80)

    def loss(blend):
        return -multivariate_normal.logpdf(sites.y, cov=matrix(blend, sites.X))

    def at_logs(logs):
        return loss(Blend([], KERNELS, np.exp(logs[:2]), np.exp(logs[2])))

    best = minimize(at_logs, np.zeros(3), bounds=[(-12, 5)] * 3)
    assert loss(Blend.learned([], KERNELS, sites)) < best.fun + 1
