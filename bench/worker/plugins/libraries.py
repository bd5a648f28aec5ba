"""Where a module would be imported from, and which installed distribution it belongs to."""

import importlib.util
import re
import sys
from contextlib import suppress
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import PathDistribution
from pathlib import Path

from bench.support.digests import digest


class Library:
    """An installed distribution."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        name, _, self.version = folder.stem.partition("-")
        self.name = canonical(name)
        self._distribution = PathDistribution(folder)

    @cached_property
    def files(self) -> str:
        return "\n" + (self._distribution.read_text("RECORD") or "")

    @cached_property
    def build(self) -> str:
        """Tells apart two builds with one version. Scripts and bytecode vary by installation."""
        listed = re.findall(r"^\w[^,\n]*\.(?:py|so),[^,\n]*", self.files, re.M)
        return digest(self._header.partition("\nSummary:")[0], sorted(listed))

    @cached_property
    def requires(self) -> list[str]:
        needed = re.findall(r"^Requires-Dist: *([\w.-]+)(?!.*\bextra\b)", self._header, re.M)
        return [canonical(name) for name in needed]

    @property
    def is_from_an_index(self) -> bool:
        return not (self.folder / "direct_url.json").exists()

    @cached_property
    def _header(self) -> str:
        return (self._distribution.read_text("METADATA") or "").partition("\n\n")[0]


@cache
def installed() -> dict[str, Library]:
    folders = (folder for entry in reversed(sys.path) for folder in Path(entry).glob("*.dist-info"))
    return {library.name: library for library in map(Library, folders)}


def owners(top: str) -> list[str]:
    """The libraries that hold a top-level module. A namespace package may have several."""
    spec = find_spec(top)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [name for place in places for name in _libraries_holding(Path(place))]


def is_standard(top: str) -> bool:
    if top not in sys.stdlib_module_names:
        return False
    spec = find_spec(top)  # a user's own `statistics.py` may come first
    return not (spec and spec.has_location) or str(spec.origin).startswith(sys.base_prefix)


def find_spec(name: str) -> ModuleSpec | None:
    """Like `importlib.util.find_spec`, but it runs no package's code."""
    parent, _, child = name.rpartition(".")
    if not parent:
        with suppress(ValueError):
            return importlib.util.find_spec(name)
        return None
    above = find_spec(parent)
    if not (above and (places := above.submodule_search_locations)):
        return None
    if spec := PathFinder.find_spec(child, list(places)):
        if spec.submodule_search_locations is not None:
            spec.submodule_search_locations = [f"{place}/{child}" for place in places]
        spec.name = name
    return spec


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@cache
def _libraries_holding(place: Path) -> list[str]:
    starts = (f"\n{place.name}/", f"\n{place.name},")
    return [
        library.name
        for library in installed().values()
        if library.folder.parent == place.parent and any(s in library.files for s in starts)
    ]
