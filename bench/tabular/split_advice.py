"""Which split a table's rows call for, where nobody has said."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from bench.contracts import Array, Column, Table
from bench.data.splits import FEWEST_SETTINGS, can_be_split
from bench.data.tables import TableArrays
from bench.tabular.serial_dependence import FEWEST_ROWS, is_clock, serial_dependence

_FEWEST_GROUPS = 3
_MANY_REPEATS = 0.1
"""Of the rows. An identifier that repeats in fewer yields to a dependence in time."""
_LARGEST_TIE = 0.05
"""Of the rows. A date with more would leave one of ten test blocks empty."""
_MOST_UNDATED = 0.2
"""Of the rows. A split in time would leave them out."""


SplitKind: TypeAlias = Literal["random", "group", "time", "blocks"]


@dataclass(frozen=True)
class SplitAdvice:
    """The split that a table's rows call for."""

    kind: SplitKind
    cause: str
    """It completes "Split by time, because ..."."""
    group: str | None = None
    time: str | None = None
    """The left-out columns that a split of either kind would go by, whichever is advised."""
    by: str | None = None
    """The feature that orders a split by time, in place of a left-out column."""
    gap: int = 0
    groups: int = 0
    """How many the `group` has."""


def advise_split(table: Table, arrays: TableArrays) -> SplitAdvice:
    identifiers = [_with_blanks_apart(each) for each in _of_rows(table.identifiers, arrays)]
    usable = [each for each in identifiers if can_be_split(each.values, _FEWEST_GROUPS)]
    group = max(usable, key=lambda each: _merit(each.values, arrays.y), default=None)
    dates = [d for d in _of_rows(table.dates, arrays) if _is_mostly_given(d)]
    dates.sort(key=lambda each: -len(np.unique(each.values)))
    advice = SplitAdvice(
        "random",
        "no dependence shows between neighbouring rows",
        group=group.name if group else None,
        groups=len(np.unique(group.values)) if group else 0,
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
    """If rows depend on their neighbours: by a date, a feature such as `year`, or in the file."""
    features, X, y = arrays.features, arrays.X, arrays.y
    if len(y) < FEWEST_ROWS:
        return None
    numbers = [Column(each.name, X[:, j]) for j, each in enumerate(features) if is_clock(each)]
    clocks = [each for each in numbers if _is_mostly_given(each) and _has_small_ties(each.values)]

    def in_time(column: Column | None, cause: str, gap: int) -> SplitAdvice:
        name = column.name if column else None
        is_feature = any(column is each for each in clocks)
        time, by = (None, name) if is_feature else (name, None)
        return replace(advice, kind="time", cause=cause, time=time, by=by, gap=gap)

    shuffled = np.random.default_rng(0).permutation(len(y))  # rows of one date have no order
    for date in (*dates, *clocks):
        dated = shuffled[~np.isnan(date.values[shuffled])]
        order = dated[np.argsort(date.values[dated], kind="stable")]
        if not (found := serial_dependence(features, X[order], y[order], may_be_sorted=False)):
            continue
        cause = _cause(f"rows that are close in {date.name!r}", found.correlation)
        if _has_small_ties(date.values):
            return in_time(date, cause, found.gap)
        if can_be_split(date.values, _FEWEST_GROUPS):
            groups = len(np.unique(date.values))
            return replace(advice, kind="group", cause=cause, group=date.name, groups=groups)
    if not (found := serial_dependence(features, X, y, may_be_sorted=True)):
        return None
    cause = _cause("neighbouring rows", found.correlation)
    for date in (*dates, *clocks):  # in a panel, they run through one series after another
        if _has_small_ties(date.values) and _mostly_runs_one_way(date.values):
            return in_time(date, cause, found.gap)
    if found.drifts or any(_only_rises(each.values) for each in (*dates, *numbers)):
        return in_time(None, cause, found.gap)
    return replace(advice, kind="blocks", cause=cause, gap=found.gap)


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


def _is_mostly_given(date: Column) -> bool:
    return bool(np.isnan(date.values).mean() <= _MOST_UNDATED)


def _has_small_ties(dates: Array) -> bool:
    _, sizes = np.unique(dates, return_counts=True, equal_nan=False)
    return bool(sizes.max() <= _LARGEST_TIE * len(dates))


def _mostly_runs_one_way(dates: Array) -> bool:
    steps = np.diff(dates[~np.isnan(dates)])
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.8)


def _only_rises(dates: Array) -> bool:
    """Through the whole file, which is then in the order of time however many rows share a date."""
    steps = np.diff(dates[~np.isnan(dates)])
    return bool((steps > 0).any() and (steps >= 0).all())
