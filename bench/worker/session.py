"""What a worker keeps between requests, and its line to the supervisor."""

import gc
import json
import os
import threading
from typing import Any, BinaryIO

from bench.jobs import Plugin, Record, Source
from bench.measure.data import Data
from bench.measure.fingerprint import fingerprint, measuring_fingerprint
from bench.measure.loading import Failure, load
from bench.measure.memory import Meter
from bench.measure.seeds import seed_globals

_MISMATCH = (
    "differs from what the run was planned with: it has changed since, "
    "or this machine has other versions"
)


class Session:
    def __init__(self, replies: BinaryIO) -> None:
        self.meter = Meter()
        self.warm: set[Plugin] = set()
        self._replies = replies
        self._loaded: set[Plugin] = set()
        self._data: Data | None = None
        self._drawn: object = None
        self.pools: list[Any] = []
        """The BLAS and OpenMP libraries that the regressors have loaded."""
        self.settle()

    def send(self, message: Record) -> None:
        self._replies.write(json.dumps(message).encode() + b"\n")
        self._replies.flush()

    def begin(self, stage: str, limit: str = "", resident_mb: float | None = None) -> None:
        """Name what comes next. With `limit`, restart the clock and the memory count under it."""
        message: Record = {"stage": stage}
        if limit:
            resident_mb = resident_mb or self.meter.resident_mb()
            message |= {"limit": limit, "resident_mb": resident_mb, "pid": os.getpid()}
        self.send(message)

    def load(self, plugin: Plugin) -> Any:
        if plugin not in self._loaded:
            self.begin(f"importing {plugin.name}", "setup_seconds")
            gc.collect()
            gc.disable()  # imports make many objects and little garbage
            try:
                load(plugin)
                self.verify(plugin)
            finally:
                self.settle()
            self._loaded.add(plugin)
        return load(plugin)

    def verify(self, plugin: Plugin) -> None:
        if plugin.code and fingerprint(plugin).code != plugin.code:
            raise Failure(f"the code of {plugin.name} {_MISMATCH}")

    def verify_measuring_code(self, code: str) -> None:
        if measuring_fingerprint().code != code:
            raise Failure(f"ard-bench, Python, NumPy or SciPy {_MISMATCH}")

    def data(self, source: Source, repeat: int) -> Data:
        """Cells come ordered by their data, so the last draw is the only one worth keeping."""
        wanted = source, repeat, repr(source.params)  # 1, 1.0 and True are equal, but not alike
        if not (self._data and self._drawn == wanted):
            self._data = None
            if not source.table:
                self.load(source.plugin)
            self.begin("preparing data", "setup_seconds")
            seed_globals(source.seed, repeat, "dataset")
            self._data, self._drawn = Data(source, repeat), wanted
        return self._data

    def settle(self) -> None:
        """Take what exists now as permanent, so that collecting a cell's garbage is quick."""
        gc.freeze()
        gc.enable()
        self._threads, self.settled_mb = threading.active_count(), self.meter.resident_mb()

    def is_spoilt(self) -> bool:
        """Whether something left running could disturb the next cell."""
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return threading.active_count() > self._threads
        return True
