import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bench.contracts import InputError
from bench.data.generated import draw_sample
from bench_datasets import linear, nonlinear

ROWS = 100_000


def sparse_linear(**params):
    return linear.sparse_linear(m=4, correlation=0.5, rng=np.random.default_rng(0), **params)


def drawn(generator):
    """The sample, and the noise of its training rows."""
    sample = draw_sample(replace(generator, n=ROWS, n_test=ROWS, irrelevant=0), 0, 0)
    return sample, sample.y_train - generator.function(sample.X_train)


def t3_cdf(z):
    """Of Student's t with 3 degrees of freedom, scaled to variance 1."""
    return 0.5 + (z / (1 + z**2) + np.arctan(z)) / np.pi


@pytest.mark.parametrize(
    ("shape", "cdf"), [("heavy-tailed", t3_cdf), ("skewed", lambda z: -np.expm1(-z - 1))]
)
def test_each_shape_has_mean_zero_and_the_stated_standard_deviation(shape, cdf):
    generator = nonlinear.friedman1(noise=2.5, noise_shape=shape)
    assert (generator.noise.mean(), generator.noise.std()) == pytest.approx((0, 2.5))
    assert stats.kstest(drawn(generator)[1] / 2.5, cdf).pvalue > 0.01


@pytest.mark.parametrize("shape", ["gaussian", "skewed"])
@pytest.mark.parametrize("dataset", [nonlinear.ishigami, sparse_linear])
def test_noise_grows_by_its_ratio_and_keeps_its_standard_deviation(dataset, shape):
    sample, noise = drawn(dataset(noise=2, noise_ratio=9, noise_shape=shape))
    assert (noise.mean(), noise.std()) == pytest.approx((0, 2), abs=0.03)
    lower, upper = np.array_split(noise[np.argsort(sample.X_train[:, 0])], 2)
    assert upper.std() / lower.std() == pytest.approx(math.sqrt(9), rel=0.03)


def test_noise_grows_no_further_beyond_the_training_range():
    scale = nonlinear.friedman1(noise_ratio=9).noise_scale(np.array([[0.0], [1.0], [5.0]]))
    assert scale / scale[0] == pytest.approx([1, 9, 9])


@pytest.mark.parametrize(
    "dataset", [nonlinear.borehole, nonlinear.friedman3, linear.pure_noise, sparse_linear]
)
def test_a_shift_moves_the_test_rows_alone(dataset):
    (plain, _), (shifted, _) = drawn(dataset()), drawn(dataset(test_shift=0.5))
    assert np.array_equal(plain.y_train, shifted.y_train)
    moves = (shifted.X_test - plain.X_test) / plain.X_train.std(axis=0)
    np.testing.assert_allclose(moves, 0.5, rtol=0.01)


def test_the_share_of_shifted_rows_outside_the_training_range():
    sample, _ = drawn(nonlinear.friedman1(test_shift=0.5))
    outside = (sample.X_test > sample.X_train.max(axis=0)).any(axis=1)
    assert outside.mean() == pytest.approx(1 - (1 - 0.5 / math.sqrt(12)) ** 5, abs=0.005)


def test_the_floors_equal_their_closed_forms(project):
    shapes = {"noise_shape": ["gaussian", "heavy-tailed", "skewed"], "noise_ratio": [1, 9]}
    block = {"use": "equal-sines", "params": {"noise": 2, "n_test": 40_000}, "grid": shapes}
    metrics = ["crps", "nlpd", "coverage95"]
    results = project.run("mean", datasets=[block], metrics=metrics, floor=True).results
    # Half the mean distance of two draws, and the entropy, at a standard deviation of 1.
    crps = [1 / math.sqrt(math.pi), 1.5 / math.pi, 0.5]
    entropy = [math.log(2 * math.pi * math.e) / 2, math.log(8 * math.pi) - 2, 1]
    # The scale is a 9^u, with u uniform and a mean square of 1.
    a = math.sqrt(2 * math.log(9) / 80)
    mean_scales, mean_logarithms = [1, a * 8 / math.log(9)], [0, math.log(3 * a)]
    assert list(results["crps_floor"]) == pytest.approx(
        2 * np.outer(crps, mean_scales).ravel(), rel=0.02
    )
    assert list(results["nlpd_floor"]) == pytest.approx(
        math.log(2) + np.add.outer(entropy, mean_logarithms).ravel(), abs=0.02
    )
    assert list(results["coverage95_floor"]) == pytest.approx([0.95] * 6, abs=0.004)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"noise_shape": "skewd"}, r"noise_shape.*skewed"),
        ({"noise_ratios": 2}, "noise_ratios.*noise_ratio"),
    ],
)
def test_a_suites_mistakes_are_named(project, params, message):
    with pytest.raises(InputError, match=message):
        project.run(datasets=[{"use": "friedman1", "params": params}])


@pytest.mark.parametrize(
    ("params", "setting"),
    [
        ({"noise_ratio": 0.5}, "noise_ratio"),
        ({"noise_ratio": math.inf}, "noise_ratio"),
        ({"test_shift": -1}, "test_shift"),
        ({"noise": 0, "noise_shape": "skewed"}, "noise"),
        ({"noise": 0, "noise_ratio": 2}, "noise"),
    ],
)
def test_bad_values_are_named(params, setting):
    with pytest.raises(InputError, match=f"^`{setting}`"):
        nonlinear.friedman1(**params)
