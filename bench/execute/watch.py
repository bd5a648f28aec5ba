"""What the supervisor watches while a worker answers: the clock, its memory and its output."""

import time
from contextlib import suppress

import psutil

from bench.protocol.outcomes import Failure
from bench.protocol.recipes import Limits
from bench.protocol.requests import LimitedStage, LimitName, Stage

POLL_SECONDS = 0.02
_CHILD_POLL_SECONDS = 0.25  # finding children means reading the whole process table
_LOG_BYTES = 8000  # from each end of the output


class Log:
    """The start and the end of some output."""

    def __init__(self) -> None:
        self._head, self._tail, self._size = b"", b"", 0

    def add(self, chunk: bytes) -> None:
        room = _LOG_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-_LOG_BYTES:]
        self._size += len(chunk)

    def __str__(self) -> str:
        dropped = self._size - len(self._head) - len(self._tail)
        gap = f"\n[{dropped:,} bytes left out]\n".encode() if dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")


class Watch:
    """Over one request: what it is doing, and what it is allowed."""

    def __init__(self, limits: Limits, spent: float) -> None:
        self.doing = "starting"
        self._limits, self._spent = limits, spent
        self._limit: LimitName = "setup_seconds"
        self._stage: LimitedStage | None = None
        self._since = self._checked = self._children_seen = time.monotonic()

    def hear(self, stage: Stage) -> None:
        self.doing = stage.doing
        if isinstance(stage, LimitedStage):
            self._stage, self._limit, self._since = stage, stage.limit, time.monotonic()

    def breach(self) -> Failure | None:
        if (now := time.monotonic()) - self._checked < POLL_SECONDS:
            return None
        self._checked, limits = now, self._limits
        allowed, is_the_cells = getattr(limits, self._limit), self._limit == "seconds"
        if now - self._since + (self._spent if is_the_cells else 0) > allowed:
            reason = f"still {self.doing} after {allowed:g} s (limits.{self._limit})"
            return Failure("timeout", reason, out_of_seconds=is_the_cells)
        if self._stage and self._added_mb(self._stage, now) > limits.memory_mb:
            reason = f"passed {limits.memory_mb:g} MB (limits.memory_mb) while {self.doing}"
            return Failure("memory", reason)
        return None

    def _added_mb(self, stage: LimitedStage, now: float) -> float:
        resident = 0
        with suppress(psutil.Error):
            process = psutil.Process(stage.pid)
            resident = process.memory_info().rss
            if now - max(self._since, self._children_seen) >= _CHILD_POLL_SECONDS:
                self._children_seen = now
                # A forked child shares the worker's pages; count only its own.
                resident += sum(c.memory_full_info().uss for c in process.children(recursive=True))
        return resident / 1e6 - stage.resident_mb
