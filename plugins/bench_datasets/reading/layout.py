"""Where a table starts: titles, the header, rows of units, and the first row of data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa

from bench.contracts import Array, InputError
from bench_datasets.reading import numerals
from bench_datasets.reading.grid import TEXT, Record, count, is_uneven, tidy
from bench_datasets.reading.names import UNNAMED, as_position, fold
from bench_datasets.reading.settings import BLANKS, NO_HEADER, Settings

HEAD_ROWS = 1000
HEAD_CELLS = 20_000
"""The layout is judged from the first rows: up to this many cells, but at least 30 rows."""


class Kind(IntEnum):
    EMPTY = 0
    MISSING = 1
    NUMBER = 2
    MEASURE = 3  # a number with a unit
    WORD = 4


def take_head(records: Iterable[Record]) -> list[Record]:
    head: list[Record] = []
    cells = 0
    for record in records:
        if not record.blank:
            head.append(record)
            cells += len(record.cells)
        if len(head) >= HEAD_ROWS or (cells >= HEAD_CELLS and len(head) >= 30):
            break
    return head


def classify(rows: Sequence[Sequence[str]], missing: Sequence[str] = ()) -> Array:
    """Each cell's `Kind`, with short rows padded."""
    lengths = np.array([len(row) for row in rows])
    cells = pa.array([cell for row in rows for cell in row], TEXT).dictionary_encode()
    texts = cells.dictionary
    parsed = numerals.parse(texts)
    tests = {
        Kind.EMPTY: numerals.is_marked(texts, [""]),
        Kind.NUMBER: parsed.found & (parsed.units == ""),
        Kind.MISSING: numerals.is_marked(texts, [*numerals.MISSING_AMONG_NUMBERS, *missing]),
        Kind.MEASURE: parsed.found,
    }
    distinct = np.select(list(tests.values()), list(tests), Kind.WORD)
    kinds = np.full((len(rows), lengths.max()), Kind.EMPTY)
    kinds[np.arange(lengths.max()) < lengths[:, None]] = distinct[cells.indices.to_numpy()]
    return kinds


def is_numeric(kinds: Array) -> Array:
    return np.asarray((kinds == Kind.NUMBER) | (kinds == Kind.MEASURE))


def usual_width(rows: Sequence[Sequence[str]], kinds: Array) -> int:
    """The commonest number of cells in a row, where rows of numbers outvote lines of prose."""
    votes: Counter[int] = Counter()
    for row, numbers in zip(reversed(rows), is_numeric(kinds).sum(axis=1)[::-1], strict=True):
        votes[len(row)] += 1 + 20 * int(numbers)
    return votes.most_common(1)[0][0]


