"""Which columns are no features."""

import re
from enum import Enum

import numpy as np

from bench.contracts import Array, Column
from bench_tables.grid import Cells
from bench_tables.texts import matches

LONG_RUN = 20
"""Fewer rows than this may count up by design."""
FEW_LEVELS = 10
FEW_ROWS_A_LEVEL = 10
ROUNDING = 64 * np.finfo(float).eps
"""Values that differ by less than this share differ by the rounding of some calculation."""
SUBJECT_WORDS = {"patient", "subject", "participant", "respondent"}
IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid", "identifier", "identificador", "番号"}
COUNTER_WORDS = {
    *("no", "nr", "num", "number", "n°", "nº", "#", "index", "idx", "row", "rownames", "rowid"),
    *("obs", "observation", "case", "record", "serial", "sample", "instant", "sn", "sr", "key"),
    "unnamed",
}
DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha", "日付"}
DATE_RANGES = [(20_000, 70_000), (18_000_101, 21_001_231), (5e8, 5e18)]
"""Days as spreadsheets count them, dates written yyyymmdd, and Unix times."""


class Reason(Enum):
    EMPTY = "empty"
    CONSTANT = "constant"
    DATES = "dates or times (`categorical` keeps one, or use it as `time`)"
    NUMBERED = "identifiers or row names (rename one to keep its numbers, or use it as `group`)"
    LABELS = "identifiers or free text (`categorical` keeps one, or use it as `group`)"
    ANNOTATED = "numbers with text that cannot be read (leave only the number, or set `flags`)"


IDENTIFIERS = (Reason.NUMBERED, Reason.LABELS, Reason.ANNOTATED)


def varies(values: Array) -> bool:
    ranges = ((np.fmin.reduce(part), np.fmax.reduce(part)) for part in (values[:100], values))
    return any(float(high) - float(low) > ROUNDING * abs(low) for low, high in ranges)


def repeats(values: Array) -> bool:
    return bool((np.diff(np.sort(values)) == 0).any())


def sameness(values: Array) -> Reason | None:
    """One value among blanks is a feature, as "yes" is, if each stands in more than one row."""
    if varies(values):
        return None
    blanks = int(np.isnan(values).sum())
    if blanks == len(values):
        return Reason.EMPTY
    return None if 1 < blanks < len(values) - 1 else Reason.CONSTANT


def are_labels(column: Column) -> bool:
    """Whether text names the rows, or a few rows each, so that a model can learn nothing by it."""
    codes = column.values[~np.isnan(column.values)].astype(int)
    levels, filled = np.count_nonzero(np.bincount(codes)), len(codes)
    if is_named_as_identifier(column.name) and levels > FEW_LEVELS:
        return bool(filled < FEW_ROWS_A_LEVEL * levels)
    return bool(levels == filled > 2 or levels > max(FEW_LEVELS, filled / 2))


def reason_for_labels(cells: Cells) -> Reason:
    is_measured = matches(cells.texts(slice(LONG_RUN)), r"^\W*\d+[.,]\d+[^\d.,]")
    return Reason.ANNOTATED if is_measured.mean() > 0.5 else Reason.LABELS


def reason_for_numbers(column: Column) -> Reason | None:
    is_dated = DATE_WORDS & set(_words(column.name))
    if is_dated and any(_all_within(column.values, *span) for span in DATE_RANGES):
        return sameness(column.values) or Reason.DATES
    return sameness(column.values)


def counts_rows(values: Array) -> bool:
    return (
        values[0] in (0, 1)
        and values[-1] - values[0] == len(values) - 1
        and bool((np.diff(values) == 1).all())
    )


def is_identifier(column: Column, is_first: bool, has_header: bool) -> bool:
    """Whole numbers that only label rows. Their values alone cannot show it: years count up too."""
    values, words = column.values, _words(column.name)
    if not has_header:
        return is_first and len(values) >= LONG_RUN and counts_rows(values)
    if is_first and words in (["column", "0"], ["unnamed", "0"]):
        return _all_whole(values)
    if is_named_as_identifier(column.name):
        return _all_whole(values) and not _all_within(values, 0, 1)
    # "NO" may be nitric oxide and "index" a score, so those must also behave like a row number.
    if words and set(words) <= COUNTER_WORDS:
        return _all_whole(values) and bool((np.diff(values) > 0).all())
    return bool({*COUNTER_WORDS, "column"} & set(words)) and counts_rows(values)


def is_named_as_identifier(name: str) -> bool:
    words = _words(name)
    names_a_subject = bool(words) and words[0] in SUBJECT_WORDS and set(words[1:]) <= COUNTER_WORDS
    return names_a_subject or bool(IDENTIFIER_WORDS & {*words[:1], *words[-1:]})


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+[°º]?|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _all_whole(values: Array) -> bool:
    return not (np.floor(values) < values).any()


def _all_within(values: Array, low: float, high: float) -> bool:
    return not ((values < low) | (values > high)).any()
