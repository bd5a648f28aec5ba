"""Rows to predict: read by a reader plugin, and prepared as the training rows were."""

import numpy as np

from bench.contracts import Array, Column, Feature
from bench.protocol.arrays import NewRows
from bench.protocol.requests import ReadNewRows
from bench.worker.data.draw import draw_for
from bench.worker.plugins.loading import keywords
from bench.worker.session import Session

_NEW_LEVEL = -1


def read_new_rows(session: Session, request: ReadNewRows) -> NewRows:
    draw, read = draw_for(session, request.job), session.load(request.reader)
    session.begin("reading the rows", "reading_seconds")
    table = read(request.rows, draw.features, **keywords(request.settings))
    columns = zip(draw.features, table.features, strict=True)
    X = np.column_stack([_as_in_training(feature, column) for feature, column in columns])
    preparation = draw.preparation
    return NewRows(
        X=preparation.transform(X),
        outside_range=~preparation.inside(X),
        imputed=preparation.imputed(X),
        target=preparation.y,
        notes=list(table.notes),
    )


def _as_in_training(feature: Feature, column: Column) -> Array:
    """A category's levels get the numbers that they had in the training table."""
    values = np.asarray(column.values, float)
    if feature.levels is None:
        return values
    known = {level: code for code, level in enumerate(feature.levels)}
    codes = np.array([*(known.get(level, _NEW_LEVEL) for level in column.levels or ()), np.nan])
    return np.asarray(codes[np.nan_to_num(values, nan=-1).astype(int)])
