"""Writing a file whole or not at all, and noticing when one has changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

UNFINISHED_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a place to write, which becomes `path` if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # With the process's number, since two runs may save the same table at once.
    unfinished = path.with_name(f"{path.name}.{os.getpid()}{UNFINISHED_SUFFIX}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@contextmanager
def writing_text(path: Path) -> Iterator[TextIO]:
    with (
        replacing(path) as unfinished,
        unfinished.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        yield file


def write_text(path: Path, text: str) -> None:
    with writing_text(path) as file:
        file.write(text)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as unfinished:
        unfinished.write_bytes(content)


def stamp(path: str | Path) -> str:
    """Changes whenever the file does: unlike mtime, ctime cannot be set back."""
    try:
        state = Path(path).stat()
    except OSError:
        return "absent"
    return f"{state.st_ino}:{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}"
