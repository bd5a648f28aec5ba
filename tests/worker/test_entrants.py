"""What a regressor may ask for: frames, validation rows, a bag, a search and calibration."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bench
from bench.protocol.recipes import ModelRecipe, Plugin, Range
from bench.worker.model.search import candidates

MODELS = """
import json, time
import numpy as np
from scipy import stats
from toys import Least

class Skewed(Least):
    '''Least squares, with its residuals as every row's noise.'''
    def fit(self, X, y):
        super().fit(X, y)
        self.residuals = y - X @ self.coef_
    def predict_quantiles(self, X, levels):
        return (X @ self.coef_)[:, None] + np.quantile(self.residuals, levels)

class Exponential(Skewed):
    def __init__(self, stretch: float = 1.0):
        self.penalty, self.stretch = 0, stretch
    def predict_distribution(self, X):
        scale = self.stretch * self.residuals.std()
        return stats.laplace(X @ self.coef_, scale / 2**0.5)

class Crossing(Least):
    def predict_quantiles(self, X, levels):
        return (X @ self.coef_)[:, None] - stats.norm.ppf(levels)

class Cocksure(Least):
    def predict(self, X, return_std=False):
        return (X @ self.coef_, np.full(len(X), 0.01)) if return_std else X @ self.coef_

class ByKind:
    inputs = "frame"
    def fit(self, X, y):
        assert list(X) == ["size", "kind"] and X["size"].isna().any() and X["size"].max() > 900
        self.means = X.assign(y=y).groupby("kind", observed=True)["y"].mean().to_dict()
    def predict(self, X):
        return X["kind"].map(self.means).astype(float).fillna(0)

class Spy:
    def fit(self, X, y, validation=None):
        time.sleep(0.01)
        self.level = y.mean()
        print(json.dumps([X[:, 0].tolist(), validation[0][:, 0].tolist()]), file=open("seen", "a"))
    def predict(self, X):
        return np.full(len(X), self.level)
"""
NOISY = """
from scipy import stats
from bench.contracts import Generator

def skewed():
    inputs = lambda rng, rows: rng.standard_normal((rows, 2))
    return Generator(inputs, lambda X: X[:, 0], stats.expon(-1), n=1500, n_test=3000)

def fanning():
    inputs = [stats.uniform(1, 1)]
    return Generator(
        inputs, lambda X: X[:, 0], stats.t(2), noise_scale=lambda X: X[:, 0] ** 2,
        test_inputs=[stats.uniform(3, 1e-9)], n_test=20_000,
    )
