"""Refusing at once a file that would exhaust the machine while it was being read."""

from pathlib import Path

from bench.contracts import InputError, free_memory_mb


def require_memory(path: Path, needed_bytes: float) -> None:
    if needed_bytes > (free := free_memory_mb() * 1e6):
        raise InputError(
            f"{path} needs about {needed_bytes / 1e9:.3g} GB of memory to read, and "
            f"{free / 1e9:.3g} GB is free. Save a sample of its rows and use that."
        )
