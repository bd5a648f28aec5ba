"""Holding every regressor to the same number of threads."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from time import perf_counter, process_time
from typing import Any

from threadpoolctl import ThreadpoolController

from bench.protocol.outcomes import PluginError

_SPARE_SHARE, _SPARE_SECONDS = 1.25, 0.05  # the kernel counts children's time in steps of 10 ms


class ThreadPools:
    """The BLAS and OpenMP libraries that the regressors have loaded."""

    def __init__(self) -> None:
        self._pools: list[Any] = []

    def discover(self) -> None:
        self._pools = ThreadpoolController().lib_controllers

    @contextmanager
    def held_to(self, threads: int) -> Iterator[None]:
        """Cap what can be capped, and fail a regressor that takes more threads all the same."""
        self._reset(threads)
        started, used = perf_counter(), _cpu_seconds()
        with joblib_held_to(threads):
            yield
        elapsed, used = perf_counter() - started, _cpu_seconds() - used
        allowed = f"where every regressor gets {threads}"
        if (most := self._reset(threads)) > threads:
            raise PluginError(f"it took {most} threads, {allowed}")
        # Each pool's idle threads spin for a while, beside those of the pool that is working.
        busy = 1 + (threads - 1) * max(len(self._pools), 1)
        if used > _SPARE_SHARE * busy * elapsed + _SPARE_SECONDS:
            raise PluginError(f"it kept {used / elapsed:.1f} threads busy, {allowed}")

    def _reset(self, threads: int) -> int:
        """Undo what a plugin has done to the pools, and say how large the largest was."""
        sizes = [pool.num_threads or threads for pool in self._pools]
        for pool, size in zip(self._pools, sizes, strict=True):
            if size != threads:
                pool.set_num_threads(threads)
        return max(sizes, default=threads)


def joblib_held_to(threads: int) -> AbstractContextManager[object]:
    """Whatever an estimator's `n_jobs` says."""
    if "joblib" not in sys.modules:
        return nullcontext()
    held: AbstractContextManager[object] = sys.modules["joblib"].parallel_config(
        backend=_capped_backend(threads)()
    )
    return held


@cache
def _capped_backend(threads: int) -> Any:
    backends: Any = sys.modules["joblib"].parallel

    class Capped(backends.ThreadingBackend):  # type: ignore[misc]
        def effective_n_jobs(self, n_jobs: int | None) -> int:
            return min(int(super().effective_n_jobs(n_jobs)), threads)

        def get_nested_backend(self) -> tuple[Any, None]:
            return backends.SequentialBackend(nesting_level=1), None

    return Capped


def _cpu_seconds() -> float:
    times = os.times()
    return process_time() + times.children_user + times.children_system