"""
SKEWED = [{"use": "./noisy.py:skewed"}]


@pytest.fixture(autouse=True)
def models(project):
    project.write("models.py", MODELS)
    project.write("noisy.py", NOISY)


def block(name, **keys):
    return {"use": f"./models.py:{name}", **keys}


def table(frame, params=(), **keys):
    frame.to_csv("t.csv", index=False)
    return [{"use": "file", "params": {"path": "t.csv", "target": "y", **dict(params)}, **keys}]


def test_each_form_is_scored_as_it_is_and_none_beats_the_truth(project):
    blocks = block("Skewed"), block("Exponential"), block("Crossing"), block("Cocksure")
    run = project.run(*blocks, datasets=SKEWED, metrics=["crps", "nlpd"], floor=True)
    quantiles, density, crossing, _ = (row for _, row in run.results.iterrows())
    assert quantiles["crps_floor"] == pytest.approx(0.5, abs=0.02)  # of any exponential of mean 1
    assert quantiles["nlpd_floor"] == pytest.approx(1, abs=0.05)
    assert quantiles["crps"] == pytest.approx(quantiles["crps_floor"], rel=0.01)
    assert density["crps"] > 1.03 * quantiles["crps"]
    assert np.isnan(quantiles["nlpd"])
    assert density["nlpd"] == pytest.approx(np.log(2**0.5) + 2**0.5 * 2 / np.e, abs=0.05)
    assert (crossing["status"], "cross" in crossing["reason"]) == ("error", True)
    rows = run.predictions.query("cell == 0")
    assert (rows["high"] - rows["mean"]).mean() == pytest.approx(np.log(40) - 1, rel=0.1)
    assert (rows["mean"] - rows["low"]).mean() == pytest.approx(0.975, rel=0.1)


def test_noise_may_be_any_distribution_and_test_rows_may_lie_outside(project):
    run = project.run(datasets=[{"use": "./noisy.py:fanning"}], metrics=["rmse_inside", "mae"])
    assert run.results["rmse_inside"].isna().all()
    assert stats.kstest(run.predictions["y"], stats.t(2, 3, 9).cdf).pvalue > 0.01


def test_calibration_mends_any_form_and_moves_no_mean(project):
    blocks = [
        block("Cocksure"),
        block("Exponential", params={"stretch": 0.2}),
        {"use": "./toys.py:Least"},
    ]
    blocks += [
        {**each, "label": f"calibrated {k}", "calibrate": True} for k, each in enumerate(blocks)
    ]
    blocks.append(block("Cocksure", label="bagged", bag=4, calibrate=True))
    results = project.run(*blocks, datasets=SKEWED, metrics=["rmse", "coverage95", "nlpd"]).results
    assert results["coverage95"][:2].max() < 0.5
    assert results["coverage95"][3:].between(0.935, 0.965).all()
    assert results["nlpd"][3:].between(1, 1.5).all()
    assert list(results["rmse"][3:6]) == list(results["rmse"][:3])


def test_a_frame_has_names_categories_gaps_and_its_own_units(project):
    rng = np.random.default_rng(0)
    kind = rng.integers(60, size=3000)
    frame = pd.DataFrame(
        {"size": np.where(np.arange(3000) % 50, rng.uniform(1, 999, 3000), np.nan)}
    )
    frame = frame.assign(kind=[f"kind {k}" for k in kind], y=kind + rng.normal(size=3000))
    datasets = table(frame, {"categorical": "kind"})
    run = project.run(block("ByKind", bag=2), datasets=datasets, metrics=["rmse", "relevance_auc"])
    assert run.results["rmse"][0] == pytest.approx(1, abs=0.25)
    assert list(run.relevance["effect"]) == [0, 1]
    with pytest.warns(UserWarning, match="--trust"):
        bench.export(run, "m.model").close()
    model = bench.load_model("m.model", trust="models.ByKind")
    assert model.predict({"size": 5, "kind": "kind 40"}) == pytest.approx([40], abs=1)


@pytest.mark.parametrize("split", ["group", "time"])
@pytest.mark.parametrize("keys", [{}, {"bag": 3}, {"calibrate": True}], ids=str)
def test_validation_rows_are_training_rows_held_out_as_the_split_is(project, split, keys):
    x = np.random.default_rng(0).permutation(240)
    frame = pd.DataFrame({"x": x, "y": np.sin(x), split: x % 24 if split == "group" else x})
    run = project.run(
        block("Spy", **keys), datasets=table(frame, {split: split}, standardize=False)
    )
    _warm_up, *seen = map(json.loads, (project.folder / "seen").read_text().splitlines())
    tested = set(x[run.predictions["row"]])
    assert len(seen) >= keys.get("bag", 6 if keys else 1)
    assert run.results["fit_seconds"][0] > 0.01 * len(seen)
    for training, held_out in ([set(map(int, side)) for side in each] for each in seen):
        assert held_out
        assert training.isdisjoint(held_out)
        assert tested.isdisjoint(training | held_out)
        if split == "group":
            assert not {row % 24 for row in training} & {row % 24 for row in held_out}
        elif "bag" not in keys:
            assert max(training) < min(held_out)


def test_a_bag_is_the_mean_of_its_folds_models(project):
    y = np.random.default_rng(0).normal(size=100)
    datasets = table(pd.DataFrame({"x": np.arange(100), "y": y}), standardize=False)
    run = project.run(block("Spy", bag=3), datasets=datasets)
    _, *seen = map(json.loads, (project.folder / "seen").read_text().splitlines())
    assert sorted(row for _, held_out in seen for row in held_out) == sorted(
        set(range(100)) - set(run.predictions["row"])
    )
    expected = np.mean([y[np.array(training, int)].mean() for training, _ in seen])
    assert list(run.predictions["mean"]) == pytest.approx([expected] * 20)


def test_a_search_by_a_metric_finds_what_the_squared_error_cannot_see(project):
    tune = {"stretch": {"low": 0.01, "high": 100.0, "log": True}}
    searching = block("Exponential", tune=tune, trials=40, tune_metric="crps")
    assert 0.6 < json.loads(project.run(searching).results["tuned"][0])["stretch"] < 1.8


def test_a_search_draws_each_kind_of_value_evenly():
    tune = {"rate": Range(1e-4, 1.0, log=True), "depth": Range(2, 5), "kind": ["a", "b"]}
    drawn = pd.DataFrame(
        candidates(ModelRecipe(Plugin("regressor", ""), tune=tune, trials=2000), 0)
    )
    assert stats.kstest(np.log10(drawn["rate"]), stats.uniform(-4, 4).cdf).pvalue > 0.01
    assert dict(drawn["depth"].value_counts(normalize=True)) == pytest.approx(
        dict.fromkeys(range(2, 6), 0.25), abs=0.03
    )
    few = ModelRecipe(Plugin("regressor", ""), tune={"kind": ["a", "b"]}, trials=9)
    assert candidates(few, 0) == [{"kind": "a"}, {"kind": "b"}]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tune": {"stretch": {"low": 1, "high": 2}}}, "tune.stretch: a range needs `trials`"),
        ({"tune": {"stretch": {"low": 0, "high": 2, "log": True}}}, "tune.stretch: expected"),
        ({"trials": 3}, "trials: this is for `tune`"),
        ({"tune": {"stretch": [1]}, "tune_metric": "crsp"}, "tune_metric: .* mean 'crps'"),
        ({"tune": {"stretch": [1]}, "tune_metric": "native_auc"}, "tune_metric: .* needs native"),
        ({"inputs": "frames"}, "inputs: .* mean 'frame'"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_place(project, keys, message):
    with pytest.raises(bench.InputError, match=message):
        project.run(block("Exponential", **keys))


def test_predict_keeps_a_skewed_shape_at_any_level(project):
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    frame = pd.DataFrame({"x": x, "y": x + rng.exponential(size=6000)})
    run, new = (
        project.run(block("Skewed"), block("Cocksure"), datasets=table(frame[:2000])),
        frame[2000:],
    )
    for label in run.info.regressors:
        model = run.fit_best(label)
        for level in (0.5, 0.9, 0.99):
            found = model.predict_table(new, level=level)
            assert new["y"].between(found["low"], found["high"]).mean() == pytest.approx(
                level, abs=0.03
            )
    found = run.fit_best("Skewed").predict_table(new)
    assert (found["prediction"] - found["median"]).mean() == pytest.approx(1 - np.log(2), abs=0.05)
