"""The user's own table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from bench.contracts import Feature, InputError, Table
from bench_tables import settings as check
from bench_tables.formats import read_grid
from bench_tables.new_rows import new_rows
from bench_tables.training import training_table


def file(
    path: str | Path | pd.DataFrame,
    target: str | int | None = None,
    drop: str | int | Sequence[str | int] = (),
    sheet: str | int | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    missing: str | float | Sequence[str | float] = (),
    categorical: str | int | Sequence[str | int] = (),
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: str | int | None = None,
    like: Mapping[str, Literal["number", "category"]] | None = None,
) -> Table:
    """Your own table: CSV, TSV, blank-separated text, Excel, Parquet, ARFF or a DataFrame.

    Name a column in any letter case, or give its position: 0 is the first, -1 the last.

    target: the column to predict; by default the last.
    drop: columns to leave out.
    sheet: a workbook's sheet, by name or position.
    group: a column whose equal values stay on one side of a split.
    time: a column of numbers or dates that orders a split by time.
    missing: further marks of a missing value, such as -999.
    categorical: columns to read as categories, whatever they hold.
    encoding, separator, decimal: these override what is found in the file.
    header: the number of the line that names the columns, from 1, or "none".
    like: for rows to predict, each training feature's name and kind.
    """
    if not isinstance(path, str | Path | pd.DataFrame):
        raise InputError(f"`path` must be a file's path or a DataFrame, not {type(path).__name__}")
    settings = check.Settings(
        target=check.one_text(target),
        drop=check.many_texts(drop),
        sheet=check.one_text(sheet),
        group=check.one_text(group),
        time=check.one_text(time),
        missing=check.many_texts(missing),
        categorical=check.many_texts(categorical),
        encoding=check.checked_encoding(encoding),
        separator=check.checked_separator(separator),
        decimal=check.checked_decimal(decimal),
        header=check.checked_header(header),
        like=like,
    )
    source = path if isinstance(path, pd.DataFrame) else Path(path)
    try:
        grid = read_grid(source, settings)
        table = training_table(grid, settings) if like is None else new_rows(grid, settings, like)
    except MemoryError:
        name = source if isinstance(source, Path) else "the DataFrame"
        raise InputError(f"{name} does not fit in memory; use a sample of its rows") from None
    return replace(table, sources=[str(source.absolute())] if isinstance(source, Path) else None)


def rows_to_predict(
    path: str | Path | pd.DataFrame, features: Sequence[Feature], **settings: Any
) -> Table:
    """The training `features` of new rows, in their order. `settings` are those of `file`."""
    like: dict[str, Literal["number", "category"]] = {
        feature.name: "number" if feature.levels is None else "category" for feature in features
    }
    return file(path, **settings, like=like)
