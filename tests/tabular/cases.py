"""Tables on which a guess would give a wrong number. Each check draws one, and runs it as a user.

A check takes a generator and `run(frame, **options)`, and says whether the answer was right.
"""

import json

import numpy as np
import pandas as pd


def sentences(run):
    return json.loads((run.folder / "findings.json").read_text("utf-8"))["sentences"]


def features(rng, rows, columns=3):
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")


def a_fare_passes_100(rng, run):
    km = rng.uniform(1, 47, 150)
    model = run(pd.DataFrame({"km": km, "y": 4 + 2 * km + rng.normal(0, 0.8, 150)})).fit_best()
    [(prediction, high)] = model.predict_table({"km": 80})[["prediction", "high"]].to_numpy()
    return model.card.bounds == (None, None) and prediction > 140 and high > 164


def a_temperature_passes_0(rng, run):
    height = rng.uniform(0, 1500, 150)
    frame = pd.DataFrame({"height": height, "y": 12 - 0.0065 * height + rng.normal(0, 0.5, 150)})
    model = run(frame).fit_best()
    return model.card.bounds == (None, None) and model.predict({"height": 3000})[0] < -4


def jackpots_count(rng, run):
    frame = features(rng, 400)
    frame["y"] = 10 + 2 * frame["x0"] + rng.normal(0, 0.5, 400) + 30 * (rng.permutation(400) < 8)
    card = run(frame).fit_best().card
    return card.training_rows == 400 and 4 < card.measured.rmse < 4.6


def a_slip_is_named_and_can_be_set_aside(rng, run):
    frame = features(rng, 150)
    frame["y"] = 2 * frame["x0"] + rng.normal(0, 0.5, 150)
    frame.loc[7, "y"] = 200
    kept, card = run(frame), run(frame, suspects="set-aside").fit_best().card
    first = sentences(kept)[0]
    is_named = first.startswith("Line 9 ") and "--suspects set-aside" in first
    is_kept = kept.fit_best().card.training_rows == 150
    return is_named and is_kept and card.measured.rmse < 0.65 and "line 9 " in card.statement()


def walks_by_year_are_split_by_time(rng, run):
    frame = features(rng, 150, 4).cumsum().rename(columns={"x3": "y"})
    done = run(frame.assign(year=1870 + np.arange(150)))
    return done.info.datasets["t"].split == "time"


def sources_are_held_out_in_blocks(rng, run):
    source = np.arange(600) // 12
    frame = features(rng, 600) + rng.normal(size=(50, 3))[source]
    frame["y"] = 2 * frame["x0"] + rng.normal(size=50)[source] + rng.normal(0, 0.5, 600)
    done = run(frame)
    tested = done.results.groupby("regressor")["n_test"].sum()
    is_told = any("split at random" in sentence for sentence in sentences(done))
    return done.info.datasets["t"].split == "blocks" and (tested % 600 == 0).all() and is_told


def blanks_by_design_cost_nothing(rng, run):
    is_oven, heat, watts = (
        rng.random(60) < 0.5,
        rng.uniform(100, 250, 60),
        rng.uniform(300, 900, 60),
    )
    frame = pd.DataFrame({"method": np.where(is_oven, "oven", "microwave")})
    frame["heat"], frame["watts"] = (
        np.where(is_oven, heat, np.nan),
        np.where(is_oven, np.nan, watts),
    )
    frame["y"] = np.where(is_oven, 0.4 * heat, 0.1 * watts) + rng.normal(0, 0.5, 60)
    model = run(frame).fit_best()
    usual, lacking = model.predict_table(frame), model.predict_table(frame.assign(heat=np.nan))
    widths = [(table["high"] - table["low"])[is_oven].median() for table in (usual, lacking)]
    is_flagged = not usual["imputed"].any() and list(lacking["imputed"]) == list(is_oven)
    return is_flagged and widths[0] < 3.5 and widths[1] > 30


CHECKS = [
    a_fare_passes_100,
    a_temperature_passes_0,
    jackpots_count,
    a_slip_is_named_and_can_be_set_aside,
    walks_by_year_are_split_by_time,
    sources_are_held_out_in_blocks,
    blanks_by_design_cost_nothing,
]
