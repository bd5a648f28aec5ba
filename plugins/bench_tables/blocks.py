"""A long file as one grid after another, so that memory does not grow with its rows.

Some of what a cell means depends on rows far from it, such as its column's decimal mark. So the
file is gone through twice: to find that out, and then to hand out its rows.
"""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain, islice
from pathlib import Path
from typing import TextIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench_tables import formats
from bench_tables.arff import is_arff
from bench_tables.columns import Interpreter
from bench_tables.delimited import find_shape
from bench_tables.footers import TAIL_ROWS, may_end_with_a_summary, without_footer
from bench_tables.frames import as_frame, parquet_errors, read_frame
from bench_tables.grid import Grid
from bench_tables.layout import Layout
from bench_tables.parsing import parse_body
from bench_tables.settings import Settings

Block: TypeAlias = tuple[Grid, float]
"""Some rows, and the share of the file that has been read with them."""

BLOCK_BYTES = 2**22
BYTES_PER_COLUMN = 2**13
"""A wide table gets larger blocks, since each column of each block has a fixed cost."""
HEAD_BYTES = 2**20
LONGEST_RECORD = 2**26
"""In characters. A quote that is still open after so many was never meant to open a cell."""


@dataclass
class _Survey:
    """What the whole file shows of each column, by its position."""

    marks: dict[int, str] = field(default_factory=dict)
    used: set[int] = field(default_factory=set)

    def take_in(self, grid: Grid, settings: Settings) -> None:
        interpreter = Interpreter(formats.with_names(grid), settings)
        for at, cells in enumerate(interpreter.grid.columns):
            if at not in self.marks and cells.is_text and (mark := interpreter.shown_mark(cells)):
                self.marks[at] = mark
            if grid.columns[at].name or not cells.is_text or formats.is_used(cells):
                self.used.add(at)

    def applied_to(self, grid: Grid, keeps_all: bool) -> Grid:
        columns = [
            replace(cells, mark=self.marks.get(at))
            for at, cells in enumerate(grid.columns)
            if keeps_all or at in self.used
        ]
        return formats.with_names(replace(grid, columns=columns))


def read_blocks(path: Path, settings: Settings) -> Iterator[Block]:
    """The rows that `read_grid` gives. A workbook, ARFF and any small file come as one block."""
    with formats.reading(path):
        start = formats.first_bytes(path)
        if start.startswith(formats.PARQUET):
            blocks = _parquet_blocks(path, settings)
        else:
            blocks = _text_blocks(path, start, settings)
        yield from blocks or [(formats.read_grid(path, settings), 1.0)]


