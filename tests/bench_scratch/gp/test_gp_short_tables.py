"""Short tables, whose held-out rows cannot show that the wrong features were chosen."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from bench_scratch import GPRegressor, MAPRegressor
from bench_scratch.gp.intervals import LINE_VARIANCE, Line
from bench_scratch.sites import Sites

pytestmark = pytest.mark.filterwarnings("error")
NEW_ROWS = 300


def collinear_columns_that_part(rng):
    X = rng.normal(size=(40 + NEW_ROWS, 1)) + 0.05 * rng.normal(size=(40 + NEW_ROWS, 20))
    X[40:] += rng.normal(size=(NEW_ROWS, 20))
    return X, X.mean(axis=1) + 0.1 * rng.normal(size=len(X))


def far_out_in_faint_columns(rng):
    X = rng.normal(size=(50 + NEW_ROWS, 12))
    X[50:, 1:] *= 10
    return X, X[:, 0] + 0.04 * X[:, 1:].sum(axis=1) + 0.3 * rng.normal(size=len(X))


def rare_indicators(rng):
    flags = rng.random((40 + NEW_ROWS, 30)) < 0.02
    x = rng.normal(size=len(flags))
    y = np.sin(2 * x) + flags @ rng.normal(0, 0.15, 30) + 0.05 * rng.normal(size=len(x))
    return np.column_stack([x, flags]), y


def holidays_that_the_training_rows_lack(rng):
    workday = rng.random(40 + NEW_ROWS) < 0.7
    X = workday[:, None] + 0.2 * rng.normal(size=(len(workday), 40))
    workday[40::30] = False
    return X, workday + 0.04 * rng.normal(size=len(X))


def process_measurements(rng):
    """Correlated and heavy-tailed, with a few wild values and heavy-tailed noise."""
    causes = rng.standard_t(4, (120 + NEW_ROWS, 6))
    X = causes @ rng.normal(size=(6, 50)) + 0.3 * rng.standard_t(3, (len(causes), 50))
    wild = rng.random(X.shape) < 0.004
    X[wild] += rng.normal(0, 100, wild.sum())
    return X, causes[:, 0] + np.tanh(causes[:, 1]) + 0.3 * rng.standard_t(3, len(X))


def nlpd(model, X, y):
    model.fit(X[:-NEW_ROWS], y[:-NEW_ROWS])
    return -norm.logpdf(y[-NEW_ROWS:], *model.predict(X[-NEW_ROWS:], return_std=True)).mean()


@pytest.mark.parametrize(
    "table",
    [
        collinear_columns_that_part,
        far_out_in_faint_columns,
        rare_indicators,
        holidays_that_the_training_rows_lack,
        process_measurements,
    ],
)
def test_nlpd_is_within_a_nat_of_a_linear_models(table):
    draws = [table(np.random.default_rng(seed)) for seed in range(100, 108)]
    assert max(nlpd(GPRegressor(), *d) - nlpd(MAPRegressor(), *d) for d in draws) < 1


@pytest.mark.parametrize("m", [5, 40], ids=["tall", "wide"])
def test_the_line_is_a_ridge_regression_weighed_by_its_held_out_errors(m):
    rng = np.random.default_rng(100)
    X, y = rng.normal(size=(20, m)), rng.normal(size=20)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y + 3
    line = Line.of(Sites.of(X, y), errors=np.full(20, 0.5), typical=0.6, spread=2.0)
    ridge = Ridge(m * 0.6 / (2.0 * LINE_VARIANCE))
    np.testing.assert_allclose(X @ line.slopes + line.intercept, ridge.fit(X, y).predict(X))
    line_error = np.mean((y - cross_val_predict(ridge, X, y, cv=LeaveOneOut())) ** 2)
    assert line.share == pytest.approx(0.25 / (0.25 + line_error))


def test_a_wild_value_in_a_switched_off_feature_widens_the_interval_within_bounds():
    rng = np.random.default_rng(100)
    X = rng.normal(size=(40, 10))
    model = GPRegressor().fit(X, X[:, 0] + 0.3 * rng.normal(size=40))
    rows = np.zeros((2, 10))
    rows[1, model.relevance_.argmin()] = 1e200
    mean, std = model.predict(rows, return_std=True)
    assert mean[0] == mean[1]
    assert 3 * std[0] < std[1] < 10
