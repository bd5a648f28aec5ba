"""Putting a repeat's probes to a fitted model. None of this is inside a timer."""

import traceback
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bench.contracts import Array
from bench.protocol.arrays import Answers, Attributes, EffectProbes, Prediction, PreparedData
from bench.worker.effects import Redrawing, shares
from bench.worker.model.fitted import Fitted
from bench.worker.session import Session

_RESPONSES, _RESPONSE_ROWS = 24, 64
_RESPONSE_VALUES = 64_000
"""In the rows that a curve is averaged over, so that a wide table uses fewer."""
_SMALLEST_SHARE = 1e-4


def answer(session: Session, model: Fitted, data: PreparedData, test_mean: Array) -> Answers:
    probes, predict = data.probes, _Lender(model)
    answers = Answers(
        Prediction(test_mean, model.deviation(data.X_test.copy()) if probes.deviation else None),
        model.attributes(data.X.shape[1]),
        training_mean=predict(data.X) if probes.training_rows else None,
    )
    if (rows := probes.effects) is not None:
        session.go_on("measuring effects")
        redrawing = Redrawing(predict, rows.base, rows.redrawn, rows.row_weights)
        effects, group_effects = (
            redrawing.effects(blocks, answers.attributes.weights)
            for blocks in (rows.features, rows.groups)
        )
        answers = replace(answers, effects=effects, group_effects=group_effects)
    try:
        if rows is not None:
            answers = replace(answers, responses=_responses(predict, rows, effects))
        if probes.drawn:
            answers = _with_drawings(answers, model, predict, data)
    except Exception:  # a picture that cannot be drawn must not fail one repeat alone
        traceback.print_exc()
    return answers


def _with_drawings(
    answers: Answers, model: Fitted, predict: Callable[[Array], Array], data: PreparedData
) -> Answers:
    probes, test = data.probes, answers.test
    if not probes.deviation:
        test = Prediction(test.mean, model.deviation(data.X_test.copy()))
    line = None
    if probes.line is not None:
        line = Prediction(predict(probes.line), model.deviation(probes.line.copy()))
    attributes = _with_whole_weights(answers.attributes, model, data.X.shape[1])
    return replace(answers, test=test, attributes=attributes, line=line)


def _with_whole_weights(attributes: Attributes, model: Fitted, columns: int) -> Attributes:
    regressor = model.regressor
    if model.basis is not None:
        deviations = getattr(regressor, "coef_std_", None)
        attributes = replace(
            attributes,
            basis=model.basis,
            weights=np.asarray(regressor.coef_, float).ravel(),
            weight_deviations=None if deviations is None else np.asarray(deviations, float).ravel(),
        )
    elif attributes.weights is not None:
        deviations = model.for_each_column("coef_std_", columns)
        attributes = replace(attributes, weight_deviations=deviations)
    if attributes.weights is None or getattr(regressor, "intercept_", None) is None:
        return attributes
    return replace(attributes, intercept=float(np.ravel(regressor.intercept_)[0]))


def _responses(
    predict: Callable[[Array], Array], probes: EffectProbes, effects: Array
) -> dict[int, Array]:
    """The mean prediction as one feature moves and the others stay as they are."""
    if probes.grid is None:
        return {}
    count = np.clip(_RESPONSE_VALUES // probes.base.shape[1], 4, _RESPONSE_ROWS)
    rows, own, curves = probes.base[:count], shares(effects[: probes.m]), {}
    for j in np.argsort(-own, kind="stable")[:_RESPONSES]:
        if own[j] < _SMALLEST_SHARE:
            break
        columns = probes.features[j]
        values, position = np.unique(probes.grid[:, columns], axis=0, return_inverse=True)
        held = np.tile(rows, (len(values), 1))
        held[:, columns] = np.repeat(values, len(rows), axis=0)
        curves[int(j)] = predict(held).reshape(len(values), -1).mean(axis=1)[position.ravel()]
    return curves


class _Lender:
    """Predicts for rows that are still needed afterwards.

    It lends a read-only view, as a copy for each of 1000 features takes longer than predicting.
    """

    def __init__(self, model: Fitted) -> None:
        self._model, self._takes_views = model, True

    def __call__(self, X: Array) -> Array:
        if self._takes_views:
            view = X.view()
            view.flags.writeable = False
            try:
                return self._model.predict(view)
            except (ValueError, TypeError):  # compiled code may insist on a writable array
                self._takes_views = False
        return self._model.predict(X.copy())
