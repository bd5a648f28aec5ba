"""Importing a plugin."""

import functools
import importlib
import importlib.util
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.contracts import InputError
from bench.protocol.outcomes import PluginError
from bench.protocol.recipes import Params, Plugin
from bench.support.digests import digest
from bench.support.messages import unknown

file_modules: dict[str, ModuleType] = {}
"""Those loaded from a plugin's file, by the names made up for them."""


def keywords(params: Params) -> dict[str, Any]:
    """TOML has no null, so suites spell it "None"."""
    return {name: None if value == "None" else value for name, value in params.items()}


def load(plugin: Plugin) -> Any:
    """The class, function or object that a plugin names."""
    enter_folder(plugin)
    return _load(plugin)


def enter_folder(plugin: Plugin) -> None:
    """From now on, the modules beside a plugin's file can be imported."""
    if plugin.file:
        _neighbours.enter(str(Path(plugin.file).parent))


@contextmanager
def importable_from(folder: Path) -> Iterator[None]:
    """For a process that is no worker, and so lacks the suite's folder on its path."""
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def modules_from_files() -> list[ModuleType]:
    """Those of plugins' files, and those that the last one imported from beside it."""
    return [*file_modules.values(), *(sys.modules[name] for name in _neighbours.imported())]


def is_instance(target: object) -> bool:
    """Whether a regressor plugin is an estimator object, and not a class or a factory."""
    return hasattr(target, "fit") and not isinstance(target, type)


@functools.cache
def _load(plugin: Plugin) -> Any:
    if plugin.pickled:
        return pickle.loads(plugin.pickled)
    found: Any = module_of(plugin)
    for name in filter(None, plugin.attribute.split(".")):
        if not hasattr(found, name):
            public = (choice for choice in dir(found) if not choice.startswith("_"))
            problem = f"in {plugin.file or plugin.module}, {unknown('name', name, public)}"
            raise PluginError(problem) if plugin.provider else InputError(problem)
        found = getattr(found, name)
    return found


def module_of(plugin: Plugin) -> ModuleType:
    if plugin.file:
        return _import_file(plugin.file)
    try:
        return importlib.import_module(plugin.module)
    except ModuleNotFoundError as error:
        if not f"{plugin.module}.".startswith(f"{error.name}."):
            raise
        if plugin.provider:
            raise ImportError(f"{plugin.provider} registers a module that it lacks") from error
        raise InputError(
            f"there is no module {error.name!r}; install it, or check the spelling"
        ) from None


def _import_file(file: str) -> ModuleType:
    # A name of its own, since two files may both be called model.py, or one may be random.py.
    name = f"bench_file_{digest(file)[:12]}"
    if name not in file_modules:
        # Bytecode is checked to the second only, so it would hide a quick edit.
        sys.dont_write_bytecode = True
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
        file_modules[name] = sys.modules[name]
    return file_modules[name]


class _Neighbours:
    """Lets a file import the modules beside it, though another folder has some of those names."""

    def __init__(self) -> None:
        self._folder = ""
        self._before: set[str] = set()
        self._put_away: dict[str, dict[str, ModuleType]] = {}

    def enter(self, folder: str) -> None:
        if folder == self._folder:
            return
        if self._folder:
            sys.path[:] = [place for place in sys.path if place != self._folder]
            self._put_away[self._folder] = {name: sys.modules.pop(name) for name in self.imported()}
        self._folder, self._before = folder, set(sys.modules)
        sys.path.insert(0, folder)
        sys.modules.update(self._put_away.get(folder, {}))

    def imported(self) -> list[str]:
        return [name for name in sys.modules.keys() - self._before if self._is_local(name)]

    def _is_local(self, name: str) -> bool:
        top = name.partition(".")[0]
        spec = getattr(sys.modules.get(top), "__spec__", None)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        return any(
            place in (f"{self._folder}/{top}.py", f"{self._folder}/{top}") for place in places
        )


_neighbours = _Neighbours()
