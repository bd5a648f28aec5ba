"""MAP regression beside scikit-learn and beside the bare BLAS and LAPACK calls."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import blas, lapack
from sklearn.linear_model import BayesianRidge, Ridge

from bench_scratch import MAPRegressor
from bench_scratch.map.solvers import SOLVERS

large = pytest.mark.parametrize(("rows", "columns"), [(10_000, 100), (200_000, 50), (5000, 1000)])


def regression(rows, columns, order="C"):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.normal(size=(rows, columns)), order=order)
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def bare_ridge(X, y):
    """`syrk`, `gemv` and `posv`, with no copy, no check and no intercept."""
    view, transpose = (X, True) if X.flags.f_contiguous else (X.T, False)
    gram = blas.dsyrk(1.0, view, trans=transpose, lower=True)
    gram.flat[:: len(gram) + 1] += 1.0
    cross = blas.dgemv(1.0, view, y, trans=transpose)
    return lapack.dposv(gram, cross, lower=True, overwrite_a=True)[1]


def given_precisions(side_by_side, name, X, y):
    ridge = Ridge(1.0).fit(X, y)
    np.testing.assert_allclose(MAPRegressor(1.0, 1.0).fit(X, y).coef_, ridge.coef_, atol=1e-9)
    return side_by_side(
        name,
        rounds=41,
        ours=lambda: MAPRegressor(1.0, 1.0).fit(X, y),
        peer=lambda: Ridge(1.0).fit(X, y),
        floor=lambda: bare_ridge(X, y),
    )


@large
@pytest.mark.parametrize("order", ["C", "F"])
def test_given_precisions(side_by_side, target, rows, columns, order):
    name = f"map fit {rows} × {columns}, {order} order"
    seconds = given_precisions(side_by_side, name, *regression(rows, columns, order))
    target(f"{name}: time / bare BLAS", seconds["ours"] / seconds["floor"], at_most=1.25)
    target(f"{name}: time / Ridge", seconds["ours"] / seconds["peer"], at_most=1.05)


@pytest.mark.parametrize("order", ["C", "F"])
def test_given_precisions_far_from_the_origin(side_by_side, target, order):
    """Here the rows must be centred first, which the floor does not do."""
    X, y = regression(10_000, 100, order)
    name = f"map fit 10000 × 100, {order} order, mean 100"
    seconds = given_precisions(side_by_side, name, X + 100, y)
    target(f"{name}: time / bare BLAS", seconds["ours"] / seconds["floor"])
    target(f"{name}: time / Ridge", seconds["ours"] / seconds["peer"], at_most=1.05)


def test_given_precisions_on_small_data(side_by_side, target):
    seconds = given_precisions(side_by_side, "map fit 100 × 10", *regression(100, 10))
    target("map fit 100 × 10: speed-up on Ridge", seconds["peer"] / seconds["ours"], at_least=2)


@large
def test_learned_precisions(side_by_side, target, rows, columns):
    X, y = regression(rows, columns)
    ours, peer, name = MAPRegressor(), BayesianRidge(), f"map learning {rows} × {columns}"
    seconds = side_by_side(
        name,
        seconds=3.0,
        # With a first deviation, since ours computes its covariance only then.
        ours=lambda: ours.fit(X, y).predict(X[:1], return_std=True),
        peer=lambda: peer.fit(X, y).predict(X[:1], return_std=True),
        floor=lambda: bare_ridge(X, y),
    )
    difference = np.linalg.norm(ours.coef_ - peer.coef_) / np.linalg.norm(peer.coef_)
    target(f"{name}: speed-up on BayesianRidge", seconds["peer"] / seconds["ours"], at_least=4)
    target(f"{name}: relative difference in weights", difference, at_most=1e-6)


def test_solver_variants(side_by_side, target):
    X, y = regression(10_000, 100)
    fits = {name: partial(MAPRegressor(1.0, 1.0, solver=name).fit, X, y) for name in SOLVERS}
    seconds = side_by_side("map solvers 10000 × 100", floor=lambda: bare_ridge(X, y), **fits)
    for name in SOLVERS:
        target(f"map-{name} 10000 × 100: time / bare BLAS", seconds[name] / seconds["floor"])


@pytest.mark.parametrize("order", ["C", "F"])
def test_plain_prediction(side_by_side, target, order):
    X, y = regression(1024, 1000, order)
    model, name = MAPRegressor(1.0, 1.0).fit(X, y), f"map predict 1024 × 1000, {order} order"
    seconds = side_by_side(name, ours=lambda: model.predict(X), floor=lambda: X @ model.coef_)
    target(f"{name}: time / gemv", seconds["ours"] / seconds["floor"], at_most=1.5)
