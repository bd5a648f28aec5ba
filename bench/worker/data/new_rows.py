"""What predicting needs of tables: the rows to fit with their encoding, and the rows to predict."""

import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from bench.contracts import Array, Column, Feature, Table
from bench.protocol.arrays import NewRows, TrainingRows
from bench.protocol.recipes import Job
from bench.protocol.requests import ReadNewRows
from bench.worker.data.draw import draw_for
from bench.worker.errors import PluginError
from bench.worker.plugins.loading import keywords
from bench.worker.session import Session

_NEW_LEVEL = -1
_MOST_HELD_OUT, _MOST_HELD_OUT_VALUES = 10_000, 2_000_000
_readings: dict[int, Iterator[NewRows]] = {}


def training_rows(session: Session, job: Job) -> TrainingRows:
    draw = draw_for(session, job)
    raw, preparation = draw.raw, draw.preparation
    most = min(_MOST_HELD_OUT, max(100, _MOST_HELD_OUT_VALUES // draw.m))
    kept = draw.stream("held out").permutation(len(raw.y_test))[:most]
    clusters = kept if draw.test_clusters is None else draw.test_clusters[kept]
    _, firsts, cluster = np.unique(clusters, return_index=True, return_inverse=True)
    kept = kept[np.argsort(firsts[cluster], kind="stable")]
    return TrainingRows(
        features=preparation.encoding(),
        scale=preparation.y,
        X=preparation.training_rows(),
        y=raw.y_train,
        held_out=raw.X_test[kept],
        y_held_out=raw.y_test[kept],
        independent=len(firsts),
    )


def read_new_rows(session: Session, request: ReadNewRows) -> NewRows | None:
    _readings[request.reading] = _blocks(session.load(request.reader), request)
    return read_more_rows(session, request.reading)


def read_more_rows(session: Session, reading: int) -> NewRows | None:
    if reading not in _readings:
        raise PluginError("the worker that was reading the rows has ended")
    session.begin("reading the rows", "reading_seconds")
    gc.collect()  # Python does not know how much memory the last block's circles of objects hold
    blocks = _readings.pop(reading)
    if (block := next(blocks, None)) is not None:
        _readings[reading] = blocks
    return block


def _blocks(read: Callable[..., Any], request: ReadNewRows) -> Iterator[NewRows]:
    found = read(request.rows, request.features, **keywords(request.settings))
    for table, done in [(found, 1.0)] if isinstance(found, Table) else found:
        yield NewRows(_as_matrix(request.features, table), done, list(table.notes))


def _as_matrix(features: Sequence[Feature], table: Table) -> Array:
    columns = zip(features, table.features, strict=True)
    return np.column_stack([_as_in_training(feature, column) for feature, column in columns])


def _as_in_training(feature: Feature, column: Column) -> Array:
    """A category's levels get the numbers that they had in the training table."""
    values = np.asarray(column.values, float)
    if feature.levels is None:
        return values
    known = {level: code for code, level in enumerate(feature.levels)}
    codes = np.array([*(known.get(level, _NEW_LEVEL) for level in column.levels or ()), np.nan])
    return np.asarray(codes[np.nan_to_num(values, nan=-1).astype(int)])
