"""A grid as a table to learn from: its target, features, groups and times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.contracts import Array, Column, InputError, Table
from bench_tables import dates, screening
from bench_tables.columns import Interpreter
from bench_tables.grid import Cells, Grid, count, listing
from bench_tables.margins import ends_with_sums, without_rows_from
from bench_tables.names import Names
from bench_tables.settings import Settings


@dataclass(frozen=True)
class Roles:
    """The positions of the columns that the settings name."""

    target: int
    group: int | None
    time: int | None
    drop: set[int]
    categorical: set[int]


def training_table(grid: Grid, settings: Settings) -> Table:
    roles = _find_roles(grid, settings)
    interpreter = Interpreter(grid, settings)
    target = interpreter.numbers(
        grid.columns[roles.target],
        " If the column is text, choose another `target`: regression needs numbers.",
    )
    read = {
        position: interpreter.category(cells)
        if position in roles.categorical
        else interpreter.feature(cells)
        for position, cells in enumerate(grid.columns)
        if position not in (roles.target, roles.group, roles.time, *roles.drop)
    }
    numeric = [each.values for each in (*read.values(), target) if each and each.levels is None]
    if ends_with_sums(numeric):
        above = without_rows_from(grid, len(grid.lines) - 1, "the sums of the rows above")
        return training_table(above, settings)
    _check_target(grid, target)
    features, notes = _screen(grid, read, roles)
    if settings.target is None:
        notes.insert(0, f"Took the last column, {target.name!r}, as the `target`.")

    groups = times = None
    if roles.group is not None:
        cells = grid.columns[roles.group]
        groups = _complete(grid, cells, interpreter.category(cells).values, target, "group")
    if roles.time is not None:
        cells = grid.columns[roles.time]
        if interpreter.holds_dates(cells):
            values, remarks = dates.as_seconds(grid, cells, interpreter.absent(cells.values))
            notes += remarks
        else:
            values = interpreter.numbers(cells, " `time` takes numbers or dates.").values
        times = _complete(grid, cells, values, target, "time")
    return Table(
        features,
        target,
        groups=None if groups is None else groups.astype(int),
        times=times,
        notes=[*grid.notes, *interpreter.notes(), *notes, *screening.warnings(features, target)],
    )


def _find_roles(grid: Grid, settings: Settings) -> Roles:
    names = Names(grid.source, [column.name for column in grid.columns])
    if len(grid.columns) < 2:
        raise InputError(
            f"{grid.source} has only one column, {listing(names.names)}. If its cells are "
            "separated by something other than , ; | tabs or blanks, set `separator`; if whole "
            "lines are in quotes, remove those."
        )
    advice = " If those are not its names, set `header`"
    advice += "." if grid.separator is None else ", `separator` or `encoding`."

    def find(wanted: str | None, setting: str) -> int | None:
        return None if wanted is None else names.find(wanted, setting, advice)

    def find_all(wanted: Sequence[str], setting: str) -> set[int]:
        lists = ([each] if names.named(each) is not None else each.split(",") for each in wanted)
        return {names.find(name, setting, advice) for parts in lists for name in parts}

    target = find(settings.target, "target")
    if target is None:
        target = len(grid.columns) - 1
    elif (twin := names.named(f"{settings.target} (2)")) is not None:
        raise InputError(
            f"{grid.source}: columns {target} and {twin} are both named {settings.target!r}; "
            "give `target` as a position"
        )
    roles = Roles(
        target,
        find(settings.group, "group"),
        find(settings.time, "time"),
        find_all(settings.drop, "drop"),
        find_all(settings.categorical, "categorical"),
    )
    for setting, given in vars(roles).items():
        if setting != "target" and target in (given if isinstance(given, set) else {given}):
            raise InputError(
                f"{grid.source}: {names.names[target]!r} is the target, so `{setting}` cannot "
                "name it too"
            )
    return roles


def _check_target(grid: Grid, target: Column) -> None:
    if not screening.varies(target.values):
        only = np.fmin.reduce(target.values)
        cause = "has no values" if np.isnan(only) else f"is always {only:g}"
        raise InputError(
            f"{grid.source}: the `target`, {target.name!r}, {cause} in "
            f"{count(len(target.values), 'row')}, so there is nothing to predict"
        )


def _screen(
    grid: Grid, read: dict[int, Column | None], roles: Roles
) -> tuple[list[Column], list[str]]:
    features = []
    left_out: dict[str, list[str]] = {}
    for position, column in read.items():
        reason: str | None = screening.DATES
        if column is not None:
            reason = screening.reason_to_leave_out(column, position == 0, grid.has_header)
            if reason is None or (reason == screening.LABELS and position in roles.categorical):
                features.append(column)
                continue
        left_out.setdefault(str(reason), []).append(grid.columns[position].name)
    notes = [
        f"Left out {count(len(names), 'column')}, {listing(names)}, as {reason}."
        for reason, names in left_out.items()
    ]
    if not features:
        raise InputError(" ".join([f"{grid.source} has no column left to predict from.", *notes]))
    return features, notes


def _complete(grid: Grid, cells: Cells, values: Array, target: Column, setting: str) -> Array:
    """Every row that will be used needs its group or time; the others get a filler."""
    if (lacking := np.isnan(values) & ~np.isnan(target.values)).any():
        raise InputError(
            f"{grid.place(int(lacking.argmax()), cells.name)}: `{setting}` needs a value in every "
            f"row, and it is missing in {count(int(lacking.sum()), 'row')}. Fill or delete them."
        )
    return np.where(np.isnan(values), np.fmin.reduce(values), values)
