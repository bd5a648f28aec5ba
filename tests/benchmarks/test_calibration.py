"""Error rates and power of the statistics, measured through real regressors and real runs."""

import itertools
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import bench
from bench.analysis.comparison import ComparedRun, compare_runs
from bench.analysis.relevance import GROUP_MATTERS, MATTERS, bands
from bench.analysis.standings import standings

from . import calibration_tables as tables
from . import equals

TABLES, REPEATS = 20, 10
LINEAR = [{"use": name} for name in ("mean", "scratch-map", "scratch-ard")]
ALL = [
    *LINEAR,
    {"use": "scratch-gp", "params": {"kernel": "matern52"}},
    {"use": "sklearn.ensemble:HistGradientBoostingRegressor"},
]

PLUGINS = """
import time

import numpy as np


class Subsampled:
    \"""Least squares on random rows. Two of them differ by their `stream` alone.\"""

    def __init__(self, stream=0, share=0.75, random_state=0):
        self.share = share
        self.rng = np.random.default_rng([stream, random_state])

    def fit(self, X, y):
        rows = self.rng.permutation(len(y))[: int(len(y) * self.share)]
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


@pytest.fixture
def on_tables(run, tmp_path):
    def on_tables(kind, draw, count=TABLES, regressors=LINEAR):
        datasets = list(tables.dataset_blocks(tmp_path, kind, draw, count))
        suite = {"repeats": REPEATS, "metrics": ["rmse"], "datasets": datasets}
        return run(suite | {"regressors": regressors})

    return on_tables


THREE_EQUALS_AND_A_WEAK_ONE = [
    {"use": "./plugins.py:Subsampled", "grid": {"stream": [0, 1, 2]}},
    {"use": "./plugins.py:Subsampled", "label": "weak", "params": {"stream": 3, "share": 0.15}},
]


def record_error_rates(target, kind, results, done, least, most=None):
    """Each dataset of `results` is one trial, and the mean over all of them is the truth."""
    alike, trials = results[results["regressor"] != "weak"], results["dataset"].nunique()
    metrics = done.info.metrics
    among_equals, among_all = (standings(own, metrics, done.test_rows) for own in (alike, results))
    for name in metrics:
        rows, truth = among_equals[among_equals["metric"] == name], alike[name].mean()
        covered = ((rows["low"] <= truth) & (truth <= rows["high"])).mean()
        target(f"{kind}: {name} intervals cover, %", 100 * covered, at_least=least, at_most=most)
        share = rows.loc[rows["verdict"] == "worse", "dataset"].nunique() / trials
        target(f"{kind}: equal regressors differ in {name}, %", 100 * share, at_most=5)
        weak = among_all.query("metric == @name and regressor == 'weak'")
        target(
            f"{kind}: the weak one's {name} is larger by, %",
            100 * (weak["mean"].mean() / truth - 1),
        )
        target(
            f"{kind}: it is called worse in {name}, %", 100 * (weak["verdict"] == "worse").mean()
        )


def test_intervals_and_verdicts_on_fresh_draws(run, target):
    done = run(
        {
            "repeats": 1000 * REPEATS,  # enough trials to know a rate of 5% within 0.7
            "metrics": ["rmse", "mae"],
            "datasets": [{"use": "friedman1", "params": {"n": 200, "n_test": 200}}],
            "regressors": THREE_EQUALS_AND_A_WEAK_ONE,
        }
    )
    results = done.results.assign(dataset=(done.results["repeat"] // REPEATS).astype(str))
    record_error_rates(target, "fresh draws", results, done, least=92, most=98)


def test_intervals_on_splits_of_one_table(run, target, tmp_path):
    blocks = tables.dataset_blocks(tmp_path, "split", partial(tables.friedman, rows=250), 150)
    datasets = [block | {"feature_verdicts": False} for block in blocks]
    suite = {"metrics": ["rmse", "mae"], "datasets": datasets}
    done = run(suite | {"regressors": THREE_EQUALS_AND_A_WEAK_ONE})
    record_error_rates(target, "splits of a table", done.results, done, least=90)


@pytest.mark.parametrize("rows", [30, 200, 1000])
@pytest.mark.parametrize("kind", equals.KINDS)
def test_equals_on_a_table_are_seldom_called_worse(run, target, kind, rows):
    done = run(equals.suite(kind, rows, 400, equals.PAIRS))
    for pair in equals.PAIRS:
        share = 100 * equals.called_worse(done, pair)
        target(f"{kind}, {rows} rows, {pair}: called worse, %", share, at_most=7)


def test_a_tenth_more_error_is_found_in_200_rows(run, target):
    done = run(equals.suite("Gaussian", 200, 400, equals.UNEQUAL))
    worse, better = done.standings.query("metric == 'rmse'").groupby("regressor")["mean"].mean()
    target(
        "200 rows: the worse one's error is larger by, %", 100 * (worse / better - 1), at_most=10.5
    )
    target("200 rows: it is found, %", 100 * equals.called_worse(done, "10% worse"), at_least=90)


def verdicts_on(done, prefix):
    rows = tables.of_the_most_accurate(done, done.features)
    return rows[rows["feature"].str.startswith(prefix)]


def record_useless_columns(target, kind, done):
    """Belonging to the group of a real column is no false verdict."""
    rows = verdicts_on(done, "null")
    false = rows["verdict"].eq(GROUP_MATTERS) & ~rows["group"].str.contains("real")
    false |= rows["verdict"] == MATTERS
    target(
        f"{kind}: of {len(rows)} useless columns, said to matter, %", 100 * false.mean(), at_most=5
    )


def found(done):
    """The share of the tables in which every real column matters."""
    rows = verdicts_on(done, "real")
    return 100 * (rows["verdict"] == MATTERS).groupby(rows["dataset"]).all().mean()


def has_signal(done):
    return 100 * (tables.of_the_most_accurate(done, done.signal)["verdict"] == "yes").mean()


def test_a_plain_signal_is_found(on_tables, target):
    done = on_tables("one line", tables.one_line, 60)
    target("y = 0.7 x + noise, 150 rows: a signal is found, %", has_signal(done), at_least=80)


def test_nothing_is_found_in_pure_noise(on_tables, target):
    done = on_tables("pure noise", tables.pure_noise, 40, LINEAR[1:])
    target("pure noise: a signal is found, %", has_signal(done), at_most=5)
    record_useless_columns(target, "pure noise", done)


@pytest.mark.parametrize(
    ("kind", "count", "regressors"),
    [
        ("friedman", TABLES, ALL),
        ("curved_sites", 10, ALL),
        ("short", 60, LINEAR),
        *(
            (kind, TABLES, LINEAR)
            for kind in ("categories", "correlated", "useless_groups", "sites", "drifting")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_useless_columns_do_not_matter(on_tables, target, kind, count, regressors):
    done = on_tables(kind, getattr(tables, kind), count, regressors)
    record_useless_columns(target, kind, done)
    # Beside a copy that correlates at 0.99, an F test does not always find the real one either.
    least = None if kind in ("correlated", "short") else 90
    target(f"{kind}: tables with every real column found, %", found(done), at_least=least)


def test_columns_added_to_real_tables_do_not_matter(on_tables, target, public_data):
    names = itertools.cycle(["yacht", "concrete", "energy"])

    def draw(rng):
        table = pd.read_csv(public_data / "uci" / f"{next(names)}.csv").sample(
            300, random_state=rng
        )
        return table.rename(columns={table.columns[-1]: "y"}).assign(
            **tables.nulls_of(rng, 300, 10)
        )

    record_useless_columns(target, "real tables", on_tables("real", draw, 9, ALL))


@pytest.mark.parametrize(
    "kind",
    ["number", "tiny share", "correlated", "rare flag", "6 levels", "40 levels", "80 levels"],
)
def test_what_an_f_test_finds_is_found(on_tables, target, kind):
    done = on_tables(f"faint {kind}", partial(tables.faint, kind=kind))
    target(f"p from 1e-10 to 1e-6, {kind}: found, %", found(done), at_least=90)


@pytest.mark.parametrize("kind", ["number", "correlated", "6 levels"])
def test_what_an_f_test_barely_finds(on_tables, target, kind):
    done = on_tables(f"fainter {kind}", partial(tables.faint, kind=kind, p=(1e-4, 1e-2)), 60)
    target(f"p from 1e-4 to 1e-2, {kind}: found, %", found(done), at_least=30)
    record_useless_columns(target, f"beside it, {kind}", done)


@pytest.mark.parametrize("kind", ["factorial", "Box-Behnken", "central composite"])
def test_a_designs_factors_are_found(run, target, tmp_path, kind):
    verdicts = []
    for number in range(20):
        tables.design(np.random.default_rng(number), kind).to_csv("design.csv", index=False)
        done = run("design.csv", target="y")
        verdicts.append(verdicts_on(done, "").set_index("feature")["verdict"] == MATTERS)
    shares = 100 * pd.DataFrame(verdicts).mean()
    target(f"{kind}: a factor with p from 1e-6 to 1e-4 is found, %", shares["real"], at_least=90)


def test_a_spectrums_band_is_named(on_tables, target):
    done = on_tables("spectra", tables.spectra, 10)
    peaks = tables.of_the_most_accurate(done, bands(done.features))["peak"].str[2:].astype(int)
    target(
        "spectra: the band is placed within 20 nm, %",
        10 * peaks.between(1050, 1090).sum(),
        at_least=90,
    )


def test_a_very_wide_table(run, target, tmp_path):
    seconds = {}
    for columns in (5000, 20_000):
        path = tmp_path / f"wide{columns}.csv"
        tables.wide(np.random.default_rng(0), columns).to_csv(path, index=False)
        started = time.perf_counter()
        done = run(path, target="y")
        seconds[columns] = time.perf_counter() - started
    target("200 × 20,000: seconds", seconds[20_000], at_most=90)
    target("200 × 20,000: time over that of 200 × 5000", seconds[20_000] / seconds[5000], at_most=5)
    target("200 × 20,000: the three real columns are found, %", found(done), at_least=100)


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
    pairs = list(itertools.permutations([compared(run(suite)) for _ in range(8)], 2))
    alarms = [compare_runs(base, [other]).regressed for base, other in pairs]
    caught = [compare_runs(base, [slowed(other, "sklearn-ard")]).regressed for base, other in pairs]
    kind = "timed" if timing else "untimed"
    target(f"compare, {kind}: false alarms, %", 100 * np.mean(alarms), at_most=5)
    target(f"compare, {kind}: 1.5× slowdowns caught, %", 100 * np.mean(caught), at_least=80)


def compared(done):
    return ComparedRun(done.folder, done.results, done.info.metrics, done.info.jobs, {})


def slowed(done, regressor):
    """The run with its own noise, had this regressor's fits taken half as long again."""
    results = done.results.copy()
    results.loc[results["regressor"] == regressor, results.columns.str.startswith("fit_")] *= 1.5
    return replace(done, results=results)
