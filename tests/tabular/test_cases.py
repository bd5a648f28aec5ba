"""One draw of each. `benchmarks/test_table_faults.py` takes twenty, with the default regressors."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import GammaRegressor, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bench
from bench.cli import execute
from bench.tabular.inspection import evident_bounds

from .cases import CHECKS, features


def run_table(frame, regressors="scratch-ard", **options):
    frame.to_csv("t.csv", index=False)
    return bench.run("t.csv", target="y", regressors=regressors, report=False, **options)


@pytest.mark.parametrize("check", CHECKS)
def test_nothing_is_guessed(project, check):
    assert check(np.random.default_rng(0), run_table)


@pytest.mark.parametrize(
    ("values", "bounds"),
    [
        (np.linspace(3, 99, 200), (None, None)),
        (np.linspace(0, 1, 200), (None, None)),
        (np.repeat(np.arange(5, 101), 3), (None, None)),
        ([0, 0, 0.5, 3, 1], (0, None)),
        ([0, 0, 0, 1, 1], (0, 1)),
        ([40, 70, 90, 100, 100, 100], (None, 100)),
        ([-3, -1, 0, 0], (None, 0)),
        ([-3, 0, 0, 1, 1, 1, 1, 1], (None, None)),
    ],
)
def test_only_rows_on_a_bound_show_it(values, bounds):
    assert evident_bounds(np.array(values, float)) == bounds


def test_the_users_bounds_hold_in_the_run_and_in_its_model(project, capsys):
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": x, "y": 5 + 2 * np.tanh(3 * x)})
    free = run_table(frame).results["rmse"].mean()
    words = "run t.csv --target y --only scratch-ard --no-report --out"
    assert execute([*words.split(), "bounded", "--bounds", "3", "7"]) == 0
    run = bench.load("bounded")
    assert run.results["rmse"].mean() < 0.9 * free
    table = run.fit_best().predict_table([{"x": -9}, {"x": 9}])
    assert list(table["prediction"]) == [3, 7] == [table["low"].min(), table["high"].max()]
    assert bench.run("bounded/suite.toml", only="scratch-ard", report=False).results["cached"].all()

    for bounds, cause in (("4 none", "the value 3"), ("7 3", "the least and the greatest")):
        assert execute([*words.split(), "refused", "--bounds", *bounds.split()]) == 2
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize("scale", ["auto", "log", "sqrt"])
def test_predictions_of_rare_claims_have_the_targets_mean(project, scale):
    rng = np.random.default_rng(0)
    frame, new = features(rng, 1000), features(rng, 4000)
    frame["y"] = (rng.random(1000) < 0.03 * np.exp(frame["x0"])) * rng.lognormal(7, 0.6, 1000)
    frame.to_csv("t.csv", index=False)
    block = {"use": "file", "params": {"path": "t.csv", "target": "y"}, "target_scale": scale}
    run = project.run("scratch-ard", "sklearn-ridge", datasets=[block])
    for label in run.info.regressors:
        assert run.fit_best(label).predict(new).mean() == pytest.approx(frame["y"].mean(), rel=0.15)


def test_regressors_for_counts_see_the_counts(project):
    rng = np.random.default_rng(0)
    frame = features(rng, 400)
    frame["y"] = 1 + rng.poisson(np.exp(1.5 + 0.7 * frame["x0"]))
    regressors = {
        "poisson": PoissonRegressor(alpha=0),
        "gamma": GammaRegressor(alpha=0),
        "within": make_pipeline(StandardScaler(), PoissonRegressor(alpha=0)),
        "trees": HistGradientBoostingRegressor(loss="poisson", max_iter=30),
    }
    run = run_table(frame, regressors)
    assert set(run.results["status"]) == {"ok"}
    X = frame.drop(columns="y")
    peer = PoissonRegressor(alpha=0).fit(X, frame["y"]).predict(X)
    assert run.fit_best("poisson").predict(X) == pytest.approx(peer, rel=1e-2)


def test_a_saved_suite_takes_no_other_file_of_the_same_name(project):
    rng = np.random.default_rng(0)
    Path("data").mkdir()
    features(rng, 30).to_csv("data/t.csv", index=False)
    bench.run("data/t.csv", target="x0", regressors="mean", out="data/run", report=False)
    Path("data/t.csv").unlink()
    features(rng, 30).to_csv("t.csv", index=False)
    with pytest.raises(bench.InputError, match=r"data/t\.csv does not exist"):
        bench.run("data/run/suite.toml", report=False)
