"""Where a table starts: titles, the header, rows of units, and the first row of data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.contracts import Array, InputError
from bench_tables.grid import Record, count, is_uneven, tidy
from bench_tables.names import UNNAMED, as_position, fold
from bench_tables.numerals import PLAIN
from bench_tables.sampling import Kind, Profile, classify, usual_width
from bench_tables.settings import BLANKS, NO_HEADER, Settings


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


class Head:
    """A source's first rows that are not blank. Rows are indices into these, not lines."""

    def __init__(
        self, records: Sequence[Record], source: str, separator: str | None, settings: Settings
    ) -> None:
        if not records:
            raise InputError(f"{source} is empty")
        self.source, self.separator, self.settings = source, separator, settings
        self.line_word = "row" if separator is None else "line"
        self.lines = [record.line for record in records]
        self.rows = [record.cells for record in records]
        self.kinds = classify(self.rows, settings.missing)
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
        if self.profile.numbers[header] > self.profile.words[header] or self._is_comment(header):
            notes.append(f"Took {self._describe(header)} as the `header`.")
        names = self._names(header, first, width)
        return Layout(names, True, self.lines[first], self._needed(names, header, first), notes)

    def _given_header(self) -> int | None:
        line, like = self.settings.header, self.settings.like
        if not line:
            return None
        row = self.lines.index(line) if line in self.lines else None
        if like and (row is None or not self._mentions(row)):
            return None  # new rows need not come under the training file's title
        if row is None:
            raise InputError(
                f"{self.source}: `header` is {line}, but that {self.line_word} is empty or is not "
                f"among the first {self.lines[-1]}"
            )
        return row

    def _find_header(self) -> tuple[int | None, int]:
        """The header's row, if there is one, and otherwise the first row of data."""
        profile, like = self.profile, self.settings.like
        is_data = profile.wide & (profile.numbers > profile.words)
        if not is_data.any():  # only the first full row can be the header of nothing but text
            top = int(profile.wide.argmax())
            by_position = like and all(map(UNNAMED.fullmatch, like))
            return (None if self.settings.header == NO_HEADER or by_position else top), top
        first = int(is_data.argmax())
        if self.settings.header == NO_HEADER:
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
            not self._is_comment(row),
            self.lines[first] - self.lines[row] == first - row,  # no blank line between
            not self.profile.numbers[row] or self.profile.words[row] > self.profile.numbers[row],
            min(distinct, len(self.rows[first])),
            row if self._is_comment(row) else -row,
        )

    def _fits(self, row: int, first: int) -> bool:
        return abs(len(self._without_comment_mark(row)) - len(self.rows[first])) <= 1

    def _mentions(self, row: int) -> int:
        """How many of the columns that the settings name are in a row; positions are no names."""
        cells = {fold(cell) for cell in self.rows[row]}
        like = {fold(name) for name in self.settings.like or ()}
        if like and like <= cells:
            return len(like)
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
        cells, words = self.rows[row], self.profile.words[row]
        if all(re.fullmatch(r"[-=:+\s]*", cell) for cell in cells) and "---" in "".join(cells):
            return True
        recurs = (
            other[at : at + 1] == [cell]
            for at, cell in enumerate(cells)
            if self.kinds[row, at] == Kind.WORD
            for other, numbers in zip(self.rows, self.profile.numbers, strict=True)
            if numbers and other is not cells
        )
        return bool(words > 2 * self.profile.numbers[row]) and not any(recurs)

    def _names(self, header: int, first: int, width: int) -> list[str]:
        names = [tidy(cell) for cell in self._without_comment_mark(header)]
        if self._is_comment(header):
            names[0] = names[0].removeprefix("# ")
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

    def _is_comment(self, row: int) -> bool:
        start = self.rows[row][0]
        spaced = start.startswith("# ") and not start.startswith("# of ")
        return self.separator is not None and (
            spaced or self._without_comment_mark(row) != self.rows[row]
        )

    def _without_comment_mark(self, row: int) -> list[str]:
        cells = self.rows[row]
        marked = self.separator == BLANKS and len(cells) > 1 and cells[0] in ("#", "%")
        return cells[1:] if marked else cells

    def _describe(self, row: int) -> str:
        text = ", ".join(filter(None, map(tidy, self.rows[row][:20])))
        shown = text if len(text) <= 40 else f"{text[:37]}..."
        return f"{self.line_word} {self.lines[row]} ({shown!r})"


def _is_monotone(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _is_even(values: Array) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
