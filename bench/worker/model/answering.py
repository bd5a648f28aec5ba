"""Putting a repeat's probes to a fitted model. None of this is inside a timer."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.contracts import Array
from bench.protocol.arrays import Answers, EffectProbes, PreparedData
from bench.protocol.outcomes import PluginError, one_line
from bench.protocol.predictive import Predictive
from bench.protocol.transform import TargetTransform
from bench.relevance.decoys import Trial
from bench.relevance.effects import Redrawing, shares
from bench.worker.bag import Bag, mean_of
from bench.worker.session import Session

_RESPONSES, _RESPONSE_ROWS = 24, 64
_RESPONSE_VALUES = 16_000
"""In the rows that a curve is averaged over, so that a wide table uses fewer."""
_OFFSET_ROWS = 2000
_SMALLEST_SHARE = 1e-4


@dataclass(frozen=True)
class _Model:
    """A bag that answers in the target's own units."""

    bag: Bag
    transform: TargetTransform
    error: float | None
    """What stands in for a spread, if the transform needs one and the bag has none."""

    def finished(self, raw: Predictive) -> Predictive:
        found, calibration = raw.through(self.transform, self.error), self.bag.calibration
        return calibration.applied(found) if calibration else found


def answer(
    session: Session,
    bag: Bag,
    data: PreparedData,
    middles: Sequence[Array],
    held_out_error: Callable[[], float],
) -> Answers:
    """`middles` are the members' predictions for the test rows."""
    probes, predict, X = data.probes, _Lender(bag), data.training.X
    transform = data.training.transform
    if transform.bounds != (None, None):
        transform = transform.with_offset_for(predict(X[:: -(-len(X) // _OFFSET_ROWS)]))
    raw, failure = _test_distribution(bag, data, middles)
    error = None
    if not (raw.has_spread or transform.is_linear):
        session.go_on("measuring its error on held-out training rows")
        error = bag.calibration.error if bag.calibration else held_out_error()
    model = _Model(bag, transform, error)
    attributes = bag.attributes(X.shape[1])
    answers = Answers(model.finished(raw).known_at(data.y_test), attributes, failure)
    if probes.training_rows:
        needs_spread = raw.has_spread and not transform.is_linear
        training = bag.predictive(X) if needs_spread else Predictive.gaussian(predict(X))
        answers = replace(answers, train_mean=training.through(transform, error).mean)
    if (rows := probes.effects) is not None:
        session.go_on("measuring effects")
        undo = None if transform.is_linear else transform.undo
        redrawing = Redrawing(predict, rows.base, rows.redrawn, rows.row_weights, undo)
        effects, group_effects = (
            redrawing.effects(blocks, attributes.weights) for blocks in (rows.features, rows.groups)
        )
        answers = replace(answers, effects=effects, group_effects=group_effects)
        if probes.decoys:
            known, y = map(data.training.transform.apply, (data.training.y, data.y_test))
            trial = Trial(predict, probes.decoys, rows.features, known, y, raw.middle)
            gains, group_gains = trial.gains(effects, group_effects, rows.m)
            answers = replace(answers, gains=gains, group_gains=group_gains)
    try:
        if rows is not None:
            averaged = _rows_to_average(rows, None if transform.is_linear else predict)
            means = _as_means(predict, model, raw)
            answers = replace(answers, responses=_responses(means, rows, averaged, effects))
        if probes.drawn:
            answers = replace(answers, attributes=bag.attributes(X.shape[1], in_full=True))
        if probes.line is not None:
            line = (
                bag.predictive(probes.line)
                if raw.has_spread
                else Predictive.gaussian(predict(probes.line))
            )
            answers = replace(answers, line=replace(model.finished(line), density=None))
    except Exception:  # a picture that cannot be drawn must not fail one repeat alone
        traceback.print_exc()
    return answers


def _test_distribution(
    bag: Bag, data: PreparedData, middles: Sequence[Array]
) -> tuple[Predictive, str]:
    """With the reason if it fails, which costs the cell only where a metric needs a spread."""
    try:
        raw = bag.predictive(data.X_test, middles)
        if raw.density:
            raw.density(data.training.transform.apply(data.y_test))
        return raw, ""
    except PluginError as error:
        failure = str(error)
    except MemoryError:
        raise
    except Exception as error:
        traceback.print_exc()
        failure = one_line(error)
    return Predictive.gaussian(mean_of(middles)), failure


def _as_means(
    predict: Callable[[Array], Array], model: _Model, test: Predictive
) -> Callable[[Array], Array]:
    """In the target's own units. One typical spread spares asking for each row's."""
    typical = model.error if test.std is None else float(np.median(test.std))
    return lambda X: Predictive.gaussian(predict(X)).through(model.transform, typical).mean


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
        grid = probes.grid[:, columns]
        _, first, position = np.unique(
            np.nan_to_num(grid, nan=np.inf), axis=0, return_index=True, return_inverse=True
        )
        values = grid[first]
        held = np.tile(rows, (len(values), 1))
        held[:, columns] = np.repeat(values, len(rows), axis=0)
        curves[int(j)] = predict(held).reshape(len(values), -1).mean(axis=1)[position.ravel()]
    return curves


class _Lender:
    """Predicts for rows that are still needed afterwards.

    It lends a read-only view, as a copy for each of 1000 features takes longer than predicting.
    """

    def __init__(self, model: Bag) -> None:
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
