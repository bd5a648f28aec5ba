"""Cells on a Dask cluster: one lane for each of its workers, however they come and go."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, KilledWorker

from bench.contracts import InputError
from bench.execute import remote
from bench.execute.pools import LaneLost
from bench.protocol.outcomes import CellResult
from bench.protocol.recipes import Job
from bench.support import machine

_CONNECT_SECONDS = 10
_REFRESH_SECONDS = 1
_LEAVING_SECONDS = 3


class ClusterLane:
    """Stands for a `Lane` inside one Dask worker, and keeps its lease there, busy or idle."""

    def __init__(self, client: Any, address: str, base: Path, sources: Sequence[str]) -> None:
        self._client, self._address, self._base, self._sources = client, address, base, sources
        self._name, self._sent = os.urandom(8).hex(), set[str]()
        self._task: Any = None
        self.ended = threading.Event()
        # A thread for each lane, since a call to a dead worker waits half a minute to fail.
        self.lease = threading.Thread(target=self._keep_lease, daemon=True)
        self.lease.start()

    def run(self, job: Job) -> CellResult:
        result = None
        # Losing the scheduler is no loss of this worker, so it does not count against the cell.
        with _while_connected(self._client), suppress(KilledWorker, CancelledError, OSError):
            result = self._submit(job)
        if result is None:
            self.abandon()
            raise LaneLost(f"the Dask worker {self._address} was lost")
        return result

    def defer(self, work: Callable[[], object]) -> None:
        work()  # beside a trip to the cluster, it costs nothing

    def catch_up(self) -> None:
        pass

    def abandon(self) -> None:
        self.ended.set()
        # A task that is tied to a dead worker waits for ever; the pool notices, and ends the lane.
        if self._task is not None:
            with suppress(Exception):  # without a scheduler, it is cancelled already
                self._task.cancel()

    def _submit(self, job: Job) -> CellResult | None:
        # Each file travels to each worker once, so that none needs a shared disk.
        unsent = {*self._sources, job.data.table} - self._sent - {""}
        files = {path: Path(path).read_bytes() for path in unsent}
        cell = remote.RemoteCell(self._name, str(self._base), self._task is None, job, files)
        self._task = self._client.submit(cell.run, workers=[self._address], pure=False)
        self._sent |= unsent
        # No timeout: it would cancel the result's transfer, which Dask shares between the lanes.
        return None if self.ended.is_set() else self._task.result()

    def _keep_lease(self) -> None:
        while not self.ended.wait(remote.LEASE_SECONDS / 5):
            self._call_there(remote.renew)
        self._call_there(remote.release)

    def _call_there(self, function: Any) -> None:
        with suppress(Exception):  # the worker or the scheduler has gone, as the pool will see
            self._client.run(function, self._name, workers=[self._address], on_error="ignore")


class ClusterPool:
    def __init__(self, address: str, base: Path, sources: Sequence[str]) -> None:
        """`sources` are the files of plugins that no worker has installed."""
        self._client = _connect(address)
        self._address, self._base, self._sources = address, base, sources
        self._lanes: dict[str, ClusterLane] = {}
        self._refreshed, self._is_waiting = 0.0, False
        self._open = ExitStack()
        # Dask logs a traceback for a lost scheduler, of which `_while_connected` tells in a line.
        log = logging.getLogger("distributed.client")
        log.addFilter(self._is_connected)
        self._open.callback(log.removeFilter, self._is_connected)
        # It logs another, as INFO, if a message was on its way just then.
        sending = logging.getLogger("distributed.batched")
        self._open.callback(sending.setLevel, sending.level)
        sending.setLevel(logging.WARNING)
        self._open.callback(self._client.close)
        # Tables go as part of a task: `scatter` fails, or stalls, if its worker leaves meanwhile.
        quiet = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        self._open.enter_context(dask.config.set(quiet))

    def hardware(self) -> set[str]:
        while True:
            answers = {}
            if self.lanes():
                with _while_connected(self._client):
                    answers = self._client.run(machine.hardware, on_error="return")
            if any(isinstance(answer, ImportError) for answer in answers.values()):
                raise InputError("--scheduler: install this ard-bench where the workers run")
            if found := {answer for answer in answers.values() if isinstance(answer, str)}:
                return found
            time.sleep(_REFRESH_SECONDS)

    def lanes(self) -> Sequence[ClusterLane]:
        if time.monotonic() - self._refreshed >= _REFRESH_SECONDS:
            self._refresh()
        return [lane for lane in self._lanes.values() if not lane.ended.is_set()]

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.abandon()
        deadline = time.monotonic() + _LEAVING_SECONDS
        for lane in self._lanes.values():
            lane.lease.join(max(0, deadline - time.monotonic()))
        self._open.close()

    def _is_connected(self, _: logging.LogRecord) -> bool:
        return bool(self._client.status == "running")

    def _refresh(self) -> None:
        with _while_connected(self._client):
            present = set(self._client.nthreads())
        if not present and not self._is_waiting:
            print(f"Waiting for a worker to join {self._address}", file=sys.stderr)
        self._is_waiting = not present
        for address in self._lanes.keys() - present:
            self._lanes.pop(address).abandon()
        for address in present:
            if address not in self._lanes or self._lanes[address].ended.is_set():
                self._lanes[address] = ClusterLane(self._client, address, self._base, self._sources)
        self._refreshed = time.monotonic()


@contextmanager
def _while_connected(client: Any) -> Iterator[None]:
    """Without its scheduler, a call to Dask may wait, or fail in any of several ways."""
    if client.status == "running":
        try:
            yield
        except Exception as error:
            if client.status == "running" and not isinstance(error, OSError):
                raise
        else:
            if client.status == "running":
                return
    raise OSError("the connection to the Dask scheduler was lost")


def _connect(address: str) -> Any:
    if address.startswith("tls://") and not dask.config.get("distributed.comm.tls.ca-file"):
        raise InputError(
            f"--scheduler: {address} needs Dask's TLS settings: distributed.comm.tls.ca-file, "
            "distributed.comm.tls.client.cert and distributed.comm.tls.client.key"
        )
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"--scheduler: cannot reach {address}: {error}") from None
