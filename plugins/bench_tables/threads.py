"""A large table is read on several cores, as pandas reads it. Reading is no part of any timing."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import pyarrow as pa

T = TypeVar("T")

THREADS = min(os.cpu_count() or 1, 4)


@contextmanager
def arrow_threads() -> Iterator[None]:
    """PyArrow would keep to the one thread that a worker gives its regressors."""
    before = pa.cpu_count()
    pa.set_cpu_count(THREADS)
    try:
        yield
    finally:
        pa.set_cpu_count(before)


def for_each(work: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, items))
