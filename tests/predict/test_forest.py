"""scikit-learn's trees, saved as plain arrays."""

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, StandardScaler

import bench
from bench.tabular.model.forest import as_forest

from .homes import homes


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(),
        ensemble.ExtraTreesRegressor(7),
        ensemble.RandomForestRegressor(7),
        ensemble.HistGradientBoostingRegressor(max_iter=9),
        ensemble.HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=500),
    ],
)
def test_plain_trees_give_scikit_learns_predictions_to_the_last_digit(model):
    X = np.random.default_rng(0).normal(size=(6000, 4)).round(1)
    model.fit(X[:300], X[:300, 0] * X[:300, 1])
    for rows in (X, X[:1], X + 0.05):  # the last lie on thresholds
        assert np.array_equal(as_forest(model).predict(rows), model.predict(rows))


@pytest.mark.parametrize(
    "model",
    [ensemble.ExtraTreesRegressor(7), ensemble.HistGradientBoostingRegressor(loss="poisson")],
)
def test_plain_trees_follow_missing_values_and_links(model):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((900, 3)) < 0.2, np.nan, rng.normal(size=(900, 3)))
    model.fit(X[:300], rng.poisson(np.exp(np.nan_to_num(X[:300, 0], nan=2))))
    assert as_forest(model).predict(X) == pytest.approx(model.predict(X), rel=1e-12)


def test_trees_in_a_pipeline_need_no_trust_unless_they_split_on_categories(project, warm, new):
    regressors = {
        "piped": make_pipeline(StandardScaler(), ensemble.RandomForestRegressor(3)),
        "levels": make_pipeline(
            Binarizer(),
            ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=[1]),
        ),
    }
    run = bench.run(homes(60), target="price", missing="-999", regressors=regressors, report=False)
    expected = bench.export(run, "m.model", regressor="piped").predict(new)
    assert list(bench.load_model("m.model").predict(new)) == list(expected)
    with pytest.warns(UserWarning, match="split on categories.*--trust"):
        bench.export(run, "m.model", regressor="levels")
