"""predictions.parquet: every test row's prediction, in every cell."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bench.contracts import Array, InputError
from bench.protocol.details import TestPredictions
from bench.protocol.record import Record, unpack
from bench.results.columns import PREDICTION_COLUMNS
from bench.support.files import replacing

if TYPE_CHECKING:  # planning imports this module, and need not wait for pandas
    import pandas as pd

FILE = "predictions.parquet"
_WHOLE_NUMBERS = ("cell", "row", "cluster")
_ROWS_AT_ONCE = 500_000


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
        file.write_table(pa.table(table, schema))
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
    import pyarrow as pa

    if not (path := folder / FILE).exists():
        return pd.DataFrame({name: np.zeros(0) for name in columns or PREDICTION_COLUMNS})
    filters = None if cells is None else [("cell", "in", list(cells) or [-1])]
    try:
        return pd.read_parquet(path, columns=columns, filters=filters)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: this file is damaged ({error})") from None


def of_format_1(sample: TestPredictions) -> "pd.DataFrame":
    """As far as it goes, in today's columns."""
    import pandas as pd

    rows = pd.DataFrame({"y": sample.y, "mean": sample.mean, "std": sample.std}, dtype=float)
    if sample.band:
        return rows.assign(low=sample.band.low, high=sample.band.high, z=np.nan)
    half, z = 1.959963984540054 * rows["std"], (rows["y"] - rows["mean"]) / rows["std"]
    return rows.assign(low=rows["mean"] - half, high=rows["mean"] + half, z=z)
