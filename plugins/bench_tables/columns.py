"""What each column's cells mean: numbers, categories or dates."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cache, cached_property

import numpy as np
import pyarrow.compute as pc

from bench.contracts import Array, Column, InputError
from bench_tables import dates, levels, numerals
from bench_tables.grid import Cells, Grid
from bench_tables.messages import count, listing
from bench_tables.missing import MissingMarks
from bench_tables.readings import Reading, Strays, read_numbers
from bench_tables.settings import Settings
from bench_tables.texts import Texts, distinct, is_marked, tidy
from bench_tables.threads import for_each

MOST_DOUBTS_SPELT_OUT = 12
LONG_COLUMN = 20_000
FLAGGED = re.compile(r"([<>≤≥~≈]=?) ?-?[\d.,]+|-?[\d.,]*\d ?([*†‡#]+|\(?[^\W\d_]\)?)")


class Meaning(Enum):
    NUMBERS = auto()
    CATEGORY = auto()
    DATES = auto()


class Interpreter:
    """Reads a grid's columns. It gathers remarks and doubts, and `finish` hands them over."""

    def __init__(self, grid: Grid, settings: Settings) -> None:
        self.grid, self.settings = grid, settings
        self.missing = MissingMarks(grid, settings, self._decimal_mark)
        self.remarks: dict[str, list[str]] = defaultdict(list)
        self.notes: list[str] = []
        self.doubts: dict[str, str] = {}
        self.reading = cache(self._reading)
        self.holds_dates = cache(self._holds_dates)
        self._plain = cache(lambda cells: numerals.plain_numbers(self._unflagged(cells), "."))
        self.shown_mark = cache(self._shown_mark)

    def read_ahead(self, columns: Sequence[Cells]) -> None:
        """Have several cores do the work on long columns whose results are remembered."""
        if len(self.grid.lines) >= LONG_COLUMN:
            texts = [cells for cells in columns if cells.is_text and not cells.nominal]
            for_each(self._read_alone, texts)
            for_each(lambda cells: self.holds_dates(cells) or self.reading(cells), texts)

    def go_on_from(self, earlier: "Interpreter") -> None:
        """Count in what was done to the blocks of rows above this grid."""
        self.remarks.update(earlier.remarks)
        self.missing.taken_above = earlier.missing.taken

    def finish(self) -> list[str]:
        """The notes on what was done, or one refusal that names every doubtful column."""
        if len(self.doubts) == 1:
            raise InputError(f"{self.grid.source}, {next(iter(self.doubts.values()))}")
        if self.doubts:
            lines = list(self.doubts.values())[:MOST_DOUBTS_SPELT_OUT]
            if rest := list(self.doubts)[MOST_DOUBTS_SPELT_OUT:]:
                lines.append(f"and {listing(rest, len(rest))}.")
            heading = f"{self.grid.source} has {len(self.doubts)} doubtful columns:"
            raise InputError("\n  ".join([heading, *lines]))
        notes = [
            f"Read {remark} in {count(len(names), 'column')}: {listing(names)}."
            for remark, names in self.remarks.items()
        ]
        return notes + self.notes + self.missing.notes()

    def remark(self, cells: Cells, what: str) -> None:
        if cells.name not in self.remarks[what]:
            self.remarks[what].append(cells.name)

    def doubt(self, cells: Cells, row: int, cause: str) -> None:
        where = f"{self.grid.place(row)}, column {cells.name!r}"
        self.doubts.setdefault(cells.name, f"{where}: {cause}")

    def doubt_value(self, cells: Cells, row: int, cause: str) -> None:
        self.doubt(cells, row, f"{cells.text(row)[:60]!r} {cause}")

    def meaning(self, cells: Cells) -> Meaning:
        if cells.nominal:
            return Meaning.CATEGORY
        if self.holds_dates(cells):
            is_factor = dates.are_few_clock_times(cells.values, self._gaps(cells))
            return Meaning.CATEGORY if is_factor else Meaning.DATES
        reading = self.reading(cells)
        if np.isnan(reading.values).all():  # words, or only marks such as "None" and "NA"
            return Meaning.CATEGORY if reading.strays or _has_two_marks(cells) else Meaning.NUMBERS
        if not reading.is_text:
            return Meaning.NUMBERS
        self.remark(cells, "a mix of numbers and text as text (`missing` marks text as gaps)")
        return Meaning.CATEGORY

    def _holds_dates(self, cells: Cells) -> bool:
        if not cells.is_text or self._plain(cells) is not None:
            return False
        return dates.are_dates(cells.values, self._gaps(cells))

    def numbers(self, cells: Cells, remedy: str) -> Column:
        """The column as numbers. `remedy` ends the message if it is not."""
        reading = self.reading(cells)
        if (
            reading.strays
            and (seconds := dates.durations(cells.values, self._gaps(cells))) is not None
        ):
            reading = Reading(seconds, remarks=("hours:minutes:seconds as seconds",))
        if reading.strays:
            self._doubt_strays(cells, reading.values, reading.strays, remedy)
        if reading.ambiguous_row is not None:
            cause = (
                "could have a decimal mark or a thousands separator; set `decimal` to '.' or ','"
            )
            self.doubt_value(cells, reading.ambiguous_row, cause)
        for remark in reading.remarks:
            self.remark(cells, remark)
        if cells.is_text and (gaps := np.isnan(reading.values)).any():
            nil = [mark for mark in numerals.NIL if mark not in self.missing.texts(cells)]
            if is_marked(cells.texts().filter(gaps).unique(), nil).any():
                self.remark(cells, "None or a dash as missing (write 0 where it means zero)")
        values = self.missing.removed(cells, reading.values)
        if (infinite := np.isinf(values)).any():
            cause = f"is infinite ({count(int(infinite.sum()), 'such cell')}); correct it, or set "
            self.doubt_value(cells, int(infinite.argmax()), cause + "`missing` to it")
        return Column(
            cells.name, values, unit="" if reading.unit == numerals.TRUTH else reading.unit
        )

    def category(
        self, cells: Cells, likeness: levels.Likeness, known: Sequence[str] | None = None
    ) -> Column:
        """The column as levels, spelt like any that are `known`. A blank is NaN."""
        written, rows = distinct(cells.texts())
        mark = self._decimal_mark(cells)
        values = numerals.parse(written).bare(mark)
        absent = self.missing.among_levels(cells, written, values, rows)
        spellings = [
            "" if gone else tidy(t) for t, gone in zip(written.to_pylist(), absent, strict=True)
        ]
        uses: Counter[str] = Counter()
        for spelling, number in zip(spellings, np.bincount(rows).tolist(), strict=True):
            uses[spelling] += number
        del uses[""]
        if known is None:
            names = levels.level_names(uses, mark, likeness, cells.nominal)
            is_merged = len(set(names.values())) < len(names)
        else:
            names = levels.known_names(list(uses), known, mark, likeness)
            is_merged = any(
                name != each and name.lower() not in ("true", "false")
                for each, name in names.items()
            )
        ordered = sorted(set(names.values()))
        if is_merged:
            remedy = " (`categorical` keeps them apart)" if known is None else ""
            self.remark(cells, f"spellings that differ only in case, spaces or form as one{remedy}")
        every = {*ordered, *(known or ())}
        if likeness is levels.as_words and len(set(map(str.casefold, every))) < len(every):
            remedy = "spell them alike if they are one"
            self.remark(cells, f"symbols that differ only in case as different levels ({remedy})")
        index = {level: code for code, level in enumerate(ordered)}
        codes = np.array([index[names[each]] if each else np.nan for each in spellings], float)
        return Column(cells.name, codes[rows], tuple(ordered))

    def labels(self, cells: Cells) -> Column:
        """A number for each distinct cell: all that an identifier needs, and far quicker."""
        written, rows = distinct(pc.utf8_lower(pc.utf8_trim_whitespace(cells.texts())))
        absent = is_marked(written, ["", *self.missing.texts(cells)])
        return Column(cells.name, np.where(absent[rows], np.nan, rows))

    def times(self, cells: Cells) -> dates.Times | dates.Unclear:
        times = dates.as_seconds(cells.values, self._gaps(cells))
        if isinstance(times, dates.Times) and times.strays:
            row = times.strays[0]
            self.notes.append(
                f"Took {count(len(times.strays), 'cell')} of {cells.name!r} as missing, from "
                f"{self.grid.place(row)}: {cells.text(row)[:60]!r} is no date. Correct it, or set "
                "`missing` to it."
            )
        return times

    def _read_alone(self, cells: Cells) -> None:
        """The reading of bare numbers is left for later, since it waits for every other column."""
        if self._plain(cells) is None and not self.holds_dates(cells):
            self.reading(cells)

    def _gaps(self, cells: Cells) -> list[str]:
        return [*numerals.MISSING, *self.missing.texts(cells)]

    def _reading(self, cells: Cells) -> Reading:
        if not cells.is_text:
            return Reading(cells.values)
        plain, given = self._plain(cells), self.settings.decimal
        if plain is not None and (given == "." or not (given or self._points_in_doubt)):
            return Reading(plain)
        texts, mark, row = self._unflagged(cells), given or self.shown_mark(cells), None
        if mark is None and (row := numerals.first_ambiguous(texts)) is not None:
            mark = self._settled_mark(cells.text(row))
        if plain is not None and mark != ",":
            reading = Reading(plain)
        else:
            reading = read_numbers(texts, mark or ".", self.missing.texts(cells), cells.unit)
        return replace(reading, ambiguous_row=None if mark else row)

    def _unflagged(self, cells: Cells) -> Texts:
        if not self.settings.flags:
            return cells.values
        flag = "|".join(map(re.escape, sorted(self.settings.flags, key=len, reverse=True)))
        flagged = rf"^\s*(?:{flag})*(.*\d)\s*(?:{flag})*\s*$"
        return pc.replace_substring_regex(cells.values, flagged, r"\1")

    def _shown_mark(self, cells: Cells) -> str | None:
        return cells.mark or numerals.shown_mark(self._unflagged(cells))

    def _decimal_mark(self, cells: Cells) -> str:
        return self.settings.decimal or (cells.is_text and self.shown_mark(cells)) or "."

    def _settled_mark(self, ambiguous: str) -> str | None:
        """The decimal mark of a cell such as 1.250, as far as the other columns settle it."""
        if "." in ambiguous and not self.grid.points_may_group:
            return None if self._points_in_doubt else "."
        if re.match(r"\W*[$£¥]", ambiguous) and "," in ambiguous and not self._table_marks:
            return "."
        return next(iter(self._table_marks)) if len(self._table_marks) == 1 else None

    @cached_property
    def _table_marks(self) -> set[str]:
        shown = (self.shown_mark(cells) for cells in self.grid.columns if cells.is_text)
        return {mark for mark in shown if mark}

    @cached_property
    def _points_in_doubt(self) -> bool:
        """Whether 1.250 could be 1250 here, by the format or by a decimal comma in any column."""
        return self.grid.points_may_group or any(
            cells.mark == ","
            or (cells.is_text and self._plain(cells) is None and self.shown_mark(cells) == ",")
            for cells in self.grid.columns
        )

    def _doubt_strays(self, cells: Cells, values: Array, strays: Strays, remedy: str) -> None:
        cause = "is not written like the other numbers" if strays.measured else "is not a number"
        numbers = count(int(np.isfinite(values).sum()), "number")
        advice = "Correct it, or set `missing` if it marks a missing value"
        if flagged := FLAGGED.fullmatch(cells.text(strays.first_row)):
            advice += f", or `flags` to {flagged[1] or flagged[2]!r} to read the number without it"
        elif strays.measured:
            advice += ", or `decimal`"
        tally = f"the column has {numbers} and {count(strays.cells, 'other cell')}"
        self.doubt_value(cells, strays.first_row, f"{cause} ({tally}). {advice}. {remedy}")


def _has_two_marks(cells: Cells) -> bool:
    return len({tidy(text).lower() for text in cells.texts().unique().to_pylist()} - {""}) > 1
