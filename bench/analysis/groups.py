"""Finding the columns of a table that move together, whose effects mean little one by one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse, special, stats
from scipy.sparse.csgraph import connected_components

from bench.contracts import Array

STRONG = 0.8
"""The rank correlation at which two columns are related."""
DETERMINED = 0.8
"""A sum is nearly constant when its other parts explain this share of one part's variance."""
PARTNER_DETERMINED, PARTNER_CORRELATION = 0.6, 0.5
"""The explained share, and the partial correlation with that part, that put a column in the sum."""
CHANCE = 1e-4
"""The accepted probability of grouping any two independent columns of a table."""
BLOCK = 500
"""Columns handled at a time."""


def related_features(X: Array) -> list[list[int]]:
    """Disjoint groups of columns that are strongly correlated or sum to nearly a constant.

    `X` is finite, rows × features. Each group is a sorted list of two or more column indices.
    """
    X = _sample_rows(np.asarray(X))
    varying = np.flatnonzero(np.any(X[1:] != X[:1], axis=0))
    if len(varying) < 2:
        return []
    X = X[:, varying].astype(float)
    ranks = np.asfortranarray(stats.rankdata(X, axis=0))
    arrangements = np.array([_log_arrangements(column) for column in X.T])
    needed = math.log(len(varying) ** 2 / CHANCE)

    group = np.arange(len(varying))
    for start, links in chain(
        _correlated(_Columns.of(ranks, arrangements), needed),
        _summing(_Columns.of(X, arrangements), needed),
    ):
        group = _joined(group, start, links)
    shared = np.flatnonzero(np.bincount(group) > 1)
    return [varying[group == label].tolist() for label in shared]


@dataclass(frozen=True)
class _Columns:
    """Centred columns of length 1, with what limits the evidence that each can give."""

    unit: Array
    rows: Array
    """The rows that it is worth: fewer where outliers carry its variance, as its kurtosis shows."""
    arrangements: Array
    """ln of the number of distinct orders of its values. No match is less likely than one order."""

    @classmethod
    def of(cls, X: Array, arrangements: Array) -> _Columns:
        unit = X / np.abs(X).max(axis=0)
        unit -= unit.mean(axis=0)
        unit /= np.maximum(np.linalg.norm(unit, axis=0), np.finfo(float).tiny)
        squares = unit * unit
        fourth_powers = np.einsum("ij,ij->j", squares, squares)
        return cls(unit, 3 / np.maximum(fourth_powers, 3 / len(X)), arrangements)

    def surprise(self, r: Array, left: slice, right: slice, given: int = 0) -> Array:
        """-ln P of so large a correlation by chance, from P ≤ (1 - r²)^(freedom / 2)."""
        rows = np.minimum.outer(self.rows[left], self.rows[right])
        freedom = np.maximum(rows * (1 - given / len(self.unit)) - 3, 0)
        surprise = -freedom / 2 * np.log(np.maximum(1 - r * r, 1e-6))
        limit = np.minimum.outer(self.arrangements[left], self.arrangements[right])
        return np.asarray(np.minimum(surprise, limit))


def _correlated(ranks: _Columns, needed: float) -> Iterator[tuple[int, Array]]:
    """Links between columns with a strong rank correlation, for each block's first column."""
    for start in range(0, ranks.unit.shape[1], BLOCK):
        left, right = slice(start, start + BLOCK), slice(start, None)
        r = ranks.unit[:, left].T @ ranks.unit[:, right]
        strong = np.abs(r) >= STRONG
        np.fill_diagonal(strong, False)
        if strong.any():
            yield start, strong & (ranks.surprise(r, left, right) > needed)


def _summing(columns: _Columns, needed: float) -> Iterator[tuple[int, Array]]:
    """Links between the columns of a weighted sum that is nearly constant.

    With P the inverse of the correlation matrix, the others explain 1 - 1/Pᵢᵢ of column i, and the
    partial correlation of i and j is -Pᵢⱼ / √(Pᵢᵢ Pⱼⱼ). That takes more rows than columns, so a
    wide table is searched in overlapping windows of neighbouring columns.
    """
    rows, count = columns.unit.shape
    width = min(count, max(rows // 3, 2), 2 * BLOCK)
    for start in [*range(0, count - width, width // 2), count - width]:
        window = slice(start, start + width)
        block = columns.unit[:, window]
        precision = np.linalg.inv(block.T @ block + 1e-8 * np.eye(width))
        inflation = np.diag(precision)
        partial = precision / np.sqrt(np.outer(inflation, inflation))
        explained = 1 - 1 / inflation
        links = np.outer(explained >= DETERMINED, explained >= PARTNER_DETERMINED)
        links &= np.abs(partial) >= PARTNER_CORRELATION
        yield start, links & (columns.surprise(partial, window, window, given=width - 2) > needed)


def _joined(group: Array, start: int, links: Array) -> Array:
    """Each column's group, once linked groups are merged. `links` starts at column `start`.

    Merging block by block never holds all the links of a wide table at once.
    """
    one, other = (group[start + columns] for columns in np.nonzero(links))
    graph = sparse.coo_matrix((np.ones(len(one), bool), (one, other)), shape=(len(group),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][group])


def _sample_rows(X: Array) -> Array:
    """A few thousand rows settle a strong correlation; the wider the table, the fewer are used."""
    limit = int(np.clip(2_000_000 // max(X.shape[1], 1), 1000, 20_000))
    if len(X) <= limit:
        return X
    return X[np.sort(np.random.default_rng(0).choice(len(X), limit, replace=False))]


def _log_arrangements(column: Array) -> float:
    """ln(rows! / Π ties!)."""
    _, ties = np.unique(column, return_counts=True)
    return float(special.gammaln(len(column) + 1) - special.gammaln(ties + 1).sum())
