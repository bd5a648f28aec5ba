import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

from bench_scratch.inputs import Scaling, prediction_data, training_data

X = np.random.default_rng(0).normal(size=(30, 3))
y = X.sum(axis=1)


@pytest.mark.parametrize("order", ["C", "F"])
def test_plain_arrays_are_not_copied(order):
    estimator, given = LinearRegression(), np.asarray(X, order=order)
    assert training_data(estimator, given, y)[0] is given
    assert prediction_data(estimator, given) is given


def test_refitting_on_an_array_forgets_column_names():
    estimator = LinearRegression()
    training_data(estimator, pd.DataFrame(X, columns=list("abc")), pd.Series(y))
    assert list(estimator.feature_names_in_) == list("abc")
    training_data(estimator, X, y)
    assert not hasattr(estimator, "feature_names_in_")


@pytest.mark.parametrize(("value", "kind"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_a_bad_value_is_located(value, kind, container):
    spoilt = X.copy()
    spoilt[4, 2] = value
    with pytest.raises(ValueError, match=f"X contains {kind} at row 4, column 2"):
        training_data(LinearRegression(), container(spoilt), y)


@pytest.mark.parametrize("scale", [1e-200, 1e-8, 1.0, 1e8, 1e200])
@pytest.mark.parametrize("shift", [0.0, 1e6])
def test_standardising_ignores_units(scale, shift):
    moved = (X + shift) * scale
    assert_allclose(Scaling.of(moved).apply(moved), (X - X.mean(0)) / X.std(0), atol=1e-8)


def test_close_values_far_from_the_origin_stay_distinct():
    values = 1e13 + 100.0 * np.arange(5)
    scaling = Scaling.of(values)
    assert_allclose(scaling.apply(values), (np.arange(5) - 2) / np.sqrt(2))
    assert_array_equal(scaling.restore(scaling.apply(values)), values)


def test_constant_columns_map_to_zero():
    columns = np.array([[0.1, 0.3, 0.0], [0.1, 0.1 + 0.2, 0.0], [0.1, 0.3, 0.0]])
    scaling = Scaling.of(columns)
    assert scaling.constant.all()
    assert not scaling.apply(columns + 5).any()