def _parquet_blocks(path: Path, settings: Settings) -> Iterator[Block] | None:
    with parquet_errors(path):
        size = pq.read_metadata(path)
    rows = max(1, _block_bytes(size.num_columns) // (8 * max(1, size.num_columns)))
    if size.num_rows <= rows:
        return None

    def grids() -> Iterator[Block]:
        done = 0
        # Without a buffer of its own size, PyArrow reads a whole group of rows at once.
        with (
            parquet_errors(path),
            pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(rows, use_threads=False):
                grid = read_frame(as_frame(batch, file), str(path), settings)
                grid, done = replace(grid, lines=grid.lines + done), done + len(batch)
                yield grid, done / size.num_rows

    survey = _Survey()
    for grid, _ in grids():
        survey.take_in(grid, settings)
    return ((survey.applied_to(grid, keeps_all=True), done) for grid, done in grids())


def _text_blocks(path: Path, start: bytes, settings: Settings) -> Iterator[Block] | None:
    if path.stat().st_size <= BLOCK_BYTES or (grids := _cutter(path, start, settings)) is None:
        return None
    survey, has_rows = _Survey(), False
    for grid, done in _with_a_long_tail(grids()):
        if done == 1 and may_end_with_a_summary(grid, settings):
            return None  # only all the rows above it can tell, and a median needs them at once
        survey.take_in(_trimmed(grid, done, settings), settings)
        has_rows = True
    if not has_rows:
        return None
    return (
        (survey.applied_to(_trimmed(grid, done, settings), keeps_all=not grid.has_header), done)
        for grid, done in _with_a_long_tail(grids())
    )


def _cutter(path: Path, start: bytes, settings: Settings) -> Callable[[], Iterator[Block]] | None:
    """A call that goes through the file's blocks; None unless it is separated text."""
    if start.startswith(formats.WORKBOOK) or formats.COMPRESSED.match(start):
        return None
    encoding = settings.encoding or formats.detect_encoding(_telling_bytes(path, start))
    source, notes = formats.described(path, encoding, settings)
    with _opened(path, encoding) as stream:
        head = "".join([*stream.readlines(HEAD_BYTES), *islice(stream, TAIL_ROWS)]).encode()
    formats.require_a_table(path, head)
    if path.suffix.lower() == ".arff" or is_arff(head):
        return None
    separator, layout = find_shape(head, source, settings)
    layout = replace(layout, notes=[*layout.notes, *notes])
    return partial(_cut, path, encoding, source, separator, layout)


def _cut(path: Path, encoding: str, source: str, separator: str, layout: Layout) -> Iterator[Block]:
    size = path.stat().st_size
    with _opened(path, encoding) as stream:
        for _ in range(layout.first_line - 1):
            stream.readline()
        while lines := stream.readlines(_block_bytes(len(layout.names))):
            if any('"' in line for line in lines):
                lines += _rest_of_record(lines, stream, separator)
            grid = parse_body("".join(lines).encode(), 0, source, separator, layout)
            layout = replace(layout, first_line=layout.first_line + len(lines))
            yield grid, stream.buffer.tell() / (size + 1)


def _rest_of_record(lines: list[str], stream: TextIO, separator: str) -> list[str]:
    """The further lines that are needed, if `lines` end inside a quoted cell."""
    rest: list[str] = []

    def further() -> Iterator[str]:
        room = LONGEST_RECORD
        while room > 0 and (line := stream.readline()):
            rest.append(line)
            room -= len(line)
            yield line

    records = csv.reader(chain(lines, further()), delimiter=separator)
    for _ in records:
        if records.line_num >= len(lines):
            break
    return rest


def _with_a_long_tail(blocks: Iterable[Block]) -> Iterator[Block]:
    """The last has enough rows to tell a footer from the data, and it alone has a share of 1."""
    held: list[Block] = []
    for block in blocks:
        if len(block[0].lines):
            held.append(block)
        while sum(len(grid.lines) for grid, _ in held[1:]) > TAIL_ROWS:
            yield held.pop(0)
    if held:
        yield reduce(_joined, (grid for grid, _ in held)), 1.0


def _joined(above: Grid, below: Grid) -> Grid:
    columns = [
        replace(upper, values=pa.chunked_array([*upper.texts().chunks, *lower.texts().chunks]))
        for upper, lower in zip(above.columns, below.columns, strict=True)
    ]
    lines, uneven = np.r_[above.lines, below.lines], {**above.uneven, **below.uneven}
    return replace(above, columns=columns, lines=lines, uneven=uneven)


def _trimmed(grid: Grid, done: float, settings: Settings) -> Grid:
    grid = without_footer(grid, settings) if done == 1 else grid
    formats.require_even(grid)
    return grid


def _telling_bytes(path: Path, start: bytes) -> bytes:
    """The file's start and its first lines beyond ASCII, wherever they stand."""
    if b"\0" in start:  # UTF-16 or UTF-32, whose lines cannot be found before decoding
        return start
    with path.open("rb") as stream:
        chunks = iter(lambda: stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES), b"")
        telling = next(chunks)
        for chunk in chunks:
            if not chunk.isascii():
                telling += b"".join(line for line in chunk.splitlines(True) if not line.isascii())
            if len(telling) > 2 * HEAD_BYTES:
                break
    return telling


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    with formats.decoding(path, encoding), path.open(encoding=encoding, newline="") as stream:
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        yield stream


def _block_bytes(columns: int) -> int:
    return max(BLOCK_BYTES, columns * BYTES_PER_COLUMN)
