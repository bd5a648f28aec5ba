"""The pairs of rows at which a kernel is evaluated.

A kernel is a function of inner products or distances, entry by entry. How the pairs are laid out is
the solver's affair: a rectangle, a diagonal, or a stack of small triangles.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, Protocol, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from bench_scratch import linalg
from bench_scratch.inputs import Floats, Indices

FeatureMap: TypeAlias = Callable[[Floats], Floats]
"""Acts on the last axis."""
Metric: TypeAlias = Literal["sqeuclidean", "cityblock"]


class Pairs(Protocol):
    @property
    def features(self) -> int: ...

    def products(self, mapping: FeatureMap) -> Floats:
        """z·z' for each pair, where z = mapping(x)."""

    def distances(self, mapping: FeatureMap, metric: Metric) -> Floats:
        """From the differences z - z', so that they are exact for close rows."""

    def exponents(self, lifted: FeatureMap) -> Floats:
        """-½|z - z'|², by one matrix product of the rows (z, -½|z|², 1) that `lifted` gives."""


@dataclass
class Points:
    """Rows that remember their features, so that each block of pairs need not map them again."""

    X: Floats
    rows: slice = field(default_factory=lambda: slice(None))
    known: dict[FeatureMap, Floats] = field(default_factory=dict)

    def __getitem__(self, rows: slice) -> Points:
        return Points(self.X, rows, self.known)

    def mapped(self, mapping: FeatureMap) -> Floats:
        if (features := self.known.get(mapping)) is None:
            features = self.known[mapping] = np.ascontiguousarray(mapping(self.X))
        return features[self.rows]


@dataclass
class Rectangle:
    """Each row of `left`, which should be the shorter, with each of `right`, in C order."""

    left: Points
    right: Points
    dtype: type[np.floating] = np.float64
    """Of the exponents. Their product cancels, so it is taken in double precision."""

    @property
    def features(self) -> int:
        return int(self.left.X.shape[1])

    def products(self, mapping: FeatureMap) -> Floats:
        return linalg.matmul(self.right.mapped(mapping), self.left.mapped(mapping).T).T

    def distances(self, mapping: FeatureMap, metric: Metric) -> Floats:
        distances: Floats = cdist(self.left.mapped(mapping), self.right.mapped(mapping), metric)
        return distances

    def exponents(self, lifted: FeatureMap) -> Floats:
        q = linalg.matmul(self.right.mapped(lifted), _swapped(self.left.mapped(lifted)).T)
        return q.T.astype(self.dtype, copy=False)


@dataclass
class Diagonal:
    """Each row with itself."""

    X: Floats

    @property
    def features(self) -> int:
        return int(self.X.shape[-1])

    def products(self, mapping: FeatureMap) -> Floats:
        squares: Floats = np.square(mapping(self.X)).sum(axis=-1)
        return squares

    def distances(self, mapping: FeatureMap, metric: Metric) -> Floats:
        return np.zeros(self.X.shape[:-1])

    def exponents(self, lifted: FeatureMap) -> Floats:
        return np.zeros(self.X.shape[:-1])


class Triangles:
    """Within each set of a stack, sets × rows × features, each pair once: sets × pairs."""

    def __init__(self, X: Floats) -> None:
        self.X, self.features = X, X.shape[2]
        self.offsets = X - X[:, :1]
        """From each set's first row, which keeps the differences exact far from the origin."""
        self._first, self._second, self._entry, self._pair = _triangle(X.shape[1])

    def products(self, mapping: FeatureMap) -> Floats:
        z = mapping(self.X)
        return self._packed(z @ z.transpose(0, 2, 1))

    def distances(self, mapping: FeatureMap, metric: Metric) -> Floats:
        z = mapping(self.X)
        size = np.square if metric == "sqeuclidean" else np.abs
        distances: Floats = size(z[:, self._first] - z[:, self._second]).sum(axis=2)
        return distances

    def exponents(self, lifted: FeatureMap) -> Floats:
        rows = lifted(self.offsets)
        return self._packed(rows @ _swapped(rows).transpose(0, 2, 1))

    def squares(self, values: Floats | float) -> Floats:
        """Sets × rows × rows, as a new array."""
        return np.broadcast_to(values, (len(self.X), len(self._entry))).take(self._pair, axis=1)

    def _packed(self, squares: Floats) -> Floats:
        return squares.reshape(len(squares), -1).take(self._entry, axis=1)


def _swapped(lifted: Floats) -> Floats:
    """(z, 1, -½|z|²), whose product with a lifted row is z·z' - ½|z|² - ½|z'|²."""
    partners = lifted.copy()
    partners[..., -2:] = lifted[..., :-3:-1]
    return partners


@lru_cache(maxsize=8)
def _triangle(size: int) -> tuple[Indices, Indices, Indices, Indices]:
    """Each pair's two rows, its entry in a flattened square, and the pair at each entry."""
    i, j = np.tril_indices(size)
    pair = np.empty((size, size), dtype=np.intp)
    pair[i, j] = pair[j, i] = np.arange(len(i))
    return i, j, i * size + j, pair
