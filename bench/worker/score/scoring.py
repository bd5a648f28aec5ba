"""A fitted model's metrics, relevance and details."""

import math
import traceback

from bench.contracts import Metric
from bench.jobs import Job, Record
from bench.measure.details import details
from bench.measure.loading import load, one_line
from bench.measure.outcome import Outcome
from bench.measure.session import Session


def score(session: Session, job: Job, outcome: Outcome, record: Record) -> None:
    """Add them to `record`. None of this is inside a timer."""
    session.begin("being scored")
    metrics: dict[str, Metric] = {plugin.name: load(plugin) for plugin in job.metrics}
    relevance = {"native": outcome.native, "selected": outcome.selected}
    if with_effects := job.source.decoys > 0 or any("effect" in m.needs for m in metrics.values()):
        session.begin("measuring effects")
        relevance |= {"effect": outcome.effect, "group_effect": outcome.group_effect}
        session.begin("being scored")
    if with_effects or outcome.native is not None:
        relevance["truth"] = outcome.truth
        record["relevance"] = {k: v.tolist() for k, v in relevance.items() if v is not None}
    if job.source.decoys and (variance := outcome.y.var()) > 0:
        # The verdicts on features depend on this, and must not depend on the choice of metrics.
        record["explained"] = float(1 - ((outcome.y - outcome.mean) ** 2).mean() / variance)
    record["metrics"] = {}
    for name, metric in metrics.items():
        if (given := _gather(metric, outcome)) is None:
            continue
        try:
            value = metric(**given)
            if value is not None and not math.isnan(value):
                record["metrics"][name] = float(value)
        except Exception as error:
            traceback.print_exc()
            record["reason"] = f"the metric {name} failed: {one_line(error)}"
            record["status"] = "error" if job.metrics_named else "ok"
    if job.repeat == 0:
        try:
            record.setdefault("details", {}).update(details(outcome, with_effects))
        except Exception:  # a picture that cannot be drawn must not fail one repeat alone
            traceback.print_exc()


def _gather(metric: Metric, outcome: Outcome) -> Record | None:
    """What a metric needs, as copies that it cannot spoil for others; None if any is lacking."""
    given = {}
    for need in metric.needs:
        if (value := getattr(outcome, need)) is None:
            return None
        given[need] = value.copy()
    return given
