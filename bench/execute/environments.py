"""Finding an entrant's own environment in the user's cache folder, or building it there once."""

import csv
import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import platformdirs
from packaging.specifiers import SpecifierSet
from pydantic import BaseModel

from bench.protocol.recipes import HOME, OWN_ENVIRONMENT_MARK, Environment, Versions
from bench.support.digests import digest
from bench.support.files import write_text
from bench.worker.plugins.libraries import canonical

CACHE_VARIABLE = "ARD_BENCH_CACHE"
# The variable may name a folder that holds the user's own files, so ours are told by their names.
PREFIX = "ard-bench-"
DOWNLOADS = f"{PREFIX}downloads"
BUILDING_LOCK = f"{PREFIX}building.lock"
"""Every build shares it, and cleaning takes it for itself."""

_WORKER_NEEDS = ("numpy", "cloudpickle>=3", "psutil", "pydantic>=2.7", "threadpoolctl>=3")
_WORKER_PYTHON = ">=3.11"
_INTERPRETER = "bin/python"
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


class Record(BaseModel):
    """What a finished build leaves in its folder."""

    purpose: str
    installation: Installation
    state: str
    """A digest that changes if the record or the folder is damaged."""


def cache_folder() -> Path:
    return (_root() / "environments").resolve()


def links_folder() -> Path:
    return _root() / "links"


def spell(environment: Environment) -> str:
    python = environment.python or environment.requires_python
    return ", ".join([*([f"Python {python}"] if python else []), *environment.requires])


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
    except subprocess.CalledProcessError as error:
        raise InstallError(error.stderr.strip()) from None
    except ValueError as error:
        raise InstallError(str(error)) from None
    except OSError as error:
        raise InstallError(f"{error}. {CACHE_VARIABLE} can name another cache folder") from None


def read_record(folder: Path) -> Record | None:
    with suppress(OSError, ValueError):
        return Record.model_validate_json((folder / OWN_ENVIRONMENT_MARK).read_bytes())
    return None


@contextmanager
def locked(file: Path, operation: int) -> Iterator[int]:
    """Yields its descriptor. Whoever holds it alone may delete the file."""
    while True:
        with file.open("a+") as lock:
            fcntl.flock(lock, operation)
            if file.exists() and os.path.samestat(file.stat(), os.fstat(lock.fileno())):
                yield lock.fileno()
                return


def _root() -> Path:
    return Path(
        os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("ard-bench")
    ).resolve()


def _install(environment: Environment) -> Installation:
    folder = _folder_for(environment)
    if (found := _open(folder)) is None:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (
            locked(folder.with_name(BUILDING_LOCK), fcntl.LOCK_SH) as shared,
            locked(folder.with_suffix(".lock"), fcntl.LOCK_EX) as own,
        ):
            found = _open(folder) or _build(environment, folder, (shared, own))
    # What `requires` installs comes before the plugin's source here, or a release that is pinned
    # beside its own checkout would run the checkout.
    search_path = [_borrowed(["bench"]), *found.search_path, _borrowed(environment.borrows)]
    return replace(found, search_path=search_path)


def _folder_for(environment: Environment) -> Path:
    """One for each set of requirements, and a second if that one was resolved otherwise."""
    python = (environment.python or sys.version, environment.requires_python)
    wanted = (sorted(environment.requires), python, _WORKER_NEEDS, *environment.archives)
    folder = cache_folder() / f"{PREFIX}{digest(wanted)}"
    versions = dict(record.installation.versions) if (record := read_record(folder)) else {}
    if all(versions.get(name, version) == version for name, version in environment.resolved):
        return folder
    return folder.with_name(f"{PREFIX}{digest(wanted, environment.resolved)}")


def _open(folder: Path) -> Installation | None:
    if (record := read_record(folder)) and record.state == _state(folder, record.installation):
        return record.installation
    return None


def _state(folder: Path, installation: Installation) -> str:
    """By the size of each file that was installed. Those that a library adds later do not count."""
    files = [f"{folder}/{_INTERPRETER}", f"{folder}/pyvenv.cfg", *_listed_sizes(folder)]
    return digest(str(folder), repr(installation), [*map(_size, files)])


def _listed_sizes(folder: Path) -> dict[str, int]:
    """By path, as the packages themselves give them."""
    sizes = {}
    for listing in sorted(folder.glob("lib/*/site-packages/*.dist-info/RECORD")):
        with suppress(OSError, ValueError, csv.Error):
            site, rows = listing.parents[1], csv.reader(listing.read_text("utf-8").splitlines())
            for name, _, size in filter(None, rows):
                if not name.endswith(".pyc"):
                    sizes[f"{site}/{name}"] = int(size or 0)
    return sizes


def _size(file: str) -> int:
    try:
        return os.stat(file).st_size  # noqa: PTH116 (there may be tens of thousands)
    except (OSError, ValueError):
        return -1


def _build(environment: Environment, folder: Path, locks: Sequence[int]) -> Installation:
    from bench.execute.installer import Installer  # most runs build nothing, and need no urllib

    is_repair = (folder / OWN_ENVIRONMENT_MARK).exists()
    doing = "Building a damaged environment again" if is_repair else "Building an environment, once"
    print(f"{doing}: {spell(environment)}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    requires = [*environment.requires, *_WORKER_NEEDS]
    pins = [f"{name}=={version}" for name, version in environment.resolved if name != "python"]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            installer = Installer(folder, Path(scratch), folder.with_name(DOWNLOADS), locks)
            installer.create(environment.python or _default_python(environment))
            _check_python(environment, _python(folder, "--version").split()[1])
            installer.install(requires, pins)
            # Installed files are hard links to the downloads, so damage may have reached both.
            if any(_size(file) < size for file, size in _listed_sizes(folder).items()):
                installer.install(requires, pins, "--reinstall", "--no-cache")
        built = _inventory(folder)
        record = Record(purpose=spell(environment), installation=built, state=_state(folder, built))
        write_text(folder / OWN_ENVIRONMENT_MARK, record.model_dump_json())
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return built


def _default_python(environment: Environment) -> str:
    allowed = environment.requires_python
    return f"{allowed},{_WORKER_PYTHON}" if allowed else sys.executable


def _check_python(environment: Environment, release: str) -> None:
    needs = {"a worker": _WORKER_PYTHON, "its `requires-python`": environment.requires_python}
    for who, allowed in needs.items():
        if not SpecifierSet(allowed).contains(release.rstrip("+"), prereleases=True):
            raise InstallError(f"{who} needs Python {allowed}, not {release}")


def _inventory(folder: Path) -> Installation:
    versions, search_path = json.loads(_python(folder, "-c", _INVENTORY))
    named = ((canonical(name), version) for name, version in versions.items())
    return Installation(str(folder / _INTERPRETER), search_path, tuple(sorted(named)))


def _python(folder: Path, *words: str) -> str:
    command = [str(folder / _INTERPRETER), "-I", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _borrowed(packages: Sequence[str]) -> str:
    """A folder of links to these top-level packages, which shows none of the others beside them."""
    specs = filter(None, map(find_spec, packages))
    places = (next(iter(s.submodule_search_locations or [str(s.origin)])) for s in specs)
    targets = sorted(str(Path(place).absolute()) for place in places)
    folder = links_folder() / digest(targets)
    folder.mkdir(parents=True, exist_ok=True)
    for target in map(Path, targets):
        with suppress(FileExistsError):
            (folder / target.name).symlink_to(target)
    return str(folder)
