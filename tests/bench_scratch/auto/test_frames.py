"""Categories and missing values, as they come in a DataFrame."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_scratch import AutoRegressor
from bench_scratch.auto.frames import Encoder

NOISE = 0.3


def table(n, seed):
    """A gap in `size` is itself telling, and `noise` and `shop` are not."""
    rng = np.random.default_rng(seed)
    size, colour, shop = rng.normal(size=n), rng.integers(3, size=n), rng.integers(50, size=n)
    gap = rng.random(n) < 0.2
    X = pd.DataFrame(
        {
            "size": np.where(gap, np.nan, size),
            "colour": np.array(["red", "green", "blue"])[colour],
            "shop": pd.Categorical(shop),
            "noise": pd.array(rng.integers(9, size=n), "Int64"),
        }
    )
    return X, np.where(gap, 3, size) + np.array([0, 4, 1])[colour] + NOISE * rng.normal(size=n)


@cache
def fitted():
    return AutoRegressor().fit(*table(150, 0))


def test_categories_and_gaps_are_learned():
    model, (X, y) = fitted(), table(500, 1)
    assert np.std(model.predict(X) - y) < 1.2 * NOISE
    assert model.feature_names_in_.tolist() == X.columns.tolist()
    assert model.relevance_[:2].min() > 5 * model.relevance_[2:].max()


def test_a_level_is_known_by_its_value_whatever_its_type_and_after_saving():
    X, (description, arrays) = table(20, 1)[0], fitted().to_state()
    same = AutoRegressor.from_state(json.loads(json.dumps(description)), arrays)
    retyped = X.astype(
        {"colour": pd.CategoricalDtype(["red", "x", "green", "blue"]), "shop": float}
    )
    assert_array_equal(same.predict(retyped, True), fitted().predict(X, True))


@pytest.mark.parametrize("colour", ["pink", None])
def test_what_was_never_seen_widens_the_interval(colour):
    X, y = table(200, 1)
    low, high = fitted().predict_distribution(X.assign(colour=colour)).interval(0.95)
    assert np.mean((low < y) & (y < high)) > 0.9


def test_many_levels_are_encoded_without_a_rows_own_target():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(200, size=(2000, 1)).astype(float), rng.normal(size=200)
    levels, noise = [list(map(str, range(200)))], rng.normal(size=2000)
    assert abs(np.corrcoef(Encoder.fit_transform(codes, noise, levels)[1].T, noise)[0, 1]) < 0.08
    encoder, _ = Encoder.fit_transform(codes, effects[codes[:, 0].astype(int)] + noise / 9, levels)
    assert_allclose(encoder.apply(np.arange(200.0)[:, None])[:, 0], effects, atol=0.2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(size="large"), "'size' must hold numbers"),
        (lambda X: X.assign(size=np.inf), "infinity at row 0, column 0"),
        (lambda X: X.drop(columns="shop"), "shop"),
        (lambda X: X[:0], "no rows"),
        (lambda X: np.zeros(X.shape), "DataFrame with categories"),
    ],
)
def test_other_columns_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        fitted().predict(change(table(5, 1)[0]))


def test_dates_are_refused_by_name():
    X, y = table(10, 0)
    with pytest.raises(ValueError, match="'day'"):
        AutoRegressor().fit(X.assign(day=pd.date_range("2020", periods=10)), y)
