"""A warm worker process, as the supervisor sees it: requests go in, under limits."""

import os
import pickle
import select
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from bench.execute.environments import Installation
from bench.execute.watch import POLL_SECONDS, Log, Watch
from bench.protocol import wire
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import Limits
from bench.protocol.requests import Reply, Request
from bench.support import machine

R = TypeVar("R")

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


def search_path(installation: Installation, folder: Path, local_code: bool) -> list[str]:
    """Where a worker looks for modules: in its environment, then in `folder`, then here.

    The last two only for `local_code`. Python and many libraries import a module if it exists, so
    a file there would otherwise run that nobody has asked for.
    """
    local = [folder.resolve(), Path.cwd()]
    entries = [Path(entry).absolute() for entry in installation.search_path]
    entries = [*entries, *local] if local_code else [e for e in entries if e.resolve() not in local]
    return list(dict.fromkeys(map(str, entries)))


class Worker:
    """Starts at its first request, and again after any request that ended it."""

    def __init__(
        self,
        installation: Installation,
        threads: int,
        folder: Path,
        local_code: bool,
        when_sent: Callable[[], None],
    ) -> None:
        """Relative paths start from `folder`. `when_sent` is called after each request has left."""
        self.installation, self._folder, self._when_sent = installation, folder, when_sent
        self._variables = {
            **os.environ,
            **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
            machine.MEMORY_VARIABLE: str(machine.memory_mb()),
            "PYTHONPATH": os.pathsep.join(search_path(installation, folder, local_code)),
            "PYTHONUNBUFFERED": "1",
            "PYTHONHASHSEED": "0",
            "MPLBACKEND": "agg",
            # glibc raises these as a process frees large blocks, which would let one cell change
            # the next one's time and memory. They start where it would leave them.
            "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
            "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
        }
        self._process: _Process | None = None
        self._abandoned = False

    def ask(self, request: Request[R], limits: Limits, log: Log | None = None) -> R | Failure:
        """Its output is added to `log`."""
        log = log or Log()
        if self._process is None:
            self._process = _Process(self.installation.interpreter, self._variables, self._folder)
            if self._abandoned:
                self._process.cut_lifeline()
        reply = Reply(None, spoilt=True)  # should Ctrl-C leave the request unanswered
        try:
            reply = self._process.exchange(request, limits, log, self._when_sent)
        finally:
            if reply.spoilt:
                self.close(log)
        if isinstance(reply.content, Failure):
            return replace(reply.content, log=str(log))
        return cast(R, reply.content)

    def abandon(self) -> None:
        """End the process for good. Safe from any thread; a waiting `ask` returns."""
        self._abandoned = True
        if process := self._process:
            process.cut_lifeline()

    def close(self, log: Log | None = None) -> None:
        if process := self._process:
            self._process = None
            process.stop(log or Log())


class _Process:
    """A guardian with its worker, and the lines to them."""

    def __init__(self, interpreter: str, variables: dict[str, str], folder: Path) -> None:
        self._channel, their_channel = socket.socketpair()
        self._lifeline, their_lifeline = socket.socketpair()
        self._output, their_output = os.pipe()
        self._stages = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts until `stop`)
        theirs = (their_channel.detach(), their_lifeline.detach())
        passed = (*theirs, self._stages.fileno())
        self._guardian = subprocess.Popen(
            [interpreter, "-P", "-m", "bench.worker.guardian", *map(str, passed)],
            stdin=subprocess.DEVNULL,
            stdout=their_output,
            stderr=their_output,
            pass_fds=passed,
            env=variables,
            cwd=folder,
            start_new_session=True,
        )
        for descriptor in (*theirs, their_output):
            os.close(descriptor)
        os.set_blocking(self._output, False)
        self._poller = select.poll()
        for line in (self._channel, self._output):
            self._poller.register(line, select.POLLIN)

    def exchange(
        self, request: object, limits: Limits, log: Log, when_sent: Callable[[], None]
    ) -> Reply:
        watch = Watch(self._stages.fileno(), limits)
        with suppress(ConnectionError):  # a worker that has died is found below
            wire.send(self._channel, request)
        when_sent()
        try:
            while True:
                ready = dict(self._poller.poll(POLL_SECONDS * 1000))
                if self._output in ready:
                    self._read_output(log)
                if self._channel.fileno() in ready:
                    reply = cast(Reply, wire.receive_reply(self._channel))
                    self._read_output(log)
                    return reply
                if breach := watch.breach():
                    return Reply(breach, spoilt=True)
        except ConnectionError:
            reason = f"{self._death()} while {watch.stage().doing}"
            return Reply(Failure("crashed", reason), spoilt=True)
        except pickle.UnpicklingError as error:
            return Reply(Failure("error", f"the worker could not be understood: {error}"), True)

    def cut_lifeline(self) -> None:
        with suppress(OSError):  # it may have been stopped meanwhile
            self._lifeline.shutdown(socket.SHUT_WR)

    def stop(self, log: Log) -> None:
        self._wait_for_the_end()
        self._read_output(log)
        os.close(self._output)
        self._channel.close()
        self._lifeline.close()
        self._stages.close()

    def _wait_for_the_end(self) -> None:
        self.cut_lifeline()
        self._guardian.send_signal(signal.SIGCONT)  # in case a plugin stopped its parent
        self._guardian.wait()

    def _death(self) -> str:
        self._wait_for_the_end()
        # Without a word from the guardian, it has itself been killed, or could not start.
        code = int(self._lifeline.recv(64) or self._guardian.returncode)
        if code >= 0:
            return f"the worker exited with status {code}"
        name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
        return f"the worker was killed by {name} ({signal.strsignal(-code)})"

    def _read_output(self, log: Log) -> None:
        with suppress(BlockingIOError):
            log.add(os.read(self._output, 1 << 20))
