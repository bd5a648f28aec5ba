"""Who is best on each problem, who is as good, and which regressor to use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pandas as pd

from bench.analysis.columns import (
    COSTS,
    ENTRANT,
    PROBLEM,
    TIMES,
    Metrics,
    combined,
    numbered,
    numbers,
)
from bench.analysis.rows import TestRows
from bench.analysis.scores import scores
from bench.analysis.signal import YES, signal
from bench.analysis.skill import guesses
from bench.analysis.verdicts import WORSE, against_best
from bench.contracts import MetricInfo

COLUMNS = (
    *("dataset", "point", "metric", "regressor", "mean", "low", "high", "verdict"),
    *("ratio", "ratio_low", "ratio_high", "close", "rank", "count", "failed", "hardware", "n", "m"),
    *("guesses", "published"),
)
RECOMMENDED_COLUMNS = (
    *("dataset", "point", "metric", "regressor", "most_accurate", "times_cheaper"),
    *("leaders", "quickest"),
)
MUCH_CHEAPER = 3.0
"""The factor in time that is worth 2% of accuracy: well beyond the noise of an untimed fit."""


def standings(
    results: pd.DataFrame, metrics: Metrics, rows: TestRows | None = None
) -> pd.DataFrame:
    """Each regressor's standing under each metric and cost, on each problem; the best first.

    Columns: `dataset point metric regressor`; `mean low high` (95%, within the metric's bounds);
    `verdict` ("best", "as good", "cannot tell" or "worse"); `ratio ratio_low ratio_high` (for
    errors and times, its ratio to the best's); `close` (it is within 2% of the
    best, or the like, whether or not that is shown); `rank`; `count` (values); `failed` (repeats);
    `hardware` (a cost has rows for each; else ""); `n m` (the problem's size); `guesses` (the
    regressor only guesses the training mean); `published` (others measured it).

    With `rows`, a run's `test_rows`, regressors on a table are paired row by row. Otherwise they
    are paired repeat by repeat, which tells fewer apart.

    A metric that is not ranked has no verdict and no rank. A regressor to which a metric does not
    apply has no row.
    """
    sizes = results[PROBLEM].assign(n=numbers(results, "n"), m=numbers(results, "m"))
    sizes = sizes.groupby(PROBLEM, observed=True, dropna=False).max().astype("Int64")
    parts = []
    for table in verdict_tables(results, [*metrics, *COSTS], metrics, rows):
        table["verdict"] = table["verdict"].where(table["ranked"], "")
        table["rank"] = table["rank"].where(table["ranked"])
        parts.append(table.join(sizes, on=PROBLEM)[list(COLUMNS)])
    return combined(parts, COLUMNS)


def verdict_tables(
    results: pd.DataFrame, quantities: Sequence[str], metrics: Metrics, rows: TestRows | None
) -> Iterator[pd.DataFrame]:
    """In batches, the tables of `against_best`, with the quantity under `metric`.

    One that guesses the training mean is worse than a best that has a signal. That comparison was
    planned, so it needs no share of α, and the two answers must not disagree.
    """
    skills = signal(results, rows).set_index(ENTRANT) if guesses(results).any() else None
    plain = [name for name, metric in metrics.items() if is_of_means(metric)]
    for batch in scores(results, quantities, metrics):
        table = against_best(batch, rows).rename(columns={"quantity": "metric"})
        if skills is not None:
            own = skills.reindex(pd.MultiIndex.from_frame(table[ENTRANT])).set_axis(table.index)
            is_beaten = table["guesses"] & table["leader"].map(own["verdict"] == YES)
            table["verdict"] = table["verdict"].mask(is_beaten & table["metric"].isin(plain), WORSE)
        yield table


def is_of_means(metric: MetricInfo) -> bool:
    return set(metric.get("needs", ())) == {"y", "mean"}


def deciding_metric(metrics: Metrics) -> str | None:
    """The first ranked metric of the test rows' predictions."""
    for name, metric in metrics.items():
        if metric["ranked"] and "y" in metric.get("needs", ()):
            return name
    return None


def recommended(standings: pd.DataFrame, metrics: Metrics) -> pd.DataFrame:
    """The regressor to use on each dataset; of a sweep, at its largest N, and then M.

    It is the most accurate, unless others are within 2% of it, are not "worse", and fit and predict
    in a third of its time: then it is the most accurate of those. Columns: `dataset point`;
    `metric` (the deciding one); `regressor`; `most_accurate`; `times_cheaper` (than the most
    accurate; NaN where that is the one); `leaders` (all that are not "worse"); `quickest` (of
    those). Only the most accurate may be one that guesses the mean, and none is published. A
    dataset without a score has no row.
    """
    scored = standings[(standings["metric"] == deciding_metric(metrics)) & (standings["count"] > 0)]
    scored = scored[~scored["published"].astype(bool)]
    if scored.empty:
        return combined([], RECOMMENDED_COLUMNS)
    by_size = scored.sort_values(["n", "m"], na_position="first")
    table = scored.merge(by_size.drop_duplicates("dataset", keep="last")[PROBLEM])
    table["most_accurate"] = table.groupby("dataset")["regressor"].transform("first")
    table = table.merge(_times_cheaper(standings, table), how="left")

    leads = (table["verdict"] != WORSE) & ~table["guesses"]
    leaders = table[leads | (table["regressor"] == table["most_accurate"])]
    by_time = leaders.sort_values(["guesses", "times_cheaper"], ascending=[True, False])
    is_bargain = table["close"] & leads & (table["times_cheaper"] >= MUCH_CHEAPER)
    table = table.assign(
        leaders=table["dataset"].map(leaders.groupby("dataset")["regressor"].agg(tuple)),
        quickest=table["dataset"].map(by_time.groupby("dataset")["regressor"].first()),
        times_cheaper=table["times_cheaper"].where(is_bargain),
        position=numbered(table, ["dataset"]),
        is_passed_over=~is_bargain,
    )
    chosen = table.sort_values(["position", "is_passed_over"]).drop_duplicates("dataset")
    return combined([chosen], RECOMMENDED_COLUMNS)


def _times_cheaper(standings: pd.DataFrame, contenders: pd.DataFrame) -> pd.DataFrame:
    """The most accurate's time over each contender's; on several machines, the least."""
    times = standings[standings["metric"].isin(TIMES)]
    totals = times.groupby([*ENTRANT, "hardware"], dropna=False)["mean"].sum(min_count=1)
    seconds = totals.reset_index()
    both = (
        contenders[[*ENTRANT, "most_accurate"]]
        .merge(seconds)
        .merge(seconds.rename(columns={"regressor": "most_accurate", "mean": "reference"}))
    )
    both["times_cheaper"] = both["reference"] / both["mean"]
    return both.groupby(ENTRANT, dropna=False)["times_cheaper"].min().reset_index()
