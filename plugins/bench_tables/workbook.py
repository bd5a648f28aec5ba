"""Excel and OpenDocument workbooks: choosing the sheet, and reading its cells."""

from __future__ import annotations

import warnings
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bench.contracts import InputError
from bench_tables.grid import Cells, Grid, Record, cell_text, listing, pack
from bench_tables.layout import Head
from bench_tables.names import Names, as_position, fold
from bench_tables.sampling import Profile, classify, take_head
from bench_tables.settings import Settings


def read_workbook(path: Path, settings: Settings) -> Grid:
    try:
        with path.open("rb") as stream:  # by content, since the extension often misleads
            book = CalamineWorkbook.from_filelike(stream)
        with warnings.catch_warnings():
            # About an argument for merged cells that older versions do not take.
            warnings.simplefilter("ignore", DeprecationWarning)
            sheet, records, notes = _choose_sheet(book, str(path), settings)
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be opened as a workbook ({error}). If it is an archive, unpack it; if "
            "it is damaged or has a password, save it again without one."
        ) from None
    source = f"{path}, sheet {sheet!r}"
    layout = Head(take_head(records), source, None, settings).layout()
    body = (record for record in records if record.line >= layout.first_line)
    columns, lines = pack(body, len(layout.names))
    return Grid(
        source,
        [Cells(name, values) for name, values in zip(layout.names, columns, strict=True)],
        lines,
        has_header=layout.has_header,
        notes=[*notes, *layout.notes],
    )


def _choose_sheet(
    book: CalamineWorkbook, source: str, settings: Settings
) -> tuple[str, list[Record], list[str]]:
    """The given sheet; else the first table with the named columns; else the first table."""
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    lookup = Names(source, names, "sheet")
    if settings.sheet is not None and not (settings.predicting and len(names) == 1):
        name = names[lookup.find(settings.sheet, "sheet")]
        return name, _records(book, name), []
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    filled = [name for name in visible or names if book.get_sheet_by_name(name).height]
    if not filled:
        raise InputError(f"{source} is empty")
    if len(filled) == 1:
        return filled[0], _records(book, filled[0]), []
    wanted = {fold(name) for name in settings.mentioned if as_position(name) is None}

    def rank(name: str) -> tuple[bool, int, bool]:
        rows = [record.cells for record in take_head(_records(book, name, most=100))] or [[""]]
        profile = Profile.of(classify(rows))
        # A sheet that describes the columns has their names too, but not side by side.
        named = max(len(wanted & set(map(fold, row))) for row in rows[:30])
        numeric_rows = int((profile.numbers >= 2).sum())
        return numeric_rows > 0, named, numeric_rows >= 10

    name = max(filled, key=rank)
    others = listing([other for other in filled if other != name])
    return name, _records(book, name), [f"Read sheet {name!r}; `sheet` can choose {others}."]


def _records(book: CalamineWorkbook, name: str, most: int | None = None) -> list[Record]:
    sheet = book.get_sheet_by_name(name)
    rows = sheet.to_python(nrows=most)
    first_row = (sheet.start or (0, 0))[0] + 1
    records = (Record(at, list(map(cell_text, row))) for at, row in enumerate(rows, first_row))
    return [record for record in records if not record.blank]
