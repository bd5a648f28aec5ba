"""What the supervisor watches while a worker answers: the clock, its memory and its output."""

import time
from contextlib import suppress

import psutil

from bench.protocol.outcomes import Failure
from bench.protocol.recipes import Limits
from bench.protocol.stage import Stage, last_posted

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

    def __init__(self, stages: int, limits: Limits) -> None:
        self._stages, self._limits = stages, limits
        self._asked = self._checked = self._children_seen = time.monotonic()
        self._stage = Stage("starting", "setup_seconds", self._asked)

    def stage(self) -> Stage:
        if (posted := last_posted(self._stages)) and posted.since >= self._asked:
            self._stage = posted
        return self._stage

    def breach(self) -> Failure | None:
        if (now := time.monotonic()) - self._checked < POLL_SECONDS:
            return None
        self._checked, limits, stage = now, self._limits, self.stage()
        if now - stage.since + stage.spent > (allowed := getattr(limits, stage.limit)):
            reason = f"still {stage.doing} after {allowed:g} s (limits.{stage.limit})"
            return Failure("timeout", reason, out_of_seconds=stage.limit == "seconds")
        # Unless it has moved on meanwhile, and its memory belongs to the next stage.
        if stage.pid and self._added_mb(stage, now) > limits.memory_mb and self.stage() == stage:
            reason = f"passed {limits.memory_mb:g} MB (limits.memory_mb) while {stage.doing}"
            return Failure("memory", reason)
        return None

    def _added_mb(self, stage: Stage, now: float) -> float:
        resident = 0
        with suppress(psutil.Error):
            process = psutil.Process(stage.pid)
            resident = process.memory_info().rss
            if now - max(stage.since, self._children_seen) >= _CHILD_POLL_SECONDS:
                self._children_seen = now
                # A forked child shares the worker's pages; count only its own.
                resident += sum(c.memory_full_info().uss for c in process.children(recursive=True))
        return resident / 1e6 - stage.resident_mb
