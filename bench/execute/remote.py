"""What runs inside a Dask worker: it drives the same kind of lane that a local run does."""

import shutil
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from distributed import get_worker

from bench.execute.lane import Lane
from bench.protocol.outcomes import CellResult
from bench.protocol.recipes import Job, Plugin
from bench.support.files import write_bytes

LEASE_SECONDS = 10


class _LeasedLane:
    """One run's lane here. It ends unless renewed, since a killed supervisor cannot say so."""

    def __init__(self, base: str) -> None:
        self.renewed = time.monotonic()
        self._root = Path(tempfile.mkdtemp(dir=get_worker().local_directory))
        self.mirror(base).mkdir(parents=True, exist_ok=True)
        self._lane, self._busy = Lane(self.mirror(base)), threading.Lock()

    def mirror(self, path: str) -> Path:
        """Where this machine keeps its copy of one of the supervisor's files."""
        return self._root / path.lstrip("/")

    def run(self, job: Job) -> CellResult:
        def here(plugin: Plugin) -> Plugin:
            return replace(plugin, file=plugin.file and str(self.mirror(plugin.file)))

        model = job.model
        table = job.data.table and str(self.mirror(job.data.table))
        job = replace(
            job,
            data=replace(job.data, plugin=here(job.data.plugin), table=table),
            model=replace(
                model,
                plugin=here(model.plugin),
                tune_metric=model.tune_metric and here(model.tune_metric),
            ),
            metrics=tuple(map(here, job.metrics)),
        )
        with self._busy:
            return self._lane.run(job)

    def close(self) -> None:
        self._lane.abandon()
        with self._busy:
            self._lane.close()
        shutil.rmtree(self._root, ignore_errors=True)

    def expire(self, name: str) -> None:
        while name in _lanes and time.monotonic() - self.renewed < LEASE_SECONDS:
            time.sleep(0.5)
        release(name)


_lanes: dict[str, _LeasedLane] = {}


@dataclass(frozen=True)
class RemoteCell:
    """One cell for a run's lane here, with the supervisor's files that it has not yet been sent."""

    lane_name: str
    base: str
    is_first: bool
    job: Job
    files: Mapping[str, bytes]

    def run(self) -> CellResult | None:
        """None means that the lane has ended."""
        if self.is_first:
            _lanes[self.lane_name] = opened = _LeasedLane(self.base)
            threading.Thread(target=opened.expire, args=(self.lane_name,), daemon=True).start()
        if (lane := _lanes.get(self.lane_name)) is None:
            return None
        for path, content in self.files.items():
            write_bytes(lane.mirror(path), content)
        result = lane.run(self.job)
        return result if self.lane_name in _lanes else None


def renew(name: str) -> None:
    if lane := _lanes.get(name):
        lane.renewed = time.monotonic()


def release(name: str) -> None:
    if lane := _lanes.pop(name, None):
        lane.close()
