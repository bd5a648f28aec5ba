"""DataFrames and Parquet files, whose columns already have types."""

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
from bench_tables.names import fold
from bench_tables.settings import Settings
from bench_tables.texts import as_texts, cell_text, tidy


def read_parquet(path: Path, settings: Settings) -> Grid:
    with parquet_errors(path), pq.ParquetFile(path) as file:
        require_memory(path, 3 * 8 * file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas()
    return read_frame(frame, str(path), settings)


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
    levels = [
        _cells(name, frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is not None and fold(str(name)) in wanted
    ]
    return Grid(source, [*levels, *columns], np.arange(len(frame)), line_word="row position")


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
    return Cells(name, texts, nominal=isinstance(values.dtype, pd.CategoricalDtype))
