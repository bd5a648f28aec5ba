"""What the report draws for one cell, bounded in size."""

from typing import Any

import numpy as np

from bench.contracts import Array
from bench.data.encoding import level_name
from bench.data.generated import true_values
from bench.protocol.details import (
    LEVELS,
    Details,
    FittedLine,
    Intervals,
    Points,
    Response,
    TestPredictions,
    Weights,
)
from bench.relevance.probes import response_values
from bench.scoring.needs import CurvedPrediction, Needs

_POINTS = 300


def details(needs: Needs, drawn: bool) -> Details | None:
    """A repeat that is not `drawn` may still have response curves."""
    responses = _responses(needs) or None
    if not drawn:
        return Details(responses=responses) if responses else None
    return Details(
        predictions=_predictions(needs),
        weights=_weights(needs),
        line=_line(needs),
        responses=responses,
    )


def listed(values: Array | None) -> list[Any] | None:
    return None if values is None else list(values.tolist())


def _predictions(needs: Needs) -> TestPredictions:
    shown = _spread(len(needs.y))
    y, std = needs.y[shown], None if needs.std is None else needs.std[shown].tolist()
    band = coverages = None
    if whole := needs.curved:
        curved = CurvedPrediction(whole.scale, whole.middle[shown], whole.deviation[shown])
        band, coverages = _band(curved), [curved.share_inside(y, level) for level in LEVELS]
    return TestPredictions(y.tolist(), needs.mean[shown].tolist(), std, band, coverages)


def _band(curved: CurvedPrediction) -> Intervals:
    return Intervals(curved.quantile(0.025).tolist(), curved.quantile(0.975).tolist())


def _weights(needs: Needs) -> Weights | None:
    model, draw = needs.answers.attributes, needs.draw
    if model.basis is not None and model.weights is not None:
        deviations = listed(model.weight_deviations)
        return Weights(model.basis, model.weights.tolist(), deviations, model.intercept)
    if (mean := needs.in_own_units(model.weights)) is None:
        return None
    intercept = model.intercept
    if intercept is not None:
        at_the_centre = intercept * needs.transform.unit + needs.transform.centre
        intercept = float(at_the_centre - mean @ draw.prepared.centre)
    deviations = listed(needs.in_own_units(model.weight_deviations))
    names = [name for feature in draw.encoder.features for name in feature.column_names]
    return Weights(names, mean.tolist(), deviations, intercept)


def _line(needs: Needs) -> FittedLine | None:
    draw, raw = needs.draw, needs.draw.raw
    if needs.answers.line is None or (x := draw.line()) is None:
        return None
    line, curved = needs.undone(needs.answers.line), needs.as_curved(needs.answers.line)
    return FittedLine(
        x=x.ravel().tolist(),
        mean=line.mean.tolist(),
        std=listed(line.deviation),
        truth=listed(true_values(draw.generator, x) if draw.generator else None),
        train=_points(raw.X_train, raw.y_train),
        test=_points(raw.X_test, raw.y_test),
        band=_band(curved) if curved else None,
    )


def _points(X: Array, y: Array) -> Points:
    shown = _spread(len(y))
    return Points(X[shown, 0].tolist(), y[shown].tolist())


def _responses(needs: Needs) -> dict[str, Response]:
    draw, scale, curves = needs.draw, needs.transform, {}
    for j, means in needs.answers.responses.items():
        feature = draw.features[j]
        grid, first = np.unique(response_values(draw, [j]), return_index=True)
        y = means[first] if not scale.is_linear else scale.undo(means[first])
        present = ~np.isnan(grid)
        if feature.levels is not None:
            curves[feature.name] = Response(
                [level_name(feature, code) for code in grid], y.tolist()
            )
        elif present.any():
            absent = None if present.all() else float(y[-1])
            curves[feature.name] = Response(grid[present].tolist(), y[present].tolist(), absent)
    return curves


def _spread(count: int) -> Array:
    return np.linspace(0, count - 1, min(count, _POINTS)).astype(int)
