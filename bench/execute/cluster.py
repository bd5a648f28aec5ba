"""Cells on a Dask cluster: one lane for each of its workers, however they come and go."""

import os
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

from bench import machine
from bench.contracts import InputError
from bench.execute.dispatch import LaneLost
from bench.jobs import Job, Plugin, Record

try:
    from distributed import Client, KilledWorker

    from bench.execute import remote
except ModuleNotFoundError:
    raise InputError("--scheduler needs Dask; try `pip install distributed`") from None

_CONNECT_SECONDS = 10
_REFRESH_SECONDS = 1


class ClusterLane:
    def __init__(self, client: Any, address: str, base: Path, code: Sequence[str]) -> None:
        self.name, self.lost = os.urandom(8).hex(), False
        self._client, self._address = client, address
        self._base: str | None = str(base)
        self._code = code
        self._sent: set[str] = set()

    def run(self, job: Job) -> Record:
        try:
            record = self._submit(job)
        except (KilledWorker, CancelledError, OSError) as error:
            self.lost = True
            raise LaneLost(f"the Dask worker {self._address} was lost ({error})") from None
        if record is None:
            self.lost = True
            raise LaneLost(f"the Dask worker {self._address} was lost")
        return record

    def abandon(self) -> None:
        self.lost = True

    def _submit(self, job: Job) -> Record | None:
        # Each file travels to each worker once, so that none needs a shared disk.
        unsent = {*self._code, job.source.table} - self._sent - {""}
        files: Any = {path: Path(path).read_bytes() for path in unsent}
        if files:
            [files] = self._client.scatter([files], workers=[self._address], hash=False)
        future = self._client.submit(
            remote.run_cell, self.name, self._base, job, files, workers=[self._address], pure=False
        )
        self._base, self._sent = None, self._sent | unsent
        # A task that is tied to a dead worker waits for ever; the pool notices, and sets `lost`.
        while not self.lost:
            with suppress(TimeoutError):
                record: Record | None = future.result(timeout=0.5)
                return record
            self._client.run(remote.renew, self.name, workers=[self._address], on_error="ignore")
        future.cancel()
        return None


class ClusterPool:
    def __init__(self, address: str, plugins: Mapping[Plugin, Record], base: Path) -> None:
        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler: cannot reach {address}: {error}") from None
        self._address, self._base = address, base
        self._code = _unpackaged_code(plugins, base)
        self._lanes: dict[str, ClusterLane] = {}
        self._refreshed = 0.0

    def hardware(self) -> set[str]:
        if not self._workers():
            print(f"Waiting for a worker to join {self._address}", file=sys.stderr)
            self._client.wait_for_workers(1)
        try:
            return set(self._client.run(machine.hardware).values())
        except ModuleNotFoundError:
            raise InputError("--scheduler: install ard-bench where the workers run") from None

    def lanes(self) -> Sequence[ClusterLane]:
        if time.monotonic() - self._refreshed >= _REFRESH_SECONDS:
            self._refresh()
        return [lane for lane in self._lanes.values() if not lane.lost]

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                names = [lane.name for lane in self._lanes.values()]
                self._client.run(remote.leave, *names, on_error="ignore")
        self._client.close()

    def _refresh(self) -> None:
        present = self._workers()
        for address in self._lanes.keys() - present:
            self._lanes.pop(address).abandon()
        for address in present:
            if address not in self._lanes or self._lanes[address].lost:
                self._lanes[address] = ClusterLane(self._client, address, self._base, self._code)
        self._refreshed = time.monotonic()

    def _workers(self) -> set[str]:
        if self._client.status != "running":
            raise OSError(f"the scheduler at {self._address} has gone")
        return set(self._client.nthreads())


def _unpackaged_code(plugins: Mapping[Plugin, Record], base: Path) -> list[str]:
    """The source files beside the suite or a plugin's file, which no worker has installed."""
    return [
        path
        for plugin, description in plugins.items()
        for path in description["stamps"]
        if path.endswith(".py")
        and Path(path).is_file()
        and not plugin.provider
        and Path(path).is_relative_to(Path(plugin.file).parent if plugin.file else base)
    ]
