"""Putting a repeat's probes to a fitted model. None of this is inside a timer."""

import traceback
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bench.contracts import Array
from bench.protocol.arrays import Answers, Attributes, EffectProbes, Prediction, PreparedData
from bench.protocol.transform import TargetTransform
from bench.relevance.effects import Redrawing, shares
from bench.worker.fitted import Fitted
from bench.worker.model.training import Trainer
from bench.worker.session import Session

_RESPONSES, _RESPONSE_ROWS = 24, 64
_RESPONSE_VALUES = 64_000
"""In the rows that a curve is averaged over, so that a wide table uses fewer."""
_OFFSET_ROWS = 2000
_SMALLEST_SHARE = 1e-4


def answer(
    session: Session, train: Trainer, model: Fitted, data: PreparedData, test_mean: Array
) -> Answers:
    probes, predict = data.probes, _Lender(model)
    curve = None if data.transform.is_linear else data.transform
    deviation = model.deviation(data.X_test.copy()) if probes.deviation else None
    answers = Answers(
        data.transform, Prediction(test_mean, deviation), model.attributes(data.X.shape[1])
    )
    if data.transform.bounds != (None, None):
        sample = predict(data.X[:: -(-len(data.X) // _OFFSET_ROWS)])
        answers = replace(answers, transform=data.transform.with_offset_for(sample))
    if curve and deviation is None:
        session.go_on("measuring its error on held-out training rows")
        error = train.held_out_error(model, data.X, curve.apply(data.y), probes.folds)
        answers = replace(answers, held_out_error=error)
    if probes.training_rows:
        training = Prediction(predict(data.X), model.deviation(data.X.copy()) if curve else None)
        answers = replace(answers, training=training)
    if (rows := probes.effects) is not None:
        session.go_on("measuring effects")
        undo = curve.undo if curve else None
        redrawing = Redrawing(predict, rows.base, rows.redrawn, rows.row_weights, undo)
        effects, group_effects = (
            redrawing.effects(blocks, answers.attributes.weights)
            for blocks in (rows.features, rows.groups)
        )
        stretch = redrawing.stretch()
        answers = replace(answers, effects=effects, group_effects=group_effects, stretch=stretch)
    try:
        if rows is not None:
            means = _as_means(predict, curve, answers) if curve else predict
            averaged = _rows_to_average(rows, predict if curve else None)
            answers = replace(answers, responses=_responses(means, rows, averaged, effects))
        if probes.drawn:
            answers = _with_drawings(answers, model, predict, data)
    except Exception:  # a picture that cannot be drawn must not fail one repeat alone
        traceback.print_exc()
    return answers


def _as_means(
    predict: Callable[[Array], Array], scale: TargetTransform, answers: Answers
) -> Callable[[Array], Array]:
    """In the target's own units. One typical deviation spares asking for each row's."""
    deviations = answers.test.deviation
    typical = answers.held_out_error if deviations is None else np.median(deviations)
    return lambda X: scale.undo_prediction(Prediction(predict(X), np.full(len(X), typical))).mean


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


def _rows_to_average(probes: EffectProbes, order: Callable[[Array], Array] | None) -> Array:
    """With an `order`, in even steps along it: a few rows would decide a skewed sample's mean."""
    count = np.clip(_RESPONSE_VALUES // probes.base.shape[1], 4, _RESPONSE_ROWS)
    if order is None or probes.grid is None:
        return probes.base[:count]
    sample = probes.base[: len(probes.base) // 2]
    middles = ((np.arange(count) + 0.5) * len(sample) / count).astype(int)
    return np.asarray(sample[np.argsort(order(sample))[middles]])


def _responses(
    predict: Callable[[Array], Array], probes: EffectProbes, rows: Array, effects: Array
) -> dict[int, Array]:
    """The mean prediction as one feature moves and the others stay as they are."""
    if probes.grid is None:
        return {}
    own, curves = shares(effects[: probes.m]), {}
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
