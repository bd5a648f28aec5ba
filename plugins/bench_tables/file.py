"""The user's own table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bench.contracts import Feature, InputError, Table
from bench_tables.blocks import read_blocks
from bench_tables.formats import read_grid
from bench_tables.grid import Grid
from bench_tables.new_rows import NewRows
from bench_tables.settings import Settings
from bench_tables.training import training_table

Marks = str | float | Sequence[str | float]


def file(
    path: str | Path | pd.DataFrame,
    target: str | int | None = None,
    drop: str | int | Sequence[str | int] = (),
    sheet: str | int | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    missing: Marks | Mapping[str, Marks] = (),
    categorical: str | int | Sequence[str | int] = (),
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: str | int | None = "auto",
    footer: str | int | None = "auto",
    flags: str | Sequence[str] = (),
) -> Table:
    """Your own table: CSV, TSV, blank-separated text, Excel, Parquet, ARFF or a DataFrame.

    Name a column in any letter case, or give its position: 0 is the first, -1 the last.

    target: the column to predict; by default the last.
    drop: columns to leave out.
    sheet: a workbook's sheet, by name or position.
    group: a column whose equal values stay on one side of a split.
    time: a column of numbers or dates that orders a split by time.
    missing: further marks of a missing value: -999, or for one column "wind=99" or {wind = 99}.
    categorical: columns to read as categories, whatever they hold, and spelt as they are.
    encoding, separator, decimal: these override what is found in the file.
    header: the number of the line that names the columns, from 1, or "none".
    footer: the number of the first line below the data, or "none".
    flags: marks beside numbers that are to be ignored, such as "*" in 13.1*.
    """
    settings = Settings.checked(
        {
            **{"target": target, "drop": drop, "group": group, "time": time},
            **{"missing": missing, "categorical": categorical, "flags": flags, "decimal": decimal},
            **{"sheet": sheet, "encoding": encoding, "separator": separator},
            **{"header": header, "footer": footer},
        }
    )
    return _read(path, settings, lambda grid: training_table(grid, settings))


def rows_to_predict(
    path: str | Path | pd.DataFrame, features: Sequence[Feature], **settings: object
) -> Table:
    """The training `features` of new rows, in their order. `settings` are those of `file`."""
    checked = Settings.checked(settings, features)
    return _read(path, checked, NewRows(checked, features).read)


def blocks_to_predict(
    path: str | Path, features: Sequence[Feature], **settings: object
) -> Iterator[tuple[Table, float]]:
    """The rows of `rows_to_predict` in blocks, each with the share of the file read so far."""
    checked = Settings.checked(settings, features)
    rows = NewRows(checked, features)
    with _within_memory(path):
        for grid, done in read_blocks(Path(path), checked):
            yield rows.read(grid), done


def _read(path: object, settings: Settings, interpret: Callable[[Grid], Table]) -> Table:
    if not isinstance(path, str | Path | pd.DataFrame):
        raise InputError(f"`path` must be a file's path or a DataFrame, not {type(path).__name__}")
    source = path if isinstance(path, pd.DataFrame) else Path(path)
    with _within_memory(source if isinstance(source, Path) else "the DataFrame"):
        table = interpret(read_grid(source, settings))
    return replace(table, sources=[str(source.absolute())] if isinstance(source, Path) else None)


@contextmanager
def _within_memory(name: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"{name} does not fit in memory; use a sample of its rows") from None
