"""Where a table starts: titles, the header, rows of units, and the first row of data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bench.contracts import Array, InputError
from bench_tables.grid import Cells, Record, is_uneven
from bench_tables.head import COMMENT, Kind, Profile, classify, usual_width
from bench_tables.messages import count
from bench_tables.names import UNNAMED, as_position, fold
from bench_tables.numerals import MISSING, PLAIN
from bench_tables.settings import BLANKS, NO_LINE, Settings
from bench_tables.texts import Texts, tidy

COMMENT_START = re.compile(r"^\s*[#%/]+\s*((columns|fields|names|variables)\s*[:=]\s*)?", re.I)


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
    units: Mapping[int, str] = field(default_factory=dict)
    """What a row between the header and the data has for each column, by its position."""

    def columns(self, values: Sequence[Texts]) -> list[Cells]:
        return [
            Cells(name, values[at], stated_unit=self.units.get(at, ""))
            for at, name in enumerate(self.names)
        ]


def find_layout(
    head: Sequence[Record], source: str, separator: str | None, settings: Settings
) -> Layout:
    """The layout of a source whose first rows are `head`. A workbook has no `separator`."""
    comments: dict[int, list[str]] = {}
    if head and separator is not None:
        rows = [record.cells for record in head]
        width = usual_width(rows, classify(rows))
        comments = {
            line: _names_in_comment(cells, separator, width, settings)
            for line, cells in head
            if _is_comment(cells, separator, width)
        }
    # A comment counts as a row only if it has a name for each column.
    records = [Record(line, comments.get(line, cells)) for line, cells in head]
    if not (records := [record for record in records if record.cells]):
        raise InputError(f"{source} is empty")
    return Head(records, set(comments), source, separator, settings).layout()


def _is_comment(cells: list[str], separator: str, width: int) -> bool:
    """A row of the right width may start with "#id", "% fat" or "# of rooms", or be item "# 1"."""
    has_own_mark = cells[0] in ("#", "%", "//") or cells[0].endswith(",")
    if is_uneven(cells, width, width) or (separator == BLANKS and has_own_mark):
        return bool(COMMENT.match(cells[0]))
    return bool(re.match(r"# (?!of |\d)", cells[0]))


def _names_in_comment(
    cells: list[str], separator: str, width: int, settings: Settings
) -> list[str]:
    """A comment's names, if it has one for each column. Prose must also hold a name in use."""
    cells = [COMMENT_START.sub("", cells[0]), *cells[1:]]
    text = COMMENT_START.sub("", "#" + separator.join(cells))
    own = [name.rstrip(",") for name in text.split()] if separator == BLANKS else cells
    if len(own) == width and not any(name.endswith(":") for name in own):
        return own
    mentioned = set(map(fold, settings.mentioned))
    for names in (re.split(r"[,;|\t]", text), text.split()):
        if len(names) == width and mentioned & set(map(fold, names)):
            return names
    return []


