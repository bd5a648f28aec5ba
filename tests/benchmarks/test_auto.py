"""The stack and the deep kernel: accuracy, intervals and cost, on real and on generated tables.

Set LEADERBOARD to the folder of a finished run of `suites/leaderboard.toml`. That run and
`test_tabarena` read tables that are only reported: publish each look, and choose nothing by it.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd
import pytest

import bench
from bench_datasets.corpus import corpus
from bench_scratch import AutoRegressor, GPRegressor, LocalGPRegressor

from .gp_cases import FUNCTIONS, Case, corpus_case, corpus_tables, generated

OURS = "scratch-auto"
MOST_EXACT_ROWS = 5000
"""Beyond these, `scratch-gp` takes too long to be compared."""


@pytest.fixture(scope="module")
def cells():
    if "LEADERBOARD" not in os.environ:
        pytest.skip("set LEADERBOARD to a run's folder")
    run = bench.load(os.environ["LEADERBOARD"])
    assert run.info.finished, "the run has not finished"
    cells = run.results[run.results.dataset.isin(corpus_tables())]
    assert set(cells[cells.regressor == OURS].status) == {"ok"}
    return cells


def by_table(cells, metric):
    """Tables × entrants. An entrant is judged by the repeats that it finished."""
    return cells.pivot_table(metric, "dataset", "regressor", observed=True)


@pytest.mark.parametrize("metric", ["rmse", "crps"])
def test_rank_and_wins(cells, target, metric):
    """A rival that finished no repeat ranks last there, but that table counts as no win for us."""
    scores, name = by_table(cells, metric), f"auto, {metric}"
    ranks = scores.rank(axis=1, na_option="bottom").mean()
    others = ranks.drop(OURS)
    target(f"{name}: tables", len(scores))
    target(f"{name}: mean rank, next {others.idxmin()}", ranks[OURS], at_most=others.min())
    for other in others.index:
        both = scores[[OURS, other]].dropna()
        least = None if other.startswith("scratch-") else 0.75
        target(f"{name}: share won from {other}", (both[OURS] < both[other]).mean(), at_least=least)


def test_error_beside_catboost(cells, target):
    rmse = by_table(cells, "rmse")
    ratios = (rmse[OURS] / rmse["catboost"]).dropna()
    target("auto: RMSE over CatBoost's, geometric mean", geometric_mean(ratios), at_most=0.89)
    seconds = by_table(cells, "fit_seconds")
    cost = geometric_mean((seconds[OURS] / seconds["catboost"]).dropna())
    target("auto: fit time over CatBoost's, geometric mean", cost, at_most=1)
    behind = rmse[OURS] / rmse.min(axis=1)
    target(f"auto: RMSE over the best entrant's, at worst ({behind.idxmax()})", behind.max())


def test_coverage(cells, target):
    covered = by_table(cells, "coverage95")[OURS]
    target("auto: mean coverage", covered.mean(), at_least=0.94, at_most=0.96)
    target(f"auto: least coverage ({covered.idxmin()})", covered.min(), at_least=0.88)
    nlpd = by_table(cells, "nlpd")
    excess = nlpd[OURS] - nlpd["scratch-map"]
    target(f"auto: NLPD less MAP's, at worst ({excess.idxmax()})", excess.max(), at_most=1)


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def test_tabarena(public_data, target):
    """On the first fold's test rows, as the published scores are."""
    folder, rows = public_data / "tabarena", []
    published = pd.read_csv(folder / "published.csv").pivot_table("rmse", "dataset", "regressor")
    for name, scores in published.iterrows():
        X = pd.read_parquet(folder / f"{name}.parquet")
        y = X.pop("target").to_numpy(float)
        test = np.isin(np.arange(len(y)), np.loadtxt(folder / "test_rows" / f"{name}.txt"))
        model, seconds = timed(partial(AutoRegressor().fit, X[~test], y[~test]))
        distribution = model.predict_distribution(X[test])
        low, high = distribution.interval(0.95)
        rmse = np.sqrt(np.mean((distribution.mean() - y[test]) ** 2))
        covered = np.mean((low <= y[test]) & (y[test] <= high))
        rows.append((ratio := rmse / scores["CatBoost default"], seconds, covered))
        target(f"{name}: RMSE over CatBoost's", ratio, at_most=1.02)
        target(f"{name}: RMSE over RealMLP's", rmse / scores["RealMLP tuned ensemble"])
        target(f"{name}: seconds to fit", seconds)
        target(f"{name}: coverage", covered, at_least=0.88)
    ratios, seconds, covered = zip(*rows, strict=True)
    target("TabArena: RMSE over CatBoost's, geometric mean", geometric_mean(ratios), at_most=0.925)
    target("TabArena: seconds to fit, geometric mean", geometric_mean(seconds), at_most=11.5)
    target("TabArena: mean coverage", fmean(covered), at_least=0.94, at_most=0.96)


