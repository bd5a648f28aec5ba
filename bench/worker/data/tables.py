"""A table as arrays: checked once, stored under its content's digest, opened by each worker."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bench.contracts import Array, Column, Feature, InputError, Table
from bench.support.digests import digest_bytes
from bench.support.files import replacing
from bench.support.messages import counted
from bench.worker.data.splits import Rows

_ROWS_FOR_RELATIONS = 20_000


@dataclass(frozen=True)
class TableArrays:
    features: Sequence[Feature]
    X: Array
    y: Array
    rows: Rows
    related: Sequence[Sequence[int]]
    """Features that move together, and so are also scored together."""

    @property
    def digest(self) -> str:
        """A run's folder knows its table by this, so its formula is part of the folder's format."""
        return digest_bytes(
            *(np.ascontiguousarray(a).data.cast("B") for a in self._parts().values())
        )

    def save(self, path: Path) -> None:
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            np.savez(file, **self._parts())  # type: ignore[arg-type]

    def _parts(self) -> dict[str, Array]:
        layout = [[(feature.name, feature.levels) for feature in self.features], self.related]
        text = np.frombuffer(json.dumps(layout).encode(), np.uint8)
        return {"layout": text, "X": self.X, "y": self.y, **vars(self.rows)}


@lru_cache(maxsize=1)
def open_arrays(path: str) -> TableArrays:
    with np.load(path, allow_pickle=False) as parts:
        named, related = json.loads(parts["layout"].tobytes())
        features = [Feature(name, levels and tuple(levels)) for name, levels in named]
        rows = Rows(parts["numbers"], parts["units"], parts["times"])
        return TableArrays(features, parts["X"], parts["y"], rows, related)


def to_arrays(table: Table) -> tuple[TableArrays, list[str]]:
    """The rows that have a target, and notes on what will be done to them."""
    _check(table)
    assert table.target is not None
    y = np.asarray(table.target.values, float)
    numbers = np.flatnonzero(~np.isnan(y))
    if len(numbers) < 3:
        raise InputError(f"{counted(len(numbers), 'row')} have a target, and at least 3 are needed")
    notes = list(table.notes)
    X = feature_matrix(table.features)
    if dropped := len(y) - len(numbers):
        notes.append(f"Dropped {counted(dropped, 'row')} without a target.")
        X, y = X[numbers], y[numbers]
    units = _first_identical(X, y) if table.groups is None else np.asarray(table.groups)[numbers]
    if table.groups is not None:
        notes.append(f"Each of {counted(len(np.unique(units)), 'group')} stays on one side.")
    elif copies := int((units != np.arange(len(y))).sum()):
        notes.append(f"{counted(copies, 'duplicate row')}: random splits keep copies on one side.")
    times = numbers if table.times is None else np.asarray(table.times)[numbers]
    features = [Feature(str(column.name), column.levels) for column in table.features]
    rows = Rows(numbers, units.astype(np.int64), times.astype(float))
    return TableArrays(features, X, y, rows, _related(features, X)), notes + _notes(features, X)


def feature_matrix(columns: Sequence[Column]) -> Array:
    return np.ascontiguousarray(np.array([column.values for column in columns], float).T)


def _check(table: Table) -> None:
    if table.target is None:
        raise InputError("name the column to predict, as `target`")
    if not table.features:
        raise InputError("no column is left to predict from")
    if len({column.name for column in table.features}) < len(table.features):
        raise InputError("two features have the same name")
    for column in (table.target, *table.features):
        if np.shape(column.values) != (len(table.target.values),):
            raise InputError(f"column {column.name!r} does not have one value for each row")
        if np.isinf(column.values).any():
            raise InputError(f"column {column.name!r} has an infinite value")


def _first_identical(X: Array, y: Array) -> Array:
    """For each row, the first row like it."""
    rows = np.nan_to_num(np.column_stack([y, X]) + 0.0, nan=np.inf)  # one NaN, and one 0
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])


def _related(features: Sequence[Feature], X: Array) -> list[list[int]]:
    from bench.analysis.groups import related_features  # it loads SciPy, which generators need not

    rows = X[:: len(X) // _ROWS_FOR_RELATIONS + 1]
    known = ~np.isnan(rows)
    numeric = [j for j, f in enumerate(features) if f.levels is None and known[:, j].any()]
    if len(numeric) < 2:
        return []
    filled = np.where(known[:, numeric], rows[:, numeric], np.nanmedian(rows[:, numeric], axis=0))
    return [[numeric[k] for k in group] for group in related_features(filled)]


def _notes(features: Sequence[Feature], X: Array) -> list[str]:
    def some(items: list[str]) -> str:
        return ", ".join(items[:8]) + (f" and {len(items) - 8} more" if len(items) > 8 else "")

    notes, missing = [], np.isnan(X).sum(axis=0)
    if missing.any():
        where = some([f"{f.name} ({k:,})" for f, k in zip(features, missing, strict=True) if k])
        total = counted(int(missing.sum()), "missing value")
        notes.append(f"Imputed {total} from the training rows, in {where}.")
    if encoded := [f"{f.name} ({counted(len(f.levels), 'level')})" for f in features if f.levels]:
        notes.append(f"One-hot encoded {some(encoded)}.")
    return notes