class Head:
    """A source's first rows that are not blank. Rows are indices into these, not lines."""

    def __init__(
        self,
        records: Sequence[Record],
        comment_lines: set[int],
        source: str,
        separator: str | None,
        settings: Settings,
    ) -> None:
        self.source, self.separator, self.settings = source, separator, settings
        self.line_word = "row" if separator is None else "line"
        self.lines = [record.line for record in records]
        self.rows = [record.cells for record in records]
        self.kinds = classify(self.rows, settings.missing)
        self.commented = np.isin(self.lines, list(comment_lines))
        # Whatever a comment holds, it is no row of data.
        self.kinds[self.commented[:, None] & (self.kinds > Kind.MISSING)] = Kind.WORD
        self.profile = Profile.of(self.kinds)

    def layout(self) -> Layout:
        header = self._given_header()
        header, first = self._find_header() if header is None else (header, header)
        if header is not None:
            first = header + 1
            while first < len(self.rows) - 1 and self._is_remark(first):
                first += 1
        if first >= len(self.rows):
            raise InputError(f"{self.source} has a header but no rows of data")
        width = usual_width(self.rows[first:], self.kinds[first:])
        notes = []
        if skipped := [row for row in range(first) if row != header]:
            notes.append(
                f"Skipped {count(len(skipped), self.line_word)} above the data, from "
                f"{self._describe(skipped[0])}."
            )
        if header is None:
            notes.append("Found no `header`, so columns are named by position, from 'column 0'.")
            return Layout([""] * width, False, self.lines[first], width, notes)
        if self.profile.numbers[header] > self.profile.words[header] or self.commented[header]:
            notes.append(f"Took {self._describe(header)} as the `header`.")
        names = self._names(header, first, width)
        needed, units = self._needed(names, header, first), self._units(names, header, first)
        return Layout(names, True, self.lines[first], needed, notes, units)

    def _given_header(self) -> int | None:
        line = self.settings.header
        if not line:
            return None
        row = self.lines.index(line) if line in self.lines else None
        if self.settings.predicting and (row is None or not self._mentions(row)):
            return None  # new rows need not come under the training file's title
        if row is None:
            raise InputError(
                f"{self.source}: `header` is {line}, but that {self.line_word} is empty, is a "
                "comment without a name for each column, or is not among the first "
                f"{self.lines[-1]}"
            )
        return row

    def _find_header(self) -> tuple[int | None, int]:
        """The header's row, if there is one, and otherwise the first row of data."""
        profile, trained = self.profile, self.settings.trained
        is_data = profile.wide & (profile.numbers > profile.words)
        if not is_data.any():  # only the first full row can be the header of nothing but text
            top = int(profile.wide.argmax())
            by_position = trained and all(map(UNNAMED.fullmatch, trained))
            return (None if self.settings.header == NO_LINE or by_position else top), top
        first = int(is_data.argmax())
        if self.settings.header == NO_LINE:
            return None, self._first_sparse_row(first)
        wordy = [row for row in range(first) if profile.words[row] >= max(1, profile.numbers[row])]
        above = [row for row in wordy[-5:] if 2 * profile.filled[row] >= profile.width]
        best = max(above, key=lambda row: self._rank(row, first), default=None)
        if best is not None and self._fits(best, first) and profile.wide[best]:
            outdone = self._mentions(first) > self._mentions(best) and self._is_series(first)
            return (first if outdone else best), first
        if self._mentions(first) or self._is_series(first):
            return first, first
        if best is None and profile.words[first]:
            raise InputError(
                f"{self.source}, {self._describe(first)} mixes names and numbers. Set `header` to "
                f"{self.lines[first]} if it names the columns, or to none if it is data."
            )
        return best, self._first_sparse_row(first)

    def _rank(self, row: int, first: int) -> tuple[int, ...]:
        """How like a header a row is. Units and group names repeat, so distinct names count."""
        distinct = len({fold(cell) for cell in self.rows[row]} - {""})
        return (
            self._fits(row, first),
            self._mentions(row) if self.profile.wide[row] else 0,
            not self.commented[row],
            self.lines[first] - self.lines[row] == first - row,  # no blank line between
            not self.profile.numbers[row] or self.profile.words[row] > self.profile.numbers[row],
            min(distinct, len(self.rows[first])),
            row if self.commented[row] else -row,
        )

    def _fits(self, row: int, first: int) -> bool:
        return abs(len(self.rows[row]) - len(self.rows[first])) <= 1

    def _mentions(self, row: int) -> int:
        """How many of the columns that the settings name are in a row; positions are no names."""
        cells = {fold(cell) for cell in self.rows[row]}
        trained = set(map(fold, self.settings.trained))
        if trained and trained <= cells:
            return len(trained)
        places = {fold(name): as_position(name) for name in self.settings.mentioned}
        width = len(self.rows[row])
        return len(cells & {name for name, at in places.items() if at is None or at > width})

    def _first_sparse_row(self, first: int) -> int:
        """Without a header, rows of data with many gaps may come before the first full one."""
        rows, profile = self.rows, self.profile
        while first and len(rows[first - 1]) == len(rows[first]) and not profile.words[first - 1]:
            first -= 1
        return first

    def _is_series(self, row: int) -> bool:
        """Whether a row holds years, wavelengths or 0, 1, 2, ..., and the next row does not."""
        if row + 1 == len(self.rows):
            return False
        top, below = (
            np.array([float(cell) for cell in map(tidy, cells) if PLAIN.fullmatch(cell)])
            for cells in self.rows[row : row + 2]
        )
        if len(top) < 2 or not np.isfinite([*top, *below]).all():
            return False
        if len(top) >= 3 and np.array_equal(top, range(len(top))) and (below % 1).any():
            return True
        years = _is_monotone(top) and np.isin(top, range(1900, 2101)).all()
        if years and (len(top) > 3 or not (np.abs(below - 2000) < 500).any()):
            return True
        if len(top) >= (4 if self.profile.words[row] else 6) and _is_even(top):
            return not _is_even(below)
        return len(top) >= 10 and _is_monotone(top) and not _is_monotone(below)

    def _is_remark(self, row: int) -> bool:
        """A row of units, a second row of names or a ruled line, between header and data."""
        cells, numbers = self.rows[row], self.profile.numbers[row]
        if _is_rule(cells) or self.commented[row]:
            return True
        if numbers > cells.count("1"):  # which is the unit of a pure number
            return False
        recurs = (
            other[at : at + 1] == [cell]
            for at, cell in enumerate(cells)
            if self.kinds[row, at] == Kind.WORD
            for other, is_data in zip(self.rows, self.profile.numbers, strict=True)
            if is_data and other is not cells
        )
        return bool(self.profile.words[row] > 2 * numbers) and not any(recurs)

    def _names(self, header: int, first: int, width: int) -> list[str]:
        names = [tidy(cell) for cell in self.rows[header]]
        # Merged cells leave a name in only one row of a two-row header.
        group_row = header and self.profile.filled[header - 1] > 1
        adjacent = group_row and self.lines[header - 1] == self.lines[header] - 1
        for row in (*range(header + 1, first), *([header - 1] if adjacent else [])):
            if len(others := self.rows[row]) == len(names):
                spare = np.where(self.kinds[row, : len(names)] == Kind.MISSING, "", others)
                names = [name or tidy(str(each)) for name, each in zip(names, spare, strict=True)]
        if len(names) == width - 1 and self._has_row_names(first, width):
            names.insert(0, "")
        return names

    def _units(self, names: list[str], header: int, first: int) -> dict[int, str]:
        """From the first row below the header that is no ruled line."""
        rows = (row for row in range(header + 1, first) if not _is_rule(self.rows[row]))
        if (row := next(rows, None)) is None:
            return {}
        shift = len(names) - len(self.rows[header]) if len(self.rows[row]) < len(names) else 0
        cells = enumerate(map(tidy, self.rows[row][: len(names) - shift]), start=shift)
        return {at: unit for at, unit in cells if unit not in (*MISSING, names[at])}

    def _needed(self, names: list[str], header: int, first: int) -> int:
        needed = max((at + 1 for at, name in enumerate(names) if name), default=len(names))
        if self.settings.predicting and fold(names[needed - 1]) == fold(self.settings.target or ""):
            needed = max(1, needed - 1)
        if all(is_uneven(row, len(names), needed) for row in self.rows[first:]):
            raise InputError(
                f"{self.source}, {self._describe(header)} has {count(needed, 'name')}, but "
                f"{self.line_word} {self.lines[first]} has {count(len(self.rows[first]), 'cell')}. "
                "Quote any name or value that holds the separator, or set `separator` or `header` "
                "(a line's number, or none)."
            )
        return needed

    def _has_row_names(self, first: int, width: int) -> bool:
        """R's write.table gives each row a name, and the header no cell for it."""
        full = [row for row in self.rows[first:] if len(row) == width]
        labels = [row[0] for row in full]
        if len(set(labels)) < len(full) or not any(row[-1].strip() for row in full):
            return False
        if not any(map(PLAIN.fullmatch, labels)):
            return True
        if self.separator == ",":  # where the spare cell is more often a decimal comma's doing
            return labels == [str(number + 1) for number in range(max(5, len(labels)))]
        return all(map(str.isdecimal, labels))

    def _describe(self, row: int) -> str:
        text = ", ".join(filter(None, map(tidy, self.rows[row][:20])))
        shown = text if len(text) <= 40 else f"{text[:37]}..."
        return f"{self.line_word} {self.lines[row]} ({shown!r})"


def _is_rule(cells: list[str]) -> bool:
    joined = "".join(cells)
    return "---" in joined and bool(re.fullmatch(r"[-=:+\s]*", joined))


def _is_monotone(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _is_even(values: Array) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
