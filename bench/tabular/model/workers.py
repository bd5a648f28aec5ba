"""The processes that hold a model and read tables for it."""

import math
import sys
import threading
from pathlib import Path
from typing import TypeVar

from bench.contracts import InputError
from bench.execute.lane import Lane
from bench.execute.watch import Log
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME, Environment, Limits
from bench.protocol.requests import Request
from bench.support import machine

R = TypeVar("R")


class RegressorError(RuntimeError):
    """The regressor, or the plugin that gives the table, failed in its worker."""


class Workers:
    """A lane that any thread may ask, and whose failures are raised."""

    def __init__(self, label: str, folder: Path, threads: int, local_code: bool) -> None:
        """Relative paths start from `folder`. With `local_code`, modules there can be imported."""
        self.label, self.threads = label, min(threads, machine.cores())
        self.lane = Lane(folder if folder.is_dir() else Path.cwd(), local_code)
        # A suite's limits were set for its cells, which had fewer rows.
        self.limits = Limits(math.inf, math.inf, machine.memory_mb(), math.inf)
        self.lock = threading.RLock()
        """A worker takes one request at a time."""

    def ask(self, request: Request[R], environment: Environment = HOME) -> R:
        if isinstance(answer := self.try_to_ask(request, environment), Failure):
            raise as_error(answer, self.label)
        return answer

    def try_to_ask(self, request: Request[R], environment: Environment = HOME) -> R | Failure:
        with self.lock:
            answer = self.lane.ask(request, environment, self.limits, self.threads, log := Log())
        if not isinstance(answer, Failure):
            print(log, end="", file=sys.stderr)
        return answer

    def close(self) -> None:
        self.lane.close()


def as_error(failure: Failure, who: str) -> Exception:
    if failure.bad_input or failure.status == "skipped":
        return InputError(failure.reason if failure.bad_input else f"{who}: {failure.reason}")
    error = RegressorError(f"{who} failed: {failure.reason}")
    error.add_note(failure.log)
    return error
