"""From a model's answers to what is kept of its fit, in the data's own units and by feature."""

import traceback
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bench.contracts import Array
from bench.data.draw import Draw
from bench.data.preparation import Prepared
from bench.protocol.arrays import Answers
from bench.protocol.outcomes import Outcome, Relevance
from bench.protocol.recipes import EXTRAS, Job
from bench.protocol.record import Record
from bench.relevance.effects import shares
from bench.scoring.rows import padded
from bench.worker.datasets import truth_of
from bench.worker.details import details, in_own_units, listed


def record_of(draw: Draw, answers: Answers, job: Job) -> Record:
    rows = draw.test_rows
    return Record(
        row=rows.numbers.astype(np.int32),
        cluster=None if draw.generator else rows.units.astype(np.int32),
        y=draw.raw.y_test,
        test=answers.test,
        spread_failure=answers.spread_failure,
        of_the_model=_of_the_model(draw, answers, draw.prepared_as(job.model.inputs)),
    )


def outcome_of(draw: Draw, answers: Answers, record: Record, job: Job) -> Outcome:
    y, split = record.y, job.data.split
    squared_error, variance = float(np.mean((y - record.test.mean) ** 2)), float(y.var())
    outcome = Outcome(
        rows_digest=draw.digest,
        squared_error=squared_error,
        baseline_error=float(np.mean((y - draw.raw.y_train.mean()) ** 2)),
        latest_error=_latest_error(draw) if split.kind == "time" and split.gap else None,
        training_mean=float(draw.raw.y_train.mean()),
        test_mean=float(y.mean()),
        test_variance=variance,
        explained=1 - squared_error / variance if job.data.judged and variance > 0 else None,
        target_scale=record.test.transform.kind,
        relevance=_relevance(draw, answers, record.of_the_model),
        extras=sorted(EXTRAS & record.of_the_model.keys()),
        record=record.packed(),
    )
    try:
        prepared = draw.prepared_as(job.model.inputs)
        return replace(outcome, details=details(draw, prepared, answers, job.drawn))
    except Exception:  # a picture that cannot be drawn must not fail one repeat alone
        traceback.print_exc()
    return outcome


def _of_the_model(draw: Draw, answers: Answers, prepared: Prepared) -> dict[str, Array]:
    model, firsts, found = answers.attributes, prepared.encoder.starts[:-1], {}
    if answers.train_mean is not None:
        found["train_mean"] = answers.train_mean
    if answers.effects is not None:
        found["effect"] = shares(answers.effects)
    if model.relevance is not None:  # of a category, the norm over its columns
        found["native"] = np.hypot.reduceat(np.abs(model.relevance), firsts)
    if model.support is not None:
        found["selected"] = np.logical_or.reduceat(model.support, firsts)
    is_plain = answers.test.transform.is_linear and all(f.levels is None for f in draw.features)
    if model.weights is not None and model.basis is None and is_plain:
        found["weights"] = in_own_units(model.weights, prepared, answers)[firsts]
    return found


def _latest_error(draw: Draw) -> float:
    """Of guessing the mean of as many of the latest training rows as there are test rows."""
    latest = np.argsort(draw.training_rows.times, kind="stable")[-len(draw.raw.y_test) :]
    return float(np.mean((draw.raw.y_test - draw.raw.y_train[latest].mean()) ** 2))


def _relevance(draw: Draw, answers: Answers, model: Mapping[str, Array]) -> Relevance | None:
    if "native" not in model and "effect" not in model:
        return None
    effects, group_effects = answers.effects, answers.group_effects
    measured = Relevance(
        native=listed(model.get("native")),
        selected=listed(model.get("selected")),
        effect=listed(model.get("effect")),
        truth=listed(padded(truth_of(draw), draw)),
    )
    if effects is None or group_effects is None:
        return measured

    # Groups have shares of their own, beside the features that are in none.
    ungrouped = np.delete(effects, [j for members in draw.related for j in members])
    total = ungrouped.sum() + group_effects.sum()
    return replace(
        measured,
        group_effect=listed(group_effects / total if total else group_effects),
        gains=answers.gains,
        group_gains=answers.group_gains,
    )
