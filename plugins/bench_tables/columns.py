"""What one column's cells mean: numbers, categories or dates."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.contracts import Array, Column
from bench_tables import dates, numerals
from bench_tables.grid import TEXT, Cells, Grid, Texts, count, listing, tidy
from bench_tables.sampling import HEAD_CELLS
from bench_tables.settings import Settings

INFINITE = r"(?i)^\s*[-+]?(inf|infinity|∞)\s*$"


@dataclass(frozen=True)
class Attempt:
    """A column read as numbers, with NaN at each stray: a cell neither a number nor missing."""

    values: Array
    strays: Array | None = None
    remarks: tuple[str, ...] = ()
    measured: int = 0
    """How many of the strays are numbers too, in another unit or notation."""
    ambiguous_row: int | None = None


class Interpreter:
    """Reads a grid's columns, and gathers remarks on what that took."""

    def __init__(self, grid: Grid, settings: Settings) -> None:
        self.grid, self.settings = grid, settings
        self.decimal = settings.decimal or _table_mark(grid)
        marks = numerals.parse(pa.array(settings.missing, TEXT))
        numbers = np.where(np.isnan(marks.point), marks.comma, marks.point)
        numbers = marks.comma if self.decimal == "," and marks.ambiguous.any() else numbers
        numbers = numbers[~np.isnan(numbers) & (marks.units == "")]
        infinite = [float(mark) for mark in settings.missing if mark.lower() in ("inf", "-inf")]
        with np.errstate(over="ignore"):  # a mark must match where it was stored in float32 too
            self.missing_numbers = np.r_[numbers, numbers.astype(np.float32), infinite]
        self.remarks: dict[str, list[str]] = {}
        self.marked_missing = 0

    def notes(self) -> list[str]:
        notes = [
            f"Read {remark} in {count(len(names), 'column')}: {listing(names)}."
            for remark, names in self.remarks.items()
        ]
        if self.settings.missing:
            marks = listing(self.settings.missing)
            notes.append(f"Took {count(self.marked_missing, 'cell')} of {marks} as missing.")
        return notes

    def feature(self, cells: Cells) -> Column | None:
        """Numbers or a category, whichever the cells are; None for dates."""
        if cells.nominal:
            return self.category(cells)
        if self.holds_dates(cells):
            return None
        attempt = self._attempt(cells)
        if attempt.strays is not None and _is_text(cells, attempt, attempt.strays):
            if np.isfinite(attempt.values).any():
                self.remarks.setdefault("a mix of numbers and text as text", []).append(cells.name)
            return self.category(cells)
        remedy = " If the column is a category, set `categorical`; to leave it out, `drop`."
        return self._accept(cells, attempt, remedy)

    def numbers(self, cells: Cells, remedy: str) -> Column:
        return self._accept(cells, self._attempt(cells), remedy)

    def category(self, cells: Cells) -> Column:
        encoded = cells.texts().dictionary_encode()
        texts = pa.array([tidy(text) for text in encoded.dictionary.to_pylist()], TEXT)
        spelt, values = _spell(texts, encoded.dictionary, self.decimal or ".")
        by_setting = numerals.is_marked(texts, self.settings.missing)
        by_setting |= np.isin(values, self.missing_numbers)
        absent = by_setting | numerals.is_marked(texts, numerals.MISSING)
        levels = sorted({level for level, gone in zip(spelt, absent, strict=True) if not gone})
        index = {level: code for code, level in enumerate(levels)}
        codes = np.where(absent, np.nan, [index.get(level, 0) for level in spelt])
        rows = encoded.indices.to_numpy()
        self.marked_missing += int(by_setting[rows].sum())
        return Column(cells.name, codes[rows], tuple(levels))

    def holds_dates(self, cells: Cells) -> bool:
        if not cells.is_text or numerals.plain_numbers(cells.values[:20], ".") is not None:
            return False
        return dates.are_dates(cells.texts().filter(pa.array(~self.absent(cells.values))))

    def absent(self, texts: Texts) -> Array:
        return numerals.is_marked(texts, [*numerals.MISSING_AMONG_NUMBERS, *self.settings.missing])

    def _accept(self, cells: Cells, attempt: Attempt, remedy: str) -> Column:
        if attempt.strays is not None:
            row, strays = int(attempt.strays.argmax()), int(attempt.strays.sum())
            numbers = int(np.isfinite(attempt.values).sum())
            cause = (
                "is not written like the other numbers" if attempt.measured else "is not a number"
            )
            raise self.grid.refuse(
                row,
                cells,
                f"{cause} (the column has {count(numbers, 'number')} and "
                f"{count(strays, 'other cell')}). Correct it, or set `missing` if it marks a "
                f"missing value{', or `decimal`' if attempt.measured else ''}.{remedy}",
            )
        if attempt.ambiguous_row is not None:
            cause = (
                "could have a decimal mark or a thousands separator; set `decimal` to '.' or ','"
            )
            raise self.grid.refuse(attempt.ambiguous_row, cells, cause)
        for remark in attempt.remarks:
            self.remarks.setdefault(remark, []).append(cells.name)
        values = attempt.values
        if self.settings.missing:
            marked = np.isin(values, self.missing_numbers)
            values = np.where(marked, np.nan, values)
            if cells.is_text:
                marked |= numerals.is_marked(cells.values, self.settings.missing)
            self.marked_missing += int(marked.sum())
        if (infinite := np.isinf(values)).any():
            cause = f"is infinite ({count(int(infinite.sum()), 'such cell')}); correct it, or set "
            raise self.grid.refuse(int(infinite.argmax()), cells, cause + "`missing` to it")
        return Column(cells.name, values)

    def _attempt(self, cells: Cells) -> Attempt:
        if not cells.is_text:
            return Attempt(cells.values)
        absent = self.absent(cells.values)
        present = pc.if_else(absent, pa.scalar(None, TEXT), pc.utf8_trim_whitespace(cells.values))
        # Decimal commas go with semicolons and tabs, so there "1.234" may be a whole number.
        doubt_points = self.decimal is None and self.grid.separator in (";", "\t")
        plain = numerals.plain_numbers(present, "," if doubt_points else self.decimal or ".")
        if plain is not None and not (doubt_points and numerals.matches(cells.values, ",").any()):
            fractions = self.decimal == "," and bool((np.floor(plain) < plain).any())
            return Attempt(plain, remarks=("decimal commas",) if fractions else ())
        encoded = present.fill_null("").dictionary_encode()
        return self._attempt_distinct(encoded.dictionary, encoded.indices.to_numpy())

    def _attempt_distinct(self, texts: Texts, rows: Array) -> Attempt:
        parsed = numerals.parse(texts)
        evident = self.settings.decimal or parsed.evident_mark() or self.decimal
        mark = evident or "."
        values = parsed.under(mark).copy()
        found = ~np.isnan(values)
        unit = _commonest(parsed.units[found], np.bincount(rows)[found])
        bare_is_fine = (values == 0) | parsed.priced[parsed.units == unit].any()
        values[(parsed.units != unit) & ~((parsed.units == "") & bare_is_fine)] = np.nan
        infinite = numerals.matches(texts, INFINITE)
        values[infinite] = np.where(numerals.matches(texts, "-"), -np.inf, np.inf)[infinite]
        strays = np.isnan(values) & ~numerals.is_in(texts, [""])
        if strays.any():
            measured = int((strays & parsed.found)[rows].sum())
            return Attempt(values[rows], strays[rows], measured=measured)
        other_mark = numerals.matches(
            texts, r"\d,\d{3}" if mark == "." else r"^[^e]*\d\.\d{3}[^e]*$"
        )
        grouped = bool(other_mark.any())
        if evident is None and parsed.ambiguous.any() and self._in_doubt(texts, grouped):
            return Attempt(values[rows], ambiguous_row=int(parsed.ambiguous[rows].argmax()))
        remarks = {
            "decimal commas": mark == "," and numerals.matches(texts, ",").any(),
            f"{',' if mark == '.' else '.'!r} as a thousands separator": grouped,
            "true and false as 1 and 0": unit == numerals.TRUTH,
            f"the numbers without their {unit!r}": unit not in ("", numerals.TRUTH),
        }
        return Attempt(values[rows], remarks=tuple(key for key, true in remarks.items() if true))

    def _in_doubt(self, texts: Texts, has_commas: bool) -> bool:
        """Whether "1,234" or "1.234" needs the user's word, when nothing in the table decides."""
        if has_commas:
            return self.grid.separator != "," or self.settings.predicting
        whole_too = numerals.matches(texts, r"^[^.]*\d[^.]*$").any()
        if whole_too:
            return self.grid.separator in (";", "\t")
        return self.grid.separator == ";" and self.settings.predicting


