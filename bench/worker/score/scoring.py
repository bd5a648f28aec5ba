"""A cell's metrics and relevance."""

import math
import traceback
from copy import copy
from dataclasses import replace

import numpy as np

from bench.contracts import Metric
from bench.protocol.outcomes import Scores
from bench.protocol.requests import Score
from bench.worker.data.draw import draw_for
from bench.worker.errors import one_line
from bench.worker.score.details import details
from bench.worker.score.needs import Needs
from bench.worker.score.relevance import relevance
from bench.worker.session import Session


def score(session: Session, request: Score) -> Scores:
    job = request.job
    metrics: dict[str, Metric] = {plugin.name: session.load(plugin) for plugin in job.metrics}
    needs = Needs(draw_for(session, job), request.answers)
    session.begin("being scored", "seconds", spent=request.spent)
    values, problem = {}, ""
    for name, metric in metrics.items():
        try:
            if (value := _evaluate(metric, needs)) is not None:
                values[name] = value
        except Exception as error:
            traceback.print_exc()
            problem = f"the metric {name} failed: {one_line(error)}"
    # Verdicts depend on these errors, and must not depend on the choice of metrics.
    squared_error, variance = float(np.mean((needs.y - needs.mean) ** 2)), float(needs.y.var())
    scores = Scores(
        status="error" if problem and job.metrics_named else "ok",
        reason=problem,
        metrics=values,
        squared_error=squared_error,
        baseline_error=float(np.mean((needs.y - needs.y_train.mean()) ** 2)),
        latest_error=_latest_error(needs) if job.data.split.gap else None,
        explained=1 - squared_error / variance if job.data.decoys and variance > 0 else None,
        target_scale=needs.draw.preparation.y.kind,
        relevance=relevance(needs),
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
