"""What code a plugin is made of: its source files, and the libraries that they import.

Imports are followed in the source text. `sys.modules` would miss one that is made inside `fit`,
and would depend on which other plugins the worker had loaded.
"""

import ast
import importlib.util
import itertools
import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from bench.protocol.recipes import Code, Plugin
from bench.support.digests import digest, digest_bytes
from bench.support.files import stamp
from bench.worker.plugins import libraries, loading
from bench.worker.plugins.libraries import Library

MEASURING_CODE = (
    *("worker/**/*.py", "protocol/*.py", "execute/lane.py", "execute/process.py"),
    *("data/*.py", "relevance/*.py", "scoring/*.py", "analysis/groups.py"),
    *("contracts.py", "support/digests.py", "support/seeds.py"),
)
"""All of ard-bench that a cell's result depends on, as patterns within its package."""

_SCORING_ONLY = (
    "scoring/",
    "worker/serve_home.py",
    "worker/describing.py",
    "worker/model/checks.py",
)
"""Those of them that decide no fit."""

OWN_FILE = "<file>"


@dataclass
class Fingerprint:
    sources: dict[str, str] = field(default_factory=dict)
    """A digest for each module, by a name that is the same on every machine."""
    compiled: set[str] = field(default_factory=set)
    """Those of `sources` that are extension modules."""
    imported: set[str] = field(default_factory=set)
    """The libraries that the sources import."""
    libraries: dict[str, Library] = field(default_factory=dict)
    """Those, and all that they require."""
    stamps: dict[str, str] = field(default_factory=dict)
    """While these files are unchanged, so is the fingerprint."""

    @cached_property
    def code(self) -> Code:
        versions = {name: library.version for name, library in self.libraries.items()}
        versions["python"] = platform.python_version()
        builds = {name: (lib.version, lib.build) for name, lib in self.libraries.items()}
        portable = {name: own for name, own in self.sources.items() if name not in self.compiled}
        return Code(digest(self.sources, builds), digest(portable), tuple(sorted(versions.items())))

    def add_source(self, name: str, path: Path) -> bytes:
        self.watch(path)
        content = path.read_bytes()
        self.sources[name] = digest_bytes(content)
        return content

    def add_library(self, name: str) -> None:
        library = libraries.installed().get(name)
        if library and name not in self.libraries:
            self.libraries[name] = library
            self.watch(library.folder / "METADATA")
            self.watch(library.folder / "RECORD")
            for required in library.requires:
                self.add_library(required)

    def watch(self, path: Path) -> None:
        # By its real path, since another environment sees a plugin's source through a link.
        self.stamps[str(path.resolve())] = stamp(path)


@cache
def measuring_fingerprint() -> Fingerprint:
    found, package = Fingerprint(), Path(__file__).parents[2]
    for pattern in MEASURING_CODE:
        if not (paths := list(package.glob(pattern))):
            raise FileNotFoundError(f"ard-bench has no {pattern}, which should be measuring code")
        for path in paths:
            found.add_source(path.relative_to(package).as_posix(), path)
    found.add_library("scipy")
    # Installing anything changes these folders, and may satisfy an optional import.
    for site in {library.folder.parent for library in libraries.installed().values()}:
        found.watch(site)
    return found


def fitting_digest() -> str:
    """Of what ard-bench's own code does to a fit, so that rewording it makes no cell run again."""
    package, names = Path(__file__).parents[2], sorted(measuring_fingerprint().sources)
    paths = (package / name for name in names if not name.startswith(_SCORING_ONLY))
    # The loader reads the bytecode that importing has left, which is far quicker than parsing.
    codes = (SourceFileLoader(path.stem, str(path)).get_code(path.stem) for path in paths)
    return digest(*map(_without_words, codes))


def _without_words(part: object) -> object:
    """Compiled code, less its line numbers, and any text with a space: docstrings and messages."""
    if isinstance(part, CodeType):
        names = part.co_names, part.co_varnames
        return [part.co_code.hex(), names, _without_words(part.co_consts)]
    if isinstance(part, tuple):
        return list(map(_without_words, part))
    if isinstance(part, frozenset):
        return sorted(map(repr, part))
    return None if isinstance(part, str) and " " in part else repr(part)


def fingerprint(plugin: Plugin) -> Fingerprint:
    """By its source, and by what loading it has revealed."""
    target = loading.load(plugin)
    if plugin.pickled:
        return static_fingerprint(plugin, [getattr(target, "__module__", "")])
    bases = {base.__module__ for base in getattr(target, "__mro__", ())}
    return static_fingerprint(plugin, bases | _bound_modules(loading.module_of(plugin)))


def static_fingerprint(plugin: Plugin, further_modules: Iterable[str] = ()) -> Fingerprint:
    """By its source alone, none of which is run."""
    found, pending, seen = Fingerprint(), [plugin.module, *further_modules], set()
    if plugin.file:
        pending += _imports(found.add_source(OWN_FILE, Path(plugin.file)), package="")
    while pending:
        name = pending.pop()
        if name and name not in seen:
            seen.add(name)
            pending += _visit(name, found, libraries.canonical(plugin.provider))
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
    if top in ("bench", "__main__") or top in loading.file_modules or libraries.is_standard(top):
        return []
    # The plugin's own package is read file by file, so that a new release reruns only what changed.
    if owners := [owner for owner in libraries.owners(top) if owner != provider]:
        found.imported.update(owners)
        for owner in owners:
            found.add_library(owner)
        return []
    spec, parent = libraries.find_spec(name), name.rpartition(".")[0]
    if spec is None or not spec.has_location or not (origin := Path(spec.origin or "")).is_file():
        # It may be written later, and then the plugin is no longer the same.
        above = libraries.find_spec(parent) if parent else None
        places = ((above and above.submodule_search_locations) or ()) if parent else sys.path
        for place, ending in itertools.product(places, (".py", "/__init__.py")):
            found.watch(Path(place, name.rpartition(".")[2] + ending))
        return [parent]
    content = found.add_source(name, origin)
    if origin.suffix != ".py":
        found.compiled.add(name)
        return [parent]
    return [parent, *_imports(content, spec.parent or "")]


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
