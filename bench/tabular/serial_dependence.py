"""Whether neighbouring rows depend on one another, beyond what their features explain.

Two things must hold. The order of the rows must fail a permutation test, which is exact whatever
the target's distribution. And the dependence must be large enough to matter: each stretch of rows
is predicted from the other stretches, so that no model can pass off a neighbour's target as the
features' doing, and neighbours' errors must still be alike.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.contracts import Array, Feature
from bench.data.preparation import prepare
from bench.data.rough_fit import RoughFit, better_fit

FEWEST_ROWS = 20
_STRETCHES = 10
_MOST_RUNS, _RUN_ROWS = 100, 100
"""Of a longer table, so many runs of so many rows are looked at."""
_SHUFFLES = 999
"""Independent rows beat them all, by one of two statistics, in 1 table of 500."""
_LEAST_CORRELATION = 0.2
"""Below it, a neighbour tells under 4% of a row's noise."""
_LEAST_SHARE = 0.05
"""Neighbours with like features share a rough model's misfit. So there, what they share must also
be this much of the target's variance."""
_LONGEST_GAP = 0.2
"""Of the rows. The first split in time then still trains on 30% of them."""
_UNIT_ROOT = 25
"""n (1 - ρ) stays under this in 99 random walks of 100 (Dickey and Fuller, 1979)."""
_CLOCK = re.compile(
    r"(?i)((fiscal|calendar)[\W_]*)?(year|yr|quarter|qtr|month|week|wk|day|date|time|timestamp|period)"
    r"[\W_]*(no|nr|num|number|index|idx|\(.*\))?\W*"
)


@dataclass(frozen=True)
class Dependence:
    correlation: float
    """Of neighbours' errors, by rank."""
    gap: int
    """The rows that must lie between two for their errors to be all but unrelated."""
    drifts: bool
    """The target, or what the features leave of it, does not keep returning to one level."""


def serial_dependence(
    features: Sequence[Feature], X: Array, y: Array, may_be_sorted: bool
) -> Dependence | None:
    """Of rows in the given order; None if they seem independent.

    An order that `may_be_sorted` says nothing in so far as it follows the target or some features.
    """
    rows = len(y)
    kept = _sample(X)
    X, y = X[kept], y[kept]
    if len(y) < FEWEST_ROWS or y.min() == y.max():
        return None
    strata, is_a_series = _sorted_runs(features, X, y, may_be_sorted)
    if len(y) - strata[-1] < FEWEST_ROWS:
        return None
    prepared = prepare(features, X, y, standardize=True)
    X, y = prepared.X, prepared.transform.apply(y)
    least = _chance(len(y) - strata[-1])
    may_be_misfit = not is_a_series and _correlations(_within(X, strata)).max() > least
    found = []
    for curved in (False, True):  # every model must leave the dependence
        errors = _within(_errors(X, y, curved), strata)
        ranks = _within(_ranks(errors), strata)
        correlation = float(_correlations(ranks))
        shared = min(correlation, float(_correlations(errors))) * np.mean(errors**2)
        if correlation < least or (may_be_misfit and shared < _LEAST_SHARE):
            return None
        found.append(Dependence(correlation, _gap(ranks, rows), _drifts(y) or _drifts(errors)))
    if not any(_beats_shuffles(own, strata) for own in (y, y - better_fit(X, y).held_out(X, y))):
        return None
    return max(found, key=lambda each: each.gap)


def is_clock(feature: Feature) -> bool:
    """Whether a number is named as time itself, as `year` is and `year_built` is not."""
    return feature.levels is None and bool(_CLOCK.fullmatch(feature.name))


def _sample(X: Array) -> Array:
    """The rows to look at. One that repeats its neighbour's features is kept beside it anyway."""
    same = ((X[1:] == X[:-1]) | (np.isnan(X[1:]) & np.isnan(X[:-1]))).all(axis=1)
    rows = np.flatnonzero(np.r_[True, ~same])
    if len(rows) <= _MOST_RUNS * _RUN_ROWS:
        return rows
    starts = np.linspace(0, len(rows) - _RUN_ROWS, _MOST_RUNS, dtype=int)
    return np.asarray(rows[(starts[:, None] + np.arange(_RUN_ROWS)).ravel()])


def _sorted_runs(
    features: Sequence[Feature], X: Array, y: Array, may_be_sorted: bool
) -> tuple[Array, bool]:
    """Numbers the runs of rows whose order no sorting has set. True if they are surely a series."""
    clocks, whole = np.array(list(map(is_clock, features))), np.zeros(len(y), int)
    runs, is_key = _sort_keys(features, X, clocks) if may_be_sorted else (whole, clocks)
    is_key = is_key | clocks
    keys = [prepare([features[j]], X[:, [j]], y, True).X for j in np.flatnonzero(is_key).tolist()]
    if may_be_sorted and _is_sorted_by_target(X, y):
        runs, keys = np.arange(len(y)), [*keys, _ranks(y)[:, None]]
    is_number = np.array([feature.levels is None for feature in features])
    if keys and _others_wander(np.hstack(keys), X[:, is_number & ~is_key]):
        return whole, True
    return runs, False


