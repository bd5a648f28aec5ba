"""Building an entrant's own environment with uv, once, in the user's cache folder."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import platformdirs
from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from bench.protocol.recipes import HOME, OWN_ENVIRONMENT_MARK, Environment, Versions
from bench.support.digests import digest
from bench.support.files import write_text

CACHE_VARIABLE = "ARD_BENCH_CACHE"
_WORKER_NEEDS = ("numpy", "cloudpickle>=3", "psutil", "pydantic>=2.7", "threadpoolctl>=3")
_OLDEST_PYTHON = Version("3.11")
_INVENTORY = """
import importlib.metadata, json, platform, sys
versions = {each.name: each.version for each in importlib.metadata.distributions()}
print(json.dumps([versions | {"python": platform.python_version()}, sys.path]))
"""


class InstallError(Exception):
    """Its message is the installer's own."""


@dataclass(frozen=True)
class Installation:
    """An `Environment` as it exists on this machine."""

    interpreter: str
    search_path: Sequence[str]
    versions: Versions = ()


def cache_folder() -> Path:
    folder = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("ard-bench")
    return Path(folder).resolve()


def spell(environment: Environment) -> str:
    python = [f"Python {environment.python}"] if environment.python else []
    return ", ".join([*python, *environment.requires])


def installed_in(environment: Environment) -> Path | None:
    """Equal for those that come to the same packages. None for ard-bench's own."""
    return None if environment == HOME else _folder_for(environment)


def is_installed(environment: Environment) -> bool:
    return environment == HOME or _open(_folder_for(environment)) is not None


def install(environment: Environment) -> Installation:
    """Find it, or else build it. A run that is building the same one is waited for."""
    if environment == HOME:
        return Installation(sys.executable, sys.path)
    try:
        return _install(environment)
    except OSError as error:
        raise InstallError(f"{error}. {CACHE_VARIABLE} can name another cache folder") from None


def _install(environment: Environment) -> Installation:
    folder = _folder_for(environment)
    if (found := _open(folder)) is None:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            found = _open(folder) or _build(environment, folder, lock)
    # What `requires` installs comes before the plugin's source here, or a release that is pinned
    # beside its own checkout would run the checkout.
    search_path = [_borrowed(["bench"]), *found.search_path, _borrowed(environment.borrows)]
    return replace(found, search_path=search_path)


def _folder_for(environment: Environment) -> Path:
    """One for each set of requirements, and a second if that one was resolved otherwise."""
    python = environment.python or sys.version
    wanted = (sorted(environment.requires), python, _WORKER_NEEDS, *environment.archives)
    folder = cache_folder() / "environments" / digest(wanted)
    versions = dict(found.versions) if (found := _open(folder)) else {}
    if all(versions.get(name, version) == version for name, version in environment.resolved):
        return folder
    return folder.with_name(digest(wanted, environment.resolved))


def _open(folder: Path) -> Installation | None:
    interpreter = folder / "bin" / "python"  # a link, which breaks if that Python is removed
    if not (interpreter.exists() and (folder / OWN_ENVIRONMENT_MARK).exists()):
        return None
    versions, search_path = json.loads((folder / OWN_ENVIRONMENT_MARK).read_bytes())
    named = ((str(canonicalize_name(name)), version) for name, version in versions.items())
    return Installation(str(interpreter), search_path, tuple(sorted(named)))


def _build(environment: Environment, folder: Path, lock: IO[str]) -> Installation:
    def run(*command: str | Path) -> str:
        # From the cache folder, so that no project's own uv settings apply. The installer holds
        # the lock too, in case it outlives this process.
        done = subprocess.run(
            command,
            cwd=folder.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            pass_fds=[lock.fileno()],
            check=False,
        )
        if done.returncode:
            raise InstallError(done.stderr.strip())
        return done.stdout

    print(f"Building an environment, once: {spell(environment)}", file=sys.stderr)
    uv, interpreter, pins = find_uv_bin(), folder / "bin" / "python", folder / "pins.txt"
    shutil.rmtree(folder, ignore_errors=True)
    try:
        python = f"--python={environment.python or sys.executable}"
        run(uv, "venv", "--quiet", "--no-project", python, folder)
        release = run(interpreter, "-I", "--version").split()[1]
        if Version(release) < _OLDEST_PYTHON:
            raise InstallError(f"a worker needs Python {_OLDEST_PYTHON} or newer, not {release}")
        pinned = [f"{name}=={v}\n" for name, v in environment.resolved if name != "python"]
        write_text(pins, "".join(pinned))
        options = (f"--python={interpreter}", "--compile-bytecode", "--constraints", pins.as_uri())
        run(uv, "pip", "install", "--quiet", *options, "--", *environment.requires, *_WORKER_NEEDS)
        write_text(folder / OWN_ENVIRONMENT_MARK, run(interpreter, "-I", "-c", _INVENTORY))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    built = _open(folder)
    assert built is not None
    return built


def _borrowed(packages: Sequence[str]) -> str:
    """A folder of links to these top-level packages, which shows none of the others beside them."""
    specs = filter(None, map(find_spec, packages))
    places = sorted(next(iter(s.submodule_search_locations or [str(s.origin)])) for s in specs)
    folder = cache_folder() / "links" / digest(places)
    folder.mkdir(parents=True, exist_ok=True)
    for place in map(Path, places):
        try:
            (folder / place.name).symlink_to(place.absolute())
        except FileExistsError:
            continue
    return str(folder)
