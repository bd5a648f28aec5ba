import numpy as np
import pandas as pd
import pytest

from bench.analysis.groups import related_features

INDEPENDENT = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 3, shape),
    "binary": lambda rng, shape: rng.integers(0, 2, shape),
    "sparse": lambda rng, shape: (rng.random(shape) < 0.03) * rng.random(shape),
}


@pytest.mark.parametrize("draw", INDEPENDENT.values(), ids=INDEPENDENT)
@pytest.mark.parametrize("shape", [(3, 5), (8, 40), (20, 19), (48, 226), (200, 10), (200, 60)])
def test_independent_columns_are_never_grouped(draw, shape):
    for seed in range(10):
        assert related_features(draw(np.random.default_rng(seed), shape)) == []


@pytest.mark.parametrize("shape", [(60, 8), (60, 1200), (100_000, 8)])
def test_correlated_columns_are_grouped_whatever_their_sign_or_scale(shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[:, -1] = -1e200 * (X[:, 0] + 0.2 * X[:, -1])
    X[:, 3], X[:, 4], X[:, 5] = np.exp(3 * X[:, 2]), X[:, 2], 7.0
    assert related_features(X) == [[0, shape[1] - 1], [2, 3, 4]]


@pytest.mark.parametrize(
    ("rows", "columns", "noise"), [(300, 10, 0), (300, 10, 0.01), (60, 200, 0)]
)
def test_a_recipe_is_one_group(rows, columns, noise):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns))
    X[:, 2:8] = rng.dirichlet(np.full(6, 2), rows) + rng.normal(0, noise, (rows, 6))
    assert related_features(X) == [[2, 3, 4, 5, 6, 7]]


def test_moderate_correlation_is_no_group():
    rng = np.random.default_rng(2)
    assert related_features(rng.normal(size=(5000, 10)) + rng.normal(size=(5000, 1))) == []


@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (2, 3), (10, 0), (10, 1)])
def test_tiny_tables(shape):
    assert related_features(np.random.default_rng(3).normal(size=shape)) == []


@pytest.mark.parametrize(
    ("name", "groups"),
    [("concrete", [[0, 1, 2, 3, 4, 5, 6]]), ("energy", [[0, 1, 2, 3, 4]]), ("kin8nm", [])],
)
def test_public_tables(public_data, name, groups):
    X = pd.read_csv(public_data / "uci" / f"{name}.csv").to_numpy()[:, :-1]
    assert related_features(X) == groups
