"""A text file: its encoding, and its lines as records of cells."""

from __future__ import annotations

import codecs
import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from bench.contracts import InputError
from bench_tables.grid import Record
from bench_tables.numerals import PLAIN
from bench_tables.settings import BLANKS

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp932"]
"""With more candidates, the few letters in a table of numbers are often taken for another's."""
SAMPLE_BYTES = 4 * 2**20
COMMENT_MARKS = ("#", "%", "//", "```")

csv.field_size_limit(2**31 - 1)  # one cell, such as a map's outline, can pass the default 128 kB


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str | None = None


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @classmethod
    def open(cls, path: Path, encoding: str | None) -> TextFile:
        if encoding is None:
            with path.open("rb") as stream:
                sample = stream.read(SAMPLE_BYTES)
            if len(sample) == SAMPLE_BYTES:
                sample = sample.rpartition(b"\n")[0] or sample  # not in the middle of a character
            best = charset_normalizer.from_bytes(
                sample, cp_isolation=ENCODINGS, preemptive_behaviour=False
            ).best()
            if best is None:
                raise InputError(
                    f"{path} is not text in UTF-8, UTF-16, cp1252 or Shift-JIS. If it is a table, "
                    "set `encoding` (such as utf-8, cp1251, gb18030 or cp949)."
                )
            encoding = best.encoding
        name = codecs.lookup(encoding).name
        return cls(path, "utf-8-sig" if name == "utf-8" else name)

    def lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding=self.encoding) as stream:
                yield from stream
        except UnicodeError as error:
            raise InputError(
                f"{self.path} is not {self.encoding.removesuffix('-sig')} text "
                f"({getattr(error, 'reason', error)}). Set `encoding`, such as cp1252 or cp932."
            ) from None

    def records(self, dialect: Dialect, first_line: int = 1) -> Iterator[Record]:
        lines = self.lines()
        for _ in range(first_line - 1):
            next(lines, "")
        return split(lines, dialect, first_line)


def split(lines: Iterator[str], dialect: Dialect, first_line: int = 1) -> Iterator[Record]:
    if dialect.separator == BLANKS:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        escapechar=dialect.escape,
        skipinitialspace=True,
    )
    line = first_line
    for cells in reader:
        yield Record(line, cells)
        line = first_line + reader.line_num


def is_comment(cells: list[str], width: int) -> bool:
    """In a row of the right width, "#12" or "#N/A" is a value, unless a lone mark starts it."""
    first = cells[0].lstrip()
    return first.startswith(COMMENT_MARKS) and (len(cells) != width or first == "#")


def swallows_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a quoted cell holds lines that look like rows, as after a quote left open."""
    if "\n" not in cell:
        return False
    rows = (line.split(None if separator == BLANKS else separator) for line in cell.splitlines())
    return any(
        len(row) == width and 2 * sum(bool(PLAIN.fullmatch(each)) for each in row) >= min(width, 3)
        for row in rows
    )
