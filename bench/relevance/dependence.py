"""How training rows and columns depend on one another, which lends useless features more effect."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bench.contracts import Array

_MOST_RIVALS = 500
_FREEDOM_ROWS = 1000
_JITTER = 1e-8


class LeastSquares:
    """Of a centred y on some centred `columns` of X, with P the inverse of their Gram matrix."""

    def __init__(self, X: Array, y: Array, columns: list[int]) -> None:
        self.columns = columns
        design = X[:, columns]
        self._gram = design.T @ design
        self._precision = np.linalg.inv(self._gram + _JITTER * np.eye(len(columns)))
        self._weights = self._precision @ (design.T @ y)
        self._residuals = y - design @ self._weights
        self._squares_left = float(self._residuals @ self._residuals)
        rank = round(float(np.sum(self._precision * self._gram)))
        self.spare_rows = len(y) - rank - 1

    def inflation(self, block: Sequence[int]) -> float:
        """The block's variance over what the other columns leave of it, tr((P_bb)⁻¹).

        What so many independent columns would take by chance is left out: the test error shows it.
        """
        own = np.searchsorted(self.columns, block)
        left = np.trace(np.linalg.inv(self._precision[np.ix_(own, own)]))
        by_chance = 1 - (len(self.columns) - len(own)) / len(self._residuals)
        return max(float(by_chance * self._gram[own, own].sum() / left), 1.0)

    def f_statistic(self, block: Sequence[int], freedom: int) -> float:
        """From the sum of squares that only this block explains, w_bᵀ (P_bb)⁻¹ w_b."""
        own = np.searchsorted(self.columns, block)
        weights = self._weights[own]
        gain = float(weights @ np.linalg.solve(self._precision[np.ix_(own, own)], weights))
        return _f_statistic(gain, freedom, self._squares_left, self.spare_rows)

    def f_of_levels(self, codes: Array) -> float:
        """For a category that is not among the columns: the residuals' analysis of variance."""
        _, level, counts = np.unique(codes, return_inverse=True, return_counts=True)
        gain, freedom = (
            float(np.sum(np.bincount(level, self._residuals) ** 2 / counts)),
            len(counts) - 1,
        )
        return _f_statistic(gain, freedom, self._squares_left - gain, self.spare_rows - freedom)


def _f_statistic(gain: float, freedom: int, left: float, spare_rows: int) -> float:
    return gain / freedom / (left / spare_rows) if min(freedom, left, spare_rows) > 0 else 0.0


class Clustering(NamedTuple):
    clusters: int
    rows_alike: Array
    """For each column, how many rows count as one: Σ over clusters of (Σ x)², over Σ x². It is
    about 1 if rows are independent, and the clusters' size if it is constant within each."""
    between: Array
    """For each column, the share of its variance that lies between clusters, beyond chance."""


class Dependence:
    """Of prepared training rows. `clusters` numbers those that may share their noise."""

    def __init__(self, X: Array, y: Array, clusters: Array | None) -> None:
        centred = X - X.mean(axis=0)
        centred /= np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
        self._unit, self._y, self._clusters = centred, y - y.mean(), clusters
        self._last: LeastSquares | None = None

    @cached_property
    def clustering(self) -> Clustering:
        rows = len(self._unit)
        clusters = np.arange(rows) if self._clusters is None else self._clusters
        order = np.argsort(clusters, kind="stable")
        _, starts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
        squared_sums = np.square(np.add.reduceat(self._unit[order], starts))
        within = (1 - (1 / sizes) @ squared_sums) * (rows - 1) / max(rows - len(sizes), 1)
        return Clustering(len(sizes), squared_sums.sum(axis=0), np.clip(1 - within, 0, 1))

    @property
    def most_rivals(self) -> int:
        """The columns that these rows allow `least_squares` to take."""
        return min(len(self._unit) // 4, _MOST_RIVALS)

    def least_squares(self, columns: Sequence[int]) -> LeastSquares:
        """The last is kept: in a narrow table, every regressor asks for all the columns."""
        if self._last is None or self._last.columns != sorted(columns):
            self._last = LeastSquares(self._unit, self._y, sorted(columns))
        return self._last

    def freedom(self, block: Sequence[int]) -> float:
        """The weights that a model can fit to correlated columns: Σ e / (e + 1).

        The e are the eigenvalues of their Gram matrix at unit variance, so that this is a ridge's
        freedom whose weights are expected to be as large as the noise.
        """
        columns = self._unit[:: math.ceil(len(self._unit) / _FREEDOM_ROWS), block]
        singular = np.linalg.svd(columns, compute_uv=False)
        eigenvalues = singular**2 * len(self._unit) ** 2 / len(columns)
        return max(float(np.sum(eigenvalues / (eigenvalues + 1))), 1.0)
