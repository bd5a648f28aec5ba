"""The warp, the stack and the calibration, beside answers that are reached in another way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import lognorm

from bench_scratch.calibration import Calibration
from bench_scratch.estimator import Prediction
from bench_scratch.sites import Sites
from bench_scratch.stacking import Candidate, Stack, stack
from bench_scratch.warp import Logarithm, TargetWarp, normal_log_likelihood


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


def with_noise(mean, variance):
    return Prediction(mean, np.zeros(len(mean)), np.full(len(mean), variance))


def test_weights_follow_precision():
    rng, n = np.random.default_rng(0), 20_000
    y, warp = rng.normal(size=n), TargetWarp.of(np.array([-1.0, 1.0]), Logarithm.straight(), 99)
    held_out = {str(s): with_noise(y + s * rng.normal(size=n), 0.25) for s in (1, 2, 30)}
    model, kept = stack([Candidate.of(k, warp, (), v, np.ones(1)) for k, v in held_out.items()], y)
    assert [candidate.name for candidate in kept] == ["1", "2"]
    assert_allclose(model.weights, [0.8, 0.2], atol=0.02)


def test_a_stack_has_the_moments_of_its_mixture():
    parts = [with_noise(np.array([0.0]), 1.0), with_noise(np.array([4.0]), 3.0)]
    mixed = Stack((), np.array([0.75, 0.25])).mixed(parts)
    assert_allclose([mixed.mean, mixed.variance], [[1], [0.75 * 1 + 0.25 * (3 + 16) - 1]])


@pytest.mark.parametrize(("claimed", "calibrated"), [(0.25, 1), (1, 1), (4, 4)])
def test_calibration_widens_to_cover_and_never_narrows(claimed, calibrated):
    rng, n = np.random.default_rng(0), 20_000
    X, y = rng.random((n, 3)), rng.normal(size=n)
    held_out = with_noise(np.zeros(n), claimed)
    calibration = Calibration.of(Sites.of(X, y), held_out, held_out.noise)
    assert_allclose(calibration.variance(X, held_out), calibrated, rtol=0.05)
