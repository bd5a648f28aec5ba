"""Excel and OpenDocument workbooks: choosing the sheet, and reading its cells."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from pathlib import Path

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from bench.contracts import InputError
from bench_tables.grid import Grid, Record, as_columns
from bench_tables.head import Profile, classify, take_head
from bench_tables.layout import find_layout
from bench_tables.messages import count, listing
from bench_tables.names import Names, as_position, fold
from bench_tables.settings import Settings
from bench_tables.texts import cell_text, matches
from bench_tables.units import FRACTION
from bench_tables.xlsx import read_looks


def read_workbook(path: Path, settings: Settings) -> Grid:
    try:
        with path.open("rb") as stream:  # by content, since the extension often misleads
            book = CalamineWorkbook.from_filelike(stream)
        sheet, notes = _choose_sheet(book, str(path), settings)
        records = _records(sheet)
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be opened as a workbook ({error}). If it is an archive, unpack it; if "
            "it is damaged or has a password, save it again without one."
        ) from None
    source = f"{path}, sheet {sheet.name!r}"
    layout = find_layout(take_head(records), source, None, settings)
    body = [record for record in records if record.line >= layout.first_line]
    if filled := _fill_merged(sheet, body):
        notes.append(f"Filled {count(filled, 'range')} of merged cells, each with its value.")
    columns = layout.columns(as_columns(body, len(layout.names)))
    lines, looks = np.array([record.line for record in body]), read_looks(path, sheet.name)
    for at, cells in enumerate(columns):
        shown = looks.percent_rows.get(at + (sheet.start or (0, 0))[1])
        if shown and 2 * np.isin(lines, shown).sum() > matches(cells.values, r"^-?\d").sum():
            columns[at] = replace(cells, stated_unit=FRACTION)
    if len(hidden := np.intersect1d(lines, looks.hidden_rows)):
        notes.append(
            f"Read {count(len(hidden), 'hidden row')} too, from row {hidden[0]}; to leave such "
            "rows out, delete them or copy the visible ones to a new sheet."
        )
    if looks.uncalculated:
        notes.append(
            f"Took {count(len(looks.uncalculated), 'formula')} without a saved value as blank, "
            f"from {looks.uncalculated[0]}; open the workbook and save it again."
        )
    return Grid(
        source,
        columns,
        lines,
        has_header=layout.has_header,
        points_may_group=True,
        notes=[*notes, *layout.notes],
    )


def _choose_sheet(
    book: CalamineWorkbook, source: str, settings: Settings
) -> tuple[CalamineSheet, list[str]]:
    """The given sheet; else the first table with the named columns; else the first table."""
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if settings.sheet is not None and not (settings.predicting and len(names) == 1):
        return _open(book, names[Names(source, names, "sheet").find(settings.sheet, "sheet")]), []
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    filled = [sheet for name in visible or names if (sheet := _open(book, name)).height]
    if not filled:
        raise InputError(f"{source} is empty")
    if len(filled) == 1:
        return filled[0], []
    wanted = {fold(name) for name in settings.mentioned if as_position(name) is None}

    def rank(sheet: CalamineSheet) -> tuple[bool, int, bool]:
        rows = [record.cells for record in take_head(_records(sheet, most=100))] or [[""]]
        # A sheet that describes the columns has their names too, but not side by side.
        named = max(len(wanted & set(map(fold, row))) for row in rows[:30])
        numeric_rows = int((Profile.of(classify(rows)).numbers >= 2).sum())
        return numeric_rows > 0, named, numeric_rows >= 10

    best = max(filled, key=rank)
    others = listing([sheet.name for sheet in filled if sheet is not best])
    return best, [f"Read sheet {best.name!r}; `sheet` can choose {others}."]


def _open(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _records(sheet: CalamineSheet, most: int | None = None) -> list[Record]:
    rows = sheet.to_python(nrows=most, preserve_errors=True)
    texts = ([c.value if type(c) is CellError else cell_text(c) for c in row] for row in rows)
    records = map(Record._make, enumerate(texts, start=(sheet.start or (0, 0))[0] + 1))
    return [record for record in records if not record.blank]


def _fill_merged(sheet: CalamineSheet, body: list[Record]) -> int:
    """Give each cell of a merged range its value, and count the ranges."""
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return 0
    lines, first_column = [record.line for record in body], (sheet.start or (0, 0))[1]
    filled = 0
    for (top, left), (bottom, right) in ranges:
        rows = body[bisect_left(lines, top + 1) : bisect_right(lines, bottom + 1)]
        start, end = left - first_column, right - first_column + 1
        if not rows or rows[0].line != top + 1 or not 0 <= start < len(rows[0].cells):
            continue
        if right > left and sum(map(bool, rows[0].cells)) == 1:
            continue  # a heading or a footnote, laid across the table
        value = rows[0].cells[start]
        for _, cells in rows:
            cells[start:end] = [value] * len(cells[start:end])
        filled += 1
    return filled
