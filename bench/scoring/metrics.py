"""Giving each metric what it needs, and gathering a cell's scores."""

import traceback
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, TypeAlias

import numpy as np

from bench.contracts import Array, Metric
from bench.protocol.outcomes import Scores, one_line
from bench.protocol.predictive import Predictive
from bench.protocol.record import Record, pack

Needs: TypeAlias = Callable[[str], Any]
"""Gives one of `contracts.NEEDS` by its name, or None where it does not exist."""

OF_PREDICTIONS = frozenset({"y", "mean", "std", "distribution"})
"""The needs that a predictive distribution meets alone."""
_OF_THE_MODEL = frozenset({"train_mean", "weights", "native", "effect", "selected"})
_OF_THE_SPREAD = frozenset({"std", "distribution"})


def of_predictions(y: Array, test: Predictive, others: Needs = lambda _: None) -> Needs:
    def give(need: str) -> Any:
        if need == "distribution":
            return test if test.has_spread else None
        return y if need == "y" else getattr(test, need) if need in OF_PREDICTIONS else others(need)

    return give


def evaluate(metric: Metric, needs: Needs) -> float | Array | None:
    """What its function gives: a score, or each row's. None where a need cannot be met."""
    given = {}
    for need in metric.needs:
        if (value := needs(need)) is None:
            return None
        given[need] = copy(value)  # which it cannot spoil for the other metrics
    return metric.function(**given)


def score(
    record: Record, metrics: Mapping[str, Metric], of_the_rows: Needs, truth: Predictive | None
) -> Scores:
    """`of_the_rows` meets the needs that no model changes. `truth` is scored as a floor."""

    def others(need: str) -> Any:
        return record.of_the_model.get(need) if need in _OF_THE_MODEL else of_the_rows(need)

    needs, values, floors, losses = of_predictions(record.y, record.test, others), {}, {}, {}
    problem = log = ""
    for name, metric in metrics.items():
        if record.spread_failure and _OF_THE_SPREAD.intersection(metric.needs):
            problem = record.spread_failure
            continue
        try:
            values[name] = metric.reduced(found := evaluate(metric, needs))
            if isinstance(found, np.ndarray) and found.ndim:
                if found.shape != record.y.shape:
                    raise ValueError(f"it gave shape {found.shape} for {len(record.y)} test rows")
                if record.cluster is not None and values[name] is not None:
                    losses[name] = found.astype(float)
            if truth:
                floors[name] = metric.reduced(
                    evaluate(metric, of_predictions(record.y, truth, of_the_rows))
                )
        except Exception as error:
            values.pop(name, None)
            problem, log = f"the metric {name} failed: {one_line(error)}", traceback.format_exc()
    return Scores(
        metrics=_known(values),
        floors=_known(floors),
        losses=pack(losses) if losses else b"",
        problem=problem,
        log=log,
    )


def _known(values: Mapping[str, float | None]) -> dict[str, float]:
    return {name: value for name, value in values.items() if value is not None}
