"""A grid as a table to learn from: its target, features, groups and times."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bench.contracts import Array, Column, InputError, Table
from bench_tables import dates, levels, screening, units
from bench_tables.columns import Interpreter, Meaning
from bench_tables.footers import ends_with_sums, without_rows_from
from bench_tables.grid import Cells, Grid
from bench_tables.messages import count, listing
from bench_tables.names import Names
from bench_tables.screening import Reason
from bench_tables.settings import Settings
from bench_tables.suspicions import suspicions

FEATURE_REMEDY = "If the column is a category, set `categorical`; to leave it out, `drop`."
TARGET_REMEDY = "If the column is text, choose another `target`: regression needs numbers."


@dataclass(frozen=True)
class Roles:
    """The positions of the columns that the settings name."""

    target: int
    group: int | None
    time: int | None
    drop: set[int]
    categorical: set[int]


@dataclass
class Sorted:
    """The columns that have no role, by what becomes of them."""

    features: list[Column] = field(default_factory=list)
    identifiers: list[Column] = field(default_factory=list)
    dates: list[Column] = field(default_factory=list)
    left_out: dict[Reason, list[str]] = field(default_factory=lambda: defaultdict(list))


def training_table(grid: Grid, settings: Settings) -> Table:
    roles = _find_roles(grid, settings)
    interpreter = Interpreter(grid, settings)
    interpreter.read_ahead([c for at, c in enumerate(grid.columns) if at not in roles.drop])
    if settings.footer is None and ends_with_sums(_numbers(interpreter, roles)):
        grid = without_rows_from(grid, len(grid.lines) - 1, "the sums of the rows above", settings)
        interpreter = Interpreter(grid, settings)
    target = interpreter.numbers(grid.columns[roles.target], TARGET_REMEDY)
    columns = _sort_columns(interpreter, roles)
    groups = times = None
    if roles.group is not None:
        cells = grid.columns[roles.group]
        # Parting p01 from P01 would test on a group that was trained on; joining two cannot.
        likeness = levels.as_written if roles.group in roles.categorical else levels.in_any_case
        codes = interpreter.category(cells, likeness).values
        if (np.isnan(codes) & ~np.isnan(target.values)).any():
            interpreter.remark(cells, "each blank as a group of its own")
        groups = np.where(np.isnan(codes), len(codes) + np.arange(len(codes)), codes).astype(int)
    if roles.time is not None:
        times = _times(interpreter, grid.columns[roles.time])
        _require_most(interpreter, grid.columns[roles.time], times, target)
    notes = [*grid.notes, *interpreter.finish()]
    if grid.comments:
        notes.append(
            f"Skipped {count(len(grid.comments), 'comment')} below the header, from line "
            f"{grid.comments[0]}; give any that is data a cell for each column."
        )

    _check_target(grid, target)
    if settings.target is None:
        notes.append(f"Took the last column, {target.name!r}, as the `target`.")
    left_out = [
        f"Left out {count(len(names), 'column')}, {listing(names)}, as {reason.value}."
        for reason, names in columns.left_out.items()
    ]
    if not columns.features:
        raise InputError(
            " ".join([f"{grid.source} has no column left to predict from.", *left_out])
        )
    return Table(
        columns.features,
        target,
        groups=groups,
        times=times,
        notes=[*notes, *left_out, *suspicions(columns.features, target)],
        identifiers=columns.identifiers,
        dates=columns.dates,
        lines=grid.lines,
        line_word=grid.line_word,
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
    advice += ", `separator` or `encoding`." if grid.line_word == "line" else "."
    if not grid.has_header:
        advice = " Give the column's position, from 0, or set `header` to the line with the names."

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


def _numbers(interpreter: Interpreter, roles: Roles) -> list[Array]:
    """The target and the features that are numbers."""
    others = {roles.group, roles.time, *roles.drop, *roles.categorical}
    readings = [
        interpreter.reading(cells)
        for at, cells in enumerate(interpreter.grid.columns)
        if at not in others and not cells.nominal and not interpreter.holds_dates(cells)
    ]
    return [reading.values for reading in readings if reading.strays is None]


def _sort_columns(interpreter: Interpreter, roles: Roles) -> Sorted:
    grid, columns = interpreter.grid, Sorted()
    # A dropped column may still shape the split, but nothing about it is said or refused.
    unheard = Interpreter(grid, interpreter.settings)
    for position, cells in enumerate(grid.columns):
        if position in (roles.target, roles.group, roles.time):
            continue
        if position in roles.drop:
            column, reason = _read_column(unheard, position, is_categorical=False)
            if column.levels is not None and screening.is_named_as_identifier(cells.name):
                reason = Reason.LABELS
        else:
            column, reason = _read_column(interpreter, position, position in roles.categorical)
            if reason is None:
                columns.features.append(_with_unit(interpreter, cells, column))
            else:
                columns.left_out[reason].append(cells.name)
        if reason is Reason.DATES and screening.varies(column.values):
            columns.dates.append(column)
        elif reason in screening.IDENTIFIERS and screening.repeats(column.values):
            columns.identifiers.append(column)
    return columns


def _read_column(
    interpreter: Interpreter, position: int, is_categorical: bool
) -> tuple[Column, Reason | None]:
    """A column's values, and any reason why it is no feature."""
    cells = interpreter.grid.columns[position]
    match Meaning.CATEGORY if is_categorical else interpreter.meaning(cells):
        case Meaning.DATES:
            if isinstance(times := interpreter.times(cells), dates.Times):
                return Column(cells.name, times.seconds), Reason.DATES
            interpreter.notes.append(
                f"{cells.name!r} cannot guide the split: {interpreter.grid.place(times.row)} "
                f"({cells.text(times.row)[:60]!r}) {times.cause}."
            )
            return Column(cells.name, np.full(len(cells.values), np.nan)), Reason.DATES
        case Meaning.CATEGORY:
            if not is_categorical and screening.are_labels(labels := interpreter.labels(cells)):
                return labels, screening.reason_for_labels(cells)
            likeness = levels.as_written if is_categorical else levels.as_words
            column = interpreter.category(cells, likeness)
            return column, screening.sameness(column.values)
        case Meaning.NUMBERS:
            column = interpreter.numbers(cells, FEATURE_REMEDY)
            has_header = interpreter.grid.has_header
            if not screening.is_identifier(column, position == 0, has_header):
                return column, screening.reason_for_numbers(column)
            if (
                np.fmax.reduce(np.abs(column.values)) >= 2**53
            ):  # float64 would merge such long codes
                column = interpreter.labels(cells)
            return column, screening.sameness(column.values) or Reason.NUMBERED


