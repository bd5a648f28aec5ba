"""A grid as rows to predict: the training features, in their order and of their kinds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.contracts import Feature, InputError, Table
from bench_tables.columns import Interpreter
from bench_tables.grid import Grid
from bench_tables.messages import count, listing
from bench_tables.names import UNNAMED, Names, as_position
from bench_tables.settings import Settings


def new_rows(grid: Grid, settings: Settings, features: Sequence[Feature]) -> Table:
    placements = [_by_name(grid, settings)] if grid.has_header else _by_position(grid, settings)
    refusal = None
    for positions in placements:  # the first under which every number is a number
        try:
            return _read(grid, settings, dict(zip(positions, features, strict=True)))
        except InputError as error:
            refusal = refusal or error
    raise refusal or InputError(
        f"{grid.source} has no header, and its {count(len(grid.columns), 'column')} cannot be "
        f"matched to the model's {count(len(features), 'feature')}. Add a header, or give exactly "
        f"these, in this order: {listing(settings.trained, 20)}."
    )


def _read(grid: Grid, settings: Settings, features: dict[int, Feature]) -> Table:
    # The other columns stay, without names, since they may show the decimal mark.
    cells = [
        replace(column, name=features[at].name if at in features else "")
        for at, column in enumerate(grid.columns)
    ]
    interpreter = Interpreter(replace(grid, columns=cells), settings)
    columns = [
        interpreter.numbers(cells[at], "The model was trained on numbers there.")
        if feature.levels is None
        else interpreter.category(cells[at], exact=False, known=feature.levels)
        for at, feature in features.items()
    ]
    return Table(columns, None, notes=[*grid.notes, *_gaps(grid), *interpreter.finish()])


def _gaps(grid: Grid) -> list[str]:
    """Predictions are joined back by position, which a skipped line would shift."""
    if (extra := grid.lines[-1] - grid.lines[0] + 1 - len(grid.lines)) <= 0:
        return []
    return [f"Among the rows, {count(extra, grid.line_word)} began no row, and got no prediction."]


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
