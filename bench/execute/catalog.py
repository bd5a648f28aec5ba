"""Asking workers about plugins and data, and remembering what they say while it holds."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from bench.execute import environments
from bench.execute.lane import Lane
from bench.execute.process import search_path
from bench.execute.store import Store
from bench.protocol.descriptions import Description, HomeDescription, PluginDescription
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME, Environment, Limits, Plugin
from bench.protocol.requests import (
    DescribeHome,
    DescribeMetric,
    DescribePlugin,
    Request,
)
from bench.support import machine
from bench.support.digests import digest, digest_bytes
from bench.support.files import stamp

D = TypeVar("D", bound=Description)

INSPECTION_LIMITS = Limits(seconds=120, setup_seconds=120, memory_mb=4096)
"""For a look at one plugin, outside any suite."""
_SHARE_FOR_A_TABLE = 0.8
"""Of the machine's memory. A table is read once, outside any cell and its limit."""


class Catalog:
    """A description is remembered in the store until one of its files changes. A failure is not."""

    def __init__(
        self,
        lane: Lane,
        limits: Limits = INSPECTION_LIMITS,
        threads: int = 1,
        store: Store | None = None,
        *,
        fresh: bool = False,
        may_install: bool = True,
    ) -> None:
        """`fresh` trusts no remembered description."""
        self.lane, self._limits, self._threads = lane, limits, threads
        self._store, self._fresh, self.may_install = store, fresh, may_install
        self._stamp = cache(stamp)
        self._answers: dict[str, Any] = {}
        self._plugin_files: dict[Plugin, list[str]] = {}
        blas = sorted(item for item in os.environ.items() if item[0].startswith("OPENBLAS"))
        modules = search_path(environments.install(HOME), lane.folder, lane.local_code)
        self._setting = digest(sys.executable, modules, threads, machine.hardware(), blas)

    @cached_property
    def home(self) -> HomeDescription:
        if isinstance(found := self._answer(DescribeHome(), HOME, self._setting), Failure):
            raise OSError(f"a worker could not start: {found.reason}\n{found.log}".strip())
        return found

    def describe(
        self, request: Request[D], environment: Environment = HOME, files: Sequence[Path] = ()
    ) -> D | Failure:
        """`files` are further ones on which the answer depends."""
        found = self._answer(request, environment, digest(self._context, [*map(stamp, files)]))
        if isinstance(request, DescribePlugin | DescribeMetric) and isinstance(found, Description):
            self._plugin_files[request.plugin] = list(found.stamps or ())
        return found

    def unpackaged_sources(self) -> list[str]:
        """The described plugins' source files that no other machine can have installed."""
        sources = []
        for plugin, paths in self._plugin_files.items():
            folder = Path(plugin.file).parent if plugin.file else self.lane.folder
            beside = (path for path in map(Path, paths) if folder in path.parents)
            if not plugin.provider:
                sources += [str(path) for path in beside if path.suffix == ".py" and path.is_file()]
        return sources

    @cached_property
    def _context(self) -> str:
        return digest(self._setting, self.home.stamps)

    def _answer(self, request: Request[D], environment: Environment, context: str) -> D | Failure:
        # No file accounts for an estimator object, so nothing that is said of one is stored.
        plugin = getattr(request, "plugin", None)
        pickled = plugin.pickled if isinstance(plugin, Plugin) else b""
        key = digest(context, repr(request), repr(environment), digest_bytes(pickled))
        if key not in self._answers:
            found: D | Failure | None = None if pickled else self._recall(key, request)
            if found is None:
                found = self._ask(request, environment)
                is_lasting = not isinstance(found, Failure) and found.stamps is not None
                if self._store and is_lasting and not pickled:
                    self._store.save_description(key, to_json(found))
            self._answers[key] = found
        answer: D | Failure = self._answers[key]
        return answer

    def _recall(self, key: str, request: Request[D]) -> D | None:
        if self._fresh or not self._store or not (text := self._store.description(key)):
            return None
        try:
            found: D = _adapter(request.reply_type()).validate_json(text)
        except ValidationError:  # another release of ard-bench wrote it
            return None
        unchanged = (self._stamp(path) == was for path, was in (found.stamps or {}).items())
        return found if all(unchanged) else None

    def _ask(self, request: Request[D], environment: Environment) -> D | Failure:
        if not (self.may_install or environments.is_installed(environment)):
            return Failure("skipped", f"would install {environments.spell(environment)}")
        if isinstance(worker := self.lane.worker(environment, self._threads), Failure):
            return worker
        limits = self._limits
        if hasattr(request, "data"):
            memory_mb = max(_SHARE_FOR_A_TABLE * machine.memory_mb(), limits.memory_mb)
            limits = replace(limits, memory_mb=memory_mb)
        found = worker.ask(request, limits)
        if isinstance(found, PluginDescription) and environment != HOME:
            # The resolved versions stand for the environment's files, so that a run whose cells
            # are all stored needs no environment.
            cache = environments.cache_folder()
            stamps = {p: s for p, s in (found.stamps or {}).items() if cache not in Path(p).parents}
            return replace(found, stamps=stamps, resolved=worker.installation.versions)
        return found


@cache
def _adapter(reply_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(reply_type)
