"""The requests that only a worker in ard-bench's own environment is sent: data and metrics."""

from dataclasses import replace
from functools import partial
from typing import Any

from bench.contracts import Array
from bench.data.generated import true_distribution
from bench.protocol import requests
from bench.protocol.outcomes import Outcome, Scores
from bench.protocol.recipes import Job
from bench.protocol.record import Record
from bench.scoring.metrics import score
from bench.scoring.rows import of_the_rows
from bench.worker import datasets as data
from bench.worker import describing as plugins
from bench.worker.plugins.requirements import find_requirements
from bench.worker.recording import outcome_of, record_of
from bench.worker.session import Session


def answer(session: Session, request: requests.Request[Any]) -> object:
    match request:
        case requests.DescribeHome():
            return request.answered(plugins.describe_home())
        case requests.FindRequirements():
            return request.answered(find_requirements(request.plugin))
        case requests.DescribeMetric():
            return request.answered(plugins.describe_metric(session, request.plugin))
        case requests.ListMembers():
            return request.answered(data.list_members(session, request))
        case requests.TrySplits():
            return request.answered(data.try_splits(session, request))
        case requests.Prepare():
            return request.answered(data.prepared_data(session, request.job))
        case requests.Rescore():
            fits = ((job, Record.unpacked(record)) for job, record in request.fits)
            return request.answered([_scores(session, *fit) for fit in fits])
        case requests.Score():
            return request.answered(_outcome(session, request))
    raise TypeError(f"a worker cannot answer {type(request).__name__}")


def _outcome(session: Session, request: requests.Score) -> Outcome:
    job, draw = request.job, data.draw_for(session, request.job)
    record = record_of(draw, request.answers, job)
    scores = _scores(session, job, record, request.spent)
    return replace(outcome_of(draw, request.answers, record, job), scores=scores)


def _scores(session: Session, job: Job, record: Record, spent: float = 0) -> Scores:
    """The rows are drawn again only for a metric that needs more of them than the targets."""
    metrics = {plugin.name: session.load(plugin) for plugin in job.metrics}
    session.begin("being scored", "seconds", spent=spent)

    def give(need: str) -> Array | None:
        draw = data.draw_for(session, job)
        return of_the_rows(need, draw, partial(data.truth_of, draw))

    truth = None
    if job.floor and not job.data.table:
        draw = data.draw_for(session, job)
        truth = true_distribution(draw.generator, draw.raw.X_test) if draw.generator else None
    return score(record, metrics, give, truth)
