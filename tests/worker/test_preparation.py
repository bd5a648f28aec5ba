import numpy as np
from sklearn.preprocessing import StandardScaler

from bench.contracts import Feature
from bench.worker.data.preparation import Preparation

nan = np.nan


def test_standardising_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X, new = rng.normal(1e6, 3, (2, 30, 3))
    X[:, 2] = 0.1
    preparation = Preparation([Feature(name) for name in "abc"], X, X[:, 0], True)
    expected = StandardScaler().fit(X).transform(new)
    np.testing.assert_allclose(preparation.transform(new), expected, atol=1e-8)
    assert not preparation.transform(X)[:, 2].any()


def test_imputing_encoding_and_range():
    features = [
        Feature("x"),
        Feature("colour", ["red", "green", "blue", "pink"]),
        Feature("on", "ny"),
    ]
    X = np.array([[1, 0, 0], [2, 1, 1], [9, 1, 1], [nan, 2, nan]])
    preparation = Preparation(features, X, np.arange(4.0), False)
    names = ["x", "colour = red", "colour = green", "colour = blue", "on = y"]
    assert preparation.column_names() == names
    new = np.array([[nan, 2, 0], [5, 3, nan], [10, nan, 1]])
    assert preparation.transform(new).tolist() == [
        [2, 0, 0, 1, 0],
        [5, 0, 1, 0, 1],
        [10, 0, 1, 0, 1],
    ]
    assert list(preparation.inside(new)) == [True, False, False]
