"""Separated text as cells. PyArrow parses every file's rows, and keeps each cell as written."""

import csv
import io
import mmap
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bench.contracts import Array, InputError
from bench_tables.grid import Grid, Record, as_columns, is_uneven
from bench_tables.head import COMMENT
from bench_tables.layout import Layout
from bench_tables.settings import BLANKS
from bench_tables.texts import Texts, is_blank, is_in, to_numpy
from bench_tables.threads import arrow_threads

Utf8: TypeAlias = bytes | mmap.mmap
"""A file's text: mapped where it lies, unless it had to be decoded."""
LINE_END = r"\r\n|\r|\n"
STAND_IN = "\x1f"
"""For a separator of several bytes, which PyArrow does not take."""
BLOCK_BYTES_PER_COLUMN = 2**16
LARGEST_BLOCK = 2**30

csv.field_size_limit(2**31 - 1)  # one cell, such as a map's outline, can pass the default 128 kB


def split(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """Lines of any number of cells: those at a file's start, and those that do not fit below."""
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield Record(line, cells)
        line = 1 + reader.line_num


def parse_body(text: Utf8, start: int, source: str, separator: str, layout: Layout) -> Grid:
    """The rows of data, which begin at byte `start`, less blank lines and comments."""
    points_may_group = separator in ";\t"
    if separator == BLANKS:
        text, start = b"\n".join(b" ".join(line.split()) for line in text[start:].splitlines()), 0
    elif not separator.isascii():
        text, start = text[start:].replace(separator.encode(), STAND_IN.encode()), 0
        separator = STAND_IN
    width, has_quotes = len(layout.names), text.find(b'"', start) >= 0
    try:
        columns, misfits = _parse(pa.py_buffer(text)[start:], separator, width, has_quotes)
    except pa.ArrowInvalid as error:
        raise InputError(f"{source} cannot be split into cells: {error}") from None

    # PyArrow numbers records, and a record with a quoted line break takes several lines.
    fits = np.ones(len(columns[0]) + len(misfits), bool)
    fits[list(misfits)] = False
    lines = np.arange(len(fits))
    if has_quotes and len(fits) != _line_count(text, start):
        heights = _heights(columns, misfits, fits)
        lines = np.cumsum(heights) - heights
        _refuse_open_quotes(text[start:].splitlines(), lines, heights, source, separator, layout)
    lines += layout.first_line

    others, comments = [], []
    for at, written in misfits.items():
        for record in split(io.StringIO(written), separator):
            if COMMENT.match(written) and not _is_row(record.cells, layout):
                comments.append(int(lines[at]))
            elif not record.blank:
                others.append(Record(int(lines[at]), record.cells))
    lines = lines[fits]
    if separator == BLANKS:  # where a comment may happen to have a row's width
        is_comment = is_in(columns[0], ["#", "%", "//"])
        comments += lines[is_comment].tolist()
        columns, lines = _without(is_comment, columns, lines)
    columns, lines = _without(_blank_rows(columns), columns, lines)
    if others:
        lines = np.r_[lines, [record.line for record in others]]
        columns = _merged(columns, as_columns(others, width), lines)
        lines.sort()
    return Grid(
        source,
        layout.columns(columns),
        lines,
        line_word="line",
        has_header=layout.has_header,
        points_may_group=points_may_group,
        uneven={at: len(cells) for at, cells in others if is_uneven(cells, width, layout.needed)},
        comments=sorted(comments),
        notes=layout.notes,
    )


def _parse(
    body: pa.Buffer, separator: str, width: int, has_quotes: bool
) -> tuple[list[Texts], dict[int, str]]:
    """The records of `width` cells as columns, and the text of the others by their position."""
    misfits: dict[int, str] = {}

    def set_aside(record: Any) -> str:
        misfits[record.number - 1] = record.text
        return "skip"

    def read(block: int, use_threads: bool) -> list[Texts]:
        names = list(map(str, range(width)))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(
                use_threads=use_threads, column_names=names, block_size=min(block, LARGEST_BLOCK)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=None if use_threads else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
        return list(table.columns)

    block = max(16, width) * BLOCK_BYTES_PER_COLUMN
    if body.size > block:
        # Threads cannot number a misfit, so the first one ends this attempt.
        with suppress(pa.ArrowInvalid), arrow_threads():
            return read(block, use_threads=True), misfits
    # No record may be longer than a block, and a quote can open one of any length.
    return read(body.size + 1 if has_quotes else block, use_threads=False), misfits


def _line_count(text: Utf8, start: int) -> int:
    """Exact where lines end in line feeds. Any other count only costs a closer look."""
    feeds = np.frombuffer(text, np.uint8, offset=start) == ord("\n")
    return int(np.count_nonzero(feeds[:-1])) + 1


def _heights(columns: list[Texts], misfits: dict[int, str], fits: Array) -> Array:
    """How many lines each record takes."""
    heights = np.ones(len(fits), int)
    heights[fits] += sum(to_numpy(pc.count_substring_regex(each, LINE_END)) for each in columns)
    heights[~fits] = [len(re.split(LINE_END, written)) for written in misfits.values()]
    return heights


def _refuse_open_quotes(
    written: list[bytes], starts: Array, heights: Array, source: str, separator: str, layout: Layout
) -> None:
    """A record in which several lines look like rows has swallowed them."""
    width = len(layout.names)

    def looks_like_a_row(line: bytes) -> bool:
        cells = line.split(separator.encode())
        return len(cells) >= width and any(re.fullmatch(rb"\W*\d[\d.,eE+-]*\W*", c) for c in cells)

    for start, height in zip(starts[heights > 1], heights[heights > 1], strict=True):
        if sum(map(looks_like_a_row, written[start : start + height])) > 1:
            raise InputError(
                f'{source}, line {start + layout.first_line}: a quote (") opens a cell and is not '
                "closed, so the lines after it would be lost. Close it or remove it."
            )


def _is_row(cells: list[str], layout: Layout) -> bool:
    """A row may start as a comment does, with #ff0000, and end with a spare separator."""
    fits = not is_uneven(cells, len(layout.names), layout.needed)
    return fits and cells[0] not in ("#", "%", "//") and any(map(str.strip, cells[1:]))


def _blank_rows(columns: list[Texts]) -> Array:
    blank = is_blank(columns[0])
    for column in columns[1:]:
        if not blank.any():
            break
        blank = blank & is_blank(column)
    return blank


def _without(no_row: Array, columns: list[Texts], lines: Array) -> tuple[list[Texts], Array]:
    if not no_row.any():
        return columns, lines
    kept = pa.array(~no_row)
    return [column.filter(kept) for column in columns], lines[~no_row]


def _merged(columns: list[Texts], others: list[Texts], lines: Array) -> list[Texts]:
    joined = [
        pa.chunked_array([*column.chunks, other])
        for column, other in zip(columns, others, strict=True)
    ]
    if (np.diff(lines) > 0).all():
        return joined
    order = np.argsort(lines, kind="stable")
    return [column.take(order) for column in joined]
