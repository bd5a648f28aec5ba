"""The steps of a cell: prepare the data, fit in the regressor's environment, and score."""

from dataclasses import replace
from typing import Protocol, TypeVar

from bench.protocol.arrays import PreparedData
from bench.protocol.details import Details
from bench.protocol.outcomes import CellResult, Failure
from bench.protocol.recipes import HOME, Environment, Job
from bench.protocol.requests import Fit, Measured, Prepare, Request, Score

R = TypeVar("R")


class Ask(Protocol):
    """Has a request answered: by the same process, or by a worker in that environment."""

    def __call__(self, request: Request[R], environment: Environment, /) -> R | Failure: ...


class Steps:
    def __init__(self) -> None:
        self._prepared: tuple[Job, PreparedData] | None = None

    def prepare(self, job: Job, ask: Ask) -> PreparedData | Failure:
        """Once for all the regressors, which take turns on each draw."""
        if self._prepared is None or not _same_draw(job, self._prepared[0]):
            self._prepared = None
            if isinstance(data := ask(Prepare(job), HOME), Failure):
                return data
            self._prepared = job, data
        return self._prepared[1]

    def fit(self, job: Job, ask: Ask) -> Measured | Failure:
        if isinstance(data := self.prepare(job, ask), Failure):
            return data
        return ask(Fit(job, data), job.model.environment)

    def measure(self, job: Job, ask: Ask) -> CellResult | Failure:
        if isinstance(measured := self.fit(job, ask), Failure):
            return measured
        outcome = ask(Score(job, measured.answers, measured.cost.seconds), HOME)
        if isinstance(outcome, Failure):
            return outcome
        if measured.samples:
            details = replace(outcome.details or Details(), samples=measured.samples)
            outcome = replace(outcome, details=details)
        return CellResult(**vars(measured.cost), **vars(outcome))


def _same_draw(job: Job, other: Job) -> bool:
    same_rows = job.repeat == other.repeat and job.data.is_same(other.data)
    return (
        same_rows
        and job.threads == other.threads
        and job.extras == other.extras
        and job.model.inputs == other.model.inputs
    )
