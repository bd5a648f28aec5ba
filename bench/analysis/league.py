"""One metric on every dataset, for every regressor: what all statistics across datasets read.

The table has no holes. A regressor without a score, where a rival has one, forfeits that dataset,
whether it failed, declined, withheld the score or was not entered. So it gains nothing, and the
others keep the dataset.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bench.analysis.columns import ENTRANT, PROBLEM, Metrics, as_loss, numbers, ranked_metrics
from bench.analysis.intervals import ALPHA, pairs
from bench.analysis.rank_tests import Friedman, friedman, holm, signed_ranks, wilcoxon_p
from bench.analysis.scales import R2, Scale, scale_of
from bench.contracts import Array

MOST_TESTED = 50
"""A pair is tested if one of the two is among this many leaders, since pairs grow as a square."""
_FROM_STANDINGS = [*ENTRANT, "metric", "mean", "rank", "count", "failed"]
_FORFEIT = 1e100
"""A gap beyond any between two scores. It is finite, so that a family's gaps can be averaged."""


@dataclass(frozen=True)
class PairTest:
    p: float = math.nan
    """With Holm's correction for all the pairs."""
    first_wins: bool = False
    """Which way the test leans: narrow wins can earn the better mean rank, and yet lose here."""

    @property
    def differs(self) -> bool:
        return self.p <= ALPHA


@dataclass(frozen=True)
class League:
    """Each table has a row for each `family dataset point`, and a column for each regressor.

    The columns are in order of mean rank. A family's variants together count as one dataset.
    """

    metric: str
    is_error: bool
    places: pd.DataFrame
    """From 1, in the standings' order. Those without a score share the last places."""
    losses: pd.DataFrame
    """Means over the repeats, turned so that lower is better."""
    failures: pd.DataFrame
    """Repeats that failed; infinite without any score."""
    failed_cells: pd.Series[int]
    """By regressor."""

    @cached_property
    def regressors(self) -> list[str]:
        return list(self.places.columns)

    @cached_property
    def family_places(self) -> pd.DataFrame:
        return by_family(self.places)

    @cached_property
    def mean_ranks(self) -> pd.Series[float]:
        return self.family_places.mean()

    @property
    def datasets(self) -> int:
        return len(self.family_places)

    @cached_property
    def datasets_needed(self) -> int:
        """The fewest with which winning on all of them is significant: 2 · 2⁻ᴰ · pairs ≤ α."""
        return math.ceil(math.log2(2 * pairs(len(self.regressors)) / ALPHA))

    @property
    def is_testable(self) -> bool:
        return len(self.regressors) > 1 and self.datasets >= self.datasets_needed

    @cached_property
    def forfeits(self) -> pd.DataFrame:
        """Where a regressor failed more often than some rival."""
        failures = self.failures.to_numpy()
        more = failures > failures.min(axis=1, keepdims=True)
        return pd.DataFrame(more, self.failures.index, self.failures.columns)

    @cached_property
    def forfeited(self) -> pd.Series[int]:
        """By regressor, on how many datasets."""
        return (by_family(self.forfeits) > 0).sum()

    def arranged(self, values: pd.Series[float]) -> pd.DataFrame:
        """Values by `dataset point regressor`, in the shape of the other tables."""
        rows = pd.MultiIndex.from_arrays([self.places.index.get_level_values(k) for k in PROBLEM])
        table = values.unstack("regressor").reindex(index=rows, columns=self.places.columns)
        return table.set_axis(self.places.index).astype(float)

    @property
    def friedman(self) -> Friedman:
        return friedman(self.family_places.to_numpy())

    @property
    def by_log_ratios(self) -> bool:
        """Errors in different units compare only as ratios. Other metrics' differences do."""
        return self.is_error or self.metric == R2

    @cached_property
    def pair_tests(self) -> Mapping[tuple[str, str], PairTest]:
        """Wilcoxon's, for each pair in order of mean rank. None if the datasets are too few."""
        labels, p, first_wins = self.regressors, {}, {}
        for first in range(min(len(labels) - 1, MOST_TESTED) if self.is_testable else 0):
            others = zip(labels[first + 1 :], signed_ranks(self._gaps(first).T), strict=True)
            for second, signed in others:
                pair = labels[first], second
                p[pair], first_wins[pair] = wilcoxon_p(signed), bool(signed.sum() > 0)
        corrected = holm(np.array(list(p.values())), int(pairs(len(labels)))).tolist()
        return {
            pair: PairTest(own, first_wins[pair]) for pair, own in zip(p, corrected, strict=True)
        }

    @np.errstate(invalid="ignore", over="ignore")  # scores may be infinite
    def _gaps(self, first: int) -> Array:
        """How far each later regressor is behind the `first`, on each family."""
        levels = self.losses.to_numpy()
        if self.by_log_ratios:
            errors = 1 + levels if self.metric == R2 else levels
            levels = np.log(np.maximum(errors, np.finfo(float).tiny))

        def less_first(values: Array) -> Array:
            return values[:, first + 1 :] - values[:, [first]]

        sizes = np.fmin(np.abs(less_first(levels)), _FORFEIT)
        sizes[less_first(self.failures.to_numpy()) != 0] = _FORFEIT
        gaps = np.sign(less_first(self.places.to_numpy())) * sizes
        return by_family(pd.DataFrame(gaps, self.places.index)).to_numpy()


