"""A table as arrays: checked once, stored under its content's digest, opened by each worker."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bench.contracts import Array, Column, InputError, Table
from bench.support.digests import digest_bytes
from bench.measure.preparation import Feature
from bench.measure.splits import Rows
from bench.support.messages import counted

_ROWS_FOR_RELATIONS = 20_000


@dataclass(frozen=True)
class Arrays:
    features: Sequence[Feature]
    X: Array
    y: Array
    rows: Rows
    related: Sequence[Sequence[int]]
    """Features that move together, and so are also scored together."""

    @property
    def digest(self) -> str:
        return digest_bytes(
            *(np.ascontiguousarray(a).data.cast("B") for a in self._parts().values())
        )

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}.npz")
        try:
            np.savez(unfinished, **self._parts())  # type: ignore[arg-type]
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)

    def _parts(self) -> dict[str, Array]:
        layout = [[(feature.name, feature.levels) for feature in self.features], self.related]
        text = np.frombuffer(json.dumps(layout).encode(), np.uint8)
        return {"layout": text, "X": self.X, "y": self.y, **vars(self.rows)}


@lru_cache(maxsize=1)
def open_arrays(path: str) -> Arrays:
    with np.load(path, allow_pickle=False) as parts:
        features, related = json.loads(parts["layout"].tobytes())
        rows = Rows(parts["numbers"], parts["units"], parts["times"])
        return Arrays(
            [Feature(*entry) for entry in features], parts["X"], parts["y"], rows, related
        )


def to_arrays(table: Table) -> tuple[Arrays, list[str]]:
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
    return Arrays(features, X, y, rows, _related(features, X)), notes + _notes(features, X)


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
    """For each row, the first row like it. A clash of hashes would only keep two rows together."""
    hashes = np.zeros(len(y), np.uint64)
    for column in (y, *X.T):
        bits = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)  # one NaN, one 0
        hashes = (hashes ^ bits) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])


def _related(features: Sequence[Feature], X: Array) -> list[list[int]]:
    from bench.analysis.groups import related_features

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
