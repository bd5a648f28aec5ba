"""Whether neighbouring rows depend on one another, beyond what their features explain.

Each stretch of rows is predicted from the other stretches, so that no model can pass off a
neighbour's target as the features' doing. If the rows are independent, the errors of neighbours are
uncorrelated: over n pairs, their rank correlation is about normal with variance 1/n.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.contracts import Array, Feature
from bench.data.preparation import prepare
from bench.data.rough_fit import RoughFit

FEWEST_ROWS = 20
_STRETCHES = 10
_MOST_RUNS, _RUN_ROWS = 100, 100
"""Of a longer table, so many runs of so many rows are looked at."""
_DEVIATIONS = 2.58
"""Independent rows pass this in 1 table of 200."""
_LEAST_CORRELATION = 0.2
"""Below it, a neighbour tells under 4% of a row's noise."""
_LEAST_SHARE = 0.05
"""Neighbours with like features share a rough model's misfit. So there, what they share must also
be this much of the target's variance."""
_LONGEST_GAP = 0.2
"""Of the rows. The first split in time then still trains on 30% of them."""


@dataclass(frozen=True)
class Persistence:
    correlation: float
    """Of neighbours' errors, by rank."""
    reach: int
    """The rows that must lie between two for their errors to be all but unrelated."""


def persistence(
    features: Sequence[Feature], X: Array, y: Array, may_be_sorted: bool
) -> Persistence | None:
    """Of rows in the given order; None if they seem independent.

    An order that `may_be_sorted` says nothing in so far as it follows the target or some features.
    """
    rows = len(y)
    kept = _sample(X)
    X, y = X[kept], y[kept]
    if len(y) < FEWEST_ROWS or (may_be_sorted and _is_sorted_by_target(X, y)):
        return None
    strata = _runs_of_sort_keys(features, X) if may_be_sorted else np.zeros(len(y), int)
    if (pairs := len(y) - 1 - strata[-1]) < FEWEST_ROWS - 1:
        return None
    least = max(_LEAST_CORRELATION, _DEVIATIONS / np.sqrt(pairs))
    prepared = prepare(features, X, y, standardize=True)
    X, y = prepared.X, prepared.transform.apply(y)
    features_persist = _correlations(_within(X, strata), 1).max() > least
    candidates = (_within(_errors(X, y, curved)[:, None], strata) for curved in (False, True))
    found = []
    for errors in candidates:  # every model must leave the dependence
        ranks = _within(errors.argsort(axis=0).argsort(axis=0).astype(float), strata)
        correlation = float(_correlations(ranks, 1)[0])
        shared = correlation * np.mean(errors**2)
        if correlation < least or (features_persist and shared < _LEAST_SHARE):
            return None
        found.append(Persistence(correlation, _reach(ranks, rows)))
    return max(found, key=lambda each: each.reach)


def _sample(X: Array) -> Array:
    """The rows to look at. One that repeats its neighbour's features is kept beside it anyway."""
    same = ((X[1:] == X[:-1]) | (np.isnan(X[1:]) & np.isnan(X[:-1]))).all(axis=1)
    rows = np.flatnonzero(np.r_[True, ~same])
    if len(rows) <= _MOST_RUNS * _RUN_ROWS:
        return rows
    starts = np.linspace(0, len(rows) - _RUN_ROWS, _MOST_RUNS, dtype=int)
    return np.asarray(rows[(starts[:, None] + np.arange(_RUN_ROWS)).ravel()])


def _is_sorted_by_target(X: Array, y: Array) -> bool:
    """Throughout, or within the runs of some feature."""
    steps, same = np.diff(y), X[1:] == X[:-1]
    in_runs = same[:, same.mean(axis=0) >= 0.5]
    pairs = np.column_stack([np.ones(len(steps), bool), in_runs])
    rises, falls = pairs[steps > 0].sum(axis=0), pairs[steps < 0].sum(axis=0)
    return bool(_run_one_way(rises, falls).any())


def _runs_of_sort_keys(features: Sequence[Feature], X: Array) -> Array:
    """Numbers the runs of rows that tie in every feature that the table is sorted by."""
    steps = np.diff(X, axis=0)
    changes = (steps != 0) & ~(np.isnan(X[1:]) & np.isnan(X[:-1]))
    categories = [j for j, feature in enumerate(features) if feature.levels is not None]
    tied = np.ones(len(steps), bool)
    while True:
        runs = np.cumsum(np.r_[0, ~tied])
        rises, falls = (steps[tied] > 0).sum(axis=0), (steps[tied] < 0).sum(axis=0)
        is_key = _run_one_way(rises, falls)
        for j in categories:  # in any order of its levels, if each stands in one piece
            pieces = len(np.unique(np.c_[runs, np.nan_to_num(X[:, j], nan=-1)], axis=0))
            is_key[j] = 0 < changes[tied, j].sum() == pieces - 1 - runs[-1]
        if not is_key.any():
            return runs
        tied &= ~changes[:, is_key].any(axis=1)


def _run_one_way(rises: Array, falls: Array) -> Array:
    """One step in 50 may go the other way, where rows were added or corrected after sorting."""
    return np.asarray((rises + falls > 0) & (50 * np.minimum(rises, falls) <= rises + falls))


def _errors(X: Array, y: Array, curved: bool) -> Array:
    errors = np.empty(len(y))
    for held in np.array_split(np.arange(len(y)), _STRETCHES):
        model = RoughFit(np.delete(X, held, axis=0), np.delete(y, held), curved)
        errors[held] = y[held] - model.predict(X[held])
    return errors


def _within(columns: Array, strata: Array) -> Array:
    """Less each stratum's mean. The strata are runs, numbered in order."""
    starts = np.flatnonzero(np.diff(strata, prepend=-1))
    means = np.add.reduceat(columns, starts) / np.bincount(strata)[:, None]
    return np.asarray(columns - means[strata])


def _correlations(centred: Array, lag: int) -> Array:
    """Of each column with itself, so many rows on."""
    squares = np.maximum(np.sum(centred**2, axis=0), 1e-12)
    return np.asarray(np.sum(centred[lag:] * centred[:-lag], axis=0) / squares)


def _reach(ranks: Array, rows: int) -> int:
    """The first lag at which the correlation has faded, in a table of so many `rows`."""
    longest = int(_LONGEST_GAP * len(ranks))
    lag = next((k for k in range(1, longest) if _correlations(ranks, k)[0] < 0.1), longest)
    is_within_a_run = len(ranks) == _MOST_RUNS * _RUN_ROWS and lag < _RUN_ROWS / 2
    return lag if is_within_a_run else lag * rows // len(ranks)
