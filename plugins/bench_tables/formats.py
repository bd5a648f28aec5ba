"""Telling a file's format from its content, and reading it into a grid."""

from __future__ import annotations

import re
import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bench.contracts import InputError
from bench_tables.arff import is_arff, read_arff
from bench_tables.delimited import first_lines, read_delimited
from bench_tables.frames import read_frame, read_parquet
from bench_tables.grid import Grid
from bench_tables.margins import trim, with_names
from bench_tables.memory import require_memory
from bench_tables.settings import Settings
from bench_tables.text import TextFile
from bench_tables.workbook import read_workbook

WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
COMPRESSED = re.compile(rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a")
NOT_TABLES = {
    r"<(!doctype|html|\?xml|table)": "a web page or XML",
    r'\[\s*[\[{]|\{\s*"': "JSON",
    r"%PDF-": "a PDF",
    r"version https://git-lfs": "a Git LFS pointer",
}
BYTES_PER_CELL = 32
"""A float64, the parser's copy of it, and as much again for text and working room."""


def read_grid(table: Path | pd.DataFrame, settings: Settings) -> Grid:
    if isinstance(table, pd.DataFrame):
        return with_names(read_frame(table, "the DataFrame", settings))
    try:
        return _read_file(table, settings)
    except OSError as error:
        raise InputError(f"{table} cannot be read: {error.strerror or error}") from None


def _read_file(path: Path, settings: Settings) -> Grid:
    if not path.is_file():
        cause = "is a folder or a device, not a file" if path.exists() else "does not exist"
        is_address = str(path).startswith(("http:", "https:"))
        raise InputError(f"{path} {cause}" + ("; download it first" if is_address else ""))
    with path.open("rb") as stream:
        start = stream.read(2**16)
    if not start:
        raise InputError(f"{path} is empty")
    if start.startswith(WORKBOOK):
        require_memory(path, 4 * _unpacked_size(path))
        return trim(read_workbook(path, settings), settings)
    if settings.sheet is not None and not settings.predicting:
        raise InputError(f"{path} is not a workbook, so `sheet` does not apply")
    if start.startswith(b"PAR1\x15"):
        return with_names(read_parquet(path, settings))
    if COMPRESSED.match(start):
        raise InputError(f"{path} is compressed; unpack it first")
    cells_per_byte = len(re.findall(rb"[,;|\t\n]| +", start)) / len(start)
    require_memory(path, int(path.stat().st_size * max(1, BYTES_PER_CELL * cells_per_byte)))
    return _read_text(TextFile.open(path, settings.encoding), settings)


def _read_text(file: TextFile, settings: Settings) -> Grid:
    lines = first_lines(file)
    start = "".join(lines)[:2000].lstrip()
    if 5 * len(re.findall(r"[\x00-\x08]", start)) > len(start):
        raise InputError(
            f"{file.path} does not look like text. Save the table as CSV, Excel or Parquet, or "
            "set `encoding` (utf-16-le for UTF-16 without a byte-order mark)."
        )
    for pattern, kind in NOT_TABLES.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise InputError(f"{file.path} is {kind}; save the table as CSV, Excel or Parquet")
    if file.path.suffix.lower() == ".arff" or is_arff(lines):
        grid = read_arff(file, settings)
    else:
        grid = read_delimited(file, lines, settings)
    if settings.encoding is None and not file.encoding.startswith("utf"):
        grid = replace(grid, source=f"{grid.source} (`encoding` taken as {file.encoding})")
        grid = grid.noting(f"Decoded the text as {file.encoding}; `encoding` overrides that.")
    return trim(grid, settings)


def _unpacked_size(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):  # the older, unpacked format
        return 3 * path.stat().st_size
