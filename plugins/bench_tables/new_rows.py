"""A grid as rows to predict: the training features, in their order and of their kinds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from bench.contracts import Column, InputError, Table
from bench_tables.columns import Interpreter
from bench_tables.grid import Grid, count, listing
from bench_tables.names import UNNAMED, Names, as_position
from bench_tables.settings import Settings


def new_rows(grid: Grid, settings: Settings, like: Mapping[str, str]) -> Table:
    placements = [_by_name(grid, like)] if grid.has_header else _by_position(grid, settings, like)
    refusal = None
    for positions in placements:  # the first under which every number is a number
        interpreter = Interpreter(grid, settings)
        try:
            features = [
                _read(interpreter, position, name, kind)
                for position, (name, kind) in zip(positions, like.items(), strict=True)
            ]
        except InputError as error:
            refusal = refusal or error
        else:
            return Table(features, None, notes=[*grid.notes, *_gaps(grid), *interpreter.notes()])
    raise refusal or InputError(
        f"{grid.source} has no header, and its {count(len(grid.columns), 'column')} cannot be "
        f"matched to the model's {count(len(like), 'feature')}. Add a header, or give exactly "
        f"these, in this order: {listing(list(like), 20)}."
    )


def _gaps(grid: Grid) -> list[str]:
    """Predictions are joined back by position, which a skipped line would shift."""
    lines = grid.lines
    if not len(lines) or (extra := lines[-1] - lines[0] + 1 - len(lines)) <= 0:
        return []
    return [f"Among the rows, {count(extra, grid.line_word)} began no row, and got no prediction."]


def _read(interpreter: Interpreter, position: int, name: str, kind: str) -> Column:
    cells = interpreter.grid.columns[position]
    if kind == "category":
        column = interpreter.category(cells)
    else:
        column = interpreter.numbers(cells, " The model was trained on numbers there.")
    return Column(name, column.values, column.levels)


def _by_name(grid: Grid, like: Mapping[str, str]) -> list[int]:
    names = Names(grid.source, [column.name for column in grid.columns])
    found = {name: names.named(name) for name in like}
    if lacking := [name for name, position in found.items() if position is None]:
        raise InputError(
            f"{grid.source} lacks {count(len(lacking), 'column')} that the model was trained on: "
            f"{listing(lacking)}. Its columns are {listing(names.names, 20)}."
        )
    return [position for position in found.values() if position is not None]


def _by_position(grid: Grid, settings: Settings, like: Mapping[str, str]) -> Iterator[list[int]]:
    """The ways in which the features can lie among unnamed columns, likeliest first."""
    width = len(grid.columns)
    if width == len(like):
        yield list(range(width))
        return
    target = _position(settings.target or "-1")
    if target is None:
        return
    trained = [_position(name) if UNNAMED.fullmatch(name) else None for name in like]
    places = [place for place in trained if place is not None]
    if len(places) < len(like):  # trained under a header, so only the target's place is known
        if width == len(like) + 1 and -width <= target < width:
            yield [place for place in range(width) if place != target % width]
        return
    named = [*settings.drop, settings.group or "", settings.time or ""]
    others = [place for place in map(_position, named) if place is not None]
    for absent in (0, 1):
        full = width + absent
        known = [*places, target, *others]
        distinct = len({place % full for place in known}) == len(set(known))
        if distinct and all(-full <= place < full for place in known):
            yield [place - absent * (place > target % full) for place in places]


def _position(name: str) -> int | None:
    unnamed = UNNAMED.fullmatch(name.strip().lower())
    return int(unnamed[1]) if unnamed else as_position(name)
