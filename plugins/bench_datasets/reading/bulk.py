"""Large text files by pandas' C parser, with the same outcome as reading them row by row."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from itertools import compress, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bench.contracts import Array
from bench_datasets.reading import numerals
from bench_datasets.reading.grid import TEXT, Record, Texts
from bench_datasets.reading.layout import Layout
from bench_datasets.reading.sampling import take_head
from bench_datasets.reading.settings import BLANKS, Settings
from bench_datasets.reading.text import Dialect, TextFile, split

LARGE_BYTES = 2**20
MISSING = ["", "NA", "N/A", "NaN", "nan", "NULL", "null", "?", "#N/A"]
LONG_CODE = re.compile(r"\d{16,}")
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
    *columns, spare = columns
    lines = np.arange(layout.first_line, layout.first_line + len(spare))

    # pandas pads short rows silently, so rows that may be odd are read again from their lines.
    doubtful = _is_blank(columns[layout.needed - 1]) | ~_is_blank(spare)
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
    return [c[kept] if isinstance(c, np.ndarray) else c.filter(kept) for c in columns], lines[kept]


def _plain_columns(head: list[Record], layout: Layout, settings: Settings) -> list[bool]:
    """Which columns start with bare numbers, then whether the spare one may be read as such."""
    width = len(layout.names)
    rows = [record.cells for record in head if len(record.cells) == width]
    cells = pa.array([cell for row in rows for cell in row], TEXT)
    if not rows or (settings.decimal or numerals.parse(cells).evident_mark()) == ",":
        return [False] * (width + 1)

    def is_plain(cell: str) -> bool:
        return cell in MISSING or bool(
            numerals.PLAIN.fullmatch(cell) and not LONG_CODE.fullmatch(cell)
        )

    return [*(all(map(is_plain, column)) for column in zip(*rows, strict=True)), True]


def _parse(
    file: TextFile, dialect: Dialect, layout: Layout, numeric: list[bool]
) -> list[Texts | Array] | None:
    """One column more than the table has, since pandas does not notice every overlong row."""
    marks: Any = {at: MISSING if plain else [] for at, plain in enumerate(numeric)}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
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
                dtype={at: float if plain else object for at, plain in enumerate(numeric)},
                keep_default_na=False,
                na_values=marks,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except (ValueError, pd.errors.ParserWarning):
        return None
    columns = [
        frame[at].to_numpy() if plain else pa.array(frame[at], TEXT).fill_null("")
        for at, plain in enumerate(numeric)
    ]
    texts = (column for column, plain in zip(columns, numeric, strict=True) if not plain)
    spans_lines = any(numerals.matches(column, r"[\r\n]").any() for column in texts)
    return None if spans_lines else columns


def _is_blank(column: Texts | Array) -> Array:
    return np.isnan(column) if isinstance(column, np.ndarray) else numerals.is_marked(column, [""])
