"""Cells on this machine."""

from collections.abc import Sequence
from pathlib import Path

from bench import machine
from bench.execute.process import Worker
from bench.jobs import Job, Record


class LocalLane:
    """Runs one cell at a time. BLAS fixes its threads as it loads, so each count has a worker."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._workers: dict[int, Worker] = {}
        self._abandoned = False

    def worker(self, threads: int) -> Worker:
        if threads not in self._workers:
            self._workers[threads] = Worker(threads, self._folder)
            if self._abandoned:
                self._workers[threads].abandon()
        return self._workers[threads]

    def run(self, job: Job) -> Record:
        record = self.worker(job.threads).call("bench.measure.cell:measure", (job,), job.limits)
        return {**record, "host": machine.host(), "hardware": machine.hardware()}

    def abandon(self) -> None:
        self._abandoned = True
        for worker in list(self._workers.values()):
            worker.abandon()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()


class LocalPool:
    """A fixed number of lanes, the first of which is already warm from describing the plugins."""

    def __init__(self, first: LocalLane, jobs: int, folder: Path) -> None:
        self._lanes = [first, *(LocalLane(folder) for _ in range(jobs - 1))]

    def hardware(self) -> set[str]:
        return {machine.hardware()}

    def lanes(self) -> Sequence[LocalLane]:
        return self._lanes

    def close(self) -> None:
        for lane in self._lanes:
            lane.abandon()
        for lane in self._lanes:
            lane.close()