def _with_unit(interpreter: Interpreter, cells: Cells, column: Column) -> Column:
    """The feature with the unit that rows to predict will be held to."""
    if named := units.other_in_name(column.name, column.unit, is_sure=False):
        row = int(np.nan_to_num(column.values).astype(bool).argmax())
        cause = f"is in {column.unit!r}, and the column's name says {named!r}. Correct either."
        interpreter.doubt_value(cells, row, cause)
    if column.unit or column.levels is not None:
        return column
    return replace(column, unit=units.stated(cells.stated_unit))


def _times(interpreter: Interpreter, cells: Cells) -> Array:
    if not interpreter.holds_dates(cells):
        return interpreter.numbers(cells, "`time` takes numbers or dates.").values
    match interpreter.times(cells):
        case dates.Times(seconds, remark):
            if remark:
                interpreter.remark(cells, f"the dates {remark},")
            return seconds
        case dates.Unclear(row, cause):
            interpreter.doubt_value(cells, row, cause)
            return np.zeros(len(cells.values))


def _require_most(interpreter: Interpreter, cells: Cells, times: Array, target: Column) -> None:
    used = ~np.isnan(target.values)
    if 2 * (lacking := np.isnan(times) & used).sum() > used.sum():
        rows = count(int(lacking.sum()), "row")
        cause = f"`time` needs a value in most rows, and it is missing in {rows}."
        interpreter.doubt(cells, int(lacking.argmax()), f"{cause} Fill or delete them.")


def _check_target(grid: Grid, target: Column) -> None:
    if not screening.varies(target.values):
        only = np.fmin.reduce(target.values)
        cause = "has no values" if np.isnan(only) else f"is always {only:g}"
        raise InputError(
            f"{grid.source}: the `target`, {target.name!r}, {cause} in "
            f"{count(len(target.values), 'row')}, so there is nothing to predict"
        )
