"""Intervals are judged on new rows from the process that made the table."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bench
from bench.worker.calibration import HeldOut, calibrate, check_intervals

MODELS = """
import numpy as np

class Ridge:
    def fit(self, X, y):
        self.weights = np.linalg.solve(X.T @ X + 1e-3 * np.eye(X.shape[1]), X.T @ y)
    def predict(self, X):
        return X @ self.weights

class Cocksure(Ridge):
    def predict(self, X, return_std=False):
        return (X @ self.weights, np.full(len(X), 0.01)) if return_std else X @ self.weights

class Nearest:
    def fit(self, X, y):
        self.X, self.y = X, y
    def predict(self, X):
        distances = (self.X**2).sum(axis=1) - 2 * X @ self.X.T
        return self.y[np.argsort(distances)[:, :3]].mean(axis=1)
"""


def plain(rng, rows):
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["main", "idle"])
    frame["flag"] = (rng.random(rows) < 0.3) * 1.0
    return frame.assign(y=5 * frame["main"] + 8 * frame["flag"] + rng.normal(0, 0.5, rows))


def twins(rng, rows):
    X = rng.normal(size=(rows, 1)) + rng.normal(0, 0.3, (rows, 4))
    kind = rng.choice(["a", "b", "c"], rows)
    y = X.sum(axis=1) + 4 * (kind == "a") + rng.normal(0, 0.5, rows)
    return pd.DataFrame(X, columns=list("pqrs")).assign(kind=kind, y=y)


def gappy(rng, rows):
    frame, absent = plain(rng, rows), rng.random(rows) < 0.3
    return frame.assign(main=frame["main"].mask(absent), y=frame["y"] + 30 * absent)


def skewed(rng, rows):
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(y=np.exp(1 + frame["a"] + frame["b"] / 2 + rng.normal(0, 0.4, rows)))


def fish(rng, rows):
    length = rng.uniform(5, 60, rows)
    return pd.DataFrame({"length": length, "y": length**3 / 80 * rng.lognormal(0, 0.1, rows)})


def patients(rng, rows):
    own = np.repeat(rng.normal(size=(rows // 5, 3)), 5, axis=0) + rng.normal(0, 0.02, (rows, 3))
    return pd.DataFrame(own, columns=["a", "b", "y"]).assign(patient=np.arange(rows) // 5)


def wide(rng, rows):
    X = rng.normal(size=(rows, 320))
    return pd.DataFrame(X).add_prefix("x").assign(y=9 * X[:, 200] + rng.normal(size=rows))


def drifting(rng, rows):
    return pd.DataFrame({"day": np.arange(rows), "y": np.arange(rows) + rng.normal(0, 2, rows)})


TABLES = {
    plain: (500, {}),
    twins: (500, {}),
    gappy: (500, {}),
    skewed: (300, {"target_scale": "auto"}),
    fish: (400, {"bounds": [0, "None"]}),
    patients: (500, {"params": {"group": "patient"}, "split": {"kind": "group"}}),
    wide: (50, {}),
    drifting: (200, {"split": {"kind": "time"}}),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, datasets = tmp_path_factory.mktemp("intervals"), []
    (folder / "models.py").write_text(MODELS)
    for draw, (rows, block) in TABLES.items():
        draw(np.random.default_rng(0), rows).to_csv(folder / draw.__name__, index=False)
        params = {"path": str(folder / draw.__name__), "target": "y", **block.get("params", {})}
        datasets.append({**block, "use": "file", "label": draw.__name__, "params": params})
    uses = [f"{folder}/models.py:{name}" for name in ("Ridge", "Cocksure", "Nearest")]
    regressors = [{"use": use} for use in (*uses, "scratch-ard")]
    suite = {"repeats": 1, "metrics": ["rmse"], "datasets": datasets, "regressors": regressors}
    return bench.run(suite, out=folder / "run", store=folder / "store", report=False)


@pytest.fixture
def fitted(run, warm):
    """A pipeline, and new rows for it."""

    def fit(draw, regressor="Ridge"):
        return run.fit_best(regressor, draw.__name__), draw(np.random.default_rng(1), 2000)

    return fit


def judge(model, new):
    table = model.predict_table(new)
    held = new["y"].between(table["low"], table["high"])
    return table.assign(held=held, width=table["high"] - table["low"])


@pytest.mark.parametrize("regressor", ["Ridge", "Cocksure", "Nearest", "scratch-ard"])
def test_intervals_hold_and_what_is_stated_is_so(fitted, regressor):
    model, new = fitted(plain, regressor)
    table, measured = judge(model, new), model.card.measured
    assert 0.925 < table["held"].mean() < 0.975
    assert measured.coverage == pytest.approx(table["held"].mean(), abs=0.03)
    error = np.sqrt(np.mean((table["prediction"] - new["y"]) ** 2))
    assert measured.rmse == pytest.approx(error, rel=0.15)
    if regressor == "Cocksure":
        assert measured.own_coverage < 0.3


@pytest.mark.parametrize("regressor", ["Ridge", "scratch-ard"])
def test_a_gap_widens_an_interval_by_as_much_as_its_feature_matters(fitted, regressor):
    model, new = fitted(plain, regressor)
    usual = judge(model, new)["width"].mean()
    for lacking in (["main"], ["flag"], ["main", "flag"]):
        table = judge(model, new.assign(**dict.fromkeys(lacking, np.nan)))
        assert table["imputed"].all()
        assert 0.91 < table["held"].mean() < 0.99, lacking
    assert judge(model, new.assign(idle=np.nan))["width"].mean() < 1.05 * usual


def test_gaps_in_features_that_move_together_and_a_new_level(fitted):
    model, new = fitted(twins)
    assert 0.92 < judge(model, new.assign(**dict.fromkeys("pqrs", np.nan)))["held"].mean() < 0.98
    table = judge(model, new.assign(kind="unheard of"))
    assert table["outside_range"].all()
    assert not table["imputed"].any()
    assert table["held"].mean() > 0.9


def test_gaps_in_the_training_rows_do_not_widen_the_other_rows(fitted):
    model, new = fitted(gappy, "scratch-ard")
    table = judge(model, new).groupby("imputed")[["held", "width"]].mean()
    assert table["held"].between(0.91, 0.99).all()
    assert list(table["width"]) == pytest.approx([2 * 1.96 * 0.5, 2 * 1.96 * 5], rel=0.35)


def test_an_interval_widens_beyond_the_range_and_holds_where_the_model_levels_off(fitted):
    model, new = fitted(plain, "Nearest")
    far = new.assign(main=8.0, y=new["y"] + 5 * (8 - new["main"]))
    table = judge(model, far)
    assert table["outside_range"].all()
    assert table["held"].mean() > 0.9
    model, _ = fitted(plain)
    widths = judge(model, new[:3].assign(main=[0, 5, 10]))["width"]
    assert widths[0] < widths[1] / 2 < widths[2] / 4


def test_a_skewed_target(fitted):
    model, new = fitted(skewed, "scratch-ard")
    table = judge(model, new)
    assert (table["low"] > 0).all()
    assert table.nlargest(200, "prediction")["held"].mean() >= 0.85
    assert table["prediction"].mean() == pytest.approx(new["y"].mean(), rel=0.1)


def test_the_target_keeps_the_scale_on_which_the_run_judged_it(run, warm):
    again = bench.load(run.folder)
    again.results.loc[again.results["dataset"] == "skewed", "target_scale"] = "sqrt"
    assert run.fit_best("Ridge", "skewed").card.scale.kind == "log"
    assert again.fit_best("Ridge", "skewed").card.scale.kind == "sqrt"


def test_a_run_states_the_coverage_that_it_measured(project):
    project.write("models.py", MODELS)
    table = plain(np.random.default_rng(2), 600)
    run = bench.run(table, target="y", regressors="./models.py:Cocksure", report=False)
    said = (run.folder / "findings.json").read_text()
    assert 5 < float(re.search(r"too narrow for Cocksure \(cover ([0-9.]+)%", said)[1]) < 30


def test_no_fish_has_a_negative_weight_even_by_a_straight_line(fitted):
    model, new = fitted(fish)
    table = judge(model, new)
    assert table[["prediction", "low"]].min().tolist() == [0, 0]
    assert model.predict(new).min() == 0
    assert table.nlargest(200, "prediction")["held"].mean() >= 0.85


def test_rows_are_held_out_by_group(fitted):
    model, new = fitted(patients, "Nearest")
    assert model.card.measured.split == "group"
    assert model.card.measured.rmse > 1
    assert judge(model, new)["held"].mean() > 0.88


def test_rows_are_held_out_in_time(fitted):
    model, new = fitted(drifting, "Nearest")
    assert model.card.measured.split == "time"
    assert model.card.measured.rmse > 8
    assert model.card.measured.least_coverage <= model.card.measured.coverage
    assert "In the worst period" in model.card.statement()
    assert judge(model, new[200:240])["held"].mean() > 0.9


def test_a_wide_table_flags_few_ordinary_rows_and_knows_its_main_feature(fitted):
    model, new = fitted(wide, "scratch-ard")
    new = new[:500]
    assert judge(model, new)["outside_range"].mean() < 0.1
    assert judge(model, new.assign(x7=10.0))["outside_range"].all()
    assert judge(model, new.assign(x200=np.nan))["held"].mean() > 0.85
    assert judge(model, new.assign(x201=np.nan))["width"].mean() < 10


@pytest.mark.parametrize("rows", [5, 12, 30, 100])
@pytest.mark.parametrize("claimed", [None, 0.3])
def test_few_held_out_rows_still_give_95_percent(rows, claimed):
    rng, chances = np.random.default_rng(0), []
    deviation = None if claimed is None else np.full(rows, claimed)
    for _ in range(200):
        held_out = HeldOut(rng.normal(size=rows), deviation, rng.normal(size=rows), np.zeros(rows))
        widths = calibrate(held_out).half_width(held_out.middle, deviation, held_out.added)
        chances.append(np.mean(2 * stats.norm.cdf(widths) - 1))
    assert 0.935 < np.mean(chances) < 0.97


def test_the_stated_coverage_is_not_true_by_construction():
    growing = np.random.default_rng(0).normal(size=500) * np.repeat([1, 1, 1, 1, 30], 100)
    assert np.mean(check_intervals(HeldOut(np.zeros(500), None, growing, np.zeros(500)))) < 0.85


def test_the_coverage_stated_in_time_is_that_of_the_next_period():
    """Errors double each period, so the last one's intervals hold |z| < 1.96 / 2 of the next."""
    period = np.repeat(range(5), 20_000)
    errors = np.random.default_rng(0).normal(size=len(period)) * 2.0**period
    held = check_intervals(HeldOut(0 * errors, None, errors, 0 * errors, period))
    assert np.mean(held, axis=1) == pytest.approx([2 * stats.norm.cdf(0.98) - 1] * 4, abs=0.015)


def test_a_perfect_model_has_intervals_of_no_width():
    rows = HeldOut(np.arange(90.0), np.zeros(90), np.zeros(90), np.zeros(90))
    assert calibrate(rows).half_width(rows.middle, rows.deviation, rows.added).max() < 1e-300


def test_in_time_every_period_is_held():
    period = np.repeat(range(5), 200)
    errors = np.random.default_rng(0).normal(size=1000) * np.where(period == 3, 3, 1)
    rows = HeldOut(np.zeros(1000), None, errors, np.zeros(1000), period)
    [width] = set(calibrate(rows).half_width(rows.middle, None, rows.added))
    assert width == pytest.approx(3 * 1.96, rel=0.15)
