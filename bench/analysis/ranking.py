"""Who is best: paired differences on each dataset, and mean ranks across datasets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from bench.analysis.baseline import against_baseline
from bench.analysis.columns import Metrics, combined, first_that_holds
from bench.analysis.intervals import ALPHA
from bench.analysis.league import MOST_TESTED, League, leagues
from bench.analysis.scores import Scores, scores
from bench.analysis.verdicts import BEST, CANNOT_TELL, WORSE, against_best

DIFFERENCE_COLUMNS = (
    *("dataset", "point", "metric", "regressor", "best", "rank", "mean"),
    *("difference", "low", "high", "count", "failed", "verdict", "lead_is_real"),
)
RANK_COLUMNS = (
    *("metric", "regressor", "mean_rank", "tied_with_best"),
    *("datasets", "failed", "p", "verdict", "note", "friedman_p"),
)


def paired_differences(results: pd.DataFrame, metrics: Metrics) -> pd.DataFrame:
    """Each regressor against the best, for each ranked metric, dataset and point; the best first.

    Columns: `dataset point metric regressor`; `best` (the leader's label); `rank`; `mean` (of the
    metric); `difference low high` (how much worse than the leader in the metric's units, so
    positive is worse, with its interval); `count` (paired repeats); `failed` (repeats); `verdict`
    (that of `standings`); `lead_is_real` (it has rivals, all "worse").
    One to which the metric does not apply has no row.
    """
    parts = []
    for batch in _ranked(results, metrics):
        table = against_best(batch)
        rivals = table.groupby("problem")["rank"].transform("size") - 1
        beaten = (table["verdict"] == WORSE).groupby(table["problem"]).transform("sum")
        parts.append(
            table.assign(
                metric=table["quantity"],
                best=table["leader"].map(table["regressor"]),
                low=table["difference_low"],
                high=table["difference_high"],
                count=table["paired"],
                lead_is_real=(beaten > 0) & (beaten == rivals),
            )
        )
    return combined(parts, DIFFERENCE_COLUMNS)


def _ranked(results: pd.DataFrame, metrics: Metrics) -> Iterator[Scores]:
    names = [name for name, metric in metrics.items() if metric["ranked"]]
    return scores(results, names, metrics)


def rank(results: pd.DataFrame, metrics: Metrics, baseline: str | None = None) -> pd.DataFrame:
    """Mean ranks across datasets, for each ranked metric; the best first.

    Columns: `metric regressor mean_rank`; `tied_with_best` (not shown to be worse, so true for all
    when the datasets are too few); `datasets` (families on which it has a score); `failed` (cells);
    `p` (Wilcoxon's against the best, with Holm's correction); `verdict` ("best", "worse" or "cannot
    tell", the last for all when the datasets are too few); `note`; `friedman_p` (of the metric);
    `wins ties losses` (against the `baseline`). With too few datasets, there is no p.
    """
    return ranking_of(leagues(results, metrics), results, metrics, baseline)


def ranking_of(
    known: Mapping[str, League], results: pd.DataFrame, metrics: Metrics, baseline: str | None
) -> pd.DataFrame:
    """`rank`, for whoever has the leagues already."""
    table = combined([_rank_rows(league) for league in known.values()], RANK_COLUMNS)
    tallies = against_baseline(results, metrics, known, baseline)
    table = table.merge(tallies, how="left", on=["metric", "regressor"])
    return table.astype(dict.fromkeys(["wins", "ties", "losses"], "Int64"))


def _rank_rows(league: League) -> pd.DataFrame:
    labels, count = league.regressors, league.datasets
    tests = league.pair_tests.reindex([(labels[0], label) for label in labels]).set_axis(labels)
    differs = tests["p"] <= ALPHA
    beaten = differs & tests["first_wins"].eq(True)
    too_few = len(labels) > 1 and not league.is_testable

    def note(label: str) -> str:
        failed, forfeited = league.failed_cells[label], league.forfeited[label]
        remarks = {
            f"cannot tell: {len(labels)} regressors need {league.datasets_needed} distinct"
            f" datasets, and there {'is' if count == 1 else 'are'} {count}": too_few,
            f"failed or skipped cells: {failed}": failed > 0,
            f"forfeits {forfeited} of {count} datasets": forfeited > 0,
            "Wilcoxon's test puts it ahead of the leader": differs[label] and not beaten[label],
        }
        return "; ".join(remark for remark, applies in remarks.items() if applies)

    leads = pd.Series(np.arange(len(labels)) == 0, labels) & (not too_few)
    return pd.DataFrame(
        {
            "metric": league.metric,
            "regressor": labels,
            "mean_rank": league.mean_ranks,
            "tied_with_best": ~beaten,
            "datasets": league.losses.notna().groupby("family").any().sum(),
            "failed": league.failed_cells,
            "p": tests["p"],
            "verdict": first_that_holds({BEST: leads, WORSE: beaten}, CANNOT_TELL),
            "note": list(map(note, labels)),
            "friedman_p": league.friedman.p if league.is_testable else np.nan,
        },
        index=labels,
    )


def cliques(results: pd.DataFrame, metrics: Metrics, top: int = 30) -> pd.DataFrame:
    """The bars of a critical-difference diagram of each metric's `top` regressors, 50 at most.

    Columns: `metric`; `regressors` (a tuple of two or more labels); `low high` (the mean ranks of
    the first and the last). With too few datasets, one bar joins them all.
    """
    bars = [
        (metric, bar, league.mean_ranks[bar[0]], league.mean_ranks[bar[-1]])
        for metric, league in leagues(results, metrics).items()
        for bar in cliques_of(league, top)
    ]
    return pd.DataFrame(bars, columns=["metric", "regressors", "low", "high"])


def cliques_of(league: League, top: int) -> list[tuple[str, ...]]:
    """The longest stretches of regressors, by mean rank, of which no two can be told apart."""
    labels = league.regressors[: min(top, MOST_TESTED)]
    apart = set(league.pair_tests.index[league.pair_tests["p"] <= ALPHA])
    ends = [len(labels)] * (len(labels) + 1)
    for start, first in reversed(list(enumerate(labels))):
        differing = (end for end, second in enumerate(labels) if (first, second) in apart)
        ends[start] = min([ends[start + 1], *differing])
    return [
        tuple(labels[start:end])
        for start, end in enumerate(ends[:-1])
        if end - start > 1 and (start == 0 or end > ends[start - 1])
    ]
