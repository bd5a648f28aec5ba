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


def narrowed(table: Table, most: int) -> list[Table]:
    """In parts of at most `most` columns beside the fixed ones."""
    count = len(table.headers)
    if count - table.fixed <= most:
        return [table]
    loose = range(table.fixed, count - table.together)
    step = math.ceil(len(loose) / math.ceil(len(loose) / most)) if loose else 1
    parts = [loose[start : start + step] for start in range(0, len(loose), step)]
    columns = list(zip(table.headers, zip(*table.rows, strict=True), strict=True))
    return [
        from_columns(
            table.title + ", continued" * (number > 0),
            [*columns[: table.fixed], *columns[part.start : part.stop]],
            table.notes,
            table.fixed,
        )
        for number, part in enumerate(filter(None, [*parts, range(loose.stop, count)]))
    ]


def regressor_entry(label: str, mark: str = "") -> Entry:
    return Entry(label, mark=mark, regressor=label)
