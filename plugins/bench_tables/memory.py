"""Refusing at once a file that would exhaust the machine while it was being read."""

from __future__ import annotations

from pathlib import Path

import psutil

from bench.contracts import InputError

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    free = int(psutil.virtual_memory().available)
    try:
        return min(free, int(CONTAINER_LIMIT.read_text()))
    except (OSError, ValueError):  # no container, or one without a limit
        return free


def require_memory(path: Path, needed: float) -> None:
    if needed > (available := available_bytes()):
        raise InputError(
            f"{path} needs about {needed / 1e9:.3g} GB of memory to read, and "
            f"{available / 1e9:.3g} GB is free. Save a sample of its rows and use that."
        )
