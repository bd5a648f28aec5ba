"""CSV, TSV and blank-separated text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from bench.contracts import InputError
from bench_tables import bulk
from bench_tables.grid import Cells, Grid, Record, is_uneven, pack
from bench_tables.layout import Head, Layout
from bench_tables.names import fold
from bench_tables.sampling import (
    FEWEST_ROWS,
    HEAD_ROWS,
    classify,
    is_numeric,
    take_head,
    usual_width,
)
from bench_tables.settings import BLANKS, Settings
from bench_tables.text import Dialect, TextFile, is_comment, split, swallows_rows

SEPARATORS = ("\t", ";", ",", "|", BLANKS)
UNSPLIT = "\t"
"""The separator of a single column, where a comma could be the decimal mark."""
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
"""The first line by which a file tells Excel its separator."""
HEAD_CHARACTERS = 200_000


def first_lines(file: TextFile) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in islice(file.lines(), HEAD_ROWS):
        lines.append(line)
        size += len(line)
        if size > HEAD_CHARACTERS and len(lines) >= FEWEST_ROWS:
            break
    return lines


def read_delimited(file: TextFile, lines: list[str], settings: Settings) -> Grid:
    declared = SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
    below_title = lines[max(0, (settings.header or 1) - 1) :] or lines
    separator = settings.separator or (
        declared[1] if declared else _find_separator(below_title, settings)
    )
    dialect = Dialect(separator)
    head = take_head(file.records(dialect, first_line=2 if declared else 1))
    layout = Head(head, str(file.path), separator, settings).layout()
    return read_body(file, dialect, layout, settings)


def read_body(file: TextFile, dialect: Dialect, layout: Layout, settings: Settings) -> Grid:
    width = len(layout.names)
    uneven: dict[int, int] = {}

    def is_row(record: Record) -> bool:
        line, cells = record
        if record.blank or is_comment(cells, width):
            return False
        if "\n" in "".join(cells) and any(
            swallows_rows(c, dialect.separator, width) for c in cells
        ):
            raise InputError(
                f"{file.path}, line {line}: a quote ({dialect.quote}) opens a cell and is not "
                "closed, so the lines after it would be lost. Close it or remove it."
            )
        if is_uneven(cells, width, layout.needed):
            uneven[line] = len(cells)
        return True

    def rows() -> Iterator[Record]:
        return filter(is_row, file.records(dialect, layout.first_line))

    columns, lines = bulk.read(file, dialect, layout, settings, is_row) or pack(rows(), width)
    return Grid(
        str(file.path),
        [Cells(name, values) for name, values in zip(layout.names, columns, strict=True)],
        lines,
        line_word="line",
        has_header=layout.has_header,
        separator=dialect.separator,
        uneven=uneven,
        notes=layout.notes,
    )


def _find_separator(lines: list[str], settings: Settings) -> str:
    if lines and [fold(lines[0])] == [fold(name) for name in settings.like or ()]:
        return UNSPLIT
    text = "".join(lines)
    present = [each for each in SEPARATORS if each in text or (each == BLANKS and "\t" in text)]
    scores = {each: _score(lines, each) for each in present}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else UNSPLIT


def _score(lines: list[str], separator: str) -> float:
    """The right separator gives rows of one width, whose cells are numbers."""
    rows = [record.cells for record in take_head(split(iter(lines), Dialect(separator)))]
    if not rows:
        return 1.0  # nothing but this separator: an empty table
    kinds = classify(rows)
    width = usual_width(rows, kinds)
    if width < 2:
        return 0.0
    fits = np.array([len(row) == width for row in rows])
    numeric = is_numeric(kinds[fits]).sum() / max(1, np.count_nonzero(kinds[fits]))
    unbroken = np.trim_zeros(fits).all()
    # Blanks also stand inside names, dates and text, so they must win clearly.
    handicap = 0.7 if separator == BLANKS else 1.0
    return float(fits.mean() * (numeric + 0.05) * (1.0 if unbroken else 0.6) * handicap)
