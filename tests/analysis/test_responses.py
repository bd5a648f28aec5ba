import numpy as np
import pytest

from bench.analysis.responses import absence, shape
from bench.protocol.details import Response

X = np.linspace(0, 1, 15)


def curves(y, noise, seed=0, x=X, repeats=10):
    rng = np.random.default_rng(seed)
    return [Response(x=list(x), y=y + rng.normal(0, noise, len(x))) for _ in range(repeats)]


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (X, "rises"),
        (-np.exp(3 * X), "falls"),
        (np.tanh(4 * X), "rises, then levels off"),
        (np.exp(-8 * X), "falls, then levels off"),
        (np.sin(np.pi * X), "rises, then falls"),
        ((X - 0.4) ** 2, "falls, then rises"),
        (np.sin(12 * X), "rises and falls several times"),
        (0 * X, "has no clear shape"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 10])
def test_clear_shapes(y, words, repeats):
    assert shape(curves(y, 0.005 * np.ptp(y), repeats=repeats), overlap=0.25) == words


def test_a_plateau_that_wobbles_within_its_scatter_rarely_turns():
    """Splits of one table share its noise, which is twice their own scatter."""
    named = []
    for seed in range(200):
        rng = np.random.default_rng([1, seed])
        wobble = np.interp(X, [0, 0.5, 1], rng.normal(0, 0.1, 3))
        named.append(shape(curves(np.tanh(5 * X) + wobble, 0.05, seed), overlap=0.25))
    assert np.mean([words in ("rises", "rises, then levels off") for words in named]) >= 0.93


def test_repeats_may_have_grids_of_their_own():
    grids = [X, X[1:] - 0.03, X**2]
    assert shape([Response(x=x, y=np.sin(np.pi * x)) for x in grids]) == "rises, then falls"


@pytest.mark.parametrize(
    ("y", "words"),
    [
        ([0, 1, 0, 0, 0, 0], "is highest for b"),
        ([0, 1, 0, 0.99, 0, 0], "is highest for b and d"),
        ([1, 0.99, 0.98, 0.97, 0.96, 0], "is highest for a, b, c and 2 more"),
        ([0, 0, 0, 0, 0, 0], "has no clear shape"),
    ],
)
def test_a_categorys_highest_levels(y, words):
    assert shape(curves(np.array(y), 0.001, x="abcdef"), overlap=0.25) == words


def test_no_curve_has_no_shape():
    assert shape([]) == shape(curves(X * np.nan, 0)) == "has no clear shape"


@pytest.mark.parametrize(("absent", "words"), [(5.0, "is higher"), (-5.0, "is lower"), (None, "")])
def test_absence_is_told_apart_from_the_value(absent, words):
    slight = [Response(X, 0.01 * X, absent)] * 3
    assert absence(slight) == words
    assert shape(slight) == ("has no clear shape" if words else "rises")


def test_a_slope_that_every_split_shows_is_named_though_its_size_varies():
    splits = [Response(X, slope * X) for slope in (0.6, 0.8, 1.0, 1.0, 1.2, 1.4)]
    assert shape(splits, overlap=0.11) == "rises"


def test_a_slope_on_whose_sign_the_splits_differ_is_not():
    splits = [Response(X, slope * X) for slope in (-1.0, -0.5, 0.2, 1.0, 1.2, 1.4)]
    assert shape(splits, overlap=0.11) == "has no clear shape"
