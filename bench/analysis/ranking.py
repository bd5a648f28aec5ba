"""Who is best: paired differences on each dataset, and mean ranks across datasets."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bench.analysis.baseline import against_baseline
from bench.analysis.columns import Metrics, combined, ranked_metrics
from bench.analysis.league import MOST_TESTED, League, PairTest, by_family, leagues
from bench.analysis.rows import TestRows
from bench.analysis.standings import standings, verdict_tables
from bench.analysis.verdicts import BEST, CANNOT_TELL, WORSE

DIFFERENCE_COLUMNS = (
    *("dataset", "point", "metric", "regressor", "best", "rank", "mean"),
    *("difference", "low", "high", "count", "failed", "verdict", "lead_is_real"),
)
RANK_COLUMNS = (
    *("metric", "regressor", "mean_rank", "tied_with_best"),
    *("datasets", "failed", "p", "verdict", "note", "friedman_p"),
)


def paired_differences(
    results: pd.DataFrame, metrics: Metrics, rows: TestRows | None = None
) -> pd.DataFrame:
    """Each regressor against the best, for each ranked metric, dataset and point; the best first.

    Columns: `dataset point metric regressor`; `best` (the leader's label); `rank`; `mean` (of the
    metric); `difference low high` (how much worse than the leader in the metric's units, so
    positive is worse, with its interval); `count` (paired repeats); `failed` (repeats); `verdict`
    (that of `standings`); `lead_is_real` (it has rivals, all "worse").
    One to which the metric does not apply has no row.
    """
    parts = []
    for table in verdict_tables(results, ranked_metrics(metrics), metrics, rows):
        rivals = table.groupby("problem")["rank"].transform("size") - 1
        beaten = (table["verdict"] == WORSE).groupby(table["problem"]).transform("sum")
        parts.append(
            table.assign(
                best=table["leader"].map(table["regressor"]),
                low=table["difference_low"],
                high=table["difference_high"],
                count=table["paired"],
                lead_is_real=(beaten > 0) & (beaten == rivals),
            )
        )
    return combined(parts, DIFFERENCE_COLUMNS)


def rank(results: pd.DataFrame, metrics: Metrics, baseline: str | None = None) -> pd.DataFrame:
    """Mean ranks across datasets, for each ranked metric; the best first.

    Columns: `metric regressor mean_rank`; `tied_with_best` (not shown to be worse, so true for all
    when the datasets are too few); `datasets` (families on which it has a score); `failed` (cells);
    `p` (Wilcoxon's against the best, with Holm's correction); `verdict` ("best", "worse" or "cannot
    tell", the last for all when the datasets are too few); `note`; `friedman_p` (of the metric);
    `wins ties losses` (against the `baseline`). With too few datasets, there is no p.
    """
    return ranking_of(_leagues(results, metrics), results, metrics, baseline)


def _leagues(results: pd.DataFrame, metrics: Metrics) -> dict[str, League]:
    return leagues(results, standings(results, metrics), metrics)


def ranking_of(
    known: Mapping[str, League],
    results: pd.DataFrame,
    metrics: Metrics,
    baseline: str | None,
    rows: TestRows | None = None,
) -> pd.DataFrame:
    """`rank`, for whoever has the leagues already."""
    lines = [row for league in known.values() for row in _rank_rows(league)]
    tallies = against_baseline(results, metrics, known, baseline, rows) if baseline else {}
    counts = [tallies.get(row[:2], (None, None, None)) for row in lines]
    return pd.DataFrame(lines, columns=RANK_COLUMNS).join(
        pd.DataFrame(counts, columns=["wins", "ties", "losses"], dtype="Int64")
    )


def _rank_rows(league: League) -> Iterator[tuple[Any, ...]]:
    """In the order of `RANK_COLUMNS`."""
    labels = league.regressors
    too_few = len(labels) > 1 and not league.is_testable
    friedman_p = league.friedman.p if league.is_testable else math.nan
    scored_on = (by_family(league.losses.notna()).to_numpy() > 0).sum(axis=0)
    columns = labels, league.mean_ranks, scored_on, league.failed_cells, league.forfeited
    for label, mean_rank, datasets, failed, forfeited in zip(*columns, strict=True):
        test = league.pair_tests.get((labels[0], label), PairTest())
        beaten = test.differs and test.first_wins
        remarks = {
            f"cannot tell: {len(labels)} regressors need {league.datasets_needed} distinct"
            f" datasets, and the run has {league.datasets}": too_few,
            f"failed or skipped cells: {failed}": failed > 0,
            f"forfeits {forfeited} of {league.datasets} datasets": forfeited > 0,
            "Wilcoxon's test puts it ahead of the leader": test.differs and not beaten,
        }
        note = "; ".join(remark for remark, applies in remarks.items() if applies)
        verdict = WORSE if beaten else BEST if label == labels[0] and not too_few else CANNOT_TELL
        standing = mean_rank, not beaten, datasets, failed, test.p, verdict
        yield league.metric, label, *standing, note, friedman_p


def cliques(results: pd.DataFrame, metrics: Metrics, top: int = 30) -> pd.DataFrame:
    """The bars of a critical-difference diagram of each metric's `top` regressors, 50 at most.

    Columns: `metric`; `regressors` (a tuple of two or more labels); `low high` (the mean ranks of
    the first and the last). With too few datasets, one bar joins them all.
    """
    bars = [
        (metric, bar, league.mean_ranks[bar[0]], league.mean_ranks[bar[-1]])
        for metric, league in _leagues(results, metrics).items()
        for bar in cliques_of(league, top)
    ]
    return pd.DataFrame(bars, columns=["metric", "regressors", "low", "high"])


def cliques_of(league: League, top: int) -> list[tuple[str, ...]]:
    """The longest stretches of regressors, by mean rank, of which no two can be told apart."""
    labels = league.regressors[: min(top, MOST_TESTED)]
    apart = {pair for pair, test in league.pair_tests.items() if test.differs}
    ends = [len(labels)] * (len(labels) + 1)
    for start, first in reversed(list(enumerate(labels))):
        differing = (end for end, second in enumerate(labels) if (first, second) in apart)
        ends[start] = min([ends[start + 1], *differing])
    return [
        tuple(labels[start:end])
        for start, end in enumerate(ends[:-1])
        if end - start > 1 and (start == 0 or end > ends[start - 1])
    ]
