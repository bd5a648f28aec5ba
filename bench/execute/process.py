"""A warm worker process, as the supervisor sees it: requests go in, under limits."""

import json
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench.jobs import Limits, Record

_POLL_SECONDS = 0.02
_CHILD_POLL_SECONDS = 0.25  # finding children means reading the whole process table
_LOG_BYTES = 8000  # from each end of the output
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


def search_path(folder: Path) -> list[str]:
    """Where workers look for modules: where this process does, then in `folder`, then here."""
    entries = (str(Path(entry).absolute()) for entry in (*sys.path, str(folder), "."))
    return list(dict.fromkeys(entries))


class _Log:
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


@dataclass
class _Watch:
    """What a request is doing, and what it is allowed."""

    stage: str
    allowed: float
    limit_name: str
    since: float
    baseline_mb: float | None = None
    children_seen: float = 0.0


class Worker:
    """Starts at its first request, and again after any request that ended it."""

    def __init__(self, threads: int, folder: Path) -> None:
        """Relative paths start from `folder`."""
        self.threads, self.folder = threads, folder
        self._environment = {
            **os.environ,
            **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
            "PYTHONPATH": os.pathsep.join(search_path(folder)),
            "PYTHONUNBUFFERED": "1",
            "PYTHONHASHSEED": "0",
            "MPLBACKEND": "agg",
            # glibc raises these as a process frees large blocks, which would let one cell change
            # the next one's time and memory. They start where it would leave them.
            "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
            "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
        }
        self._guardian: subprocess.Popen[bytes] | None = None
        self._lifeline: int | None = None
        self._lifeline_lock = threading.Lock()
        self._abandoned = False
        self._pid = 0

    def call(self, request: str, arguments: tuple[object, ...], limits: Limits) -> Record:
        """Call `module:function` there, with the worker's `Session` and then `arguments`.

        Returns its answer, or a record of how it failed, with its output under `log`.
        """
        if self._guardian is None:
            self._start()
        log = _Log()
        with suppress(BrokenPipeError):  # the guardian's report will say why
            pickle.dump((request, arguments), self._requests)
            self._requests.flush()
        record = self._await_answer(log, limits)
        if record.pop("retire", False):
            self._stop(log)
        else:
            self._read_output(log)
        if text := str(log):
            record["log"] = text
        return record

    def abandon(self) -> None:
        """End the process for good. Safe from any thread; a waiting `call` returns."""
        self._abandoned = True
        self._cut_lifeline()

    def close(self) -> None:
        if self._guardian is not None:
            self._stop(_Log())

    def _start(self) -> None:
        (their_requests, requests), (self._replies, their_replies) = os.pipe(), os.pipe()
        (their_lifeline, self._lifeline), (self._output, their_output) = os.pipe(), os.pipe()
        theirs = (their_requests, their_replies, their_lifeline)
        self._guardian = subprocess.Popen(
            [sys.executable, "-P", "-m", "bench.execute.guardian", *map(str, theirs)],
            stdin=subprocess.DEVNULL,
            stdout=their_output,
            stderr=their_output,
            pass_fds=theirs,
            env=self._environment,
            cwd=self.folder,
            start_new_session=True,
        )
        for descriptor in (*theirs, their_output):
            os.close(descriptor)
        os.set_blocking(self._output, False)
        self._requests = os.fdopen(requests, "wb")
        self._poller = select.poll()
        self._poller.register(self._replies, select.POLLIN)
        self._poller.register(self._output, select.POLLIN)
        if self._abandoned:
            self._cut_lifeline()

    def _await_answer(self, log: _Log, limits: Limits) -> Record:
        checked = time.monotonic()
        watch = _Watch("starting", limits.setup_seconds, "setup_seconds", checked)
        unread = bytearray()
        while True:
            ready = dict(self._poller.poll(_POLL_SECONDS * 1000))
            if self._output in ready:
                self._read_output(log)
            if self._replies in ready:
                # Without a word from the guardian, it was itself killed.
                chunk = os.read(self._replies, 1 << 16) or b'\n{"died": -9}\n'
                unread += chunk
                if b"\n" in chunk:
                    *lines, unread = unread.split(b"\n")
                    for line in lines:
                        if answer := self._hear(line, watch, limits):
                            return answer
            elif (now := time.monotonic()) - checked >= _POLL_SECONDS:
                checked = now
                if breach := self._breach(watch, limits, now):
                    return {**breach, "retire": True}

    def _hear(self, line: bytearray, watch: _Watch, limits: Limits) -> Record | None:
        try:
            message = json.loads(line)
        except ValueError:  # the half line of a worker that died while writing
            return None
        if "died" in message:
            reason = f"{_death(message['died'])} while {watch.stage}"
            return {"status": "crashed", "reason": reason, "retire": True}
        if "stage" not in message:
            return dict(message)
        watch.stage = message["stage"]
        if "limit" in message:
            self._pid = message["pid"]
            watch.limit_name, watch.baseline_mb = message["limit"], message["resident_mb"]
            watch.allowed, watch.since = getattr(limits, watch.limit_name), time.monotonic()
        return None

    def _breach(self, watch: _Watch, limits: Limits, now: float) -> Record | None:
        if now - watch.since > watch.allowed:
            reason = f"still {watch.stage} after {watch.allowed:g} s (limits.{watch.limit_name})"
            # Slow set-up says nothing of `seconds`, so the store must not hold it against the cell.
            given = watch.allowed if watch.limit_name == "seconds" else 0
            return {"status": "timeout", "reason": reason, "seconds": given}
        if (
            watch.baseline_mb is not None
            and self._resident_mb(watch, now) - watch.baseline_mb > limits.memory_mb
        ):
            reason = f"passed {limits.memory_mb:g} MB (limits.memory_mb) while {watch.stage}"
            return {"status": "memory", "reason": reason, "memory_mb": limits.memory_mb}
        return None

    def _resident_mb(self, watch: _Watch, now: float) -> float:
        import psutil

        resident = 0
        with suppress(psutil.Error):
            process = psutil.Process(self._pid)
            resident = process.memory_info().rss
            if now - max(watch.since, watch.children_seen) >= _CHILD_POLL_SECONDS:
                watch.children_seen = now
                # A forked child shares the worker's pages; count only its own.
                resident += sum(c.memory_full_info().uss for c in process.children(recursive=True))
        return resident / 1e6

    def _read_output(self, log: _Log) -> None:
        with suppress(BlockingIOError):
            log.add(os.read(self._output, 1 << 20))

    def _cut_lifeline(self) -> None:
        with self._lifeline_lock:
            if self._lifeline is not None:
                os.close(self._lifeline)
                self._lifeline = None

    def _stop(self, log: _Log) -> None:
        assert self._guardian is not None
        self._cut_lifeline()
        with suppress(BrokenPipeError):
            self._requests.close()
        os.close(self._replies)
        self._guardian.send_signal(signal.SIGCONT)  # in case a plugin stopped its parent
        self._guardian.wait()
        self._guardian = None
        self._read_output(log)
        os.close(self._output)


def _death(code: int) -> str:
    if code >= 0:
        return f"the worker exited with status {code}"
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    return f"the worker was killed by {name} ({signal.strsignal(-code)})"
