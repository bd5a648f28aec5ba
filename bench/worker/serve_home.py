"""The requests that only a worker in ard-bench's own environment is sent: data and metrics."""

from typing import Any

from bench.protocol import requests
from bench.worker import describing as plugins
from bench.worker.data import describing as data
from bench.worker.data.draw import draw_for
from bench.worker.data.new_rows import read_more_rows, read_new_rows, training_rows
from bench.worker.data.probes import prepared_data
from bench.worker.plugins.requirements import find_requirements
from bench.worker.score.scoring import score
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
        case requests.DescribeData():
            return request.answered(data.describe_data(session, request))
        case requests.TrySplits():
            return request.answered(data.try_splits(session, request))
        case requests.Prepare():
            return request.answered(prepared_data(session, request.job))
        case requests.MakeFolds():
            return request.answered(draw_for(session, request.job).folds)
        case requests.Score():
            return request.answered(score(session, request))
        case requests.PrepareToPredict():
            return request.answered(training_rows(session, request.job))
        case requests.ReadNewRows():
            return request.answered(read_new_rows(session, request))
        case requests.ReadMoreRows():
            return request.answered(read_more_rows(session, request.reading))
    raise TypeError(f"a worker cannot answer {type(request).__name__}")
