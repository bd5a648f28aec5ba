"""What lies around and below a table: footers, totals and empty columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.contracts import Array, InputError
from bench_tables import numerals
from bench_tables.grid import Cells, Grid, count, listing, tidy
from bench_tables.names import distinct_names
from bench_tables.sampling import FEWEST_ROWS, HEAD_CELLS, Kind, Profile, classify
from bench_tables.settings import Settings

TAIL_ROWS = 100
SUMMARY = re.compile(
    r"(grand |sub)?totals?( .*)?|sum|summe|gesamt|insgesamt|somme|totale|totaal|итого|合計|総計|"
    r"合计|mean|average|avg|median|std\.? ?dev|min(imum)?|max(imum)?|count|.*:",
    re.IGNORECASE,
)
PROSE = re.compile(r"[*#(`©※].*|.*: .*|(\S+ ){4}.*|notes?|sources?|end|eof", re.IGNORECASE)


def trim(grid: Grid, settings: Settings) -> Grid:
    """Remove the margins, refuse rows that still do not fit, and give every column a name."""
    if not len(grid.lines):
        raise InputError(f"{grid.source} has a header but no rows of data")
    if (end := _footer_start(grid, settings)) < len(grid.lines):
        label = next(filter(None, (column.text(end) for column in grid.columns)), "")
        grid = without_rows_from(grid, end, repr(label[:40]))
    uneven = np.flatnonzero(np.isin(grid.lines, np.fromiter(grid.uneven, int)))
    if len(uneven):
        raise InputError(
            f"{grid.place(uneven[0])} has {count(grid.uneven[grid.lines[uneven[0]]], 'cell')} "
            f"where the table has {count(len(grid.columns), 'column')} "
            f"({count(len(uneven), 'such line')}). Add or remove cells there, quote any value "
            "that holds the separator, or set `separator`."
        )
    return with_names(replace(grid, columns=_used_columns(grid, settings)))


def with_names(grid: Grid) -> Grid:
    written = [column.name for column in grid.columns]
    names = distinct_names(written)
    columns = [replace(each, name=name) for each, name in zip(grid.columns, names, strict=True)]
    renamed = [new for old, new in zip(written, names, strict=True) if old and old != new]
    notes = [f"Numbered {count(len(renamed), 'repeated name')}: {listing(renamed)}."]
    return replace(grid, columns=columns).noting(*(notes if renamed else []))


def without_rows_from(grid: Grid, end: int, what: str) -> Grid:
    return grid.rows(slice(end)).noting(
        f"Skipped {count(len(grid.lines) - end, grid.line_word)} below the data, from "
        f"{grid.line_word} {grid.lines[end]} ({what})."
    )


def ends_with_sums(columns: Sequence[Array]) -> bool:
    """Whether the last row holds the sums of those above it, as an unlabelled total does."""
    filled = [
        values for values in columns if len(values) > 5 and values[-1] and values[-1] == values[-1]
    ]
    sums = 0
    for values in filled:
        total = values[:-1].sum()
        if np.isnan(total):
            total = np.nansum(values[:-1])
        if abs(total - values[-1]) <= 1e-4 * abs(total) and np.count_nonzero(values) > 5:
            sums += 1
    # One sum can be chance, unless the row holds nothing else.
    return sums > len(filled) / 2 and (sums > 1 or len(columns) > 2)


def is_empty(column: Cells) -> bool:
    def blank(values: Array) -> bool:
        return bool(
            (numerals.is_marked(values, [""]) if column.is_text else np.isnan(values)).all()
        )

    return blank(column.values[:10]) and blank(column.values)


def _used_columns(grid: Grid, settings: Settings) -> list[Cells]:
    columns = list(grid.columns)
    if grid.has_header:
        return [column for column in columns if column.name or not is_empty(column)]
    # Without names, a column's place is all that identifies it.
    while len(columns) > 1 and not settings.predicting and is_empty(columns[-1]):
        columns.pop()
    return columns


def _footer_start(grid: Grid, settings: Settings) -> int:
    size = len(grid.lines)
    start = max(0, size - min(TAIL_ROWS, max(FEWEST_ROWS, HEAD_CELLS // len(grid.columns))))
    texts = [column.texts(slice(start, None)).to_pylist() for column in grid.columns]
    rows = list(zip(*texts, strict=True))
    kinds = classify(rows, settings.missing)
    profile = Profile.of(kinds)
    end = size
    for row in range(len(rows) - 1, 0, -1):
        cells = [tidy(cell) for cell in rows[row]]
        position, label = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
        uneven = grid.lines[start + row] in grid.uneven
        is_prose = bool(PROSE.fullmatch(label))
        is_total = "total" in label.lower()
        # "Average" can be a grade and "Max" a name, so such a label must be the only one.
        alone = sum(tidy(cell) == label for cell in texts[position]) == 1
        alone &= is_total or (kinds[row] == Kind.WORD).sum() == 1
        # A row to predict is never dropped on a guess.
        misplaced = bool(profile.words[row]) and not settings.predicting
        sparse = not profile.wide[row] or profile.filled[row] == 1
        if SUMMARY.fullmatch(label) and alone and (is_total or not settings.predicting):
            end = start + row
        elif profile.numbers[row] and not (uneven and is_prose):
            break
        elif uneven or (sparse and (misplaced or is_prose)):
            end = start + row
    return end
