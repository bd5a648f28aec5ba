"""Which columns are no features, and which deserve a warning."""

from __future__ import annotations

import re

import numpy as np

from bench.contracts import Array, Column
from bench_tables.grid import count

MOST_LEVELS = 200
SAMPLE_ROWS = 1000
LONG_RUN = 20
"""Fewer rows than this may count up by design."""
COPY_CORRELATION = 0.99
COPY_RANK_CORRELATION = 0.999
"""Stricter, since an honest feature with a strong monotone effect comes close."""
IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid", "identifier", "identificador", "番号"}
COUNTER_WORDS = {
    *("no", "nr", "num", "number", "n°", "nº", "#", "index", "idx", "row", "rownames", "rowid"),
    *(
        "obs",
        "observation",
        "case",
        "record",
        "serial",
        "sample",
        "instant",
        "sn",
        "sr",
        "key",
        "unnamed",
    ),
}
DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha", "日付"}
DATE_RANGES = [(20_000, 70_000), (18_000_101, 21_001_231), (5e8, 5e18)]
"""Days as spreadsheets count them, dates written yyyymmdd, and Unix times."""

EMPTY = "empty"
CONSTANT = "constant"
DATES = "dates or times"
NUMBERED = "identifiers or row names (rename one to keep it, or use it as `group`)"
LABELS = "identifiers or free text (`categorical` keeps one, or use it as `group`)"


def reason_to_leave_out(column: Column, is_first: bool, has_header: bool) -> str | None:
    values = column.values
    if not (varies(values[:SAMPLE_ROWS]) or varies(values)):
        return EMPTY if np.isnan(values).all() else CONSTANT
    if column.levels is not None:
        levels, filled = len(column.levels), np.count_nonzero(~np.isnan(values))
        nearly_unique = levels == filled > 2 or levels > max(10, filled / 2)
        return LABELS if nearly_unique or levels > MOST_LEVELS else None
    words = _words(column.name)
    if DATE_WORDS & set(words) and any(_all_within(values, *span) for span in DATE_RANGES):
        return DATES
    return NUMBERED if _is_identifier(values, words, is_first, has_header) else None


def varies(values: Array) -> bool:
    return bool(np.fmin.reduce(values) < np.fmax.reduce(values))


def _is_identifier(values: Array, words: list[str], is_first: bool, has_header: bool) -> bool:
    """Whole numbers that only label rows. Their values alone cannot show it: years count up too."""
    if not has_header:
        return is_first and len(values) >= LONG_RUN and _counts_rows(values)
    if is_first and words in (["column", "0"], ["unnamed", "0"]):
        return _all_whole(values)
    if IDENTIFIER_WORDS & {*words[:1], *words[-1:]}:
        return _all_whole(values) and not _all_within(values, 0, 1)
    # "NO" may be nitric oxide and "index" a score, so those must also behave like a row number.
    if words and set(words) <= COUNTER_WORDS:
        return _all_whole(values) and bool((np.diff(values) > 0).all())
    return bool({*COUNTER_WORDS, "column"} & set(words)) and _counts_rows(values)


def _all_whole(values: Array) -> bool:
    return not (values % 1 > 0).any()


def _all_within(values: Array, low: float, high: float) -> bool:
    return not ((values < low) | (values > high)).any()


def warnings(features: list[Column], target: Column) -> list[str]:
    numeric = [column for column in features if column.levels is None]
    sampled = np.flatnonzero(~np.isnan(target.values))
    sampled = sampled[:: max(1, len(sampled) // SAMPLE_ROWS)]
    notes = []
    for column in numeric:
        linear, ranked = _correlations(column.values[sampled], target.values[sampled])
        if linear >= COPY_CORRELATION or ranked >= COPY_RANK_CORRELATION:
            notes.append(
                f"{column.name!r} all but copies the target (correlation "
                f"{max(linear, ranked):.3f}); `drop` it if it would not be known when predicting."
            )
        if len(column.values) >= LONG_RUN and _counts_rows(column.values):
            notes.append(f"{column.name!r} counts the rows; `drop` it if it is only an identifier.")
    sentinels: dict[float, list[int]] = {}
    for column in (*numeric, target):
        if (found := _sentinel(column.values)) is not None:
            sentinels.setdefault(found, []).append(int((column.values == found).sum()))
    notes += [
        f"{value:g} stands far from the other values in {count(sum(cells), 'cell')} of "
        f"{count(len(cells), 'column')}; if it marks a missing value, set `missing`."
        for value, cells in sentinels.items()
    ]
    return notes + [note for column in features for note in _doubtful_levels(column)]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+[°º]?|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _counts_rows(values: Array) -> bool:
    return (
        values[0] in (0, 1)
        and values[-1] - values[0] == len(values) - 1
        and bool((np.diff(values) == 1).all())
    )


def _correlations(feature: Array, target: Array) -> tuple[float, float]:
    """The sizes of the linear and the rank correlation; the second finds a logarithm too."""
    present = ~np.isnan(feature)
    pair = feature[present], target[present]
    if len(pair[0]) < 10 or any(each.min() == each.max() for each in pair):
        return 0.0, 0.0
    scaled = [each / np.abs(each).max() for each in pair]
    ranks = []
    for each in pair:
        _, inverse, ties = np.unique(each, return_inverse=True, return_counts=True)
        ranks.append((ties.cumsum() - ties / 2)[inverse])
    return abs(np.corrcoef(scaled)[0, 1]), abs(np.corrcoef(ranks)[0, 1])


def _sentinel(values: Array) -> float | None:
    """A value such as -999 or 9999 that lies far beyond all the others."""
    sample = values[:: max(1, len(values) // (10 * SAMPLE_ROWS))]
    for extreme in (float(np.fmin.reduce(sample)), float(np.fmax.reduce(sample))):
        if re.fullmatch(r"-9+(\.9+)?|9{3,}(\.9+)?|-[1-9]00+", f"{extreme:.10g}"):
            towards = np.sign(extreme)
            others = values[values != extreme] * towards
            if len(others) and np.fmax.reduce(others) < abs(extreme) / 2:
                return extreme
    return None


def _doubtful_levels(column: Column) -> list[str]:
    seen: dict[str, str] = {}
    for level in column.levels or ():
        if (earlier := seen.setdefault(level.casefold(), level)) != level:
            return [f"{column.name!r} has both {earlier!r} and {level!r}, as two categories."]
    return []
