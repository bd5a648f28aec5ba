"""Running uv: away from any project's settings, and with the indexes in a safe order."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

from bench.execute.pip_settings import read_pip_settings
from bench.execute.wheelhouse import Wheelhouse
from bench.support.files import write_text

_PUBLIC_PACKAGE = "cloudpickle"
"""An index that has it passes on the public one's packages."""
_DEFAULT_INDEX = ("UV_DEFAULT_INDEX", "UV_INDEX_URL")
_EXTRA_INDEXES = ("UV_INDEX", "UV_EXTRA_INDEX_URL")
_WITHHELD = (
    *("UV_OVERRIDE", "UV_EXCLUDE", "UV_PROJECT", "UV_WORKING_DIR", "UV_WORKING_DIRECTORY"),
    *_DEFAULT_INDEX,
    *_EXTRA_INDEXES,
)


class Installer:
    """A failure is a `CalledProcessError`, or a `ValueError` if pip's settings are the cause."""

    def __init__(self, folder: Path, scratch: Path, downloads: Path, locks: Sequence[int]) -> None:
        """For the environment in `folder`. uv holds the `locks` too, in case it outlives us."""
        self._folder, self._scratch, self._locks = folder, scratch, locks
        self._pip = read_pip_settings()
        kept = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
        self._variables = {**self._pip.access, **kept, "UV_CACHE_DIR": str(downloads)}
        # uv takes settings from the nearest project, so it is given one that has none.
        write_text(scratch / "pyproject.toml", "[tool.uv.workspace]\n")

    def create(self, python: str) -> None:
        self._uv("venv", "--no-project", f"--python={python}", str(self._folder))

    def install(self, requires: Sequence[str], pins: Sequence[str], *options: str) -> None:
        # As constraints too, which no `override-dependencies` in the user's settings can lift.
        write_text(self._scratch / "pins.txt", "\n".join([*requires, *pins]))
        options += (f"--python={self._folder}", "--compile-bytecode", "--constraints=pins.txt")
        indexes = self._indexes([*map(Requirement, requires)])
        self._uv("pip", "install", *options, "--", *requires, variables=indexes)

    def _indexes(self, wanted: Sequence[Requirement]) -> dict[str, str]:
        """uv asks for a name only until an index has it, so the private ones must come first."""
        pip = self._pip
        on_disk = [url for url in pip.extra_indexes if url.startswith("file:")]
        house = Wheelhouse(on_disk, pip.find_links, pip.access.get("SSL_CERT_FILE"))
        private = house.private(wanted)
        extra = [url for url in pip.extra_indexes if url not in on_disk]
        default = _listed(_DEFAULT_INDEX)[:1]
        others = filter(None, (*_listed(_EXTRA_INDEXES), pip.index, *extra, *default))
        is_public = {url: self._is_public(url) for url in others}
        order = [house.write_index(private, self._scratch / "private")]
        order += sorted(is_public, key=is_public.__getitem__)
        if not (pip.replaces_the_default or default):
            return {"UV_INDEX": " ".join(order)}
        if not any(is_public.values()):
            order.append(house.write_index(house.names - private, self._scratch / "public"))
        return {"UV_INDEX": " ".join(order[:-1]), "UV_DEFAULT_INDEX": order[-1]}

    def _is_public(self, index: str) -> bool:
        options = (f"--python={self._folder}", "--dry-run", "--no-deps")
        alone = {"UV_DEFAULT_INDEX": index, "UV_FIND_LINKS": ""}
        try:
            self._uv("pip", "install", *options, _PUBLIC_PACKAGE, variables=alone)
        except subprocess.CalledProcessError:
            return False  # so one that is out of reach comes early, and stops the build
        return True

    def _uv(self, *words: str, variables: Mapping[str, str] = {}) -> None:
        subprocess.run(
            [find_uv_bin(), "--quiet", *words],
            cwd=self._scratch,
            env={name: value for name, value in {**self._variables, **variables}.items() if value},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            pass_fds=self._locks,
            check=True,
        )


def _listed(variables: Sequence[str]) -> list[str]:
    return [url for name in variables for url in os.environ.get(name, "").split()]