def _others_wander(keys: Array, others: Array) -> bool:
    """Whether a column follows its last row, beyond what the rising `keys` explain.

    Sorting cannot bring that about. The keys then rise of themselves, as a running total does.
    """
    varied = [c for c in others.T if len(np.unique(c)) > len(c) / 2 and not np.isnan(c).any()]
    columns = [(ranks := _ranks(column)) - ranks.mean() for column in varied]
    for column in sorted(columns, key=lambda each: -_correlations(each))[:10]:
        left = column - RoughFit(keys, column, curved=True).predict(keys)
        is_steady = _correlations(left) > 1.5 * _chance(len(left))
        if is_steady and left[1:] @ left[:-1] >= _LEAST_SHARE / 2 * (column @ column):
            return True
    return False


def _is_sorted_by_target(X: Array, y: Array) -> bool:
    """Throughout, or within the runs of some feature."""
    steps, same = np.diff(y), X[1:] == X[:-1]
    in_runs = same[:, same.mean(axis=0) >= 0.5]
    pairs = np.column_stack([np.ones(len(steps), bool), in_runs])
    rises, falls = pairs[steps > 0].sum(axis=0), pairs[steps < 0].sum(axis=0)
    return bool(_run_one_way(rises, falls).any())


def _sort_keys(features: Sequence[Feature], X: Array, clocks: Array) -> tuple[Array, Array]:
    """Numbers the runs of rows that tie in every feature that they are sorted by; marks those."""
    steps = np.diff(X, axis=0)
    changes = (steps != 0) & ~(np.isnan(X[1:]) & np.isnan(X[:-1]))
    categories = [j for j, feature in enumerate(features) if feature.levels is not None]
    tied, keys = np.ones(len(steps), bool), np.zeros(len(features), bool)
    while True:
        runs = np.cumsum(np.r_[0, ~tied])
        rises, falls = (steps[tied] > 0).sum(axis=0), (steps[tied] < 0).sum(axis=0)
        is_key = _run_one_way(rises, falls) & ~clocks
        for j in categories:  # in any order of its levels, if each stands in one piece
            pieces = len(np.unique(np.c_[runs, np.nan_to_num(X[:, j], nan=-1)], axis=0))
            is_key[j] = 0 < changes[tied, j].sum() == pieces - 1 - runs[-1]
        if not is_key.any():
            return runs, keys
        tied &= ~changes[:, is_key].any(axis=1)
        keys |= is_key


def _run_one_way(rises: Array, falls: Array) -> Array:
    """One step in 50 may go the other way, where rows were added or corrected after sorting."""
    return np.asarray((rises + falls > 0) & (50 * np.minimum(rises, falls) <= rises + falls))


def _errors(X: Array, y: Array, curved: bool) -> Array:
    errors = np.empty(len(y))
    for held in np.array_split(np.arange(len(y)), _STRETCHES):
        model = RoughFit(np.delete(X, held, axis=0), np.delete(y, held), curved)
        errors[held] = y[held] - model.predict(X[held])
    return errors


def _beats_shuffles(values: Array, strata: Array) -> bool:
    """Whether neighbours are more alike than in any shuffle. `values` must not know the order."""
    ranks, rng = _within(_ranks(values), strata), np.random.default_rng(0)
    shuffles = (ranks[np.argsort(strata + rng.random(len(ranks)))] for _ in range(_SHUFFLES))
    observed = ranks[1:] @ ranks[:-1] - 1e-9 * (ranks @ ranks)  # a tie must not win by rounding
    return all(each[1:] @ each[:-1] < observed for each in shuffles)


def _drifts(series: Array) -> bool:
    """It may be a random walk or, under its noise, its fifths lie at very different levels."""
    series = _ranks(series) - (len(series) - 1) / 2
    levels = np.array([fifth.mean() for fifth in np.array_split(series, 5)])
    is_walk = len(series) * (1 - _correlations(series)) < _UNIT_ROOT
    return bool(is_walk or np.mean(levels**2) > np.mean(series**2) / 2)


def _ranks(values: Array) -> Array:
    """From 0, with ties sharing their mean."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts + 1) / 2)[place])


def _within(values: Array, strata: Array) -> Array:
    """Less each stratum's mean. The strata are runs of rows, numbered in order."""
    starts = np.flatnonzero(np.diff(strata, prepend=-1))
    means = (np.add.reduceat(values, starts).T / np.bincount(strata)).T
    return np.asarray(values - means[strata])


def _correlations(centred: Array, lag: int = 1) -> Array:
    """Of each column with itself, so many rows on."""
    squares = np.maximum(np.sum(centred**2, axis=0), 1e-12)
    return np.asarray(np.sum(centred[lag:] * centred[:-lag], axis=0) / squares)


def _chance(rows: int) -> float:
    """A correlation that independent rows seldom reach, and that is large enough to matter."""
    return max(_LEAST_CORRELATION, 3 / rows**0.5)


def _gap(ranks: Array, rows: int) -> int:
    """The first lag at which the correlation has faded, in a table of so many `rows`."""
    longest = int(_LONGEST_GAP * len(ranks))
    lag = next((k for k in range(1, longest) if _correlations(ranks, k) < 0.1), longest)
    is_within_a_run = len(ranks) == _MOST_RUNS * _RUN_ROWS and lag < _RUN_ROWS / 2
    return lag if is_within_a_run else lag * rows // len(ranks)
