"""Importing a plugin, and turning what can go wrong into a cell's status."""

import functools
import importlib
import importlib.util
import pickle
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.contracts import InputError
from bench.support.digests import digest
from bench.jobs import Params, Plugin, Record
from bench.support.messages import unknown


class Failure(Exception):
    """Ends a cell for a reason that needs no traceback."""

    def __init__(self, reason: str, status: str = "error") -> None:
        super().__init__(reason)
        self.status = status


def failure_record(error: BaseException) -> Record:
    if isinstance(error, Failure):
        return {"status": error.status, "reason": str(error)}
    if isinstance(error, InputError):
        return {"status": "error", "reason": str(error), "bad_input": True}
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        hint = f"needs {error.name}, which is not installed; try `pip install {error.name}`"
        return {"status": "skipped", "reason": hint}
    traceback.print_exception(error)
    if isinstance(error, SystemExit):
        return {"status": "error", "reason": f"called sys.exit({error.code!r})"}
    status = "memory" if isinstance(error, MemoryError) else "error"
    return {"status": status, "reason": one_line(error)}


def one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}"[:500].split()).removesuffix(":")


def keywords(params: Params) -> Params:
    """TOML has no null, so suites spell it "None"."""
    return {name: None if value == "None" else value for name, value in params.items()}


def load(plugin: Plugin) -> Any:
    """The class, function or object that a plugin names."""
    if plugin.file:
        _neighbours.enter(str(Path(plugin.file).parent))
    return _load(plugin)


@functools.cache
def _load(plugin: Plugin) -> Any:
    if plugin.pickled:
        return pickle.loads(plugin.pickled)
    found: Any = module_of(plugin)
    for name in filter(None, plugin.attribute.split(".")):
        if not hasattr(found, name):
            public = (choice for choice in dir(found) if not choice.startswith("_"))
            problem = f"in {plugin.file or plugin.module}, {unknown('name', name, public)}"
            raise Failure(problem) if plugin.provider else InputError(problem)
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
    if name not in sys.modules:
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
    return sys.modules[name]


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
            sys.path.remove(self._folder)
            own = [name for name in sys.modules.keys() - self._before if self._is_local(name)]
            self._put_away[self._folder] = {name: sys.modules.pop(name) for name in own}
        self._folder, self._before = folder, set(sys.modules)
        sys.path.insert(0, folder)
        sys.modules.update(self._put_away.get(folder, {}))

    def _is_local(self, name: str) -> bool:
        top = name.partition(".")[0]
        spec = getattr(sys.modules.get(top), "__spec__", None)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        return any(
            place in (f"{self._folder}/{top}.py", f"{self._folder}/{top}") for place in places
        )


_neighbours = _Neighbours()
