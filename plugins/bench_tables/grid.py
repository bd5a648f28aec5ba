"""What every format is read into: named columns whose cells are not yet interpreted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from bench.contracts import Array
from bench_tables.texts import Texts, as_texts, cell_text, tidy


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def blank(self) -> bool:
        return not any(map(str.strip, self.cells))


@dataclass(frozen=True, eq=False)
class Cells:
    """One column: `Texts`, or a float64 vector where the format has already made it numbers."""

    name: str
    values: Texts | Array
    nominal: bool = False
    """Whether the format itself declares it a category."""
    mark: str | None = None
    """Where these are a block of a file's rows: the decimal mark that the whole column shows."""
    stated_unit: str = ""
    """What a row of units, or the cells' format in a workbook, says of its bare numbers."""
    unit: str = ""
    """The one to expect, from the training rows or the blocks above, however few cells have it."""

    @property
    def is_text(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def texts(self, rows: slice = slice(None)) -> Texts:
        if self.is_text:
            return self.values[rows]
        return as_texts(map(cell_text, self.values[rows].tolist()))

    def text(self, row: int) -> str:
        return tidy(self.texts(slice(row, row + 1))[0].as_py())


@dataclass(frozen=True)
class Grid:
    source: str
    """The file, and its sheet, as messages name it."""
    columns: Sequence[Cells]
    lines: Array
    """Where each row stands in the source."""
    line_word: str = "row"
    has_header: bool = True
    points_may_group: bool = False
    """Whether the format is one that is saved where 1.250 means 1250."""
    uneven: Mapping[int, int] = field(default_factory=dict)
    """For each line with too few or too many cells, how many it has."""
    comments: Sequence[int] = ()
    """The lines below the header that were skipped as comments."""
    notes: Sequence[str] = ()

    def place(self, row: int) -> str:
        return f"{self.line_word} {self.lines[row]}"

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    def above(self, row: int) -> Self:
        columns = [replace(column, values=column.values[:row]) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[:row])


def is_uneven(cells: Sequence[str], width: int, needed: int) -> bool:
    """Whether a row lacks one of its first `needed` cells, or has a value beyond `width`."""
    return len(cells) < needed or any(map(str.strip, cells[width:]))


def as_columns(records: Sequence[Record], width: int) -> list[Texts]:
    """Rows as `width` columns, padded or cut to fit."""
    return [
        as_texts([cells[at] if at < len(cells) else "" for _, cells in records])
        for at in range(width)
    ]