def _table_mark(grid: Grid) -> str | None:
    texts = [column.values for column in grid.columns if column.is_text]
    if not texts:
        return None
    step = max(1, len(grid.lines) * len(texts) // HEAD_CELLS)
    sample = pa.concat_arrays([values[::step] for values in texts])
    return numerals.parse(sample.unique()).evident_mark()


def _commonest(units: Array, cells: Array) -> str:
    votes: Counter[str] = Counter({"": 0})
    for unit, number in zip(units.tolist(), cells.tolist(), strict=True):
        votes[unit] += number
    return votes.most_common(1)[0][0]


def _is_text(cells: Cells, attempt: Attempt, strays: Array) -> bool:
    """Whether a column is words or codes, as opposed to numbers with some stray cells."""
    numbers = attempt.values[~np.isnan(attempt.values)]
    words = int(strays.sum())
    distinct_words = len(cells.texts().filter(pa.array(strays)).unique())
    fractions = bool((numbers != np.round(numbers)).any())
    if len(numbers) < words:
        mostly_gaps = len(np.unique(numbers)) > max(distinct_words, 0 if fractions else 10)
        mixed_units = attempt.measured > 0.9 * words and distinct_words > 20
        return not (mostly_gaps or mixed_units)
    # Ticket numbers and the like: whole numbers among many different codes.
    many_codes = 4 * words >= len(numbers) and distinct_words > 20 and 2 * attempt.measured < words
    return many_codes and not fractions


def _spell(tidied: Texts, written: Texts, mark: str) -> tuple[list[str], Array]:
    """One spelling for each level in any file or format (1, 1.0 and 01; TRUE), and its value."""
    parsed = numerals.parse(written)
    other = parsed.under("," if mark == "." else ".")
    values = np.where(np.isnan(parsed.under(mark)), other, parsed.under(mark))
    values[parsed.units != ""] = np.nan

    def level(text: str, value: float) -> str:
        if text.lower() in ("true", "false"):
            return text.lower()
        if text.isascii() and text.isdecimal():
            return text.lstrip("0") or "0"  # exact, however long
        is_plain = np.isfinite(value) and numerals.PLAIN.fullmatch(text.replace(",", ".", 1))
        return repr(value + 0.0).removesuffix(".0") if is_plain else text

    return list(map(level, tidied.to_pylist(), values.tolist())), values
