"""What code a plugin is made of: its source files, and the libraries that they import.

Imports are followed in the source text. `sys.modules` would miss one that is made inside `fit`,
and would depend on which other plugins the worker had loaded.
"""

import ast
import importlib.util
import itertools
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import PathDistribution
from pathlib import Path
from types import ModuleType

from bench.support.digests import digest, digest_bytes, stamp
from bench.jobs import Plugin
from bench.measure.loading import load, module_of

_MEASURING_CODE = ("measure/*.py", "contracts.py", "jobs.py", "digests.py", "analysis/groups.py")


class _Library:
    """An installed distribution."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        name, _, self.version = folder.stem.partition("-")
        self.name = _canonical(name)
        self._distribution = PathDistribution(folder)

    @cached_property
    def files(self) -> str:
        return "\n" + (self._distribution.read_text("RECORD") or "")

    @cached_property
    def content(self) -> str:
        """Tells apart two builds with one version. Scripts and bytecode vary by installation."""
        listed = re.findall(r"^\w[^,\n]*\.(?:py|so),[^,\n]*", self.files, re.M)
        return digest(self._header.partition("\nSummary:")[0], sorted(listed))

    @cached_property
    def requires(self) -> list[str]:
        needed = re.findall(r"^Requires-Dist: *([\w.-]+)(?!.*\bextra\b)", self._header, re.M)
        return [_canonical(name) for name in needed]

    @cached_property
    def _header(self) -> str:
        return (self._distribution.read_text("METADATA") or "").partition("\n\n")[0]


@dataclass
class Fingerprint:
    sources: dict[str, str] = field(default_factory=dict)
    """A digest for each module, by a name that is the same on every machine."""
    libraries: dict[str, _Library] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)
    """While these files are unchanged, so is the fingerprint."""

    @cached_property
    def code(self) -> str:
        libraries = {name: (lib.version, lib.content) for name, lib in self.libraries.items()}
        return digest(self.sources, libraries)

    def add_source(self, name: str, path: Path) -> bytes:
        self.stamps[str(path)] = stamp(str(path))
        content = path.read_bytes()
        self.sources[name] = digest_bytes(content)
        return content

    def add_library(self, name: str) -> None:
        library = _installed().get(name)
        if library and name not in self.libraries:
            self.libraries[name] = library
            for path in (library.folder / "METADATA", library.folder / "RECORD"):
                self.stamps[str(path)] = stamp(str(path))
            for required in library.requires:
                self.add_library(required)


@cache
def measuring_fingerprint() -> Fingerprint:
    found = Fingerprint({"python": platform.python_version()})
    package = Path(__file__).parents[1]
    for path in (path for pattern in _MEASURING_CODE for path in package.glob(pattern)):
        found.add_source(path.relative_to(package).as_posix(), path)
    found.add_library("scipy")
    # Installing anything changes these folders, and may satisfy an optional import.
    sites = {str(library.folder.parent) for library in _installed().values()}
    found.stamps.update({site: stamp(site) for site in sites})
    return found


def fingerprint(plugin: Plugin) -> Fingerprint:
    found, target = Fingerprint(), load(plugin)
    if plugin.pickled:
        names = {getattr(target, "__module__", "")}
    else:
        module = module_of(plugin)
        names = _bound_modules(module) | {
            base.__module__ for base in getattr(target, "__mro__", ())
        }
        if plugin.file:
            names.discard(module.__name__)
            names.update(_imports(found.add_source("<file>", Path(plugin.file)), package=""))
        else:
            names.add(plugin.module)
    pending, seen = list(names), set()
    while pending:
        name = pending.pop()
        if name and name not in seen:
            seen.add(name)
            pending += _visit(name, found, _canonical(plugin.provider))
    return found


@cache
def _bound_modules(module: ModuleType) -> set[str]:
    """Reveals what it imported by a computed name. As first seen, since a fit may bind more.

    A package's own submodules do not count: anyone's import of one binds it there too.
    """
    bound = (value.__name__ for value in vars(module).values() if isinstance(value, ModuleType))
    return {name for name in bound if not name.startswith(f"{module.__name__}.")}


def _visit(name: str, found: Fingerprint, provider: str) -> list[str]:
    """Add one module, and return the modules that it needs."""
    top = name.partition(".")[0]
    if top in ("bench", "__main__") or top.startswith("bench_file_") or _is_standard(top):
        return []
    # The plugin's own package is read file by file, so that a new release reruns only what changed.
    if owners := [owner for owner in _owners(top) if owner != provider]:
        for owner in owners:
            found.add_library(owner)
        return []
    spec, parent = _find(name), name.rpartition(".")[0]
    if spec is None or not spec.has_location or not Path(origin := spec.origin or "").is_file():
        # It may be written later, and then the plugin is no longer the same.
        above = _find(parent) if parent else None
        places = ((above and above.submodule_search_locations) or ()) if parent else sys.path
        for place, ending in itertools.product(places, (".py", "/__init__.py")):
            path = f"{place}/{name.rpartition('.')[2]}{ending}"
            found.stamps[path] = stamp(path)
        return [parent]
    content = found.add_source(name, Path(origin))
    return [parent, *(_imports(content, spec.parent or "") if origin.endswith(".py") else ())]


def _is_standard(top: str) -> bool:
    if top not in sys.stdlib_module_names:
        return False
    spec = _find(top)  # a user's own `statistics.py` may come first
    return not (spec and spec.has_location) or str(spec.origin).startswith(sys.base_prefix)


@cache
def _imports(source: bytes, package: str) -> tuple[str, ...]:
    def names() -> Iterator[str]:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)

    with suppress(SyntaxError, ImportError):  # a module that is named but never imported
        return tuple(names())
    return ()


def _find(name: str) -> ModuleSpec | None:
    """Like `importlib.util.find_spec`, but it runs no package's code."""
    parent, _, child = name.rpartition(".")
    if not parent:
        with suppress(ValueError):
            return importlib.util.find_spec(name)
        return None
    above = _find(parent)
    if not (above and (places := above.submodule_search_locations)):
        return None
    if spec := PathFinder.find_spec(child, list(places)):
        if spec.submodule_search_locations is not None:
            spec.submodule_search_locations = [f"{place}/{child}" for place in places]
        spec.name = name
    return spec


def _owners(top: str) -> list[str]:
    spec = _find(top)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [name for place in places for name in _libraries_holding(Path(place))]


@cache
def _libraries_holding(place: Path) -> list[str]:
    starts = (f"\n{place.name}/", f"\n{place.name},")
    return [
        library.name
        for library in _installed().values()
        if library.folder.parent == place.parent and any(s in library.files for s in starts)
    ]


@cache
def _installed() -> dict[str, _Library]:
    folders = (folder for entry in reversed(sys.path) for folder in Path(entry).glob("*.dist-info"))
    return {library.name: library for library in map(_Library, folders)}


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
