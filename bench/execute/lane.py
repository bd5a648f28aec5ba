"""A place on this machine where one cell runs at a time."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from bench.execute.environments import InstallError, install, installed_in, spell
from bench.execute.process import Worker
from bench.execute.watch import Log
from bench.protocol.outcomes import CellResult, Failure
from bench.protocol.recipes import HOME, Environment, Job, Limits
from bench.protocol.requests import Measure, Request
from bench.protocol.steps import Ask, Steps
from bench.support import machine
from bench.support.messages import counted

R = TypeVar("R")


class Lane:
    """Keeps a worker for each environment and thread count: BLAS fixes its threads on import."""

    def __init__(self, folder: Path, local_code: bool = True) -> None:
        """Relative paths start from `folder`. With `local_code`, modules there can be imported."""
        self.folder, self.local_code = folder, local_code
        self._workers: dict[Hashable, Worker | Failure] = {}
        self._steps = Steps()
        self._deferred: deque[Callable[[], object]] = deque()
        self._abandoned = False

    def worker(self, environment: Environment, threads: int) -> Worker | Failure:
        """An environment that cannot be built is tried only once."""
        if (key := (installed_in(environment), environment.borrows, threads)) not in self._workers:
            try:
                worker = Worker(
                    install(environment), threads, self.folder, self.local_code, self.catch_up
                )
            except InstallError as error:
                reason = f"{spell(environment)} cannot be installed: {' '.join(str(error).split())}"
                self._workers[key] = Failure("error", reason[:1000], log=str(error))
            else:
                self._workers[key] = worker
                if self._abandoned:
                    worker.abandon()
        return self._workers[key]

    def ask(
        self,
        request: Request[R],
        environment: Environment,
        limits: Limits,
        threads: int = 1,
        log: Log | None = None,
    ) -> R | Failure:
        worker = self.worker(environment, threads)
        return worker if isinstance(worker, Failure) else worker.ask(request, limits, log)

    def run(self, job: Job) -> CellResult:
        if isinstance(result := self._measure(job, log := Log()), Failure):
            result = CellResult.of_failure(result, job.limits)
        output = result.log or str(log)
        return replace(result, log=output, host=machine.host(), hardware=machine.hardware())

    def defer(self, work: Callable[[], object]) -> None:
        """Do it once a worker has its next request, so that the worker need not wait for it."""
        self._deferred.append(work)

    def catch_up(self) -> None:
        while self._deferred:
            self._deferred.popleft()()

    def abandon(self) -> None:
        """Make a waiting `run` end soon. Safe from any thread."""
        self._abandoned = True
        for worker in self._started():
            worker.abandon()

    def close(self) -> None:
        for worker in self._started():
            worker.close()

    def _started(self) -> list[Worker]:
        return [worker for worker in list(self._workers.values()) if isinstance(worker, Worker)]

    def _measure(self, job: Job, log: Log) -> CellResult | Failure:
        if job.threads > machine.cores():
            cores = counted(machine.cores(), "core")
            reason = f"{job.threads} threads were asked for, and there are {cores}"
            return Failure("skipped", reason)
        ask: Ask = partial(self.ask, limits=job.limits, threads=job.threads, log=log)
        if job.model.environment == HOME:  # one worker takes every step, and no array need travel
            return ask(Measure(job), HOME)
        return self._steps.measure(job, ask)
