"""Each regressor's wins, ties and losses against one of them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.analysis.columns import ENTRANT, PROBLEM, Metrics, combined
from bench.analysis.league import League, by_family
from bench.analysis.scores import scores
from bench.analysis.verdicts import WORSE, against_best

COLUMNS = ("metric", "regressor", "wins", "ties", "losses")


def against_baseline(
    results: pd.DataFrame, metrics: Metrics, leagues: Mapping[str, League], baseline: str | None
) -> pd.DataFrame:
    """Columns: `metric regressor wins ties losses`, in datasets; the baseline ties with itself.

    A regressor wins a dataset if, were the two alone, the standings would call the baseline
    "worse". A family goes to whoever wins more of its variants. A metric that does not apply to the
    baseline has no row.
    """
    contested = {name: league for name, league in leagues.items() if baseline in league.regressors}
    if baseline is None or not contested:
        return combined([], COLUMNS)
    decided = _decided_duels(results, {name: metrics[name] for name in contested}, baseline)
    parts = [
        _tally(league, decided[decided["quantity"] == name], baseline)
        for name, league in contested.items()
    ]
    return combined(parts, COLUMNS)


def _decided_duels(results: pd.DataFrame, metrics: Metrics, baseline: str) -> pd.DataFrame:
    """`dataset point regressor quantity outcome`: 1 where it beats the baseline, -1 where not."""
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
    verdicts = pd.concat(map(against_best, scores(cells, metrics, metrics)))
    losers = verdicts[verdicts["verdict"] == WORSE]
    outcomes = losers[["quantity"]].assign(
        duel=losers["point"], outcome=np.where(losers["regressor"] == baseline, 1, -1)
    )
    return duels.merge(outcomes)


def _tally(league: League, decided: pd.DataFrame, baseline: str) -> pd.DataFrame:
    failures = league.failures
    tested = decided.pivot(index=PROBLEM, columns="regressor", values="outcome")
    tested = tested.reindex(index=failures.index.droplevel("family"), columns=failures.columns)
    outcomes = (
        tested.set_axis(failures.index)
        .astype(float)
        .fillna(0)
        .mask(failures.lt(failures[baseline], axis=0), 1)
        .mask(failures.gt(failures[baseline], axis=0), -1)
    )
    net = by_family(outcomes)
    counts = {"wins": (net > 0).sum(), "ties": (net == 0).sum(), "losses": (net < 0).sum()}
    return pd.DataFrame(counts).reset_index(names="regressor").assign(metric=league.metric)
