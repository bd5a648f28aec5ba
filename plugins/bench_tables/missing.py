"""The `missing` setting: which cells of which columns it marks."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from bench.contracts import Array, InputError
from bench_tables import numerals
from bench_tables.grid import Cells, Grid
from bench_tables.messages import count, listing
from bench_tables.names import Names
from bench_tables.settings import Settings
from bench_tables.texts import Texts, as_texts, is_marked


class MissingMarks:
    """A mark matches a cell by its text, or by its value in any spelling."""

    def __init__(self, grid: Grid, settings: Settings, decimal: Callable[[Cells], str]) -> None:
        self._marks, self._decimal = settings.missing, decimal
        self._taken: dict[str, int] = {}
        self.taken_above = 0
        self._texts: dict[str | None, list[str]] = defaultdict(list)
        self._parsed: dict[tuple[str, ...], Array] = {}
        names = Names(grid.source, [column.name for column in grid.columns])
        for mark in settings.missing:
            if mark.column is None:
                self._texts[None].append(mark.text)
            elif (position := _find(names, mark.column, settings.predicting)) is not None:
                self._texts[names.names[position]].append(mark.text)

    @property
    def taken(self) -> int:
        return self.taken_above + sum(self._taken.values())

    def texts(self, cells: Cells) -> list[str]:
        return [*self._texts[None], *self._texts.get(cells.name, ())]

    def removed(self, cells: Cells, values: Array) -> Array:
        """A column's numbers, with NaN where they are marked."""
        if not self.texts(cells):
            return values
        marked = np.isin(values, self._values(cells))
        if cells.is_text and not np.isfinite(values).all():
            marked |= is_marked(cells.values, self.texts(cells))
        self._taken[cells.name] = int(marked.sum())
        return np.where(marked, np.nan, values)

    def among_levels(self, cells: Cells, written: Texts, values: Array, rows: Array) -> Array:
        """Which of a category's distinct texts are marked; `rows` index them."""
        marked = is_marked(written, self.texts(cells)) | np.isin(values, self._values(cells))
        self._taken[cells.name] = int(marked[rows].sum())
        return np.asarray(marked)

    def notes(self) -> list[str]:
        if not self._marks:
            return []
        marks = listing([str(mark) for mark in self._marks])
        return [f"Took {count(self.taken, 'cell')} of {marks} as missing."]

    def _values(self, cells: Cells) -> Array:
        texts, decimal = self.texts(cells), self._decimal(cells)
        if (key := (decimal, *texts)) not in self._parsed:
            parsed = numerals.parse(as_texts(texts))
            # A mark from a suite or from Python has a decimal point, whatever the file has.
            values = np.r_[parsed.bare(decimal), parsed.bare(".")]
            infinite = [float(text) for text in texts if text.lower() in ("inf", "-inf")]
            with np.errstate(over="ignore"):  # it must match where it was stored in float32 too
                self._parsed[key] = np.r_[values, values.astype(np.float32), infinite]
        return self._parsed[key]


def _find(names: Names, column: str, predicting: bool) -> int | None:
    """By name only: a position would mean another column among rows to predict."""
    for name in (column, f"column {column}"):
        if (position := names.named(name)) is not None:
            return position
    if predicting:
        return None
    name = names.names[names.find(column, "missing")]
    raise InputError(
        f"{names.source}: `missing` takes a column's name; write {name!r} for {column}"
    )
