"""One metric on every dataset, for every regressor: what all statistics across datasets read.

The table has no holes. A regressor without a score, where a rival has one, forfeits that dataset,
whether it failed, declined, withheld the score or was not entered. So it gains nothing, and the
others keep the dataset.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bench.analysis.columns import PROBLEM, Metrics, numbered
from bench.analysis.intervals import ALPHA, pairs
from bench.analysis.order import order
from bench.analysis.rank_tests import Friedman, friedman, holm, signed_ranks, wilcoxon_p
from bench.analysis.scales import R2
from bench.analysis.scores import scores
from bench.contracts import Array

MOST_TESTED = 50
"""A pair is tested if one of the two is among this many leaders, since pairs grow as a square."""
_FORFEIT = 1e100
"""A gap beyond any between two scores. It is finite, so that a family's gaps can be averaged."""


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

    @property
    def regressors(self) -> list[str]:
        return list(self.places.columns)

    @cached_property
    def family_places(self) -> pd.DataFrame:
        return by_family(self.places)

    @property
    def mean_ranks(self) -> pd.Series[float]:
        return self.family_places.mean()

    @property
    def datasets(self) -> int:
        return len(self.family_places)

    @property
    def datasets_needed(self) -> int:
        """The fewest with which winning on all of them is significant: 2 · 2⁻ᴰ · pairs ≤ α."""
        return math.ceil(math.log2(2 * pairs(len(self.regressors)) / ALPHA))

    @property
    def is_testable(self) -> bool:
        return len(self.regressors) > 1 and self.datasets >= self.datasets_needed

    @cached_property
    def forfeits(self) -> pd.DataFrame:
        """Where a regressor failed more often than some rival."""
        return self.failures.gt(self.failures.min(axis=1), axis=0)

    @cached_property
    def forfeited(self) -> pd.Series[int]:
        """By regressor, on how many datasets."""
        return (by_family(self.forfeits) > 0).sum()

    @property
    def friedman(self) -> Friedman:
        return friedman(self.family_places.to_numpy())

    @property
    def by_log_ratios(self) -> bool:
        """Errors in different units compare only as ratios. Other metrics' differences do."""
        return self.is_error or self.metric == R2

    @cached_property
    def pair_tests(self) -> pd.DataFrame:
        """Wilcoxon's test of each pair, by `first second` in order of mean rank.

        `p` has Holm's correction. `first_wins` says which way the signed ranks lean: many small
        wins can earn the better mean rank and yet lose here. No row if the datasets are too few.
        """
        labels, rows = self.regressors, []
        for first in range(min(len(labels) - 1, MOST_TESTED) if self.is_testable else 0):
            tests = zip(labels[first + 1 :], signed_ranks(self._gaps(first).T), strict=True)
            rows += [(labels[first], other, wilcoxon_p(own), own.sum() > 0) for other, own in tests]
        table = pd.DataFrame(rows, columns=["first", "second", "p", "first_wins"])
        table["p"] = holm(table["p"].to_numpy(float), int(pairs(len(labels))))
        return table.set_index(["first", "second"])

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
    return table.groupby("family", sort=False).mean()


def leagues(results: pd.DataFrame, metrics: Metrics) -> dict[str, League]:
    """For each ranked metric that has a value."""
    return {league.metric: league for league in _leagues(_contested(results), metrics)}


def _leagues(results: pd.DataFrame, metrics: Metrics) -> Iterator[League]:
    problems = results.assign(family=numbered(results, ["family"])).drop_duplicates(PROBLEM)
    families = problems.set_index(PROBLEM)["family"]
    ranked = [name for name, metric in metrics.items() if metric["ranked"]]
    for batch in scores(results, ranked, metrics):
        with np.errstate(invalid="ignore", over="ignore"):
            losses = batch.cells.groupby("entrant")["loss"].mean()
        entrants = order(batch).assign(loss=losses).sort_index().join(families, on=PROBLEM)
        for metric, table in entrants.groupby("quantity", sort=False):
            if table["loss"].notna().any():
                yield _league(str(metric), table)


def _league(metric: str, entrants: pd.DataFrame) -> League:
    failed_cells = entrants.groupby("regressor", sort=False)["failed"].sum()
    scored = entrants[entrants["loss"].notna()].pivot(
        index=["family", *PROBLEM], columns="regressor", values=["rank", "loss", "failed"]
    )

    def table(name: str) -> pd.DataFrame:
        return pd.DataFrame(scored[name]).reindex(columns=failed_cells.index).astype(float)

    places = table("rank").rank(axis=1, na_option="bottom")
    best_first = by_family(places).mean().sort_values(kind="stable").index
    return League(
        metric,
        is_error=bool(entrants["is_ratio"].all()),
        places=places[best_first],
        losses=table("loss")[best_first],
        failures=table("failed")[best_first].fillna(np.inf),
        failed_cells=failed_cells[best_first],
    )


def _contested(results: pd.DataFrame) -> pd.DataFrame:
    """Without the variants that have at most half the entrants of their family's fullest.

    When each kind of regressor is swept over the sizes that suit it, the few entrants of such a
    variant would all be placed ahead of the absent majority.
    """
    results = results.reset_index(drop=True)
    entrants = results.groupby(numbered(results, PROBLEM))["regressor"].transform("nunique")
    fullest = entrants.groupby(numbered(results, ["family"])).transform("max")
    return results[2 * entrants > fullest].reset_index(drop=True)
