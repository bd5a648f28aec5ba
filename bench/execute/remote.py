"""What runs inside a Dask worker: it drives the same worker process that a local run does."""

import shutil
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

from distributed import get_worker

from bench.execute.local import LocalLane
from bench.jobs import Job, Plugin, Record

LEASE_SECONDS = 10


class _Guest:
    """One run's lane here. It ends unless renewed, since a killed supervisor cannot say so."""

    def __init__(self, base: str) -> None:
        self.renewed = time.monotonic()
        self._root = Path(tempfile.mkdtemp(dir=get_worker().local_directory))
        self.mirror(base).mkdir(parents=True, exist_ok=True)
        self._lane, self._busy = LocalLane(self.mirror(base)), threading.Lock()

    def mirror(self, path: str) -> Path:
        """Where this machine keeps its copy of one of the supervisor's files."""
        return self._root / path.lstrip("/")

    def run(self, job: Job) -> Record:
        def here(plugin: Plugin) -> Plugin:
            return replace(plugin, file=plugin.file and str(self.mirror(plugin.file)))

        table = job.source.table and str(self.mirror(job.source.table))
        job = replace(
            job,
            source=replace(job.source, plugin=here(job.source.plugin), table=table),
            entrant=replace(job.entrant, plugin=here(job.entrant.plugin)),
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
        while name in _guests and time.monotonic() - self.renewed < LEASE_SECONDS:
            time.sleep(0.5)
        leave(name)


_guests: dict[str, _Guest] = {}


def run_cell(name: str, base: str | None, job: Job, files: dict[str, bytes]) -> Record | None:
    """`base` comes with a lane's first cell. None means that the lane has ended."""
    if base is not None:
        _guests[name] = _Guest(base)
        threading.Thread(target=_guests[name].expire, args=(name,), daemon=True).start()
    if (guest := _guests.get(name)) is None:
        return None
    renew(name)
    for path, content in files.items():
        guest.mirror(path).parent.mkdir(parents=True, exist_ok=True)
        guest.mirror(path).write_bytes(content)
    record = guest.run(job)
    return record if name in _guests else None


def renew(name: str) -> None:
    if guest := _guests.get(name):
        guest.renewed = time.monotonic()


def leave(*names: str) -> None:
    for name in names:
        if guest := _guests.pop(name, None):
            guest.close()
