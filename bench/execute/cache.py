"""What ard-bench has left in the cache folder, and removing that and nothing else."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.execute import environments
from bench.execute.environments import BUILDING_LOCK, DOWNLOADS, PREFIX
from bench.protocol.recipes import OWN_ENVIRONMENT_MARK
from bench.support.digests import digest

_DIGEST = "[0-9a-f]{32}"


@dataclass(frozen=True)
class Entry:
    purpose: str
    size: int
    """In bytes on disk. A file that several entries share counts for the first."""


def entries() -> list[Entry]:
    """The environments, and then uv's downloads."""
    counted: set[int] = set()
    return [Entry(_purpose(folder), _size(folder, counted)) for folder in _folders()]


def clean() -> None:
    """Refuses while any run is building or using an environment."""
    cache = environments.cache_folder()
    if not (cache.is_dir() or any(_link_folders())):
        return
    cache.mkdir(exist_ok=True)
    try:
        with environments.locked(cache / BUILDING_LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB):
            folders = _folders()
            if _is_any_in_use(folders):
                raise OSError("a run is using an environment, so nothing was removed")
            for folder in (*folders, *_link_folders()):
                shutil.rmtree(folder)
            # A build that failed has left its lock, and no folder.
            locks = (
                p for p in cache.iterdir() if re.fullmatch(rf"{PREFIX}{_DIGEST}\.lock", p.name)
            )
            for lock in (*locks, *(f.with_suffix(".lock") for f in folders), cache / BUILDING_LOCK):
                lock.unlink(missing_ok=True)
    except BlockingIOError:
        raise OSError("a run is building an environment, so nothing was removed") from None


def _folders() -> list[Path]:
    def is_ours(folder: Path) -> bool:
        if re.fullmatch(_DIGEST, folder.name):  # as earlier releases named them
            return (folder / OWN_ENVIRONMENT_MARK).exists()
        return bool(re.fullmatch(f"{PREFIX}{_DIGEST}|{DOWNLOADS}", folder.name))

    found = filter(is_ours, _subfolders(environments.cache_folder()))
    return sorted(found, key=lambda folder: (folder.name == DOWNLOADS, _purpose(folder)))


def _link_folders() -> Iterator[Path]:
    """Each holds only links, and is named by the digest of their targets."""
    for folder in _subfolders(environments.links_folder()):
        links = [path for path in folder.iterdir() if path.name != "__pycache__"]
        if all(link.is_symlink() for link in links) and folder.name == digest(
            sorted(str(link.readlink()) for link in links)
        ):
            yield folder


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if path.is_dir() and not path.is_symlink()]


def _is_any_in_use(folders: list[Path]) -> bool:
    commands = (process.info["cmdline"] for process in psutil.process_iter(["cmdline"]))
    return any(Path(command[0]).parent.parent in folders for command in commands if command)


def _purpose(folder: Path) -> str:
    if folder.name == DOWNLOADS:
        return "uv's downloads"
    record = environments.read_record(folder)
    return record.purpose if record else "unfinished, damaged, or of an earlier release"


def _size(folder: Path, counted: set[int]) -> int:
    size = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(FileNotFoundError):  # a build may be under way
                state = Path(parent, name).lstat()
                size += 0 if state.st_ino in counted else 512 * state.st_blocks
                counted.add(state.st_ino)
    return size
