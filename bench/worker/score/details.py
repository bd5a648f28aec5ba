"""What the report draws for one cell, bounded in size."""

import numpy as np

from bench.contracts import Array
from bench.jobs import Record
from bench.measure.generated import true_values
from bench.measure.outcome import Outcome

_POINTS = 300
_LINE_POINTS = 200
_RESPONSES, _RESPONSE_POINTS, _RESPONSE_ROWS = 24, 15, 64
_SMALLEST_SHARE = 1e-4


def details(outcome: Outcome, with_responses: bool) -> Record:
    shown = _spread(len(outcome.y))
    std = None if outcome.std is None else outcome.std[shown]
    drawn = {
        "predictions": _lists(y=outcome.y[shown], mean=outcome.mean[shown], std=std),
        "weights": _weights(outcome),
        "line": _line(outcome),
        "responses": _responses(outcome) if with_responses else None,
    }
    return {name: value for name, value in drawn.items() if value}


def _weights(outcome: Outcome) -> Record | None:
    regressor, preparation = outcome.model.regressor, outcome.data.preparation
    intercept = getattr(regressor, "intercept_", None)
    intercept = float(np.ravel(intercept)[0]) if intercept is not None else None
    if (names := outcome.model.basis_names) is not None:
        mean, std = regressor.coef_, getattr(regressor, "coef_std_", None)
    else:
        mean, std = outcome.in_own_units("coef_"), outcome.in_own_units("coef_std_")
        if mean is None:
            return None
        names = preparation.column_names()
        if intercept is not None:
            intercept = float(preparation.y.undo(np.array(intercept)) - mean @ preparation.x.centre)
    return {"names": [str(n) for n in names], "intercept": intercept, **_lists(mean=mean, std=std)}


def _line(outcome: Outcome) -> Record | None:
    data, raw = outcome.data, outcome.data.raw
    if len(data.features) != 1 or data.preparation.seen:
        return None
    both = np.concatenate([raw.X_train, raw.X_test])
    x = np.linspace(np.nanmin(both), np.nanmax(both), _LINE_POINTS)[:, None]
    prepared = data.preparation.transform(x)
    truth = true_values(data.generator, x) if data.generator else None
    line = _lists(x=x, mean=outcome.predict(prepared), std=outcome.deviation(prepared), truth=truth)
    for side, X, y in (("train", raw.X_train, raw.y_train), ("test", raw.X_test, raw.y_test)):
        line[side] = _lists(x=X[_spread(len(y))], y=y[_spread(len(y))])
    return line


def _responses(outcome: Outcome) -> Record:
    """The mean prediction as one feature moves and the others stay as they are."""
    data, curves = outcome.data, {}
    rows = data.effect_rows[0][:_RESPONSE_ROWS]
    for j in np.argsort(-outcome.effect[: data.m], kind="stable")[:_RESPONSES]:
        if outcome.effect[j] < _SMALLEST_SHARE:
            break
        feature, values = data.features[j], data.raw.X_train[:, j]
        if feature.levels is None:
            steps = np.linspace(0.02, 0.98, _RESPONSE_POINTS)
            grid = np.unique(np.nanquantile(values, steps, method="nearest"))
            grid = grid if len(grid) > 1 else np.array([np.nanmin(values), np.nanmax(values)])
            x = grid.tolist()
        else:
            counts = np.bincount(values[~np.isnan(values)].astype(int))
            grid = np.sort(np.argsort(-counts)[: min(_RESPONSE_POINTS, np.count_nonzero(counts))])
            x = [feature.levels[code] for code in grid]
        held = np.tile(rows, (len(grid), 1))
        held[:, j] = np.repeat(grid, len(rows))
        means = outcome.predict(data.preparation.transform(held)).reshape(len(grid), -1).mean(1)
        curves[feature.name] = {"x": x, "y": means.tolist()}
    return curves


def _spread(count: int) -> Array:
    return np.linspace(0, count - 1, min(count, _POINTS)).astype(int)


def _lists(**arrays: Array | None) -> Record:
    return {name: None if a is None else np.ravel(a).tolist() for name, a in arrays.items()}
