"""A cell's metrics and relevance."""

import math
import traceback
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from bench.contracts import Metric
from bench.protocol.outcomes import Relevance, Scores, one_line
from bench.protocol.recipes import Job
from bench.relevance.chance import Chance, Noise
from bench.scoring.details import details, listed
from bench.scoring.needs import Needs


def score(needs: Needs, metrics: Mapping[str, Metric], job: Job) -> Scores:
    values, problem = {}, ""
    for name, metric in metrics.items():
        try:
            if (value := _evaluate(metric, needs)) is not None:
                values[name] = value
        except Exception as error:
            traceback.print_exc()
            problem = f"the metric {name} failed: {one_line(error)}"
    # Verdicts depend on these errors, and must not depend on the choice of metrics.
    split = job.data.split
    squared_error, variance = float(np.mean((needs.y - needs.mean) ** 2)), float(needs.y.var())
    scores = Scores(
        status="error" if problem and job.metrics_named else "ok",
        reason=problem,
        metrics=values,
        squared_error=squared_error,
        baseline_error=float(np.mean((needs.y - needs.y_train.mean()) ** 2)),
        latest_error=_latest_error(needs) if split.kind == "time" and split.gap else None,
        explained=1 - squared_error / variance if job.data.decoys and variance > 0 else None,
        target_scale=needs.transform.kind,
        relevance=_relevance(needs),
    )
    try:
        return replace(scores, details=details(needs, job.drawn))
    except Exception:  # a picture that cannot be drawn must not fail one repeat alone
        traceback.print_exc()
    return scores


def _evaluate(metric: Metric, needs: Needs) -> float | None:
    given = {need: getattr(needs, need) for need in metric.needs}
    if any(value is None for need, value in given.items() if need != "curved"):
        return None
    # As copies, which it cannot spoil for the other metrics.
    value = metric(**{need: copy(value) for need, value in given.items()})
    return None if value is None or math.isnan(value) else float(value)


def _latest_error(needs: Needs) -> float:
    """Of guessing the mean of as many of the latest training rows as there are test rows."""
    latest = np.argsort(needs.draw.training_rows.times, kind="stable")[-len(needs.y) :]
    return float(np.mean((needs.y - needs.y_train[latest].mean()) ** 2))


def _relevance(needs: Needs) -> Relevance | None:
    if needs.native is None and needs.effect is None:
        return None
    draw, effects, group_effects = needs.draw, needs.answers.effects, needs.answers.group_effects
    measured = Relevance(
        native=listed(needs.native),
        selected=listed(needs.selected),
        effect=listed(needs.effect),
        truth=listed(needs.truth),
    )
    if effects is None or group_effects is None:
        return measured

    # Groups have shares of their own, beside the features that are in none.
    ungrouped = np.delete(effects, [j for members in draw.related for j in members])
    total, grouped_total = effects.sum(), ungrouped.sum() + group_effects.sum()
    measured = replace(
        measured,
        group_effect=listed(group_effects / grouped_total if grouped_total else group_effects),
    )
    if not draw.recipe.decoys:
        return measured
    # Noise is even on the regressor's scale, and is stretched from there as the effects are.
    errors = needs.transform.apply(needs.y) - needs.answers.test.mean
    noise = Noise(draw, errors * needs.answers.stretch, effects, group_effects)
    features = [noise.of_feature(j) for j in range(len(effects))]
    groups = [noise.of_group(k) for k in range(len(group_effects))]
    return replace(
        measured,
        chance=_shares(features, total),
        freedom=[chance.freedom for chance in features],
        group_chance=_shares(groups, grouped_total),
        group_freedom=[chance.freedom for chance in groups],
    )


def _shares(chances: Sequence[Chance], total: float) -> list[float]:
    """At most 1, which no effect can exceed."""
    return [chance.effect / float(total) if chance.effect < total else 1.0 for chance in chances]
