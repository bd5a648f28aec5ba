"""A table, before it becomes terminal text, HTML, Markdown or LaTeX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    """`value` sorts a number, and is None for words. `bar` is a length from 0 to 1."""

    text: str
    value: float | None = None
    mark: str = ""
    bar: float = math.nan
    regressor: str | None = None
    """The regressor that it names, and whose colour it takes."""


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    notes: Sequence[str] = ()
    fixed: int = 1
    """How many columns each part repeats, where a table is too wide and is split."""
    together: int = 0
    """How many of the last columns stay in one part."""

    @property
    def numeric(self) -> list[bool]:
        return [any(e.value is not None for e in column) for column in zip(*self.rows, strict=True)]


Column = tuple[str, Sequence[Entry]]


def from_columns(
    title: str, columns: Sequence[Column], notes: Sequence[str] = (), fixed: int = 1
) -> Table:
    headers, entries = zip(*columns, strict=True)
    return Table(title, headers, list(zip(*entries, strict=True)), notes, fixed)


def regressor_entry(label: str, mark: str = "") -> Entry:
    return Entry(label, mark=mark, regressor=label)
