"""Which split a table's rows call for, where nobody has said."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from bench.contracts import Array, Column, Table
from bench.data.splits import FEWEST_SETTINGS, can_be_split
from bench.data.tables import TableArrays
from bench.tabular.serial_dependence import FEWEST_ROWS, persistence

_FEWEST_GROUPS = 3
_MANY_REPEATS = 0.1
"""Of the rows. An identifier that repeats in fewer yields to a dependence in time."""
_LARGEST_TIE = 0.05
"""Of the rows. A date with more would leave one of ten test blocks empty."""
_MOST_UNDATED = 0.2
"""Of the rows. A split in time would leave them out."""


SplitKind: TypeAlias = Literal["random", "group", "time"]


@dataclass(frozen=True)
class SplitAdvice:
    """The split that a table's rows call for."""

    kind: SplitKind
    cause: str
    """It completes "Split by time, because ..."."""
    group: str | None = None
    time: str | None = None
    """The left-out columns that a split of either kind would go by, whichever is advised."""
    gap: int = 0


def advise_split(table: Table, arrays: TableArrays) -> SplitAdvice:
    identifiers = [_with_blanks_apart(each) for each in _of_rows(table.identifiers, arrays)]
    usable = [each for each in identifiers if can_be_split(each.values, _FEWEST_GROUPS)]
    group = max(usable, key=lambda each: _merit(each.values, arrays.y), default=None)
    dates = [d for d in _of_rows(table.dates, arrays) if np.isnan(d.values).mean() <= _MOST_UNDATED]
    dates.sort(key=lambda each: -len(np.unique(each.values)))
    advice = SplitAdvice(
        "random",
        "no dependence shows between neighbouring rows",
        group=group.name if group else None,
        time=dates[0].name if dates else None,
    )
    is_decided = group is not None and _repeats(group.values) >= _MANY_REPEATS * len(arrays.y)
    if not is_decided and (by_order := _by_order(advice, dates, arrays)):
        return by_order
    if group is not None:
        return replace(advice, kind="group", cause=f"the identifier {group.name!r} repeats")
    if identifiers:
        unusable = f"{identifiers[0].name!r} has too few values to be the group"
        return replace(advice, cause=f"{advice.cause}, and {unusable}")
    return advice


def _by_order(
    advice: SplitAdvice, dates: Sequence[Column], arrays: TableArrays
) -> SplitAdvice | None:
    """A split in time, if rows depend on their neighbours by some date or else in the file."""
    features, X, y = arrays.features, arrays.X, arrays.y
    if len(y) < FEWEST_ROWS:
        return None
    shuffled = np.random.default_rng(0).permutation(len(y))  # rows of one date have no order
    for date in dates:
        dated = shuffled[~np.isnan(date.values[shuffled])]
        order = dated[np.argsort(date.values[dated], kind="stable")]
        if not (found := persistence(features, X[order], y[order], may_be_sorted=False)):
            continue
        cause = _cause(f"rows that are close in {date.name!r}", found.correlation)
        if _has_small_ties(date.values):
            return replace(advice, kind="time", cause=cause, time=date.name, gap=found.reach)
        if can_be_split(date.values, _FEWEST_GROUPS):
            return replace(advice, kind="group", cause=cause, group=date.name)
    if not (found := persistence(features, X, y, may_be_sorted=True)):
        return None
    # In a panel, the dates run through one series after another.
    running = (
        d.name for d in dates if _has_small_ties(d.values) and _mostly_runs_one_way(d.values)
    )
    cause = _cause("neighbouring rows", found.correlation)
    return replace(advice, kind="time", cause=cause, time=next(running, None), gap=found.reach)


def _cause(rows: str, correlation: float) -> str:
    return f"{rows} are alike beyond what the features explain (correlation {correlation:.2f})"


def _of_rows(columns: Sequence[Column], arrays: TableArrays) -> list[Column]:
    """Those that vary among the rows with a target, with only those rows."""
    chosen = (Column(each.name, np.asarray(each.values)[arrays.rows.numbers]) for each in columns)
    return [each for each in chosen if len(np.unique(each.values)) > 1]


def _with_blanks_apart(identifier: Column) -> Column:
    """As a `group` is read: each row without a value is a group of its own."""
    codes = np.unique(identifier.values, return_inverse=True, equal_nan=False)[1]
    return Column(identifier.name, codes.astype(float))


def _repeats(values: Array) -> int:
    return len(values) - len(np.unique(values))


def _merit(identifier: Array, y: Array) -> tuple[bool, bool, int]:
    """Best is one whose groups differ in the target, then one with enough, then the coarsest."""
    _, group, sizes = np.unique(identifier, return_inverse=True, return_counts=True)
    within = np.sum((y - (np.bincount(group, y) / sizes)[group]) ** 2) / max(len(y) - len(sizes), 1)
    enough = len(sizes) >= FEWEST_SETTINGS
    matters = _repeats(identifier) >= _MANY_REPEATS * len(y) and within < 0.9 * y.var(ddof=1)
    return bool(matters), enough, -len(sizes) if enough else len(sizes)


def _has_small_ties(dates: Array) -> bool:
    _, sizes = np.unique(dates, return_counts=True, equal_nan=False)
    return bool(sizes.max() <= _LARGEST_TIE * len(dates))


def _mostly_runs_one_way(dates: Array) -> bool:
    steps = np.diff(dates[~np.isnan(dates)])
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.8)
