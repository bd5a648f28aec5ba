"""DataFrames and Parquet files, whose columns already have types."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bench.contracts import InputError
from bench_tables.grid import Cells, Grid
from bench_tables.memory import require_memory
from bench_tables.messages import listing
from bench_tables.names import fold
from bench_tables.settings import Settings
from bench_tables.texts import as_texts, cell_text, matches, tidy


def read_parquet(path: Path, settings: Settings) -> Grid:
    with parquet_errors(path), pq.ParquetFile(path) as file:
        require_memory(path, 3 * 8 * file.metadata.num_rows * file.metadata.num_columns)
        frame = as_frame(file.read(), file)
    return read_frame(frame, str(path), settings)


def as_frame(rows: pa.Table | pa.RecordBatch, file: pq.ParquetFile) -> pd.DataFrame:
    """PyArrow alone makes floats of whole numbers with a null, and keeps only text categories."""
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    has_nulls = any(each.null_count and each.type in whole for each in rows.columns)
    frame: pd.DataFrame = rows.to_pandas(types_mapper=whole.get if has_nulls else None)
    described = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
    categories = {each["name"] for each in described if each["pandas_type"] == "categorical"}
    if saved := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(b64decode(saved)))
        categories |= {each.name for each in schema if pa.types.is_dictionary(each.type)}
    for name in frame:
        if str(name) in categories:
            frame[name] = frame[name].astype("category")
    return frame


@contextmanager
def parquet_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None


def read_frame(frame: pd.DataFrame, source: str, settings: Settings) -> Grid:
    if frame.empty:
        raise InputError(f"{source} is empty")
    columns = [_cells(name, values) for name, values in frame.items()]
    # The index is no feature, but a setting may name it, as `time` often does.
    wanted = set(map(fold, settings.mentioned)) - {fold(column.name) for column in columns}
    named = {at: str(name) for at, name in enumerate(frame.index.names) if name is not None}
    levels = [
        _cells(name, frame.index.get_level_values(at).to_series())
        for at, name in named.items()
        if fold(name) in wanted
    ]
    grid = Grid(source, [*levels, *columns], np.arange(len(frame)), line_word="row position")
    read = {fold(column.name) for column in grid.columns}
    if (unread := [n for n in named.values() if fold(n) not in read]) and not settings.predicting:
        remedy = "`time` or `group` can name it, and `reset_index()` makes it a column"
        return grid.noting(f"Left out the index, {listing(unread)}; {remedy}.")
    return grid


def _cells(label: object, values: pd.Series) -> Cells:
    parts = label if isinstance(label, tuple) else (label,)
    name = tidy(" ".join(map(cell_text, parts)))
    types = pd.api.types
    if types.is_float_dtype(values) or types.is_integer_dtype(values):
        numbers = values.to_numpy(dtype=float, na_value=np.nan, copy=True)
        if types.is_float_dtype(values) or not (np.abs(numbers) >= 2**53).any():
            return Cells(name, numbers)
    if types.is_timedelta64_dtype(values):
        return Cells(name, values.dt.total_seconds().to_numpy(dtype=float))
    cells = values.astype(object).where(values.notna(), None)
    texts = as_texts([cell_text(cell).encode(errors="replace") for cell in cells])
    # Text that could have been saved as numbers, but for its leading zeros, is a code.
    are_codes = bool(matches(texts, r"^0\d+$").any() and matches(texts, r"^\d*$").all())
    return Cells(name, texts, nominal=isinstance(values.dtype, pd.CategoricalDtype) or are_codes)
