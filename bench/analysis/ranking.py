"""Who is best: paired differences on each dataset, and mean ranks across datasets."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets
from bench.analysis.columns import (
    ENTRANT,
    Metrics,
    choose,
    excess,
    labels,
    numbers,
    repeated,
    sentences,
    stack,
)
from bench.analysis.intervals import ALPHA, mean_interval, without_lucky_agreement
from bench.analysis.standings import Layout, Standings, standings
from bench.contracts import Array

BEST, WORSE, CANNOT_TELL = "best", "worse", "cannot tell"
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
    metric); `difference low high` (how much worse than the leader, so positive is worse, with a
    simultaneous 95% interval); `count` (paired repeats); `failed` (repeats); `verdict` ("best" for
    the leader alone, "worse" or "cannot tell"); `lead_is_real` (it has rivals, all "worse").
    One that failed more often than the leader is "worse". One to which the metric does not apply
    has no row.
    """
    layout = Layout.of(results)
    keys = labels(results, ENTRANT, layout.entrants.first)
    problem = layout.problems.codes[layout.entrants.first]
    overlap = numbers(results, "overlap")

    parts = []
    for table in standings(results, metrics, layout):
        columns = keys | _against_leader(table, layout, overlap)
        columns["best"] = keys["regressor"][table.leader]
        rows = np.flatnonzero(~np.isnan(table.place))
        rows = rows[np.lexsort((rows != table.leader[rows], table.place[rows], problem[rows]))]
        parts.append({name: column[rows] for name, column in columns.items()})
    return stack(parts, DIFFERENCE_COLUMNS)


def _against_leader(table: Standings, layout: Layout, overlap: Array) -> dict[str, Array]:
    entrants, draws = layout.entrants, layout.draws
    entered = ~np.isnan(table.place)
    leads = entered & (table.leader == np.arange(entrants.size))
    leaders_loss = draws.min(np.where(leads[entrants.codes], table.loss, np.nan))
    differences = excess(table.loss, leaders_loss[draws.codes])

    # The data chose the leader, so any pair might have been tested: α is shared among them all.
    alpha = ALPHA / _pairs(table.rivals)
    count, difference, low, high = mean_interval(entrants, differences, overlap, alpha)
    low, high = without_lucky_agreement(count, difference, low, high, alpha)

    worse = entered & ((low > 0) | (table.failed > table.failed[table.leader]))
    beaten = np.bincount(table.leader[worse], minlength=entrants.size)[table.leader]
    return {
        "metric": repeated(table.metric, entrants.size),
        "rank": table.place,
        "mean": entrants.mean(table.values),
        "difference": difference,
        "low": low,
        "high": high,
        "count": count,
        "failed": table.failed,
        "verdict": choose({BEST: leads, WORSE: worse}, CANNOT_TELL),
        "lead_is_real": (beaten > 0) & (beaten == table.rivals - 1),
    }


@dataclass(frozen=True)
class _Ranks:
    """One metric's ranks, with the regressors in order of their mean rank."""

    metric: str
    regressors: Array
    by_family: Array
    """Regressors × families; NaN where the metric does not apply."""
    failed: Array

    @property
    def families_needed(self) -> int:
        """The fewest with which winning on all of them is significant: 2 · 2⁻ᴰ · pairs ≤ α."""
        return math.ceil(math.log2(2 * _pairs(np.array(len(self.regressors))) / ALPHA))

    def p_against(self, better: int, others: slice) -> Array:
        """The sign test's p that `better` beats each of `others`, corrected for all pairs."""
        own, theirs = self.by_family[better], self.by_family[others]
        if len(own) < self.families_needed:
            return np.full(len(theirs), np.nan)
        from scipy.stats import binom  # slow to import, and most runs have too few datasets

        gaps = excess(theirs, own)
        wins, losses = (gaps > 0).sum(axis=1), (gaps < 0).sum(axis=1)
        p = 2 * binom.sf(wins - 1, wins + losses, 0.5)
        return np.asarray(np.minimum(p * _pairs(np.array(len(self.regressors))), 1.0))


