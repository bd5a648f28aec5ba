"""Each regressor's wins, ties and losses against one of them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.analysis.columns import ENTRANT, PROBLEM, Metrics
from bench.analysis.league import League, by_family
from bench.analysis.rows import TestRows
from bench.analysis.standings import verdict_tables
from bench.analysis.verdicts import WORSE

Tally = tuple[int, int, int]
"""Wins, ties and losses, in datasets."""


def against_baseline(
    results: pd.DataFrame,
    metrics: Metrics,
    leagues: Mapping[str, League],
    baseline: str,
    rows: TestRows | None,
) -> dict[tuple[str, str], Tally]:
    """By metric and regressor, for the metrics that apply to the baseline. It ties with itself.

    A regressor wins a dataset if, were the two alone, the standings would call the baseline
    "worse". A family goes to whoever wins more of its variants.
    """
    contested = {name: metrics[name] for name in leagues if baseline in leagues[name].regressors}
    if not contested or results["regressor"].nunique() < 2:
        return {}
    decided = _decided_duels(results, contested, baseline, rows)
    return {
        (name, str(label)): (sum(net > 0), sum(net == 0), sum(net < 0))
        for name in contested
        for label, net in _outcomes(leagues[name], decided, baseline).items()
    }


def _decided_duels(
    results: pd.DataFrame, metrics: Metrics, baseline: str, rows: TestRows | None
) -> pd.DataFrame:
    """`dataset point regressor metric outcome`: 1 where it beats the baseline, -1 if beaten."""
    is_baseline = results["regressor"] == baseline
    duels = results.loc[~is_baseline, ENTRANT].drop_duplicates(ignore_index=True)
    duels["duel"] = duels.index
    sides = [
        results[~is_baseline].merge(duels, on=ENTRANT),
        results[is_baseline].merge(duels.drop(columns="regressor"), on=PROBLEM),
    ]
    # Each duel is made a problem of its own, so that one pass judges them all.
    cells = pd.concat(sides, ignore_index=True)
    cells["point"] = cells["duel"]
    verdicts = pd.concat(verdict_tables(cells, list(metrics), metrics, rows))
    losers = verdicts[verdicts["verdict"] == WORSE]
    outcomes = losers[["metric"]].assign(
        duel=losers["point"], outcome=np.where(losers["regressor"] == baseline, 1, -1)
    )
    return duels.merge(outcomes)


def _outcomes(league: League, decided: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Families × regressors: above 0 for a win. Fewer failures win, whatever the scores."""
    failures, own = league.failures, decided[decided["metric"] == league.metric]
    outcomes = (
        league.arranged(own.set_index(ENTRANT)["outcome"])
        .fillna(0)
        .mask(failures.lt(failures[baseline], axis=0), 1)
        .mask(failures.gt(failures[baseline], axis=0), -1)
    )
    return by_family(outcomes)
