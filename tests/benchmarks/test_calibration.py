"""Error rates of the statistics, measured through real regressors and real runs."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

import bench
from bench.analysis.comparison import compare_runs
from bench.analysis.intervals import summarize
from bench.analysis.ranking import paired_differences
from bench.analysis.relevance import MATTERS, feature_summary

TABLES = 20
"""Tables of each kind that get a whole default run."""
REPEATS = 10

PLUGINS = """
import time

import numpy as np


class Subsampled:
    \"""Least squares on random rows. Two of them differ by their `stream` alone.\"""

    def __init__(self, stream=0, random_state=0):
        self.rng = np.random.default_rng([stream, random_state])

    def fit(self, X, y):
        rows = self.rng.permutation(len(y))[: len(y) * 3 // 4]
        self.weights = np.linalg.lstsq(X[rows], y[rows], rcond=None)[0]

    def predict(self, X):
        return X @ self.weights


class Costly:
    def __init__(self, per_pair=0.0, per_feature=0.0, bytes_per_row=0):
        self.per_pair, self.per_feature, self.bytes_per_row = per_pair, per_feature, bytes_per_row

    def fit(self, X, y):
        n, m = X.shape
        np.ones(n * self.bytes_per_row, np.uint8)
        time.sleep(0.002 + self.per_pair * n**2 + self.per_feature * m)

    def predict(self, X):
        return np.zeros(len(X))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plugins.py").write_text(PLUGINS)
    folders = (tmp_path / f"run{number}" for number in itertools.count())

    def run(subject, **options):
        done = bench.run(subject, out=next(folders), report=False, fresh=True, **options)
        assert set(done.results["status"]) == {"ok"}
        return done

    return run


def equal_regressors(count):
    return [{"use": "./plugins.py:Subsampled", "grid": {"stream": list(range(count))}}]


def record_error_rates(target, kind, results, metrics, least, most=None):
    """Each dataset of `results` is one trial, and the mean over all of them is the truth."""
    summary = summarize(results, list(metrics))
    verdicts = paired_differences(results, metrics)
    for name in metrics:
        rows, truth = summary[summary["quantity"] == name], results[name].mean()
        covered = ((rows["low"] <= truth) & (truth <= rows["high"])).mean()
        target(f"{kind}: {name} intervals cover, %", 100 * covered, at_least=least, at_most=most)
        worse = verdicts.query("metric == @name and verdict == 'worse'")["dataset"].nunique()
        share = worse / results["dataset"].nunique()
        target(f"{kind}: equal regressors differ in {name}, %", 100 * share, at_most=5)


def test_intervals_and_verdicts_on_fresh_draws(run, target):
    done = run(
        {
            "repeats": 3000 * REPEATS,  # enough trials to know a rate of 5% within 0.4
            "metrics": ["rmse", "mae"],
            "datasets": [{"use": "friedman1", "params": {"n": 200, "n_test": 200}}],
            "regressors": equal_regressors(3),
        }
    )
    results = done.results.assign(dataset=(done.results["repeat"] // REPEATS).astype(str))
    record_error_rates(target, "fresh draws", results, done.info["metrics"], least=92, most=98)


def test_intervals_and_verdicts_on_splits_of_one_table(run, target, tmp_path):
    datasets = []
    for trial in range(150):
        friedman(250, trial).to_csv(tmp_path / f"{trial}.csv", index=False)
        params = {"path": f"{trial}.csv", "target": "y"}
        datasets.append({"use": "file", "label": f"table {trial}", "params": params})
    suite = {"repeats": REPEATS, "metrics": ["rmse", "mae"], "datasets": datasets}
    done = run(suite | {"regressors": equal_regressors(3)})
    record_error_rates(target, "splits of a table", done.results, done.info["metrics"], least=90)


def friedman(rows, seed):
    X, y = make_friedman1(rows, n_features=5, noise=1.0, random_state=seed)
    return pd.DataFrame(X, columns=list("abcde")).assign(y=y)


def what_matters(run, table, irrelevant, seed):
    """Add irrelevant columns; give the best regressor's verdicts on the others, and on them."""
    rng = np.random.default_rng(seed)
    draws = itertools.cycle([rng.normal, rng.uniform, rng.lognormal])
    added = {f"added {index}": next(draws)(size=len(table)) for index in range(irrelevant)}
    done = run(table.assign(**added), target=table.columns[-1])
    leaders = paired_differences(done.results, done.info["metrics"]).set_index("metric")["best"]
    summary = feature_summary(done.relevance, done.results).set_index("feature")
    verdicts = summary.loc[summary["regressor"] == leaders[done.deciding_metric].iloc[0], "verdict"]
    return verdicts[table.columns[:-1]] == MATTERS, verdicts[list(added)] == MATTERS


