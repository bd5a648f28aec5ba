"""Telling a file's format from its content, and reading it into a grid."""

import codecs
import mmap
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import chardet
import numpy as np
import pandas as pd

from bench.contracts import InputError
from bench_tables.arff import is_arff, read_arff
from bench_tables.delimited import read_delimited
from bench_tables.footers import without_footer
from bench_tables.frames import read_frame, read_parquet
from bench_tables.grid import Cells, Grid
from bench_tables.memory import require_memory
from bench_tables.messages import count, listing
from bench_tables.names import distinct_names
from bench_tables.parsing import Utf8
from bench_tables.settings import Settings
from bench_tables.texts import is_blank
from bench_tables.workbook import read_workbook

WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET = b"PAR1\x15"
COMPRESSED = re.compile(rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a")
NOT_TABLES = {
    rb"<(!doctype|html|\?xml|table)": "a web page or XML",
    rb'\[\s*[\[{]|\{\s*"': "JSON",
    rb"%PDF-": "a PDF",
    rb"version https://git-lfs": "a Git LFS pointer",
}
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
ENCODINGS = [*UNICODE, "cp1252", "cp932"]
"""With more candidates, the few letters in a table of numbers are often taken for another's."""
FIRST_BYTES = 2**16
COPIES_OF_TEXT = 3
BYTES_PER_CELL = 24
"""Beside its text: where that starts, a float64, and as much again for working room."""


def read_grid(table: Path | pd.DataFrame, settings: Settings) -> Grid:
    if isinstance(table, pd.DataFrame):
        return with_names(read_frame(table, "the DataFrame", settings))
    with reading(table):
        return with_names(_read_file(table, settings))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None


def first_bytes(path: Path) -> bytes:
    if not path.is_file():
        cause = "is a folder or a device, not a file" if path.exists() else "does not exist"
        is_address = str(path).startswith(("http:", "https:"))
        raise InputError(f"{path} {cause}" + ("; download it first" if is_address else ""))
    with path.open("rb") as stream:
        start = stream.read(FIRST_BYTES)
    if not start:
        raise InputError(f"{path} is empty")
    return start


def _read_file(path: Path, settings: Settings) -> Grid:
    start = first_bytes(path)
    if start.startswith(WORKBOOK):
        require_memory(path, 4 * _unpacked_size(path))
        return _trimmed(read_workbook(path, settings), settings)
    if settings.sheet is not None and not settings.predicting:
        raise InputError(f"{path} is not a workbook, so `sheet` does not apply")
    if start.startswith(PARQUET):
        return read_parquet(path, settings)
    if COMPRESSED.match(start):
        raise InputError(f"{path} is compressed; unpack it first")
    cells_per_byte = len(re.findall(rb"[,;|\t\n]| +", start)) / len(start)
    require_memory(path, path.stat().st_size * (COPIES_OF_TEXT + BYTES_PER_CELL * cells_per_byte))
    return _read_text(path, settings)


def _read_text(path: Path, settings: Settings) -> Grid:
    text, encoding = _as_utf8(path, settings.encoding)
    require_a_table(path, text)
    source, notes = described(path, encoding, settings)
    if path.suffix.lower() == ".arff" or is_arff(text):
        grid = read_arff(text, source, settings)
    else:
        grid = _trimmed(read_delimited(text, source, settings), settings)
    return grid.noting(*notes)


def require_a_table(path: Path, text: Utf8) -> None:
    for pattern, kind in NOT_TABLES.items():
        if re.match(pattern, text[:2000].lstrip(), re.IGNORECASE):
            raise InputError(f"{path} is {kind}; save the table as CSV, Excel or Parquet")


def described(path: Path, encoding: str, settings: Settings) -> tuple[str, list[str]]:
    """The file as messages name it, and a note. Both say so if its encoding is a guess."""
    if settings.encoding is not None or encoding.startswith(UNICODE):
        return str(path), []
    note = f"Decoded the text as {encoding}; `encoding` overrides that."
    return f"{path} (`encoding` taken as {encoding})", [note]


def _as_utf8(path: Path, encoding: str | None) -> tuple[Utf8, str]:
    """The file's text in UTF-8, which PyArrow parses, and the encoding that it was saved in."""
    with path.open("rb") as stream:
        data: Utf8 = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    is_ascii = np.frombuffer(data, np.uint8).max() < 128
    encoding = encoding or detect_encoding(data[:FIRST_BYTES] if is_ascii else data[:])
    with decoding(path, encoding):
        if not (is_ascii and encoding in ("ascii", "utf-8")):
            data = str(data, encoding).encode().removeprefix(codecs.BOM_UTF8)
    return data, encoding


def detect_encoding(telling: bytes) -> str:
    found = chardet.detect(
        telling, max_bytes=len(telling), include_encodings=ENCODINGS, compat_names=False
    )
    return found["encoding"] or "utf-8"


@contextmanager
def decoding(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text ({getattr(error, 'reason', error)}). Save the table as "
            "CSV, Excel or Parquet, or set `encoding`, such as cp1251, gb18030 or cp949."
        ) from None


def _unpacked_size(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):  # the older, unpacked format
        return 3 * path.stat().st_size


def _trimmed(grid: Grid, settings: Settings) -> Grid:
    """Without the footer and the empty columns. Rows that still do not fit are refused."""
    if not len(grid.lines):
        raise InputError(f"{grid.source} has a header but no rows of data")
    grid = without_footer(grid, settings)
    require_even(grid)
    columns = list(grid.columns)
    if grid.has_header:
        return replace(grid, columns=[each for each in columns if each.name or is_used(each)])
    # Without names, a column's place is all that identifies it.
    while len(columns) > 1 and not settings.predicting and not is_used(columns[-1]):
        columns.pop()
    return replace(grid, columns=columns)


def require_even(grid: Grid) -> None:
    if uneven := sorted(line for line in grid.uneven if line <= grid.lines[-1]):
        raise InputError(
            f"{grid.source}, line {uneven[0]} has {count(grid.uneven[uneven[0]], 'cell')} where "
            f"the table has {count(len(grid.columns), 'column')} "
            f"({count(len(uneven), 'such line')}). Add or remove cells there, or quote any value "
            "that holds the separator; or set `separator`, or `footer` if the table ends there."
        )


def is_used(column: Cells) -> bool:
    return not is_blank(column.values).all()


def with_names(grid: Grid) -> Grid:
    written = [column.name for column in grid.columns]
    names = distinct_names(written)
    columns = [replace(each, name=name) for each, name in zip(grid.columns, names, strict=True)]
    grid = replace(grid, columns=columns)
    if renamed := [new for old, new in zip(written, names, strict=True) if old and old != new]:
        return grid.noting(f"Numbered {count(len(renamed), 'repeated name')}: {listing(renamed)}.")
    return grid