@dataclass(frozen=True)
class Profile:
    """For each row, counts of its cells. Numbers and words count only in columns of numbers."""

    filled: Array
    numbers: Array
    words: Array
    width: int
    """How many cells a full row fills."""

    @classmethod
    def of(cls, kinds: Array) -> Profile:
        numeric_rows = is_numeric(kinds).any(axis=1)
        data = kinds[numeric_rows] if numeric_rows.any() else kinds
        bare, measures, text = (
            (data == kind).sum(axis=0) for kind in (Kind.NUMBER, Kind.MEASURE, Kind.WORD)
        )
        in_numbers = (bare + measures > 0) & (bare + measures >= text)
        # Above bare numbers, "10m" or "2019 sales" is a name.
        is_number = (kinds == Kind.NUMBER) | ((kinds == Kind.MEASURE) & (measures > bare))
        is_word = ~is_number & (kinds > Kind.NUMBER)
        return cls(
            filled=(kinds != Kind.EMPTY).sum(axis=1),
            numbers=is_number[:, in_numbers].sum(axis=1),
            words=is_word[:, in_numbers].sum(axis=1),
            width=int(np.sort((data != Kind.EMPTY).sum(axis=1))[len(data) // 2]),
        )

    @property
    def wide(self) -> Array:
        return np.asarray(2 * self.filled > self.width)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """One for each column as written, blank where there is none."""
    has_header: bool
    first_line: int
    """The line of the first row of data."""
    needed: int
    """How many cells a row must have."""
    notes: list[str]


def find_layout(
    head: Sequence[Record], source: str, line_word: str, separator: str | None, settings: Settings
) -> Layout:
    if not head:
        raise InputError(f"{source} is empty")
    rows = [record.cells for record in head]
    kinds = classify(rows, settings.missing)
    profile = Profile.of(kinds)
    header = _given_header(head, source, line_word, settings)
    if header is None:
        header, first = _find_header(rows, profile, settings)
        if header is None and profile.words[first] and settings.header != NO_HEADER:
            raise InputError(
                f"{source}, {line_word} {head[first].line} mixes names and numbers "
                f"({_quote(rows[first])}). Set `header` to {head[first].line} if it names the "
                "columns, or to none if it is data."
            )
    if header is not None:
        first = header + 1
        while first < len(rows) - 1 and _is_remark(rows[first], profile, first):
            first += 1
    if first >= len(rows):
        raise InputError(f"{source} has a header but no rows of data")

    width = usual_width(rows[first:], kinds[first:])
    notes = []
    if skipped := [record for row, record in enumerate(head[:first]) if row != header]:
        notes.append(
            f"Skipped {count(len(skipped), line_word)} above the data, from {line_word} "
            f"{skipped[0].line} ({_quote(skipped[0].cells)})."
        )
    if header is None:
        notes.append("There is no header, so columns are named by position, from 'column 0'.")
        return Layout([""] * width, False, head[first].line, width, notes)
    names = _header_names(rows, header, range(header + 1, first), separator)
    if len(names) == width - 1 and _has_row_names(rows[first:], width):
        names.insert(0, "")
    needed = max((position + 1 for position, name in enumerate(names) if name), default=width)
    if all(is_uneven(row, len(names), needed) for row in rows[first:]):
        raise InputError(
            f"{source}, {line_word} {head[header].line} has {count(needed, 'name')}, but "
            f"{line_word} {head[first].line} has {count(len(rows[first]), 'cell')}. Quote any name "
            "or value that holds the separator, or set `separator` or `header` (a line or none)."
        )
    if not profile.words[header] and profile.numbers[header]:
        notes.append(f"Took the numbers in {line_word} {head[header].line} as the `header`.")
    return Layout(names, True, head[first].line, needed, notes)


def _given_header(
    head: Sequence[Record], source: str, line_word: str, settings: Settings
) -> int | None:
    if not settings.header:
        return None
    row = next((row for row, each in enumerate(head) if each.line == settings.header), None)
    if settings.like and (row is None or not _mentions(head[row].cells, list(settings.like))):
        return None  # new rows need not come under the training file's title
    if row is None:
        raise InputError(
            f"{source}: `header` is {settings.header}, but that {line_word} is empty or is not "
            f"among the first {head[-1].line}"
        )
    return row


def _find_header(
    rows: Sequence[list[str]], profile: Profile, settings: Settings
) -> tuple[int | None, int]:
    """The header's row, if there is one, and the first full row of data."""
    is_data = profile.wide & (profile.numbers > profile.words)
    if not is_data.any():  # only the first full row can be the header of nothing but text
        top = int(profile.wide.argmax())
        by_position = bool(settings.like) and all(map(UNNAMED.fullmatch, settings.like or ()))
        return (None if settings.header == NO_HEADER or by_position else top), top
    first = int(is_data.argmax())
    if settings.header == NO_HEADER:
        return None, _first_sparse_row(rows, profile, first)
    names = [name for name in settings.mentioned if as_position(name) is None or len(name) > 3]
    if _is_header_of_numbers(rows[first : first + 2], names, profile.words[first]):
        return first, first + 1

    def rank(row: int) -> tuple[bool, int, int, int]:
        filled = {fold(cell) for cell in rows[row]} - {""}
        fits = abs(len(_without_comment_mark(rows[row])) - len(rows[first])) <= 1
        mentions = _mentions(rows[row], names) if profile.wide[row] else 0
        return fits, mentions, min(len(filled), len(rows[first])), -row

    # Of the rows just above the data, the header has the most distinct names; units repeat.
    wordy = [row for row in range(first) if profile.words[row] >= max(1, profile.numbers[row])]
    candidates = [row for row in wordy[-4:] if 2 * profile.filled[row] >= profile.width]
    if not candidates:
        return None, _first_sparse_row(rows, profile, first)
    return max(candidates, key=rank), first


def _first_sparse_row(rows: Sequence[list[str]], profile: Profile, first: int) -> int:
    """Without a header, rows of data with many gaps may come before the first full one."""
    while first and len(rows[first - 1]) == len(rows[first]) and not profile.words[first - 1]:
        first -= 1
    return first


def _is_header_of_numbers(rows: Sequence[list[str]], names: Sequence[str], words: int) -> bool:
    """Years, wavelengths or 0, 1, 2, ... where the next row is no such series."""
    if len(rows) < 2:
        return False
    top, below = (
        np.array([float(cell) for cell in map(tidy, row) if numerals.PLAIN.fullmatch(cell)])
        for row in rows
    )
    if words and _mentions(rows[0], names):
        return True
    if len(top) < 2 or not np.isfinite(top).all() or _is_series(below) or not _is_series(top):
        return False
    years = 1800 <= top[0] < top[-1] <= 2100 and not (top % 1).any()
    positions = top[0] == 0 and top[1] == 1 and any(not each.is_integer() for each in below)
    return bool(words or len(top) >= 6 or (len(top) >= 3 and (years or positions)))


def _is_series(values: Array) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0)


def _is_remark(cells: Sequence[str], profile: Profile, row: int) -> bool:
    """A row of units, a second row of names or a ruled line, between the header and the data."""
    ruled = all(re.fullmatch(r"[-=:+\s]*", cell) for cell in cells) and "---" in "".join(cells)
    return bool(ruled or (profile.words[row] and profile.words[row] > 2 * profile.numbers[row]))


def _header_names(
    rows: Sequence[list[str]], header: int, below: range, separator: str | None
) -> list[str]:
    names = [tidy(cell) for cell in rows[header]]
    if separator == BLANKS:
        names = _without_comment_mark(names)
    if len(names[0]) > 1 and separator is not None:
        names[0] = names[0].removeprefix("# ") if names[0][2:5] != "of " else names[0]
    # Merged cells leave a name in only one row of a two-row header.
    above = [header - 1] if header and sum(map(bool, rows[header - 1])) > 1 else []
    for row in (*below, *above):
        if len(rows[row]) == len(names):
            names = [name or tidy(other) for name, other in zip(names, rows[row], strict=True)]
    return names


def _without_comment_mark(cells: list[str]) -> list[str]:
    return cells[1:] if len(cells) > 1 and cells[0] in ("#", "%") else cells


def _has_row_names(rows: Sequence[list[str]], width: int) -> bool:
    """R's write.table gives each row a name, and the header no cell for it."""
    full = [row for row in rows if len(row) == width]
    labels = {row[0] for row in full}
    whole = not any(numerals.PLAIN.fullmatch(label) and "." in label for label in labels)
    counted = [int(label) for label, *_ in full if label.isdecimal()]
    in_order = counted == sorted(counted)
    return len(labels) == len(full) and whole and in_order and any(row[-1].strip() for row in full)


def _mentions(cells: Sequence[str], names: Sequence[str]) -> int:
    return len({fold(cell) for cell in cells} & {fold(name) for name in names})


def _quote(cells: Sequence[str]) -> str:
    text = ", ".join(filter(None, map(tidy, cells[:20])))
    return repr(text if len(text) <= 50 else f"{text[:47]}...")