def test_nothing_matters_in_pure_noise(run, target):
    tables = (np.random.default_rng([1, seed]).normal(size=200) for seed in range(TABLES))
    passed = [what_matters(run, pd.DataFrame({"y": y}), 10, k)[1] for k, y in enumerate(tables)]
    target("pure noise: features said to matter, %", 100 * np.mean(passed), at_most=5)


def test_friedmans_five_features_are_found(run, target):
    rows = 375  # of which 300 train
    own, added = zip(
        *(what_matters(run, friedman(rows, k), 5, k) for k in range(TABLES)), strict=True
    )
    target(
        "friedman1: tables with all five found, %", 100 * np.all(own, axis=1).mean(), at_least=90
    )
    target("friedman1: irrelevant features said to matter, %", 100 * np.mean(added), at_most=5)


def test_columns_added_to_real_tables_do_not_matter(run, target, public_data):
    passed = []
    for seed, name in zip(range(TABLES), itertools.cycle(["yacht", "concrete", "energy"])):
        table = pd.read_csv(public_data / "uci" / f"{name}.csv").sample(300, random_state=seed)
        passed.append(what_matters(run, table, 10, seed)[1])
    target("real tables: added columns said to matter, %", 100 * np.mean(passed), at_most=5)


@pytest.mark.parametrize(
    ("law", "params", "axis", "quantity", "exponent"),
    [
        ("2 ms + c N²", {"per_pair": 4e-8}, "n", "fit_seconds", 2),
        ("2 ms + c M", {"per_feature": 2e-5}, "m", "fit_seconds", 1),
        ("c N bytes", {"bytes_per_row": 40_000}, "n", "peak_mb", 1),
    ],
)
def test_known_costs_get_their_exponents(run, target, law, params, axis, quantity, exponent):
    dataset = {
        "use": "pure-noise",
        "params": {"n": 50, "m": 5, "n_test": 10},
        "sweep": {axis: [100, 200, 400, 800, 1600]},
    }
    regressor = {"use": "./plugins.py:Costly", "params": params}
    done = run(
        {"repeats": 3, "metrics": ["rmse"], "datasets": [dataset], "regressors": [regressor]}
    )
    [found] = done.scaling.loc[done.scaling["quantity"] == quantity, "exponent"]
    target(f"{law}: error of the exponent", abs(found - exponent), at_most=0.1)


@pytest.mark.parametrize("timing", [True, False], ids=["timed", "untimed"])
def test_compare_on_identical_runs_and_on_a_slowdown(run, target, timing):
    suite = {
        "repeats": REPEATS,
        "timing": timing,
        "metrics": ["rmse", "mae"],
        "datasets": [{"use": "friedman1", "params": {"n": 100}}],
        "regressors": [{"use": name} for name in ("sklearn-ridge", "sklearn-ard", "scratch-gp")],
    }
    pairs = list(itertools.permutations([run(suite) for _ in range(12)], 2))
    alarms = [compare_runs(base, [other]).regressed for base, other in pairs]
    caught = [compare_runs(base, [slowed(other, "sklearn-ard")]).regressed for base, other in pairs]
    kind = "timed" if timing else "untimed"
    target(f"compare, {kind}: false alarms, %", 100 * np.mean(alarms), at_most=5)
    target(f"compare, {kind}: 1.5× slowdowns caught, %", 100 * np.mean(caught), at_least=80)


def slowed(done, regressor):
    """The run with its own noise, had this regressor's fits taken half as long again."""
    results = done.results.copy()
    results.loc[results["regressor"] == regressor, results.columns.str.startswith("fit_")] *= 1.5
    return SimpleNamespace(folder=done.folder, info=done.info, results=results)
