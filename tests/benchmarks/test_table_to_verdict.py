"""From `run TABLE` to its verdict and report, with default settings and an empty store."""

import time

import numpy as np
import pandas as pd
import pytest

import bench

ROWS, COLUMNS = 1_000_000, 20


def few_columns_matter(X):
    return 2 * X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2] * X[:, 3]


def every_column_matters(X):
    """The worst case for a search for neighbours."""
    return np.tanh(X).sum(axis=1)


def skewed(X):
    """On a curved scale, a model without deviations is fitted twice."""
    return few_columns_matter(X) / 2


def timed_run(project, path):
    started = time.perf_counter()
    done = project.cli("run", path, "--target", "-1", "--out", "out")
    seconds = time.perf_counter() - started
    assert done.returncode == 0, done.stdout + done.stderr
    run = bench.load("out")
    assert set(run.results["status"]) == {"ok"}
    return seconds, run


@pytest.mark.parametrize(("table", "limit"), [("concrete", 30), ("power-plant", 60)])
def test_a_public_table(project, public_data, target, table, limit):
    seconds, _ = timed_run(project, public_data / f"uci/{table}.csv")
    target(f"{table}.csv to its verdict: seconds", seconds, at_most=limit)


@pytest.mark.parametrize(
    ("function", "relevant"), [(few_columns_matter, 4), (every_column_matters, 20), (skewed, 4)]
)
def test_a_million_rows(project, target, function, relevant):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, COLUMNS)).round(4)
    y = function(X) + rng.normal(0, 0.5, ROWS)
    table = pd.DataFrame(X).add_prefix("x").assign(y=np.exp(y) if function is skewed else y)
    table.to_csv("long.csv", index=False)
    seconds, run = timed_run(project, "long.csv")
    name = function.__name__.replace("_", " ")
    target(f"1,000,000 × 20, {name}, to its verdict: seconds", seconds, at_most=180)
    best = run.results.groupby("regressor")["rmse"].mean().idxmin()
    found = run.features[run.features["regressor"].eq(best) & run.features["verdict"].eq("matters")]
    assert set(found["feature"]) >= set(table.columns[:relevant])
