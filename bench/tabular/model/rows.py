"""What a worker is asked of tables: the rows to fit with their encoder, and the rows to predict."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.contracts import Array, Column, Feature, Table
from bench.data.encoding import Category, Number
from bench.protocol.arrays import TrainingSet
from bench.protocol.outcomes import PluginError
from bench.protocol.recipes import Job, Params, Plugin
from bench.tabular.model.gaps import DesignedGap, find_designed_gaps
from bench.tabular.model.ranges import range_margin
from bench.worker.datasets import draw_for
from bench.worker.plugins.loading import keywords
from bench.worker.session import Session, Task

_NEW_LEVEL = -1
_MOST_HELD_OUT, _MOST_HELD_OUT_VALUES = 10_000, 2_000_000


@dataclass(frozen=True)
class TrainingRows:
    """All of a table, or one fold of it. Targets are in their own units."""

    features: Sequence[Number | Category]
    training: TrainingSet
    held_out: Array
    """Not yet encoded. They are shuffled, but the rows of a group stand together."""
    y_held_out: Array
    independent: int
    """How many of those share no group and no spell of time."""
    range_margin: float
    designed_gaps: Sequence[DesignedGap]
    """These two only of all of a table."""


@dataclass(frozen=True)
class NewRows:
    """A block of rows to predict, not yet encoded."""

    rows: Array
    done: float
    """The share of their table that has been read."""
    notes: Sequence[str]
    """On all that has been read."""


_readings: dict[int, Iterator[NewRows]] = {}


@dataclass(frozen=True)
class PrepareToPredict(Task[TrainingRows]):
    job: Job

    def perform(self, session: Session) -> TrainingRows:
        draw = draw_for(session, self.job)
        is_whole = self.job.data.split.all_train
        most = min(_MOST_HELD_OUT, max(100, _MOST_HELD_OUT_VALUES // draw.m))
        kept = draw.stream("held out").permutation(len(draw.raw.y_test))[:most]
        clusters = draw.test_rows.units[kept] * (not self.job.data.split.in_order)
        _, firsts, cluster = np.unique(clusters, return_index=True, return_inverse=True)
        kept = kept[np.argsort(firsts[cluster], kind="stable")]
        return TrainingRows(
            features=draw.encoder.features,
            training=draw.training_set(self.job.model.inputs),
            held_out=draw.raw.X_test[kept],
            y_held_out=draw.raw.y_test[kept],
            independent=len(firsts),
            range_margin=range_margin(draw.encoder.features, draw.prepared.X) if is_whole else 0,
            designed_gaps=find_designed_gaps(draw.encoder.features, draw.raw.X_train)
            if is_whole
            else (),
        )


@dataclass(frozen=True)
class ReadNewRows(Task[NewRows | None]):
    """Their first block."""

    reading: int
    """A number by which to ask for more."""
    reader: Plugin
    features: Sequence[Feature]
    rows: object
    """A file's path, or a DataFrame."""
    settings: Params

    def perform(self, session: Session) -> NewRows | None:
        _readings[self.reading] = self._blocks(session.load(self.reader))
        return ReadMoreRows(self.reading).perform(session)

    def _blocks(self, read: Any) -> Iterator[NewRows]:
        found = read(self.rows, self.features, **keywords(self.settings))
        for table, done in [(found, 1.0)] if isinstance(found, Table) else found:
            pairs = zip(self.features, table.features, strict=True)
            rows = np.column_stack([_as_in_training(*pair) for pair in pairs])
            yield NewRows(rows, done, list(table.notes))


@dataclass(frozen=True)
class ReadMoreRows(Task[NewRows | None]):
    """The next block, or None after the last."""

    reading: int

    def perform(self, session: Session) -> NewRows | None:
        if self.reading not in _readings:
            raise PluginError("the worker that was reading the rows has ended")
        session.begin("reading the rows", "reading_seconds")
        gc.collect()  # Python does not know how much memory the last block's cycles hold
        blocks = _readings.pop(self.reading)
        if (block := next(blocks, None)) is not None:
            _readings[self.reading] = blocks
        return block


def _as_in_training(feature: Feature, column: Column) -> Array:
    """A category's levels get the numbers that they had in the training table."""
    values = np.asarray(column.values, float)
    if feature.levels is None:
        return values
    known = {level: code for code, level in enumerate(feature.levels)}
    codes = np.array([*(known.get(level, _NEW_LEVEL) for level in column.levels or ()), np.nan])
    return np.asarray(codes[np.nan_to_num(values, nan=-1).astype(int)])