def behind_the_processes(target, group, cases):
    ratios = {}
    for name, case in cases:
        peers = [LocalGPRegressor(), *[GPRegressor()] * (len(case.y) <= MOST_EXACT_ROWS)]
        best = min(case.rmse(peer.fit(case.X, case.y)) for peer in peers)
        ratios[name] = case.rmse(AutoRegressor().fit(case.X, case.y)) / best
    target(f"{group}: tables", len(ratios))
    target(
        f"{group}: RMSE over the better process's, geometric mean", geometric_mean(ratios.values())
    )
    for name, ratio in ratios.items():
        if ratio > 1.05 or ratio == max(ratios.values()):
            target(f"{group}: {name}", ratio, at_most=1.05)


@pytest.mark.parametrize("n", [100, 1000, 5000, 100_000])
def test_generated_tables_beside_the_processes(target, n):
    names = list(FUNCTIONS) if n < 100_000 else ["friedman1", "bump"]
    noises = (0.0, 0.05, 0.5) if n <= 1000 else (0.05,)
    cases = ((f"{f}, noise {s}", generated(f, n, 10, s)) for f in names for s in noises)
    behind_the_processes(target, f"generated, {n} rows", cases)


@pytest.mark.parametrize("n", [100, 1000, 20_000])
def test_tuning_tables_beside_the_processes(public_data, target, n):
    def cases():
        yield from ((name, corpus_case(name, n)) for name in corpus.members(part="tuning"))
        for path in sorted((public_data / "tuning").glob("*.parquet")):
            X = pd.read_parquet(path)
            y, X = X.pop("target").to_numpy(float), pd.get_dummies(X).to_numpy(float)
            yield path.stem, Case(X[2000:][:n], y[2000:][:n], X[:2000], y[:2000], 1.0)

    behind_the_processes(target, f"tuning, up to {n} rows", cases())


def test_no_step_where_the_solvers_change(target):
    for name, noise in [
        ("friedman1", 0.0),
        ("friedman1", 0.05),
        ("sobol-g", 0.05),
        ("network", 0.3),
    ]:
        case = generated(name, 1201, 10, noise)
        fewer, more = (case.rmse(AutoRegressor().fit(case.X[:n], case.y[:n])) for n in (1200, 1201))
        most = 1.05 if noise else 2
        target(f"{name}, noise {noise}: RMSE of 1201 rows over 1200", more / fewer, at_most=most)


@pytest.mark.parametrize("name", ["network", "sobol-g"])
def test_predicting_from_30_000_rows(side_by_side, target, name):
    case = generated(name, 30_000, 20, 0.2)
    model = AutoRegressor().fit(case.X, case.y)
    calls = {"mean": model.predict, "distribution": model.predict_distribution}
    seconds = side_by_side(name, **{k: partial(call, case.X_test) for k, call in calls.items()})
    for kind, each in seconds.items():
        target(f"{name}: ms for a row's {kind}", 1e3 * each / len(case.X_test), at_most=0.3)


MILLION_ROWS = """
import json, resource, sys, time
import numpy as np
from threadpoolctl import threadpool_limits
from bench_scratch import AutoRegressor

rng = np.random.default_rng(0)
X = rng.random((1_001_000, 20))
y = np.sin(6 * X[:, 0] * X[:, 1]) + np.abs(X[:, 2:8] - 0.5).sum(axis=1) + rng.normal(0, 0.1, len(X))
with threadpool_limits(int(sys.argv[1])):
    start = time.perf_counter()
    model = AutoRegressor().fit(X[1000:], y[1000:])
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps([seconds, peak * 1024 / 1e9, np.std(model.predict(X[:1000]) - y[:1000]) / 0.1]))
"""


def test_a_million_rows(target):
    (one, peak, error), (two, peak_on_two, _) = (
        json.loads(subprocess.check_output([sys.executable, "-c", MILLION_ROWS, threads]))
        for threads in "12"
    )
    target("1,000,000 × 20: seconds on one thread", one, at_most=300)
    target("1,000,000 × 20: GB, with the table", max(peak, peak_on_two), at_most=2)
    target("1,000,000 × 20: speed-up on two threads", one / two, at_least=1.5)
    target("1,000,000 × 20: RMSE over the noise", error, at_most=1.1)
