"""What the report draws for one cell, beside its predictions. It is bounded in size."""

from typing import Any

import numpy as np

from bench.contracts import Array
from bench.data.draw import Draw
from bench.data.encoding import Unencoded, level_name
from bench.data.generated import true_values
from bench.data.preparation import Prepared
from bench.protocol.arrays import Answers
from bench.protocol.details import Details, FittedLine, Intervals, Points, Response, Weights
from bench.relevance.probes import response_values

_POINTS = 300


def details(draw: Draw, prepared: Prepared, answers: Answers, drawn: bool) -> Details | None:
    """A repeat that is not `drawn` may still have response curves."""
    responses = _responses(draw, answers) or None
    if not drawn:
        return Details(responses=responses) if responses else None
    return Details(
        weights=_weights(prepared, answers), line=_line(draw, answers), responses=responses
    )


def listed(values: Array | None) -> list[Any] | None:
    return None if values is None else list(values.tolist())


def in_own_units(weights: Array, prepared: Prepared, answers: Answers) -> Array:
    """Under a target transform, they stay those of the transformed target."""
    return np.asarray(weights * answers.test.transform.unit / prepared.scale)


def _weights(prepared: Prepared, answers: Answers) -> Weights | None:
    model, transform, features = (
        answers.attributes,
        answers.test.transform,
        prepared.encoder.features,
    )
    if model.weights is None:
        return None
    stds, intercept = model.weight_deviations, model.intercept
    if model.basis is not None:
        return Weights(model.basis, model.weights.tolist(), listed(stds), intercept)
    mean = in_own_units(model.weights, prepared, answers)
    if intercept is not None:
        intercept = float(intercept * transform.unit + transform.centre - mean @ prepared.centre)
    names = [feature.name for feature in features]
    if not isinstance(prepared.encoder, Unencoded):
        names = [name for feature in features for name in feature.column_names]
    stds = None if stds is None else in_own_units(stds, prepared, answers)
    return Weights(names, mean.tolist(), listed(stds), intercept)


def _line(draw: Draw, answers: Answers) -> FittedLine | None:
    if (line := answers.line) is None or (x := draw.line()) is None:
        return None
    return FittedLine(
        x=x.ravel().tolist(),
        mean=line.mean.tolist(),
        std=listed(line.std),
        truth=listed(true_values(draw.generator, x) if draw.generator else None),
        train=_points(draw.raw.X_train, draw.raw.y_train),
        test=_points(draw.raw.X_test, draw.raw.y_test),
        band=Intervals(*(end.tolist() for end in line.interval(0.95))) if line.has_spread else None,
    )


def _points(X: Array, y: Array) -> Points:
    shown = np.linspace(0, len(y) - 1, min(len(y), _POINTS)).astype(int)
    return Points(X[shown, 0].tolist(), y[shown].tolist())


def _responses(draw: Draw, answers: Answers) -> dict[str, Response]:
    curves = {}
    for j, means in answers.responses.items():
        feature = draw.features[j]
        grid, first = np.unique(response_values(draw, [j]), return_index=True)
        y, present = means[first], ~np.isnan(grid)
        if feature.levels is not None:
            curves[feature.name] = Response(
                [level_name(feature, code) for code in grid], y.tolist()
            )
        elif present.any():
            absent = None if present.all() else float(y[-1])
            curves[feature.name] = Response(grid[present].tolist(), y[present].tolist(), absent)
    return curves
