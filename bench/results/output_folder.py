"""Choosing a run's folder without harming what is already there."""

import fcntl
import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from bench.contracts import InputError
from bench.results.info import INFO_FILE, RunInfo, read_info
from bench.support.files import UNFINISHED_SUFFIX


def unfinished_run(folder: Path, identity: str, store: Path | None = None) -> RunInfo | None:
    """The run to continue in `folder`, or None if it is free. Anything else is refused."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise InputError(f"--out: {folder} is a file")
    if (folder / INFO_FILE).exists():
        info = read_info(folder)
        if info.finished:
            raise InputError(f"--out: {folder} holds a finished run; name another folder")
        if info.identity != identity:
            raise InputError(f"--out: {folder} holds an unfinished run of another suite")
        return info
    store = store and store.resolve()
    for entry in folder.resolve().iterdir():
        is_store = store and entry.parent == store.parent and entry.name.startswith(store.name)
        if not (is_store or entry.match(f"{INFO_FILE}*{UNFINISHED_SUFFIX}")):
            raise InputError(f"--out: {folder} holds other files; name a new or an empty folder")
    return None


def new_folder(suite: str, started: datetime) -> Path:
    for attempt in itertools.count(1):
        name = f"{started:%Y-%m-%dT%H-%M-%SZ}" + (f"-{attempt}" if attempt > 1 else "")
        folder = Path("results", suite, name)
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            if not folder.is_dir():
                raise
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other runs. The lock ends with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"--out: another run is writing to {folder}") from None
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(descriptor)


@contextmanager
def whole_or_not_at_all(folder: Path, identity: str) -> Iterator[None]:
    """Hold the folder as a run does. If anything goes wrong, take away all that was added."""
    unfinished_run(folder, identity)
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    with locked(folder):
        unfinished_run(folder, identity)  # another may have written to it meanwhile
        before = set(folder.iterdir())
        try:
            yield
        except BaseException:
            for entry in set(folder.iterdir()) - before:
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
            with suppress(OSError):
                for each in made:
                    each.rmdir()
            raise
