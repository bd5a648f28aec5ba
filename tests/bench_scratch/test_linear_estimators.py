"""What MAP regression and linear ARD both promise: scikit-learn's contract, and awkward data."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from bench_scratch import ARDRegressor, MAPRegressor
from bench_scratch.map.variants import BlasLevel3, LapackSVD

both = pytest.mark.parametrize("estimator", [MAPRegressor, ARDRegressor])
shapes = pytest.mark.parametrize("shape", [(100, 5), (400, 200), (60, 200)], ids=str)


def sum_of_two(rows=100, columns=5, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + X[:, 1] + noise * rng.normal(size=rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        ARDRegressor(),
        MAPRegressor(),
        MAPRegressor(basis="polynomial", degree=2, fit_intercept=False),
        BlasLevel3(),
        LapackSVD(basis="gaussian"),
    ],
    ids=repr,
)
def test_scikit_learn_accepts_it(model):
    known = {"check_sample_weight_equivalence_on_dense_data": "weights are precisions, not counts"}
    checks = check_estimator(model, expected_failed_checks=known)
    assert "failed" not in {check["status"] for check in checks}


@both
@shapes
def test_a_pickle_keeps_the_covariance_that_was_not_yet_computed(estimator, shape):
    X, y = sum_of_two(*shape)
    model = estimator().fit(X, y)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X, True), model.predict(X, True))


@both
def test_in_a_pipeline_and_a_grid_search(estimator):
    X, y = sum_of_two()
    pipeline = make_pipeline(StandardScaler(), estimator())
    parameter = f"{estimator.__name__.lower()}__fit_intercept"
    search = GridSearchCV(pipeline, {parameter: [False, True]}).fit(X, y + 5)
    assert search.best_params_[parameter]
    assert search.best_score_ > 0.98


@both
def test_a_bad_parameter_is_refused_every_time(estimator):
    model = estimator().fit(*sum_of_two()).set_params(fit_intercept="yes")
    for _ in range(2):
        with pytest.raises(ValueError, match="fit_intercept"):
            model.fit(*sum_of_two())


@both
@shapes
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_the_data_is_neither_changed_nor_kept(estimator, shape, fit_intercept):
    X, y = sum_of_two(*shape)
    rows, targets = X.copy(), y.copy()
    model = estimator(fit_intercept=fit_intercept).fit(rows, targets)
    assert_array_equal(rows, X)
    assert_array_equal(targets, y)
    rows[:] = targets[:] = np.nan
    assert_allclose(model.predict(X, True), clone(model).fit(X, y).predict(X, True))


@both
@shapes
@pytest.mark.parametrize("order", ["C", "F"])
def test_nan_is_located_in_fit_and_in_predict(estimator, shape, order):
    X, y = sum_of_two(*shape)
    model, spoilt = estimator().fit(X, y), np.array(X, order=order)
    spoilt[7, 3] = np.nan
    for call in (lambda: model.predict(spoilt), lambda: model.fit(spoilt, y)):
        with pytest.raises(ValueError, match="X contains NaN at row 7, column 3"):
            call()


@both
@shapes
@pytest.mark.parametrize("value", [0.0, 0.1, -3e9])
def test_a_constant_target_is_predicted(estimator, shape, value):
    X, _ = sum_of_two(*shape)
    mean, deviation = estimator().fit(X, np.full(len(X), value)).predict(X + 1, True)
    assert_array_equal(mean, value)
    assert (deviation > 0).all()
    assert (deviation < 1e-5).all()


@both
@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize("columns", [5, 200])
def test_constant_repeated_and_collinear_columns_and_repeated_rows(estimator, noise, columns):
    def widened(X):
        return np.column_stack([X, np.full(len(X), 0.1), X[:, 0], X[:, 1] - 2 * X[:, 2]])

    X, y = sum_of_two(500, columns, noise)
    model = estimator().fit(np.vstack([widened(X), widened(X[:20])]), np.append(y, y[:20]))
    X_test, y_test = sum_of_two(500, columns, 0.0, seed=1)
    mean, deviation = model.predict(widened(X_test), True)
    assert np.std(mean - y_test) < noise + 1e-8
    assert model.coef_[columns] == 0
    assert_allclose(np.median(deviation), noise, rtol=0.35, atol=1e-5)


@both
def test_only_constant_columns_give_the_mean(estimator):
    y = np.arange(6.0)
    mean, deviation = estimator().fit(np.full((6, 2), 0.3), y).predict(np.full((1, 2), 0.3), True)
    assert_allclose(mean, 2.5)
    assert_allclose(deviation, y.std(ddof=1) * np.sqrt((1 + 1 / 6) * 5 / 3))  # Student's t, ν = 5


@both
@pytest.mark.parametrize("columns", [1, 3])
def test_two_rows(estimator, columns):
    X = np.arange(2.0 * columns).reshape(2, columns)
    mean, deviation = estimator().fit(X, [1.0, 3.0]).predict(X, True)
    assert (np.abs(mean - 2) <= 1 + 1e-9).all()
    assert np.isfinite(deviation).all()


@both
@pytest.mark.parametrize(
    "convert",
    [np.float32, np.int64, pd.DataFrame, np.ndarray.tolist, lambda X: X.repeat(2, axis=1)[:, ::2]],
)
def test_other_containers_give_the_same_answer(estimator, convert):
    X, y = (np.round(100 * values) for values in sum_of_two())
    found = estimator().fit(convert(X), y.astype(int)).predict(convert(X))
    assert_allclose(found, estimator().fit(X, y).predict(X))


@both
@pytest.mark.parametrize("origin", [1e6, 1e13])
def test_far_from_the_origin_the_deviation_is_least_among_the_data(estimator, origin):
    steps = np.arange(-20.0, 21.0)
    y = steps + np.random.default_rng(0).normal(size=len(steps))
    model = estimator().fit(origin + 100 * steps[:, None], y)
    assert_allclose(model.coef_, 0.01, rtol=0.05)
    _, deviation = model.predict(origin + np.array([[0.0], [-5e3], [5e3], [-origin]]), True)
    assert deviation.argmin() == 0
    assert 0.6 < deviation[0] < 1.4


@both
@pytest.mark.parametrize("order", ["C", "F"])
def test_prediction_copies_nothing(estimator, order):
    X, y = sum_of_two(1000, 100)
    model, X = estimator().fit(X, y), np.asarray(X, order=order)
    X.flags.writeable = False
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 20


@both
@pytest.mark.parametrize(
    ("rows", "columns", "relevant", "size"),
    [(100, 10, 3, 1), (200, 50, 50, 1), (200, 50, 50, 0.1), (100, 300, 5, 1), (100, 200, 200, 1)],
)
def test_intervals_cover_95_percent(estimator, rows, columns, relevant, size):
    covered = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows + 300, columns))
        y = X[:, :relevant] @ rng.normal(0, size, relevant) + rng.normal(size=len(X))
        mean, deviation = estimator().fit(X[:rows], y[:rows]).predict(X[rows:], True)
        covered.append(np.abs(y[rows:] - mean) < 1.96 * deviation)
    assert 0.92 <= np.mean(covered) <= 0.98


@both
@pytest.mark.parametrize("shape", [(40, 80), (100, 200), (60, 5), (400, 3)], ids=str)
@pytest.mark.parametrize("copies", ["two", "uneven"])
@pytest.mark.parametrize("indicators", [False, True])
def test_copied_rows_count_once(estimator, shape, copies, indicators):
    X, y = sum_of_two(*shape, noise=1.0)
    if indicators:
        X = (X > 0.5).astype(float)
    counts = 2 if copies == "two" else np.random.default_rng(0).integers(1, 5, len(y))
    once, again = estimator().fit(X, y), estimator().fit(X.repeat(counts, 0), y.repeat(counts))
    if copies == "two" or len(np.unique(X, axis=0)) == len(X):
        assert_allclose(again.predict(X, True), once.predict(X, True))
    else:  # Uneven copies of replicates cannot be told from further replicates.
        assert_allclose(again.predict(X, True), once.predict(X, True), atol=0.5)


@both
@pytest.mark.parametrize("share", [0.005, 0.01, 0.03])
def test_copied_rows_of_rare_indicators_count_once(estimator, share):
    rng = np.random.default_rng(0)
    X = (rng.random((100, 200)) < share).astype(float)
    y = 2 * X[:, :20].sum(axis=1) + rng.normal(size=100)
    once, twice = estimator().fit(X, y), estimator().fit(X.repeat(2, axis=0), y.repeat(2))
    assert_allclose(twice.predict(X, True), once.predict(X, True))


def test_with_a_weight_for_each_row_both_give_a_like_density():
    rng, scores = np.random.default_rng(0), {MAPRegressor: [], ARDRegressor: []}
    for _ in range(40):
        X = rng.normal(size=(110, 9))
        y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=len(X))
        for estimator, nlpds in scores.items():
            predictive = norm(*estimator().fit(X[:10], y[:10]).predict(X[10:], True))
            nlpds.append(-predictive.logpdf(y[10:]).mean())
    assert np.mean(scores[MAPRegressor]) == pytest.approx(np.mean(scores[ARDRegressor]), abs=0.3)


def test_given_precisions_count_every_row_as_ridge_does():
    X, y = sum_of_two(20, 30)
    twice = MAPRegressor(2.0, 1.0).fit(X.repeat(2, axis=0), y.repeat(2))
    assert_allclose(twice.coef_, MAPRegressor(1.0, 1.0).fit(X, y).coef_)
