"""Large text files by pandas' C parser, with the same outcome as reading them row by row."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from itertools import compress, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bench.contracts import Array
from bench_tables import numerals
from bench_tables.grid import TEXT, Record, Texts
from bench_tables.layout import Layout
from bench_tables.sampling import take_head
from bench_tables.settings import BLANKS, Settings
from bench_tables.text import Dialect, TextFile, split

LARGE_BYTES = 2**20
MISSING = ["", "NA", "N/A", "NaN", "nan", "NULL", "null", "?", "#N/A"]
LONG_CODE = r"^\d{16,}$"
"""A whole number that float64 would round, merging groups that differ."""


def read(
    file: TextFile,
    dialect: Dialect,
    layout: Layout,
    settings: Settings,
    is_row: Callable[[Record], bool],
) -> tuple[list[Texts | Array], Array] | None:
    """The columns and their lines, or None if the file is small or needs reading row by row."""
    if file.path.stat().st_size < LARGE_BYTES or not dialect.separator.isascii():
        return None
    if any(line.count(dialect.quote) % 2 for line in islice(file.lines(), layout.first_line - 1)):
        return None  # pandas would skip a name that spans two lines as one line
    numeric = _plain_columns(take_head(file.records(dialect, layout.first_line)), layout, settings)
    columns = _parse(file, dialect, layout, numeric)
    if columns is None and any(numeric):
        columns = _parse(file, dialect, layout, [False] * len(numeric))
    if columns is None:
        return None
    lines = np.arange(layout.first_line, layout.first_line + len(columns[0]))

    # pandas pads short rows silently, so rows that may be odd are read again from their lines.
    doubtful = _is_blank(columns[layout.needed - 1])
    if not isinstance(columns[0], np.ndarray):
        doubtful |= numerals.matches(columns[0], r"^\s*#$")
    if not doubtful.any():
        return columns, lines
    texts = compress(islice(file.lines(), layout.first_line - 1, None), doubtful.tolist())
    records = zip(lines[doubtful].tolist(), split(texts, dialect), strict=False)
    not_rows = [line for line, record in records if not is_row(Record(line, record.cells))]
    if not not_rows:
        return columns, lines
    kept = ~np.isin(lines, not_rows)
    return [
        c[kept] if isinstance(c, np.ndarray) else c.filter(pa.array(kept)) for c in columns
    ], lines[kept]


def _plain_columns(head: list[Record], layout: Layout, settings: Settings) -> list[bool]:
    """Which columns start with nothing but bare numbers and the usual missing marks."""
    width = len(layout.names)
    rows = [record.cells for record in head if len(record.cells) == width]
    cells = pa.array([cell for row in rows for cell in row], TEXT)
    with_commas = cells.filter(pa.array(numerals.matches(cells, r"\d,\d")))
    if not rows or (settings.decimal or numerals.parse(with_commas).evident_mark()) == ",":
        return [False] * width
    plain = numerals.is_plain(cells)
    plain = (plain & ~numerals.matches(cells, LONG_CODE)) | numerals.is_in(cells, MISSING)
    return [bool(column.all()) for column in plain.reshape(-1, width).T]


def _parse(
    file: TextFile, dialect: Dialect, layout: Layout, numeric: list[bool]
) -> list[Texts | Array] | None:
    """None if a row is too long, a cell spans lines, or a column is not as `numeric` expects."""
    first_row = next(islice(file.lines(), layout.first_line - 1, None), "")
    spaced_quotes = f" {dialect.quote}" in first_row
    marks: Any = {at: MISSING if plain else [] for at, plain in enumerate(numeric)}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("error", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                file.path,
                sep=r"\s+" if dialect.separator == BLANKS else dialect.separator,
                quotechar=dialect.quote,
                escapechar=dialect.escape,
                encoding=file.encoding,
                compression=None,
                skiprows=layout.first_line - 1,
                header=None,
                names=range(len(numeric)),
                index_col=False,
                dtype=None if any(numeric) else str,  # inferring is faster than being told floats
                keep_default_na=False,
                na_values=marks,
                skip_blank_lines=False,
                skipinitialspace=spaced_quotes,  # it slows the parser by half
            )
        columns = [_column(frame[at], plain) for at, plain in enumerate(numeric)]
    except (ValueError, pa.ArrowTypeError, pd.errors.ParserWarning, pd.errors.DtypeWarning):
        return None
    texts = (column for column in columns if not isinstance(column, np.ndarray))
    spans_lines = any(numerals.matches(column, r"[\r\n]").any() for column in texts)
    return None if spans_lines else columns


def _column(values: pd.Series, plain: bool) -> Texts | Array:
    if plain and values.dtype.kind in "fiu":
        # In place, as the frame is ours alone: fresh memory would cost a quarter of the parsing.
        parsed = values.to_numpy()
        parsed.flags.writeable = True
        if parsed.dtype != np.float64:
            parsed.view(np.float64)[:] = parsed
        return parsed.view(np.float64)
    if values.dtype.kind == "f":
        raise ValueError("text was taken for numbers")
    texts = pa.array(values.astype(str) if values.dtype.kind in "iub" else values, TEXT)
    return (texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts).fill_null("")


def _is_blank(column: Texts | Array) -> Array:
    return np.isnan(column) if isinstance(column, np.ndarray) else numerals.is_marked(column, [""])
