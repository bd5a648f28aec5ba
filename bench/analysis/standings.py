"""The order of the regressors on each problem: one dataset at one point of its sweep."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets
from bench.analysis.columns import Metrics, as_loss, excess, is_ok, numbers
from bench.contracts import Array, Best


@dataclass(frozen=True)
class Layout:
    """How a run's cells fall into problems, draws (a problem's repeats) and entrants."""

    ok: Array
    problems: Buckets
    draws: Buckets
    regressors: Buckets
    entrants: Buckets

    @classmethod
    def of(cls, results: pd.DataFrame) -> Layout:
        problems = Buckets.by(results["dataset"], results["point"])
        regressors = Buckets.by(results["regressor"])
        draws = Buckets.by(problems.codes, results["repeat"].to_numpy())
        entrants = Buckets.by(problems.codes, regressors.codes)
        return cls(is_ok(results), problems, draws, regressors, entrants)


@dataclass(frozen=True)
class Standings:
    """One metric's order. `values` and `loss` are by cell, the other arrays by entrant."""

    metric: str
    values: Array
    loss: Array
    failed: Array
    """The number of repeats that failed, were skipped or scored infinitely badly."""
    place: Array
    """From 1 within the problem, ties sharing their mean; NaN where the metric does not apply."""
    rivals: Array
    """The number of entrants with a place in the same problem, itself included."""
    leader: Array
    """The entrant that comes first in the same problem."""


def standings(results: pd.DataFrame, metrics: Metrics, layout: Layout) -> Iterator[Standings]:
    """The standings under each ranked metric that has a value."""
    for name, metric in metrics.items():
        values = np.where(layout.ok, numbers(results, name), np.nan)
        if metric["ranked"] and not np.isnan(values).all():
            yield _order(name, values, metric["best"], layout)


def _order(name: str, values: Array, best: Best, layout: Layout) -> Standings:
    """Order by failures first, so that dropping a hard repeat never pays, and then by mean loss."""
    entrants, draws = layout.entrants, layout.draws
    loss = as_loss(values, best)
    failed = entrants.count(~layout.ok | (loss == np.inf))
    entered = _entered(~np.isnan(loss), layout)
    loss = np.where(loss == np.inf, np.nan, loss)

    # Measured from each draw's best, so that means over different repeats can be compared.
    regret = entrants.mean(excess(loss, draws.min(loss)[draws.codes]))
    problem = layout.problems.codes[entrants.first]
    level = layout.problems.mean(np.where(np.isinf(loss), np.nan, draws.min(loss)[draws.codes]))
    score = np.where(np.isnan(regret), np.inf, regret)
    score += np.nan_to_num(level, posinf=0, neginf=0)[problem]

    order = np.flatnonzero(entered)
    order = order[np.lexsort((score[order], failed[order], problem[order]))]
    contest = Buckets.by(problem[order])
    starts_tie = np.ones(len(order), dtype=bool)
    starts_tie[1:] = (
        (np.diff(problem[order]) != 0)
        | (np.diff(failed[order]) != 0)
        | (excess(score[order][1:], score[order][:-1]) != 0)
    )
    ties = Buckets.by(np.cumsum(starts_tie))
    top = contest.first[contest.codes]

    place = np.full(entrants.size, np.nan)
    place[order] = ties.mean(np.arange(len(order)) - top + 1.0)[ties.codes]
    rivals, leader = np.zeros((2, entrants.size), dtype=int)
    rivals[order], leader[order] = contest.count()[contest.codes], order[top]
    return Standings(name, values, loss, failed, place, rivals, leader)


def _entered(scored: Array, layout: Layout) -> Array:
    """For each entrant, whether the metric applies to it.

    One that finished a repeat shows this by having a value. One that finished none is entered,
    and so comes last, unless its regressor never has a value where others do.
    """
    entrants, regressors, problems = layout.entrants, layout.regressors, layout.problems
    contested = (problems.count(scored) > 0)[problems.codes]
    exempt = (regressors.count(scored) == 0) & (regressors.count(layout.ok & contested) > 0)
    forfeits = (contested & ~exempt[regressors.codes])[entrants.first]
    return np.where(entrants.count(layout.ok) > 0, entrants.count(scored) > 0, forfeits)
