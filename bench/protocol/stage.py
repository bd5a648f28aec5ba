"""What a worker is doing now. It notes that in a shared file, where the supervisor looks if a reply
is slow to come or never comes. A message for each stage would wake it several times a cell."""

import os
import pickle
from dataclasses import dataclass
from typing import Literal, TypeAlias

LimitName: TypeAlias = Literal["seconds", "setup_seconds", "reading_seconds"]
_MOST_BYTES = 4096


@dataclass(frozen=True)
class Stage:
    doing: str
    limit: LimitName
    since: float
    """When the clock of that limit started, by `time.monotonic`, which processes share."""
    spent: float = 0
    """Of that limit, before then."""
    pid: int | None = None
    resident_mb: float = 0
    """The memory that the worker held then."""


def post(descriptor: int, stage: Stage) -> None:
    os.pwrite(descriptor, pickle.dumps(tuple(vars(stage).values()), protocol=5), 0)


def last_posted(descriptor: int) -> Stage | None:
    """None before the first, and while one is being written."""
    first, second = (os.pread(descriptor, _MOST_BYTES, 0) for _ in range(2))
    return Stage(*pickle.loads(first)) if first and first == second else None
