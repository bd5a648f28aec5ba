"""Who is best: paired differences on each dataset, and mean ranks across datasets."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bench.analysis.columns import PROBLEM, ROUNDING, Metrics, combined, first_that_holds, numbered
from bench.analysis.intervals import ALPHA, pairs
from bench.analysis.order import order
from bench.analysis.scores import scores
from bench.analysis.standings import verdict_tables
from bench.analysis.verdicts import BEST, CANNOT_TELL, WORSE
from bench.contracts import Array

DIFFERENCE_COLUMNS = (
    *("dataset", "point", "metric", "regressor", "best", "rank", "mean"),
    *("difference", "low", "high", "count", "failed", "verdict", "lead_is_real"),
)
RANK_COLUMNS = (
    *("metric", "regressor", "mean_rank", "tied_with_best"),
    *("datasets", "failed", "p", "verdict", "note"),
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
    for table in verdict_tables(results, _ranked(metrics), metrics):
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


def _ranked(metrics: Metrics) -> list[str]:
    return [name for name, metric in metrics.items() if metric["ranked"]]


@dataclass(frozen=True)
class _Ranks:
    """One metric's ranks, with the regressors in order of their mean rank."""

    metric: str
    regressors: pd.DataFrame
    """`regressor mean_rank failed`, and `absent`: the families in which it was not entered."""
    places: Array
    """Regressors × families; NaN where it was not entered, or the metric does not apply."""

    @property
    def families_needed(self) -> int:
        """The fewest with which winning on all of them is significant: 2 · 2⁻ᴰ · pairs ≤ α."""
        return math.ceil(math.log2(2 * pairs(len(self.regressors)) / ALPHA))

    def p_against(self, better: int, others: slice) -> Array:
        """The sign test's p that `better` beats each of `others`, corrected for all pairs."""
        gaps = self.places[others] - self.places[better]
        if gaps.shape[1] < self.families_needed:
            return np.full(len(gaps), np.nan)
        wins, losses = (gaps > ROUNDING).sum(axis=1), (gaps < -ROUNDING).sum(axis=1)
        p = 2 * special.bdtr(losses, wins + losses, 0.5)
        return np.asarray(np.minimum(p * pairs(len(self.regressors)), 1.0))


def rank(results: pd.DataFrame, metrics: Metrics) -> pd.DataFrame:
    """Mean ranks across datasets, for each ranked metric; the best first.

    Columns: `metric regressor mean_rank`; `tied_with_best` (not shown to be worse, so true for all
    when the datasets are too few); `datasets` (families on which it has a place); `failed` (cells);
    `p` (against the best, corrected; NaN for the best and when the datasets are too few); `verdict`
    ("best", "worse" or "cannot tell", the last for all when the datasets are too few); `note`.
    """
    return combined([_rank_rows(ranks) for ranks in _ranks(results, metrics)], RANK_COLUMNS)


def _rank_rows(ranks: _Ranks) -> pd.DataFrame:
    table, (count, families) = ranks.regressors, ranks.places.shape
    p = pd.Series(np.append(np.nan, ranks.p_against(0, slice(1, None))))
    too_few = count > 1 and families < ranks.families_needed

    def note(failed: int, absent: int) -> str:
        remarks = {
            f"cannot tell: {count} regressors need {ranks.families_needed} distinct datasets,"
            f" and there {'is' if families == 1 else 'are'} {families}": too_few,
            f"failed or skipped cells: {failed}": failed > 0,
            f"not entered on {absent} of {families} datasets, where it counts as last": absent > 0,
        }
        return "; ".join(remark for remark, applies in remarks.items() if applies)

    leads = pd.Series(table.index == 0) & (not too_few)
    return table.assign(
        metric=ranks.metric,
        tied_with_best=~(p <= ALPHA),
        datasets=np.isfinite(ranks.places).sum(axis=1),
        p=p,
        verdict=first_that_holds({BEST: leads, WORSE: p <= ALPHA}, CANNOT_TELL),
        note=list(map(note, table["failed"], table["absent"])),
    )


