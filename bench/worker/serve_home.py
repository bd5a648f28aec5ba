"""The requests that only a worker in ard-bench's own environment is sent: data and metrics."""

from functools import cache, partial
from typing import Any

from bench.protocol import requests
from bench.protocol.outcomes import Scores
from bench.scoring.needs import Needs
from bench.scoring.scores import score
from bench.worker import datasets as data
from bench.worker import describing as plugins
from bench.worker.plugins.requirements import find_requirements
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
        case requests.MakeFolds():
            return request.answered(data.draw_for(session, request.job).folds)
        case requests.Score():
            return request.answered(_score(session, request))
    raise TypeError(f"a worker cannot answer {type(request).__name__}")


def _score(session: Session, request: requests.Score) -> Scores:
    metrics = {plugin.name: session.load(plugin) for plugin in request.job.metrics}
    draw = data.draw_for(session, request.job)
    needs = Needs(draw, request.answers, cache(partial(data.truth_of, draw)))
    session.begin("being scored", "seconds", spent=request.spent)
    return score(needs, metrics, request.job)
