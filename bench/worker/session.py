"""What a worker keeps between requests, and how it says what it is doing."""

import gc
import os
import threading
import time
from dataclasses import replace
from typing import Any, TypeVar

from bench.protocol.outcomes import PluginError
from bench.protocol.recipes import Code, Plugin
from bench.protocol.requests import Request
from bench.protocol.stage import LimitName, Stage, post
from bench.worker.bag import Bag
from bench.worker.memory import Meter
from bench.worker.plugins.fingerprint import fingerprint, measuring_fingerprint
from bench.worker.plugins.loading import load

R = TypeVar("R")


class Session:
    def __init__(self, stages: int) -> None:
        """`stages` is the descriptor of the file in which it says what it is doing."""
        self.meter = Meter()
        self.overgrown = False
        """What plugins keep from cell to cell has grown beyond a cell's own limit."""
        self.kept: Bag | None = None
        """A model that it was told to hold on to."""
        self._stages = stages
        self._loaded: set[Plugin] = set()
        self.settle()

    def begin(
        self, doing: str, limit: LimitName, resident_mb: float | None = None, spent: float = 0
    ) -> None:
        """Say what comes next, and restart the clock and the count of memory under `limit`."""
        resident_mb = resident_mb or self.meter.resident_mb()
        self._stage = Stage(doing, limit, time.monotonic(), spent, os.getpid(), resident_mb)
        post(self._stages, self._stage)

    def go_on(self, doing: str) -> None:
        """Say what comes next, under the same limit."""
        post(self._stages, replace(self._stage, doing=doing))

    def load(self, plugin: Plugin) -> Any:
        if plugin not in self._loaded:
            self.begin(f"importing {plugin.name}", "setup_seconds")
            gc.disable()  # until it has settled: imports make no garbage
            try:
                load(plugin)
                self.verify(plugin)
            finally:
                self.settle()
            self._loaded.add(plugin)
        return load(plugin)

    def verify(self, plugin: Plugin) -> None:
        if plugin.code:
            require_same(f"the code of {plugin.name}", plugin.code, fingerprint(plugin).code)

    def verify_measuring_code(self, planned: Code) -> None:
        require_same("ard-bench", planned, measuring_fingerprint().code)

    def settle(self) -> None:
        """Take what exists now as permanent.

        Garbage is collected before every fit, and to walk all the libraries' objects each time
        would take far longer than a small cell.
        """
        gc.collect()
        gc.freeze()
        gc.enable()
        self._threads, self.settled_mb = threading.active_count(), self.meter.resident_mb()

    def is_spoilt(self) -> bool:
        """Whether something left behind could disturb the next cell."""
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return self.overgrown or threading.active_count() > self._threads
        return True


class Task(Request[R]):
    """A request that brings its own code, so that a worker need not know the layers above it."""

    def perform(self, session: Session) -> R:
        raise NotImplementedError


def require_same(what: str, planned: Code, found: Code) -> None:
    """By sources and versions. Builds differ between platforms, as do some dependencies."""
    if found.sources != planned.sources:
        raise PluginError(
            f"{what} differs from what the run was planned with: it has changed since, "
            "or this machine has another release"
        )
    here = dict(found.libraries)
    for name, version in planned.libraries:
        if here.get(name, version) != version:
            raise PluginError(
                f"{name} is {here[name]} here, and the run was planned with {version}"
            )
