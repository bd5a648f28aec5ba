"""What every format is read into: named columns whose cells are not yet interpreted."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from bench.contracts import Array, InputError

Texts: TypeAlias = Any
"""A PyArrow array of strings without nulls."""
TEXT = pa.large_string()
CELLS_AT_ONCE = 500_000
"""Rows are packed into arrays in batches, since Python's strings take ten times the room."""
INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\ufeff\u200b]")


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def blank(self) -> bool:
        return not any(map(str.strip, self.cells))


@dataclass(frozen=True)
class Cells:
    """One column: `Texts`, or a float64 vector where the format has already made it numbers."""

    name: str
    values: Texts | Array
    nominal: bool = False
    """Whether the format itself declares it a category."""

    @property
    def is_text(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def texts(self, rows: slice | Array = slice(None)) -> Texts:
        if not self.is_text:
            return pa.array(map(cell_text, self.values[rows].tolist()), TEXT)
        return self.values[rows] if isinstance(rows, slice) else self.values.take(rows)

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
    separator: str | None = None
    uneven: Mapping[int, int] = field(default_factory=dict)
    """For each line with too few or too many cells, how many it has."""
    notes: Sequence[str] = ()

    def place(self, row: int, column: str | None = None) -> str:
        where = f"{self.source}, {self.line_word} {self.lines[row]}"
        return where if column is None else f"{where}, column {column!r}"

    def refuse(self, row: int, column: Cells, cause: str) -> InputError:
        return InputError(f"{self.place(row, column.name)}: {column.text(row)[:60]!r} {cause}")

    def noting(self, *notes: str) -> Grid:
        return replace(self, notes=[*self.notes, *notes])

    def rows(self, kept: slice | Array) -> Grid:
        columns = [
            replace(each, values=each.texts(kept) if each.is_text else each.values[kept])
            for each in self.columns
        ]
        return replace(self, columns=columns, lines=self.lines[kept])


def cell_text(value: object) -> str:
    """A typed cell as text. A fraction gets an exponent, so its point cannot pass for thousands."""
    if isinstance(value, float | np.floating):
        if value != value:
            return ""
        text = repr(float(value)).removesuffix(".0")
        return f"{text}e0" if "." in text and "e" not in text else text
    return "" if value is None else str(value)


def tidy(text: str) -> str:
    """Text without the differences that a reader cannot see, and without leftover quotes."""
    if text.isascii() and text.isalnum():
        return text
    text = " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return text[1:-1].strip()
    return text.removesuffix("e0") if re.fullmatch(r"-?\d+\.\d+e0", text) else text


def is_uneven(cells: Sequence[str], width: int, needed: int) -> bool:
    """Whether a row lacks one of its first `needed` cells, or has a value beyond `width`."""
    return len(cells) < needed or (len(cells) > width and any(map(str.strip, cells[width:])))


def pack(records: Iterable[Record], width: int) -> tuple[list[Texts], Array]:
    """Rows as `width` columns, padded or cut to fit, and the rows' lines."""
    pieces: list[list[Texts]] = [[pa.array([], TEXT)] for _ in range(width)]
    lines: list[int] = []
    remaining = iter(records)
    while batch := list(islice(remaining, CELLS_AT_ONCE // width + 1)):
        lines += [record.line for record in batch]
        rows = (cells if len(cells) >= width else cells + [""] * width for _, cells in batch)
        for column, cells in zip(pieces, zip(*rows, strict=False), strict=False):
            column.append(pa.array(cells, TEXT))
    return [pa.concat_arrays(column) for column in pieces], np.array(lines, dtype=int)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int = 6) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