def rank(results: pd.DataFrame, metrics: Metrics) -> pd.DataFrame:
    """Mean ranks across datasets, for each ranked metric; the best first.

    Columns: `metric regressor mean_rank`; `tied_with_best` (not shown to be worse, so true for all
    when the datasets are too few); `datasets` (families counted); `failed` (cells); `p` (against
    the best, corrected; NaN for the best and when the datasets are too few); `verdict` ("best",
    "worse" or "cannot tell", the last for all when the datasets are too few); `note`.
    """
    return stack([_rank_rows(ranks) for ranks in _ranks(results, metrics)], RANK_COLUMNS)


def _rank_rows(ranks: _Ranks) -> dict[str, Array]:
    count, families = ranks.by_family.shape
    p = np.append(np.nan, ranks.p_against(0, slice(1, None)))
    too_few = count > 1 and families < ranks.families_needed
    note = sentences(ranks.failed > 0, "failed or skipped cells: {}".format, ranks.failed)
    if too_few:
        reason = (
            f"cannot tell: {count} regressors need {ranks.families_needed} distinct datasets,"
            f" and there {'is' if families == 1 else 'are'} {families}"
        )
        note = np.where(note == "", reason, reason + "; " + note)
    leads = (np.arange(count) == 0) & (not too_few)
    return {
        "metric": repeated(ranks.metric, count),
        "regressor": ranks.regressors,
        "mean_rank": np.nanmean(ranks.by_family, axis=1),
        "tied_with_best": ~(p <= ALPHA),
        "datasets": (~np.isnan(ranks.by_family)).sum(axis=1),
        "failed": ranks.failed,
        "p": p,
        "verdict": choose({BEST: leads, WORSE: p <= ALPHA}, CANNOT_TELL),
        "note": note,
    }


def cliques(results: pd.DataFrame, metrics: Metrics, top: int = 30) -> pd.DataFrame:
    """The bars of a critical-difference diagram of each metric's `top` regressors.

    A bar is a longest stretch of regressors, in the order of `rank`, of which no two can be told
    apart. Columns: `metric`; `regressors` (a tuple of two or more labels); `low high` (the mean
    ranks of the first and the last). With too few datasets, one bar joins them all.
    """
    bars = []
    for ranks in _ranks(results, metrics):
        shown = min(top, len(ranks.regressors))
        mean_rank = np.nanmean(ranks.by_family[:shown], axis=1)
        ends = np.full(shown + 1, shown)
        for start in reversed(range(shown)):
            apart = np.flatnonzero(ranks.p_against(start, slice(start + 1, shown)) <= ALPHA)
            ends[start] = min([ends[start + 1], *(start + 1 + apart)])
        bars += [
            (ranks.metric, tuple(ranks.regressors[start:end]), mean_rank[start], mean_rank[end - 1])
            for start, end in enumerate(ends[:-1])
            if end - start > 1 and (start == 0 or end > ends[start - 1])
        ]
    return pd.DataFrame(bars, columns=["metric", "regressors", "low", "high"])


def _ranks(results: pd.DataFrame, metrics: Metrics) -> Iterator[_Ranks]:
    """Average each regressor's places within a family, so that its variants count once."""
    layout = Layout.of(results)
    # Where a suite left some regressors out, a place among the others compares with no other.
    entrants = np.bincount(layout.problems.codes[layout.entrants.first])
    open_to_all = entrants == layout.regressors.size
    if open_to_all.any() and not open_to_all.all():
        results = results[open_to_all[layout.problems.codes]]
        layout = Layout.of(results)
    names = labels(results, ["regressor"], layout.regressors.first)["regressor"]
    family_of = Buckets.by(results["family"]).codes[layout.entrants.first]
    regressor_of = layout.regressors.codes[layout.entrants.first]

    for table in standings(results, metrics, layout):
        entered = ~np.isnan(table.place)
        regressors, families = Buckets.by(regressor_of[entered]), Buckets.by(family_of[entered])
        # Where only some regressors have a place, stretch the places about the same middle rank.
        places = table.place[entered] * (regressors.size + 1) / (table.rivals[entered] + 1)
        grid = Buckets(
            regressors.codes * families.size + families.codes, regressors.size * families.size
        )
        by_family = grid.mean(places).reshape(regressors.size, families.size)
        order = np.argsort(np.nanmean(by_family, axis=1), kind="stable")
        yield _Ranks(
            table.metric,
            names[regressor_of[entered][regressors.first]][order],
            by_family[order],
            regressors.sum(table.failed[entered]).astype(int)[order],
        )


def _pairs(count: Array) -> Array:
    return np.asarray(np.maximum(count * (count - 1) // 2, 1))
