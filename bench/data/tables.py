"""A table as arrays: checked once, stored under its content's digest, opened by each worker."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bench.contracts import Array, Feature, InputError, Table
from bench.data.preparation import preparation_notes
from bench.data.splits import Rows, first_equal, joined_by_settings, units_in_time
from bench.protocol.recipes import Split
from bench.support.digests import digest_bytes
from bench.support.files import replacing
from bench.support.messages import counted

_ROWS_FOR_RELATIONS = 20_000


@dataclass(frozen=True)
class TableArrays:
    features: Sequence[Feature]
    X: Array
    y: Array
    rows: Rows
    related: Sequence[Sequence[int]]
    """Features that move together, and so are also scored together."""
    given_units: Array
    """The table's groups, or else the first identical row. `rows.units` follow from these."""
    settings: Array
    """For each row, the first row with equal features."""

    @property
    def digest(self) -> str:
        """A run's folder knows its table by this, so its formula is part of the folder's format."""
        parts = self._layout(), self.X, self.y, self.rows.numbers, self.given_units, self.rows.times
        return digest_bytes(*(np.ascontiguousarray(part).data.cast("B") for part in parts))

    def rows_to_split(self, split: Split) -> Rows:
        """A split in order keeps design points whole, but not groups, which may last throughout."""
        if not split.in_order:
            return self.rows
        names = [feature.name for feature in self.features]
        times = self.X[:, names.index(split.by)] if split.by else self.rows.times
        return Rows(self.rows.numbers, units_in_time(self.settings, times), times)

    def keeps_settings_whole(self, split: Split) -> bool:
        units = self.rows_to_split(split).units
        return bool((units == units[self.settings]).all())

    def save(self, path: Path) -> None:
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            np.savez(
                file,
                layout=self._layout(),
                X=self.X,
                y=self.y,
                given_units=self.given_units,
                settings=self.settings,
                **vars(self.rows),
            )

    def _layout(self) -> Array:
        layout = [[(feature.name, feature.levels) for feature in self.features], self.related]
        return np.frombuffer(json.dumps(layout).encode(), np.uint8)


@lru_cache(maxsize=1)
def open_arrays(path: str) -> TableArrays:
    with np.load(path, allow_pickle=False) as parts:
        named, related = json.loads(parts["layout"].tobytes())
        features = [Feature(name, levels and tuple(levels)) for name, levels in named]
        rows = Rows(parts["numbers"], parts["units"], parts["times"])
        return TableArrays(
            features, parts["X"], parts["y"], rows, related, parts["given_units"], parts["settings"]
        )


def rows_with_a_target(table: Table) -> tuple[list[Feature], Array, Array, Array]:
    """The features, X, y, and each row's place in the table as read."""
    _check(table)
    assert table.target is not None
    y = np.asarray(table.target.values, float)
    numbers = np.flatnonzero(~np.isnan(y))
    if len(numbers) < 3:
        raise InputError(f"{counted(len(numbers), 'row')} have a target, and at least 3 are needed")
    X = np.array([column.values for column in table.features], float).T
    features = [Feature(str(column.name), column.levels) for column in table.features]
    return features, np.ascontiguousarray(X[numbers]), y[numbers], numbers


def to_arrays(table: Table, left_out: Sequence[int] = ()) -> tuple[TableArrays, list[str]]:
    """The rows that have a target, but for those at the places `left_out`; and notes on them."""
    features, X, y, numbers = rows_with_a_target(table)
    notes = list(table.notes)
    if dropped := len(table.features[0].values) - len(numbers):
        notes.append(f"Dropped {counted(dropped, 'row')} without a target.")
    if len(left_out):
        kept = ~np.isin(numbers, left_out)
        X, y, numbers = X[kept], y[kept], numbers[kept]
    settings = first_equal(X)
    if table.groups is None:
        units = first_equal(np.column_stack([settings, y]))
    else:
        units = np.asarray(table.groups)[numbers].astype(np.int64)
    if table.groups is not None:
        notes.append(f"Each of {counted(len(np.unique(units)), 'group')} stays on one side.")
    elif copies := int((units != np.arange(len(y))).sum()):
        notes.append(f"The table has {counted(copies, 'duplicate row')}.")
    times = numbers if table.times is None else np.asarray(table.times)[numbers]
    if undated := int(np.isnan(times).sum()):
        notes.append(f"A split by time leaves out {counted(undated, 'row')} without a time.")
    rows = Rows(numbers, joined_by_settings(units, settings, features), times.astype(float))
    arrays = TableArrays(features, X, y, rows, _related(features, X), units, settings)
    return arrays, notes + preparation_notes(features, X)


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


def _related(features: Sequence[Feature], X: Array) -> list[list[int]]:
    from bench.analysis.groups import related_features  # it loads SciPy, which generators need not

    rows = X[:: len(X) // _ROWS_FOR_RELATIONS + 1]
    known = ~np.isnan(rows)
    numeric = [j for j, f in enumerate(features) if f.levels is None and known[:, j].any()]
    if len(numeric) < 2:
        return []
    filled = np.where(known[:, numeric], rows[:, numeric], np.nanmedian(rows[:, numeric], axis=0))
    return [[numeric[k] for k in group] for group in related_features(filled)]
