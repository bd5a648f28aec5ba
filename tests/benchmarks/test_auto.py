"""The stack on real tables: its accuracy in a leaderboard, and its cost beside CatBoost.

Set LEADERBOARD to the folder of a finished run of `suites/leaderboard.toml`.
"""

import os
from functools import partial
from statistics import geometric_mean

import pytest

import bench
from bench_scratch import AutoRegressor

from .gp_cases import corpus_case, corpus_tables, generated

OURS = "scratch-auto"
FEW_ROWS, MANY_ROWS = 400, 10_000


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
    target("auto: RMSE over CatBoost's, geometric mean", geometric_mean(ratios), at_most=0.9)
    behind = rmse[OURS] / rmse.min(axis=1)
    target(f"auto: RMSE over the best entrant's, at worst ({behind.idxmax()})", behind.max())


def test_coverage(cells, target):
    covered = by_table(cells, "coverage95")[OURS]
    target("auto: mean coverage", covered.mean(), at_least=0.935, at_most=0.965)
    target(f"auto: least coverage ({covered.idxmin()})", covered.min(), at_least=0.87)


@pytest.fixture
def cost(side_by_side):
    """Our fit's time over that of CatBoost's defaults."""
    catboost = pytest.importorskip("catboost")
    peer = partial(catboost.CatBoostRegressor, thread_count=1, allow_writing_files=False)

    def ratio(name, case):
        seconds = side_by_side(
            f"auto fit, {name}, {len(case.X)} × {case.X.shape[1]}",
            rounds=1,
            ours=partial(AutoRegressor().fit, case.X, case.y),
            catboost=lambda: peer().fit(case.X, case.y, verbose=False),
        )
        return seconds["ours"] / seconds["catboost"]

    return ratio


def record(target, group, ratios, most):
    worst = max(ratios, key=ratios.get)
    target(f"{group}, geometric mean", geometric_mean(ratios.values()), at_most=most)
    target(f"{group}, tables above {most} of {len(ratios)}", sum(r > most for r in ratios.values()))
    target(f"{group}, at worst ({worst})", ratios[worst])


def test_cost_with_few_rows(cost, target):
    ratios = {name: cost(name, corpus_case(name, FEW_ROWS)) for name in corpus_tables()}
    record(target, "auto: fit over CatBoost's, up to 400 rows", ratios, 0.5)


def test_cost_with_many_rows(cost, target):
    cases = {name: corpus_case(name, MANY_ROWS) for name in corpus_tables()}
    cases["friedman1"] = generated("friedman1", 10 * MANY_ROWS, 10, 0.2)
    ratios = {name: cost(name, case) for name, case in cases.items() if len(case.y) >= MANY_ROWS}
    record(target, "auto: fit over CatBoost's, from 10,000 rows", ratios, 1)
