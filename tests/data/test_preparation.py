import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from bench.contracts import Feature
from bench.data.preparation import prepare

nan = np.nan


def test_standardising_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X, new = rng.normal(1e6, 3, (2, 30, 3))
    X[:, 2] = 0.1
    preparation = prepare([Feature(name) for name in "abc"], X, X[:, 0], True)
    expected = StandardScaler().fit(X).transform(new)
    np.testing.assert_allclose(preparation.encoder.encode(new), expected, atol=1e-8)
    assert not preparation.encoder.encode(X)[:, 2].any()


def test_imputing_encoding_and_range():
    colour = Feature("colour", ["red", "green", "blue", "pink"])
    features = [Feature("x"), colour, Feature("on", ["yes"]), Feature("z")]
    X = np.array([[1, 0, 0, 1], [nan, 1, 0, 2], [9, 1, nan, 3], [nan, 2, nan, 7]])
    preparation = prepare(features, X, np.arange(4.0), False)
    colours = ["colour = red", "colour = green", "colour = blue"]
    assert [name for each in preparation.encoder.features for name in each.column_names] == [
        "x",
        "x is missing",
        *colours,
        "on = (blank)",
        "z",
    ]
    new = np.array([[nan, 2, 0, 2], [5, 3, nan, 2], [10, nan, 0, nan]])
    assert preparation.encoder.encode(new).tolist() == [
        [5, 1, 0, 0, 1, 0, 2],
        [5, 0, 0.25, 0.5, 0.25, 1, 2],
        [10, 0, 0.25, 0.5, 0.25, 0, 2.5],
    ]
    assert list(preparation.encoder.inside(new)) == [True, False, False]


@pytest.mark.parametrize("standardize", [True, False])
def test_a_column_of_rounding_error_is_constant(standardize):
    X = 100 + 3e-14 * np.random.default_rng(0).normal(size=(50, 1))
    preparation = prepare([Feature("total")], X, np.arange(50.0), standardize)
    seen = np.vstack([preparation.X, preparation.encoder.encode(np.array([[99.99]]))])
    assert np.ptp(X) > 0
    assert np.ptp(seen) == 0


def shops(rng, effects, rows_each):
    shop = rng.permutation(np.repeat(np.arange(len(effects)), rows_each))
    x = rng.normal(size=len(shop))
    y = 3 * x + effects[shop] + rng.normal(0, 0.5, len(shop))
    features = [Feature("x"), Feature("shop", [f"s{k}" for k in range(len(effects))])]
    return features, np.column_stack([x, shop]), y


def test_hundreds_of_levels_become_one_column_that_keeps_their_effects():
    rng = np.random.default_rng(0)
    effects = rng.normal(size=201)
    features, X, y = shops(rng, effects, 40)
    _, X_new, y_new = shops(rng, effects, 10)
    preparation = prepare(features, X, y, True)
    assert preparation.X.shape == (len(y), 2)
    model = LinearRegression().fit(preparation.X, y)
    assert np.std(y_new - model.predict(preparation.encoder.encode(X_new))) < 0.52


@pytest.mark.parametrize("copies", [1, 3])
def test_no_training_row_shows_a_model_its_own_target(copies):
    rng = np.random.default_rng(0)
    features, X, _ = shops(rng, np.zeros(300), 3)
    units = np.repeat(np.arange(len(X)), copies)
    X, y = X[units], rng.normal(size=len(X))[units]
    preparation = prepare(features, X, y, True, units)
    assert np.corrcoef(preparation.encoder.encode(X)[:, 1], y)[0, 1] > 0.4
    assert abs(np.corrcoef(preparation.X[:, 1], y)[0, 1]) < 0.12
