"""What workers say of plugins and tables, remembered for as long as their files are unchanged."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from bench import machine
from bench.support.digests import digest, digest_bytes, stamp
from bench.execute.process import Worker, search_path
from bench.jobs import Limits, Params, Plugin, Record, Source
from bench.store import Store


class Catalog:
    """A failed request gives a record with a `status`, and is never remembered."""

    def __init__(
        self,
        worker: Worker,
        limits: Limits,
        store: Store,
        fresh: bool,
        on_wait: Callable[[], None],
    ) -> None:
        """`fresh` trusts no stored answer. `on_wait` is called whenever the worker is asked."""
        self._fresh = fresh
        self._worker, self._limits, self._store, self._on_wait = worker, limits, store, on_wait
        self._stamp = cache(stamp)
        self._answers: dict[str, Record] = {}
        self.plugins: dict[Plugin, Record] = {}
        """The descriptions given so far."""
        blas = sorted(item for item in os.environ.items() if item[0].startswith("OPENBLAS"))
        setting = (
            sys.executable,
            search_path(worker.folder),
            worker.threads,
            machine.hardware(),
            blas,
        )
        self._context = digest(setting)
        self.environment = self._ask("environment")
        if "status" in self.environment:
            details = (self.environment["reason"], self.environment.get("log", ""))
            raise OSError("a worker could not start: {}\n{}".format(*details).strip())
        self._context = digest(setting, self.environment["stamps"])

    def plugin(self, plugin: Plugin) -> tuple[Plugin, Record]:
        """The plugin with its code's digest, and its description."""
        description = self._ask("plugin", plugin)
        if "status" in description:
            return plugin, description
        plugin = replace(plugin, code=description["code"])
        self.plugins[plugin] = description
        return plugin, description

    def values(self, plugin: Plugin, params: Params, trials: list[Params]) -> Record:
        return self._ask("values", plugin, params, trials)

    def dataset(self, source: Source, files: Sequence[Path]) -> Record:
        """`files` are those that its parameters name."""
        state = [stamp(str(file)) for file in files]
        return self._ask("dataset", source, str(self._store.tables), state=state, is_data=True)

    def split(self, source: Source, repeats: int) -> Record:
        return self._ask("split", source, repeats, is_data=True)

    def _ask(
        self, request: str, *arguments: object, state: object = None, is_data: bool = False
    ) -> Record:
        objects = b"".join(a.pickled for a in arguments if isinstance(a, Plugin))
        key = digest(self._context, request, repr(arguments), state, digest_bytes(objects))
        if key in self._answers:
            return self._answers[key]
        store = None if objects else self._store
        answer = store.description(key) if store and not self._fresh else None
        if not (answer and all(self._stamp(p) == was for p, was in answer["stamps"].items())):
            memory_mb = 0.8 * machine.memory_mb() if is_data else self._limits.memory_mb
            limits = replace(self._limits, memory_mb=max(memory_mb, self._limits.memory_mb))
            self._on_wait()
            answer = self._worker.call(f"bench.measure.describing:{request}", arguments, limits)
            if store and "stamps" in answer:
                store.save_description(key, answer)
        self._answers[key] = answer
        return answer
