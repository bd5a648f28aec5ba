"""A grid as rows to predict: the training features, in their order and of their kinds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bench.contracts import Column, Feature, InputError, Table
from bench_tables import levels, units
from bench_tables.columns import Interpreter
from bench_tables.grid import Cells, Grid
from bench_tables.messages import count, listing
from bench_tables.names import UNNAMED, Names, as_position, fold
from bench_tables.settings import Settings

DURATION = "h:m:s"


class NewRows:
    """Reads one grid, or a file's blocks in turn. A table's notes are on all the rows so far."""

    def __init__(self, settings: Settings, features: Sequence[Feature]) -> None:
        self._settings, self._features = settings, features
        self._positions: list[int] = []
        self._earlier: Interpreter | None = None
        self._units: dict[str, str] = {}
        self._in_percent: set[str] = set()
        self._notes: dict[str, None] = {}
        self._first_line = self._rows = 0

    def read(self, grid: Grid) -> Table:
        refusal = None
        for positions in self._placements(grid):  # the first under which every number is a number
            try:
                return self._read(grid, positions)
            except InputError as error:
                refusal = refusal or error
                self._units.clear()
                self._in_percent.clear()
        raise refusal or InputError(
            f"{grid.source} has no header, and its {count(len(grid.columns), 'column')} cannot be "
            f"matched to the model's {count(len(self._features), 'feature')}. Add a header, or "
            f"give exactly these, in this order: {listing(self._settings.trained, 20)}."
        )

    def _placements(self, grid: Grid) -> list[list[int]]:
        if self._positions:
            return [self._positions]
        if grid.has_header:
            return [_by_name(grid, self._settings)]
        return list(_by_position(grid, self._settings))

    def _read(self, grid: Grid, positions: list[int]) -> Table:
        features = dict(zip(positions, self._features, strict=True))
        # The other columns stay, without names, since they may show the decimal mark.
        cells = [replace(column, name="") for column in grid.columns]
        for at, feature in features.items():
            unit = self._units.get(feature.name) or feature.unit
            cells[at] = replace(cells[at], name=feature.name, unit=unit)
        interpreter = Interpreter(replace(grid, columns=cells), self._settings)
        if self._earlier:
            interpreter.go_on_from(self._earlier)
        columns = [
            self._numbers(interpreter, cells[at], feature)
            if feature.levels is None
            else interpreter.category(cells[at], self._likeness(feature), feature.levels)
            for at, feature in features.items()
        ]
        remarks = interpreter.finish()
        self._positions, self._earlier = positions, interpreter
        self._notes |= dict.fromkeys(grid.notes)
        return Table(columns, None, notes=[*self._notes, *self._gaps(grid), *remarks])

    def _numbers(self, interpreter: Interpreter, cells: Cells, feature: Feature) -> Column:
        column = interpreter.numbers(cells, "The model was trained on numbers there.")
        if not len(measured := np.flatnonzero(np.nan_to_num(column.values))):
            return column  # 0 needs no unit
        row, reading = int(measured[0]), interpreter.reading(cells)
        unit = DURATION if reading.strays else reading.unit
        if units.are_percentages(column.values):
            self._in_percent.add(feature.name)
        try:
            is_large = feature.name in self._in_percent
            factor = units.factor(feature, column.unit, cells.stated_unit, is_large)
        except units.UnitError as error:
            interpreter.doubt_value(cells, row, str(error))
            return column
        if not units.go_together(unit, self._units.setdefault(feature.name, unit)):
            cause = "is not written like the numbers above it. Convert it."
            interpreter.doubt_value(cells, row, cause)
        if cells.stated_unit == units.FRACTION and not feature.unit:
            remedy = "multiply by 100 if the model was trained on 43"
            interpreter.remark(cells, f"43% as the 0.43 that the workbook holds ({remedy})")
        return replace(column, values=column.values * factor)

    def _likeness(self, feature: Feature) -> levels.Likeness:
        given = self._settings.categorical
        names = {fold(name) for each in given for name in (each, *each.split(","))}
        # A position was one in the training file, so here it could be any feature's.
        is_exact = fold(feature.name) in names or any(as_position(n) is not None for n in names)
        return levels.as_written if is_exact else levels.as_words

    def _gaps(self, grid: Grid) -> list[str]:
        """Predictions are joined back by position, which a skipped line would shift."""
        if not self._rows:
            self._first_line = grid.lines[0]
        self._rows += len(grid.lines)
        if (extra := grid.lines[-1] - self._first_line + 1 - self._rows) <= 0:
            return []
        skipped = count(extra, grid.line_word)
        return [f"Among the rows, {skipped} began no row, and got no prediction."]


def _by_name(grid: Grid, settings: Settings) -> list[int]:
    names = Names(grid.source, [column.name for column in grid.columns])
    found = {name: names.named(name) for name in settings.trained}
    # Where the features differ only in case, a column serves the one that it spells exactly.
    owners = {at: name for name, at in found.items() if at is not None}
    owners |= {at: names.names[at] for at in owners if names.names[at] in found}
    if lacking := [name for name, at in found.items() if at is None or owners[at] != name]:
        raise InputError(
            f"{grid.source} lacks {count(len(lacking), 'column')} that the model was trained on: "
            f"{listing(lacking)}. Its columns are {listing(names.names, 20)}."
        )
    return list(owners)


def _by_position(grid: Grid, settings: Settings) -> Iterator[list[int]]:
    """The ways in which the features can lie among unnamed columns, likeliest first."""
    width, features = len(grid.columns), settings.trained
    if width == len(features):
        yield list(range(width))
        return
    target = _position(settings.target or "-1")
    if target is None:
        return
    trained = [_position(name) if UNNAMED.fullmatch(name) else None for name in features]
    places = [place for place in trained if place is not None]
    if len(places) < len(features):  # trained under a header, so only the target's place is known
        if width == len(features) + 1 and -width <= target < width:
            yield [place for place in range(width) if place != target % width]
        return
    named = [*settings.drop, settings.group or "", settings.time or ""]
    others = [place for place in map(_position, named) if place is not None]
    known = {*places, target, *others}
    for full in (width, width + 1):  # with the target's column, and without it
        if len({at % full for at in known}) == len(known) and all(
            -full <= at < full for at in known
        ):
            yield [at - 1 if full > width and at > target % full else at for at in places]


def _position(name: str) -> int | None:
    unnamed = UNNAMED.fullmatch(name.strip().lower())
    return int(unnamed[1]) if unnamed else as_position(name)
