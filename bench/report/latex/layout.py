"""How a table is cut into parts, and its labels into lines, so that each part fits a page.

Scaling a table down would make 16 columns illegible, and would need another package.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bench.report import text
from bench.report.blocks import Entry, Table
from bench.report.latex.characters import ems

WIDTH, HEIGHT = 345, 550
"""The text of an `article` page at 10 pt, in points. At 11 and 12 pt it is wider, and as tall."""
GAP = 6
"""Points between two columns."""
_RULES = 45
"""Points for a float's rules and the space about them and its caption."""
_CAPTION_EMS, _CAPTION_PITCH = 34, 14.5
"""Of a line of the caption at 12 pt, where it takes the most room."""
NOTES = 8
"""The size of the notes beneath a table."""
_LONGEST_LABEL = 80
_MARKS = 0.9
"""The width of a superscript, as a share of the text's."""


@dataclass(frozen=True)
class Typesetting:
    size: int
    """Of the font, in points."""
    label_ems: float
    header_ems: float
    """A longer label or header is broken, unless its column has the room anyway."""
    stacked: bool = False
    """Intervals stand beneath their means."""


_TYPESETTINGS = (
    Typesetting(9, 16, 10),
    Typesetting(8, 16, 8),
    Typesetting(7, 12, 6),
    Typesetting(8, 12, 6, stacked=True),
    Typesetting(7, 12, 5, stacked=True),
)
"""The first of those that need the fewest parts is used."""


@dataclass(frozen=True)
class Line:
    """One line of a cell."""

    text: str
    interval: str = ""
    marks: str = ""
    strong: bool = False
    is_number: bool = False

    @property
    def ems(self) -> float:
        width = ems(self.text, self.strong) + _MARKS * ems(self.marks) + ems(self.interval)
        # A minus is wider than a hyphen.
        return width + (0.5 * (self.text + self.interval).count("-") if self.is_number else 0)


Lines = Sequence[Line]
"""One cell of a table."""
Row = Sequence[Lines]


@dataclass(frozen=True)
class Part:
    """What one float holds."""

    size: int
    numeric: Sequence[bool]
    header: Row
    body: Sequence[Row]
    footers: Sequence[Row]


@dataclass(frozen=True)
class _Column:
    numeric: bool
    header: Lines
    cells: Sequence[Lines]
    points: float


def pitch(size: int) -> int:
    """From one line to the next. The smallest size is set tightly, for a long table's sake."""
    return size + (2 if size > 7 else 1)


def parts_of(table: Table, caption: str, notes: str) -> list[Part]:
    """Each repeats the header and the first column."""
    room = HEIGHT - _RULES - _CAPTION_PITCH * math.ceil(ems(caption) / _CAPTION_EMS)
    room -= pitch(NOTES) * math.ceil(NOTES * ems(notes) / WIDTH)
    fewest: list[Part] = []
    for setting in _TYPESETTINGS:
        parts = list(_parts(table, setting, room))
        if not fewest or len(parts) < len(fewest):
            fewest = parts
        if len(fewest) == 1:
            break
    return fewest


def _parts(table: Table, setting: Typesetting, room: float) -> Iterator[Part]:
    labels, *others = (
        _column(header, entries, numeric, setting)
        for (header, entries), numeric in zip(table.columns, table.numeric, strict=True)
    )
    for across in _cuts([GAP + column.points for column in others], WIDTH - labels.points):
        columns = [labels, *others[across]]
        header = [column.header for column in columns]
        rows = [row for row in zip(*(c.cells for c in columns), strict=True) if not _is_blank(row)]
        end = len(rows) - table.footers
        heights = [pitch(setting.size) * max(map(len, row)) for row in (header, *rows)]
        for down in _cuts(heights[1 : end + 1], room - heights[0] - sum(heights[end + 1 :])):
            footers = rows[end:] if down.stop == end else []
            yield Part(setting.size, [c.numeric for c in columns], header, rows[down], footers)


def _is_blank(row: Row) -> bool:
    """As the top rows of a triangular table are, in its later parts."""
    return len(row) > 1 and not any(line.ems for cell in row[1:] for line in cell)


def _cuts(sizes: Sequence[float], room: float) -> list[slice]:
    """The fewest stretches that each fit the room, about equally long."""

    def cut(longest: int) -> list[slice]:
        starts, used = [0], 0.0
        for place, size in enumerate(sizes):
            if place > starts[-1] and (used + size > room or place - starts[-1] == longest):
                starts.append(place)
                used = 0
            used += size
        return [slice(*ends) for ends in zip(starts, [*starts[1:], len(sizes)], strict=True)]

    filled = cut(len(sizes))
    return min(cut(math.ceil(len(sizes) / len(filled))), filled, key=len)


def _column(header: str, entries: Sequence[Entry], numeric: bool, setting: Typesetting) -> _Column:
    cells = [_cell(entry, setting) for entry in entries]
    widest = max(line.ems for cell in cells for line in cell)
    heading = [Line(each) for each in _broken(header, max(widest, setting.header_ems))]
    return _Column(numeric, heading, cells, setting.size * max(widest, *(e.ems for e in heading)))


def _cell(entry: Entry, setting: Typesetting) -> Lines:
    if entry.value is None:
        return [Line(each, strong=entry.strong) for each in _broken(entry.text, setting.label_ems)]
    line = Line(entry.text, entry.interval, entry.marks, entry.strong, is_number=True)
    if setting.stacked and entry.interval:
        return [replace(line, interval=""), Line("", entry.interval, is_number=True)]
    return [line]


def _broken(label: str, most_ems: float) -> list[str]:
    return text.broken(text.clip(label, _LONGEST_LABEL), most_ems, ems, slack=1.5)