def cliques(results: pd.DataFrame, metrics: Metrics, top: int = 30) -> pd.DataFrame:
    """The bars of a critical-difference diagram of each metric's `top` regressors.

    A bar is a longest stretch of regressors, in the order of `rank`, of which no two can be told
    apart. Columns: `metric`; `regressors` (a tuple of two or more labels); `low high` (the mean
    ranks of the first and the last). With too few datasets, one bar joins them all.
    """
    bars = []
    for ranks in _ranks(results, metrics):
        labels, mean_rank = (ranks.regressors[name].tolist() for name in ("regressor", "mean_rank"))
        shown = min(top, len(labels))
        ends = np.full(shown + 1, shown)
        for start in reversed(range(shown)):
            apart = np.flatnonzero(ranks.p_against(start, slice(start + 1, shown)) <= ALPHA)
            ends[start] = min([ends[start + 1], *(start + 1 + apart)])
        bars += [
            (ranks.metric, tuple(labels[start:end]), mean_rank[start], mean_rank[end - 1])
            for start, end in enumerate(ends[:-1])
            if end - start > 1 and (start == 0 or end > ends[start - 1])
        ]
    return pd.DataFrame(bars, columns=["metric", "regressors", "low", "high"])


def _ranks(results: pd.DataFrame, metrics: Metrics) -> Iterator[_Ranks]:
    results = _contested(results.reset_index(drop=True))
    problems = results.assign(family=numbered(results, ["family"])).drop_duplicates(PROBLEM)
    families = problems.set_index(PROBLEM)["family"]
    for batch in scores(results, _ranked(metrics), metrics):
        entrants = batch.entrants.join(order(batch)[["rank", "failed"]]).join(families, on=PROBLEM)
        for metric, table in entrants.groupby("quantity", sort=False):
            if table["rank"].notna().any():
                yield _across_families(str(metric), table)


def _across_families(metric: str, entrants: pd.DataFrame) -> _Ranks:
    """Average each regressor's places within a family, so that its variants count once."""
    failed = entrants.groupby("regressor", sort=False)["failed"].sum(min_count=1).dropna()
    # A metric that does not apply gives 0, so that NaN is left for those that were not entered.
    ranks = entrants.assign(rank=entrants["rank"].fillna(0)).pivot(
        index=["family", "problem"], columns="regressor", values="rank"
    )
    ranks = ranks.loc[(ranks > 0).any(axis=1), failed.index]
    placed, absent = ranks.where(ranks > 0), ranks.isna()

    # Leaving a dataset out must gain nothing: those not entered share the last places.
    last = placed.count(axis=1) + (absent.sum(axis=1) + 1) / 2
    places = placed.fillna(0).add(absent.mul(last, axis=0)).where(ranks != 0)
    # Where the metric applies to only some, stretch their places about the same middle rank.
    places = places.mul((len(failed) + 1) / (places.count(axis=1) + 1), axis=0)

    regressors = pd.DataFrame(
        {
            "mean_rank": places.groupby("family").mean().mean(),
            "failed": failed.astype(int),
            "absent": absent.groupby("family").all().sum(),
        }
    ).sort_values("mean_rank", kind="stable")
    earned = places.mask(absent).groupby("family").mean()[regressors.index]
    return _Ranks(metric, regressors.reset_index(), earned.to_numpy().T)


def _contested(results: pd.DataFrame) -> pd.DataFrame:
    """Leave out the problems whose few entrants would all be placed ahead of the absent majority.

    These have one entrant, or at most half of those that another variant of the same dataset has,
    as when each kind of regressor is swept over the sizes that suit it.
    """
    entrants = results.groupby(numbered(results, PROBLEM))["regressor"].transform("nunique")
    fullest = entrants.groupby(numbered(results, ["family"])).transform("max")
    contested = (entrants > 1) & (2 * entrants > fullest)
    return results[contested].reset_index(drop=True) if contested.any() else results
