"""A place on this machine where one cell runs at a time, and the steps of a cell."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from bench.execute.environments import InstallError, install, spell
from bench.execute.process import Worker
from bench.execute.watch import Log
from bench.protocol.arrays import PreparedData
from bench.protocol.details import Details
from bench.protocol.outcomes import CellResult, Failure
from bench.protocol.recipes import HOME, Environment, Job, Limits
from bench.protocol.requests import Fit, MakeFolds, Measured, Prepare, Request, Score
from bench.support import machine
from bench.support.messages import counted

R = TypeVar("R")


class Lane:
    """It has a worker for each environment and, as BLAS fixes them on loading, count of threads."""

    def __init__(self, folder: Path) -> None:
        """Relative paths start from `folder`."""
        self.folder = folder
        self._workers: dict[tuple[Environment, int], Worker | Failure] = {}
        self._prepared: tuple[Job, PreparedData] | None = None
        self._abandoned = False

    def worker(self, environment: Environment, threads: int) -> Worker | Failure:
        """An environment that cannot be built is tried only once."""
        if (key := (replace(environment, resolved=()), threads)) not in self._workers:
            try:
                self._workers[key] = worker = Worker(install(environment), threads, self.folder)
            except InstallError as error:
                reason = f"{spell(environment)} cannot be installed: {' '.join(str(error).split())}"
                self._workers[key] = Failure("error", reason[:1000], log=str(error))
            else:
                if self._abandoned:
                    worker.abandon()
        return self._workers[key]

    def ask(
        self,
        request: Request[R],
        limits: Limits,
        environment: Environment = HOME,
        threads: int = 1,
        log: Log | None = None,
        spent: float = 0,
    ) -> R | Failure:
        worker = self.worker(environment, threads)
        return worker if isinstance(worker, Failure) else worker.ask(request, limits, log, spent)

    def run(self, job: Job) -> CellResult:
        if isinstance(result := self._measure(job), Failure):
            result = CellResult.of_failure(result, job.limits)
        return replace(result, host=machine.host(), hardware=machine.hardware())

    def prepare(self, job: Job, log: Log) -> PreparedData | Failure:
        """Once for all the regressors, which take turns on each draw."""
        if self._prepared is None or not _same_draw(job, self._prepared[0]):
            self._prepared = None
            data = self.ask(Prepare(job), job.limits, HOME, job.threads, log)
            if isinstance(data, Failure):
                return data
            self._prepared = job, data
        return self._prepared[1]

    def fit(self, job: Job, log: Log, keep: bool = False) -> Measured | Failure:
        if isinstance(data := self.prepare(job, log), Failure):
            return data
        folds = (
            self.ask(MakeFolds(job), job.limits, HOME, job.threads, log) if job.model.tune else ()
        )
        if isinstance(folds, Failure):
            return folds
        request = Fit(job, data, folds, keep)
        return self.ask(request, job.limits, job.model.environment, job.threads, log)

    def abandon(self) -> None:
        """Make a waiting `run` end soon. Safe from any thread."""
        self._abandoned = True
        for worker in self._started():
            worker.abandon()

    def close(self) -> None:
        self._prepared = None
        for worker in self._started():
            worker.close()

    def _started(self) -> list[Worker]:
        return [worker for worker in list(self._workers.values()) if isinstance(worker, Worker)]

    def _measure(self, job: Job) -> CellResult | Failure:
        if job.threads > machine.cores():
            cores = counted(machine.cores(), "core")
            return Failure(
                "skipped", f"{job.threads} threads were asked for, and there are {cores}"
            )
        log = Log()
        if isinstance(measured := self.fit(job, log), Failure):
            return measured
        request, spent = Score(job, measured.answers), measured.cost.seconds
        scores = self.ask(request, job.limits, HOME, job.threads, log, spent)
        if isinstance(scores, Failure):
            return scores
        if measured.samples:
            details = replace(scores.details or Details(), samples=measured.samples)
            scores = replace(scores, details=details)
        return CellResult(**vars(measured.cost), **vars(scores), log=str(log))


def _same_draw(job: Job, other: Job) -> bool:
    same_rows = job.repeat == other.repeat and job.data.is_same(other.data)
    return same_rows and (job.threads, job.metrics) == (other.threads, other.metrics)
