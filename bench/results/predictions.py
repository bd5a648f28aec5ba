"""predictions.parquet: every test row's prediction, in every cell."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bench.contracts import Array, InputError
from bench.protocol.record import Record, unpack
from bench.results.columns import PREDICTION_COLUMNS
from bench.support.files import replacing

if TYPE_CHECKING:  # planning imports this module, and need not wait for pandas
    import pandas as pd
    import pyarrow.parquet as pq

FILE = "predictions.parquet"
_WHOLE_NUMBERS = ("cell", "row", "cluster")
_ROWS_AT_ONCE, _GROUPS_HELD = 500_000, 16


class Add(Protocol):
    def __call__(self, columns: Mapping[str, Array], /) -> None: ...


def columns_of(cell: int, record: bytes, losses: bytes) -> dict[str, Array]:
    """What a stored cell has of the file's columns."""
    kept = Record.unpacked(record)
    test, columns = kept.test, unpack(losses)[0] if losses else {}
    cluster = kept.row if kept.cluster is None else kept.cluster
    columns |= {"cell": np.full(len(kept.y), cell, np.int32), "row": kept.row, "cluster": cluster}
    if (std := test.std) is not None:
        columns["std"], (columns["low"], columns["high"]) = std, test.interval(0.95)
        columns["z"] = test.normal_score(kept.y)
    return columns | {"y": kept.y, "mean": test.mean}


@contextmanager
def writing(folder: Path, metrics: Sequence[str]) -> Iterator[Add]:
    """Yields a call that takes some rows. A column that they lack is NaN for them."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    names = list(dict.fromkeys((*PREDICTION_COLUMNS, *metrics)))
    schema = pa.schema((n, pa.int32() if n in _WHOLE_NUMBERS else pa.float64()) for n in names)
    waiting: list[Mapping[str, Array]] = []
    rows = 0

    def flush() -> None:
        nonlocal rows
        table = {name: np.full(rows, np.nan) for name in names}
        for name in {name for part in waiting for name in part} & set(names):
            table[name] = np.concatenate(
                [
                    part[name] if name in part else np.full(len(part["y"]), np.nan)
                    for part in waiting
                ]
            )
        file.write_table(pa.table(table, schema), row_group_size=rows)
        waiting.clear()
        rows = 0

    def add(columns: Mapping[str, Array]) -> None:
        nonlocal rows
        waiting.append(columns)
        if (rows := rows + len(columns["y"])) >= _ROWS_AT_ONCE:
            flush()

    # A dictionary saves nothing on measured numbers, and takes longer than all the rest.
    options = {"use_dictionary": ["cell"], "write_statistics": ["cell"]}
    with replacing(folder / FILE) as path, pq.ParquetWriter(path, schema, **options) as file:
        yield add
        if rows:
            flush()


def read(
    folder: Path, cells: Sequence[int] | None = None, columns: list[str] | None = None
) -> "pd.DataFrame":
    """Of these cells, or of all. A folder of format 1 has no rows to give."""
    import pandas as pd

    if not (path := folder / FILE).exists():
        return pd.DataFrame({name: np.zeros(0) for name in columns or PREDICTION_COLUMNS})
    filters = None if cells is None else [("cell", "in", list(cells) or [-1])]
    with _explained(path):
        return pd.read_parquet(path, columns=columns, filters=filters)


class Reader:
    """Gives one cell's values at a time, and holds only a few row groups of the file."""

    def __init__(self, folder: Path, splits: Mapping[str, str]) -> None:
        self._path, self._splits = folder / FILE, splits
        self._values = lru_cache(_GROUPS_HELD)(self._values_in)

    def split(self, dataset: str) -> str:
        return self._splits[dataset]

    def column(self, cell: int, name: str) -> Array | None:
        if not (places := self._places.get(cell)) or name not in self._layout.schema.names:
            return None
        values = np.concatenate([self._values(group, name)[rows] for group, rows in places])
        return None if np.isnan(values[0]) else values

    @cached_property
    def _layout(self) -> "pq.FileMetaData":
        import pyarrow.parquet as pq

        with _explained(self._path):
            return pq.read_metadata(self._path)

    @cached_property
    def _places(self) -> dict[int, list[tuple[int, slice]]]:
        places: dict[int, list[tuple[int, slice]]] = {}
        for group in range(self._layout.num_row_groups if self._path.exists() else 0):
            runs = np.unique(self._values(group, "cell"), return_index=True, return_counts=True)
            for cell, start, count in zip(*(each.tolist() for each in runs), strict=True):
                places.setdefault(cell, []).append((group, slice(start, start + count)))
        return places

    def _values_in(self, group: int, name: str) -> Array:
        import pyarrow.parquet as pq

        with _explained(self._path), pq.ParquetFile(self._path, metadata=self._layout) as file:
            return np.asarray(file.read_row_group(group, [name])[name])


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: this file is damaged ({error})") from None
