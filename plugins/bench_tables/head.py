"""A first look at some rows: which cells are numbers, and which rows look like data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import pyarrow as pa

from bench.contracts import Array
from bench_tables import numerals
from bench_tables.grid import Record
from bench_tables.settings import MissingMark
from bench_tables.texts import as_texts, distinct, is_blank, is_marked, matches

HEAD_ROWS = 1000
HEAD_CELLS = 8000
FEWEST_ROWS = 12
"""A sample ends at either limit above, but has at least this many rows however wide they are."""
COMMENT = re.compile(r"\s*(#(?!\d|N/A)|%|//|```)")
"""How a comment starts. "#12" and "#N/A" are values."""
QUALIFIED = (
    r"(?i)^\s*([<>≤≥~≈]=? ?(-?[.,]?\d[\d.,e-]*|lo[dq]|m?dl)|-?[.,]?\d[\d.,]* ?[*†‡#]+"
    r"|n\.?d\.?|bdl|bql)\s*$"
)
"""A measurement that is no plain number, such as <0.5, 13.1* or "not detected". It is no name."""


class Kind(IntEnum):
    EMPTY = 0
    MISSING = 1
    NUMBER = 2
    MEASURE = 3  # a number with a unit
    WORD = 4


def take_head(records: Iterable[Record]) -> list[Record]:
    """The first records that are not blank. A long comment does not use up their number."""
    head: list[Record] = []
    rows = cells = 0
    for record in records:
        if record.blank:
            continue
        head.append(record)
        if len(head) > HEAD_ROWS or not COMMENT.match(record.cells[0]):
            rows, cells = rows + 1, cells + len(record.cells)
        if rows >= HEAD_ROWS or (cells >= HEAD_CELLS and rows >= FEWEST_ROWS):
            break
    return head


def classify(rows: Sequence[Sequence[str]], missing: Sequence[MissingMark] = ()) -> Array:
    """Each cell's `Kind`, with short rows padded."""
    lengths = np.array([len(row) for row in rows])
    texts, indices = distinct(as_texts([cell for row in rows for cell in row]))
    unusual = ~matches(texts, f"^({numerals.PLAIN.pattern})$")
    texts = texts.filter(pa.array(unusual))
    parsed = numerals.parse(texts)
    tests = {
        Kind.EMPTY: is_blank(texts),
        Kind.NUMBER: (parsed.found & (parsed.units == "")) | matches(texts, QUALIFIED),
        Kind.MISSING: is_marked(texts, [*numerals.MISSING, *(mark.text for mark in missing)]),
        Kind.MEASURE: parsed.found,
    }
    kind_of_text = np.full(len(unusual), Kind.NUMBER)
    kind_of_text[unusual] = np.select(list(tests.values()), list(tests), Kind.WORD)
    kinds = np.full((len(rows), lengths.max()), Kind.EMPTY)
    kinds[np.arange(lengths.max()) < lengths[:, None]] = kind_of_text[indices]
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
    def of(cls, kinds: Array) -> Self:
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
