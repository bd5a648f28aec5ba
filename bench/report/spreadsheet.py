"""A table as CSV: one unrounded number to a cell, and no text that a spreadsheet would run."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence

from bench.report.blocks import Entry, Table
from bench.results.columns import shield

_Cell = str | float | None
_ONE_NUMBER = re.compile(r"[<>-]?(?:∞|[\d,.]+(?:e-?\d+)?)(?:%| m?(s)| (MB))?")
"""Other texts, such as "3/5" or "50 → 400", say more than the value by which they sort."""


def table(table: Table) -> str:
    """It starts with a byte order mark, without which Excel does not read UTF-8."""
    columns = [each for header, entries in table.columns for each in _split(header, entries)]
    file = io.StringIO()
    csv.writer(file).writerows(map(_spelled, row) for row in zip(*columns, strict=True))
    return f"\ufeff{file.getvalue()}"


def _split(header: str, entries: Sequence[Entry]) -> Iterator[list[_Cell]]:
    """One column as several, each with its header: the values, and what stood beside them."""
    numbers = [_ONE_NUMBER.fullmatch(each.text) for each in entries if each.value is not None]
    # Times are shown in ms or s, but their values are all in seconds.
    unit = next(
        (f" ({found[found.lastindex]})" for found in numbers if found and found.lastindex), ""
    )
    yield [header + unit, *map(_value, entries)]
    beside: dict[str, list[_Cell]] = {
        f"low{unit}": [each.ends and each.ends[0] for each in entries],
        f"high{unit}": [each.ends and each.ends[1] for each in entries],
        f"std{unit}": [each.std for each in entries],
        "note": [_note(each) for each in entries],
    }
    for name, cells in beside.items():
        if any(map(_spelled, cells)):
            yield [f"{header} {name}", *cells]


def _is_missing(entry: Entry) -> bool:
    return entry.value is not None and math.isnan(entry.value)


def _value(entry: Entry) -> _Cell:
    is_number = entry.value is not None and _ONE_NUMBER.fullmatch(entry.text)
    return entry.value if is_number or _is_missing(entry) else entry.text


def _note(entry: Entry) -> str:
    """Why a number is missing, and its marks."""
    parts = [
        entry.text if _is_missing(entry) and entry.text.isalpha() else "",
        entry.interval if entry.ends is None and entry.std is None else "",
        "bold" if entry.strong and entry.value is not None else "",
        entry.marks,
    ]
    return " ".join(filter(None, parts))


def _spelled(cell: _Cell) -> str:
    if isinstance(cell, str):
        return shield(cell)
    return "" if cell is None or math.isnan(cell) else str(cell)