def by_family(table: pd.DataFrame) -> pd.DataFrame:
    """The mean over each family's variants."""
    return table.groupby(level="family", sort=False).mean()


def leagues(results: pd.DataFrame, standings: pd.DataFrame, metrics: Metrics) -> dict[str, League]:
    """The `standings` rearranged, for each ranked metric that has a value."""
    ranked = ranked_metrics(metrics)
    rows = standings.loc[standings["metric"].isin(ranked), _FROM_STANDINGS]
    if rows.empty:
        return {}
    entrants = results[["family", *ENTRANT]].drop_duplicates()
    problems = _contested(entrants)
    rows["problem"] = problems.droplevel("family").get_indexer(
        pd.MultiIndex.from_frame(rows[PROBLEM])
    )
    labels = pd.Index(entrants["regressor"].unique())
    return {
        name: _league(name, scale_of(name, numbers(results, name), metrics), own, problems, labels)
        for name in ranked
        if (own := rows[(rows["metric"] == name) & (rows["problem"] >= 0)])["count"].any()
    }


def _league(
    metric: str, scale: Scale, rows: pd.DataFrame, problems: pd.MultiIndex, labels: pd.Index[str]
) -> League:
    labels = labels[labels.isin(rows["regressor"])]
    columns, scored = labels.get_indexer(pd.Index(rows["regressor"])), rows["count"].to_numpy() > 0
    used, lines = np.unique(rows["problem"].to_numpy()[scored], return_inverse=True)

    def table(values: pd.Series[float], without_score: float) -> pd.DataFrame:
        grid = np.full((len(used), len(labels)), without_score)
        grid[lines, columns[scored]] = values.to_numpy(float)[scored]
        return pd.DataFrame(grid, problems[used], labels)

    places = table(rows["rank"], np.inf).rank(axis=1)
    best_first = np.argsort(by_family(places).to_numpy().mean(axis=0), kind="stable")
    failed_cells = np.bincount(columns, rows["failed"].to_numpy(float)).astype(int)
    return League(
        metric,
        scale.is_ratio,
        places=places.take(best_first, axis=1),
        losses=table(as_loss(rows["mean"], scale.best), np.nan).take(best_first, axis=1),
        failures=table(rows["failed"], np.inf).take(best_first, axis=1),
        failed_cells=pd.Series(failed_cells, labels).take(best_first),
    )


def _contested(entrants: pd.DataFrame) -> pd.MultiIndex:
    """The problems, but for variants with at most half the entrants of their family's fullest.

    When each kind of regressor is swept over the sizes that suit it, the few entrants of such a
    variant would all be placed ahead of the absent majority.
    """
    sizes = entrants.groupby(["family", *PROBLEM], sort=False, observed=True, dropna=False).size()
    fullest = sizes.groupby("family", dropna=False).transform("max")
    return pd.MultiIndex.from_tuples(sizes.index[2 * sizes > fullest], names=sizes.index.names)
