"""Work on blocks of rows, shared among the threads that BLAS is allowed.

BLAS cannot share out matrices as small as a neighbourhood, so its threads are borrowed. Blocks do
not depend on the number of threads and each runs on one, so neither do the results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_BORROWING = Lock()
"""BLAS's limit belongs to the process. Of two callers at once, only one may take and restore it."""


@dataclass(frozen=True)
class Threads:
    pool: ThreadPoolExecutor | None = None
    """None leaves the work to the caller's own thread."""

    def map(self, work: Callable[[slice], Result], blocks: Iterable[slice]) -> list[Result]:
        """`work` of each block, in order."""
        return list(map(work, blocks) if self.pool is None else self.pool.map(work, blocks))


ONE_THREAD = Threads()


@contextmanager
def borrowed_threads() -> Iterator[Threads]:
    """As many threads as BLAS may use, while BLAS itself is held to one."""
    hold_blas = partial(_blas().limit, limits=1)
    with ExitStack() as stack:
        with _BORROWING:
            allowed = [library["num_threads"] for library in _blas().info()]
            if max(allowed, default=1) > 1:
                stack.enter_context(hold_blas())
        pool = None
        if (count := min(allowed, default=1)) > 1:
            # A BLAS that is built on OpenMP keeps a limit for each thread.
            pool = stack.enter_context(ThreadPoolExecutor(count, initializer=hold_blas))
        yield Threads(pool)


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes far longer than predicting one row."""
    return ThreadpoolController().select(user_api="blas")
