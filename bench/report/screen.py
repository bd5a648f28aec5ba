"""Paragraphs and tables, laid out for 80 columns."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import TextIO

from bench.report.table import Entry, Table
from bench.report.text import EMPTY, clip, printable, start_of, width

COLUMNS = 80
_INDENT = _GAP = "  "
_LABEL, _HEADER, _BAR = 26, 12, 6
_BLOCKS = " ▏▎▍▌▋▊▉█"
_IN_ASCII = str.maketrans(
    {"±": "+/-", "–": "-", "…": "~", "†": "+", "·": "-", "→": "to", "≥": ">=", "∞": "inf"}
    | dict(zip(_BLOCKS, "    #####", strict=True))
)


class Screen:
    """Collects lines for a stream, in characters that the stream can encode."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._encoding = stream.encoding or "utf-8"
        styled = stream.isatty() and not os.environ.get("NO_COLOR")
        self._bold = "\x1b[1m{}\x1b[0m" if styled and os.environ.get("TERM") != "dumb" else "{}"
        self._lines: list[str] = []

    def show(self) -> None:
        self._stream.write("\n".join(self._lines).lstrip("\n") + "\n")

    def heading(self, text: str) -> None:
        self._lines += ["", *map(self._bold.format, _wrap(self._plain(text), "", _INDENT))]

    def paragraph(self, text: str, first: str = _INDENT, later: str = _INDENT) -> None:
        self._lines += _wrap(self._plain(text), first, later)

    def verbatim(self, words: Sequence[str], joint: str = "") -> None:
        """Words to be copied, so never broken. `joint` ends each line but the last."""
        lines = [_INDENT[1:]]
        for word in map(self._plain, words):
            if lines[-1].strip() and width(f"{lines[-1]} {word}{joint}") > COLUMNS:
                lines[-1:] = [lines[-1] + joint, _INDENT[1:]]
            lines[-1] += f" {word}"
        self._lines += lines

    def table(self, table: Table | None) -> None:
        if table is None:
            return
        self.heading(table.title)
        entries = list(zip(*table.rows, strict=True))
        columns = [self._column(*c, _LABEL) for c in zip(table.headers, entries, strict=True)]
        # The labels may take whatever room the other columns leave.
        spare = COLUMNS - sum(len(_GAP) + width(column[0]) for column in columns)
        if spare > 0 or (spare < 0 and width(columns[0][0]) + spare >= 18):
            room = width(columns[0][0]) + spare
            columns[0] = self._column(table.headers[0], entries[0], room)
        for number, part in enumerate(_parts(columns, table)):
            self._lines += [""] * (number > 0)
            for line in zip(*part, strict=True):
                # Only the first part repeats the label of a row that has nothing to say.
                if "".join(line[table.fixed if number else 0 :]).strip(f" {EMPTY}"):
                    self._lines.append((_INDENT + _GAP.join(line)).rstrip())
        for note in table.notes:
            self.paragraph(note, later=_INDENT * 2)

    def _column(self, header: str, entries: Sequence[Entry], room: int) -> list[str]:
        """Two lines of header, then the entries, all of one width."""
        texts = [self._plain(entry.text) for entry in entries]
        marks = [self._plain(entry.mark) for entry in entries]
        if all(entry.value is None for entry in entries):
            texts = [
                self._plain(clip(text, room - 2 * len(mark))) + f" {mark}".rstrip()
                for text, mark in zip(texts, marks, strict=True)
            ]
        else:
            texts = _aligned(texts, marks)
        if not all(math.isnan(entry.bar) for entry in entries):
            bars = (self._plain(_bar(entry.bar)) for entry in entries)
            texts = [f"{text} {bar}" for text, bar in zip(texts, bars, strict=True)]
        lines = [*self._header(header, max(_HEADER, *map(width, texts))), *texts]
        widest = max(map(width, lines))
        return [_padded(line, widest) for line in lines]

    def _header(self, header: str, room: int) -> list[str]:
        header = self._plain(header)
        # A grid's label, such as name[alpha=1], breaks well before its bracket.
        start, bracket, end = header.partition("[")
        lines = [start, bracket + end] if width(header) > room and start and end else ["", header]
        return [self._plain(clip(line, _LABEL)) for line in lines]

    def _plain(self, text: str) -> str:
        text = printable(text)
        try:
            text.encode(self._encoding)
        except UnicodeEncodeError:
            return (
                text.translate(_IN_ASCII).encode(self._encoding, "replace").decode(self._encoding)
            )
        return text


def _aligned(numbers: Sequence[str], marks: Sequence[str]) -> list[str]:
    """With their decimal points in one column."""
    wholes = [width(number.replace(" ", ".").partition(".")[0]) for number in numbers]
    texts = [" " * (max(wholes) - n) + text for n, text in zip(wholes, numbers, strict=True)]
    texts = [f"{text} {mark}".rstrip() for text, mark in zip(texts, marks, strict=True)]
    widest = max(map(width, texts))
    return [_padded(text, widest) for text in texts]


def _padded(text: str, columns: int) -> str:
    return text + " " * (columns - width(text))


def _bar(length: float) -> str:
    whole, eighths = divmod(round(length * _BAR * 8) if length > 0 else 0, 8)
    return (_BLOCKS[-1] * whole + _BLOCKS[eighths].strip()).ljust(_BAR)


def _parts(columns: list[list[str]], table: Table) -> Iterator[list[list[str]]]:
    fixed = columns[: table.fixed]
    part = list(fixed)
    for place, column in enumerate(columns[table.fixed :], table.fixed):
        coming = columns[place:] if place == len(columns) - table.together else [column]
        needed = sum(len(_GAP) + width(each[0]) for each in [*part, *coming])
        if needed > COLUMNS and len(part) > len(fixed):
            yield part
            part = list(fixed)
        part.append(column)
    yield part


def _wrap(text: str, first: str, later: str) -> list[str]:
    lines, empty = [first], True
    # An interval stays on the line of its value.
    for word in text.replace(" ± ", "\0±\0").split():
        word = word.replace("\0", " ")
        if not empty and width(lines[-1]) + 1 + width(word) > COLUMNS:
            lines.append(later)
        elif not empty:
            lines[-1] += " "
        while width(lines[-1]) + width(word) > COLUMNS:
            start = start_of(word, COLUMNS - width(lines[-1]))
            lines[-1:], word = [lines[-1] + start, later], word[len(start) :]
        lines[-1] += word
        empty = False
    return lines
