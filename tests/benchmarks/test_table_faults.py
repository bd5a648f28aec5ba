"""Tables that are easy to get wrong, drawn afresh and run as a user would run them."""

import json
import time

import numpy as np
import pandas as pd
import pytest

import bench
from bench.analysis.relevance import MATTERS
from bench.analysis.signal import YES

from ..tabular import cases
from ..tabular.row_orders import TARGETS

DRAWS, DRAWS_OF_LEAKS = 3, 20
ROWS, NOISE = 200, 0.5


def with_kind(rng, effects, chances=None):
    kind, x = rng.choice(list(effects), ROWS, p=chances), rng.normal(size=ROWS)
    y = x + pd.Series(kind).map(effects) + rng.normal(0, NOISE, ROWS)
    return pd.DataFrame({"x": x, "kind": kind, "y": y})


def absence_matters(rng):
    x, income, absent = rng.normal(size=ROWS), rng.integers(1, 6, ROWS), rng.random(ROWS) < 0.3
    y = x + 5 * absent + rng.normal(0, NOISE, ROWS)
    return pd.DataFrame({"x": x, "income": np.where(absent, np.nan, income), "y": y})


def shops(rng):
    shop, x = rng.permutation(np.repeat(np.arange(201), 50)), rng.normal(size=201 * 50)
    y = 3 * x + rng.normal(size=201)[shop] + rng.normal(0, NOISE, len(x))
    return pd.DataFrame({"x": x, "shop": [f"s{each}" for each in shop], "y": y})


SIGNALS = {
    "a level named NA": (lambda rng: with_kind(rng, {"EU": 0, "APAC": -1, "NA": 4}), "for NA in"),
    "yes or blank": (lambda rng: with_kind(rng, {"": 0, "yes": 5}), "for yes in"),
    "a level like a number": (
        lambda rng: with_kind(rng, {"1Fam": 0, "Duplex": 3, "Twnhs": 5}, [0.6, 0.2, 0.2]),
        "for Twnhs in",
    ),
    "levels as typed": (
        lambda rng: with_kind(rng, {"north": 0, "NORTH ": 0, "North": 0, "south": 4, "South": 4}),
        "for south in",
    ),
    "absence matters": (absence_matters, "is higher where income is missing"),
    "201 shops": (shops, " in shop"),
}


def replicates(rng):
    recipes = np.repeat(rng.random((60, 4)), 5, axis=0)
    own_noise = np.repeat(rng.normal(0, 0.3, 60), 5) + rng.normal(0, 0.03, 300)
    y = np.sin(3 * recipes[:, 0]) + 2 * recipes[:, 1] * recipes[:, 2] + own_noise
    return pd.DataFrame(recipes, columns=list("abcd")).assign(y=y)


def patients(rng):
    rows = np.repeat(rng.normal(size=(30, 6)), 5, axis=0)
    rows += rng.normal(size=rows.shape) * [0.05, 0.05, 0.05, 0.05, 0.05, 0.3]
    frame = pd.DataFrame(rows[:, :5]).add_prefix("x")
    return frame.assign(patient_id=np.repeat(range(30), 5), y=rows[:, 5])


def random_walks(rng):
    walks = rng.normal(size=(150, 6)).cumsum(axis=0)
    frame = pd.DataFrame(walks[:, :5]).add_prefix("x")
    return frame.assign(date=pd.date_range("2020-01-01", periods=150), y=walks[:, 5])


@pytest.fixture
def runs(tmp_path):
    def of_fresh_draws(draw, count, **options):
        for seed in range(count):
            draw(np.random.default_rng(3000 + seed)).to_csv(path := tmp_path / "t.csv", index=False)
            folders = {"out": tmp_path / str(seed), "store": tmp_path / "store.sqlite"}
            yield bench.run(path, target="y", report=False, **folders, **options)

    return of_fresh_draws


def best_rmse(run):
    return run.results.groupby("regressor")["rmse"].mean().min()


def columns_that_matter(run):
    own = run.features[run.features["regressor"] == run.recommended["most_accurate"].iloc[0]]
    return set(own.loc[own["verdict"] == MATTERS, "feature"])


@pytest.mark.parametrize("kind", SIGNALS)
def test_preparation_keeps_the_signal(kind, runs, target):
    draw, words = SIGNALS[kind]
    errors, said = [], []
    for run in runs(draw, 1 if draw is shops else DRAWS):
        errors.append(best_rmse(run))
        sentences = json.loads((run.folder / "findings.json").read_text())["sentences"]
        said.append(words.lower() in " ".join(sentences).lower())
    target(f"{kind}: worst RMSE, the noise being {NOISE}", max(errors), at_most=0.6)
    target(f"{kind}: share of runs that say so", np.mean(said), at_least=1)


def test_replicates_get_the_error_of_new_recipes(runs, target):
    found = [(best_rmse(run), "d" in columns_that_matter(run)) for run in runs(replicates, 10)]
    errors, idle_matters = zip(*found, strict=True)
    target("replicates: mean RMSE, a recipe's noise being 0.3", np.mean(errors), at_least=0.3)
    target("replicates: share in which an idle column matters", np.mean(idle_matters), at_most=0.1)


@pytest.mark.parametrize("draw", [patients, random_walks])
def test_unrelated_columns_predict_nothing(draw, runs, target):
    signal, matter = [], []
    for run in runs(draw, DRAWS_OF_LEAKS):
        signal.append((run.signal["verdict"] == YES).any())
        matter.append(bool(columns_that_matter(run)))
    target(f"{draw.__name__}: share said to beat the mean", np.mean(signal), at_most=0.1)
    target(f"{draw.__name__}: share in which a column matters", np.mean(matter), at_most=0.1)


@pytest.fixture
def run_table(project):
    def run(frame, **options):
        frame.to_csv("t.csv", index=False)
        return bench.run("t.csv", target="y", report=False, **options)

    return run


@pytest.mark.parametrize("check", cases.CHECKS)
def test_nothing_is_guessed(check, run_table, target):
    right = [check(np.random.default_rng(4000 + seed), run_table) for seed in range(20)]
    target(f"{check.__name__.replace('_', ' ')}: right, of 20", sum(right), at_least=20)


@pytest.mark.parametrize("kind", TARGETS)
def test_predictions_have_the_targets_mean(kind, run_table, target):
    right = []
    for rng in map(np.random.default_rng, range(5000, 5020)):
        frame = cases.features(rng, 300)
        y = frame["y"] = TARGETS[kind](rng, rng.choice([0, 1]) * frame["x0"].to_numpy()) * 1.0
        miss = run_table(frame).fit_best().predict(cases.features(rng, 5000)).mean() - y.mean()
        right.append(abs(miss) <= max(0.1 * abs(y.mean()), 2 * y.std() / len(y) ** 0.5))
    target(f"{kind}: predictions average the target's mean, of 20", sum(right), at_least=20)


@pytest.mark.parametrize("columns", [500, 501])
def test_a_wide_table_gets_a_curved_model_in_a_minute(columns, run_table, target):
    rng = np.random.default_rng(0)
    frame, start = cases.features(rng, 300, columns), time.perf_counter()
    frame["y"] = 2 * np.sin(2 * frame["x0"]) + frame["x1"] ** 2 + rng.normal(0, NOISE, 300)
    run = run_table(frame)
    target(f"300 × {columns}: seconds", time.perf_counter() - start, at_most=60)
    target(f"300 × {columns}: RMSE, where a line has 2", best_rmse(run), at_most=1)
