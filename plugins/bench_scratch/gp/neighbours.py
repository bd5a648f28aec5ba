"""The nearest sites, with distance measured in lengthscales, and the threads that seek them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from threading import Lock
from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree
from threadpoolctl import ThreadpoolController

from bench_scratch import linalg
from bench_scratch.gp.kernels import FARTHEST
from bench_scratch.inputs import Floats, Indices

ABSENT = -1
"""Stands for the neighbours that the first few sites lack."""
TIE_BREAK = 1e-6
"""In deviations. The index moves each site by up to this, always in the same way. Otherwise
rounding, and so the data's units, would choose among the equally near sites of a grid."""
SLACK = 0.5
"""A tree may pass over a site that is less than 1 + SLACK times nearer than the one it returns.
Among a million sites in ten dimensions, it still finds 98% of the nearest, four times as fast."""
LEAF_SITES = 32
PLACED_AT_ONCE = 2**17
"""Values that one thread copies into the index at a time."""
QUERIES_AT_ONCE, SCANNED_AT_ONCE = 128, 4096
"""Enough for a matrix product to run at full speed, and few enough for it to stay in cache."""
MOST_TREE_DIRECTIONS = 18
"""Where a tree and a scan took equally long, on 5000 and on 50,000 normal points."""
SHAPE_SITES = 1000
"""Enough to tell in how many directions the sites spread."""
_BORROWING = Lock()
"""BLAS's limit belongs to the process. Of two callers at once, only one may take and restore it."""
_borrowed = ContextVar("borrowed", default=0)
Job = TypeVar("Job")
Result = TypeVar("Result")


@contextmanager
def borrowing_threads() -> Iterator[int]:
    """As many as BLAS may use. It cannot share out matrices as small as a neighbourhood, and its
    rounding depends on their number, so it is held to one meanwhile."""
    with ExitStack() as stack:
        if not (count := _borrowed.get()):
            with _BORROWING:
                allowed = [library.num_threads for library in _blas().lib_controllers] or [1]
                if max(allowed) > 1:
                    stack.enter_context(_blas().limit(limits=1))
            stack.callback(_borrowed.reset, _borrowed.set(count := min(allowed)))
        yield count


def in_threads(work: Callable[[Job], Result], blocks: Iterable[Job]) -> list[Result]:
    """`work` of each block, in order. Each runs on one thread, so their number changes nothing."""
    with borrowing_threads() as allowed:
        if (count := min(allowed, len(blocks := list(blocks)))) < 2:
            return list(map(work, blocks))
        # A BLAS that is built on OpenMP keeps a limit for each thread.
        with ThreadPoolExecutor(count, initializer=partial(_blas().limit, limits=1)) as pool:
            return list(pool.map(work, blocks))


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes far longer than predicting one row."""
    return ThreadpoolController().select(user_api="blas")


def query_blocks(points: int) -> Iterator[slice]:
    return linalg.row_blocks(points, 1, QUERIES_AT_ONCE)


class NeighbourIndex:
    """Sites in a k-d tree or, if they spread in too many directions for one, in a plain list."""

    def __init__(self, X: Floats, w: Floats, tie_break: float = TIE_BREAK) -> None:
        self._X, self.w, self.tie_break = X, w, tie_break
        # With every feature switched off, all sites are equally near, and any order will do.
        self._columns = np.flatnonzero(w) if w.any() else np.array([0])
        self._scales = np.sqrt(w[self._columns] / w.max()) if w.any() else np.ones(1)
        self._points = np.empty((len(X), len(self._columns)))
        in_threads(self._place, linalg.row_blocks(len(X), X.shape[1], PLACED_AT_ONCE))
        self._tree = None
        if _tree_is_faster(self._points):
            self._tree = KDTree(self._points, LEAF_SITES, balanced_tree=False, compact_nodes=False)

    def nearest(self, X: Floats, count: int) -> Indices:
        """For each row, `count` sites, nearest first."""
        queries = (X[:, self._columns] * self._scales).clip(-FARTHEST, FARTHEST)
        if self._tree is None:
            return _scan(self._points, queries, count)
        found: Indices = self._tree.query(queries, count, eps=SLACK)[1]
        return found.reshape(len(X), count)

    def earlier(self, positions: Indices, count: int) -> Indices:
        """For the sites at rising positions, the nearest before each, padded with `ABSENT`.

        This index serves the later half of its sites, which have most of it before them. A smaller
        one serves the rest.
        """
        rest, later = np.split(positions, [positions.searchsorted(len(self._X) // 2)])
        parts = in_threads(
            lambda some: self._nearest_before(later[some], count), query_blocks(len(later))
        )
        if len(rest):
            smaller = NeighbourIndex(self._X[: rest[-1] + 1], self.w, self.tie_break)
            parts.insert(0, smaller.earlier(rest, count))
        return np.vstack(parts)

    def _place(self, some: slice) -> None:
        X = self._X[some]
        moved = X + np.random.default_rng(some.start).uniform(0, self.tie_break, X.shape)
        self._points[some] = moved.take(self._columns, axis=1) * self._scales

    def _nearest_before(self, positions: Indices, count: int) -> Indices:
        found = np.full((len(positions), count), ABSENT)
        pending, n = np.arange(len(positions)), len(self._X)
        # A share position/n of the nearest come earlier. A quarter to spare saves most retries.
        asked = math.ceil(1.25 * (count + 1) * n / (positions[0] + 1))
        while len(pending):
            candidates = self.nearest(self._X[positions[pending]], min(asked, n))
            earlier = candidates < positions[pending, None]
            place = earlier.cumsum(axis=1) - 1
            row, column = np.nonzero(earlier & (place < count))
            found[pending[row], place[row, column]] = candidates[row, column]
            pending = pending[earlier.sum(axis=1) < np.minimum(count, positions[pending])]
            asked *= 2
        return found


def _scan(points: Floats, queries: Floats, count: int) -> Indices:
    """Compare each query z with every point z', by ½|z - z'|² - ½|z|² = ½|z'|² - z·z'."""
    nearest, least = np.empty((len(queries), 0), dtype=np.intp), np.empty((len(queries), 0))
    for some in linalg.row_blocks(len(points), 1, SCANNED_AT_ONCE):
        distances = 0.5 * linalg.squared_row_norms(points[some]) - queries @ points[some].T
        best = distances.argpartition(min(count, distances.shape[1]) - 1, axis=1)[:, :count]
        nearest = np.hstack([nearest, best + some.start])
        least = np.hstack([least, np.take_along_axis(distances, best, axis=1)])
        kept = least.argsort(axis=1)[:, :count]
        nearest, least = np.take_along_axis(nearest, kept, 1), np.take_along_axis(least, kept, 1)
    return nearest


def _tree_is_faster(points: Floats) -> bool:
    """A tree's cost grows exponentially with the number d of directions in which sites spread.

    d is (Σλ)² / Σλ² over the eigenvalues λ of the sites' covariance C, which is (tr C)² / |C|².
    """
    centred = points[:SHAPE_SITES] - points[:SHAPE_SITES].mean(axis=0)
    C = centred.T @ centred if centred.shape[1] <= len(centred) else centred @ centred.T
    return bool(C.trace() ** 2 <= MOST_TREE_DIRECTIONS * (C * C).sum())
