"""How training rows and columns depend on one another, which lends useless features more effect."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bench.contracts import Array

_COLLINEARITY_ROWS, _MOST_RIVALS = 4000, 500
_FREEDOM_ROWS = 1000
_JITTER = 1e-8


class Dependence:
    """Of prepared training rows. `clusters` numbers those that may share their noise."""

    def __init__(self, X: Array, clusters: Array | None) -> None:
        centred = X - X.mean(axis=0)
        centred /= np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
        self._unit, self._clusters = centred, clusters

    @cached_property
    def rows_alike(self) -> Array:
        """For each column, how many rows count as one: Σ over clusters of (Σ x)², over Σ x².

        It is about 1 for a column that is independent from row to row, and the clusters' size for
        one that is constant within each.
        """
        if self._clusters is None:
            return np.ones(self._unit.shape[1])
        order = np.argsort(self._clusters, kind="stable")
        _, starts = np.unique(self._clusters[order], return_index=True)
        return np.asarray(np.square(np.add.reduceat(self._unit[order], starts)).sum(axis=0))

    @property
    def most_rivals(self) -> int:
        """The columns that these rows allow `collinearity` to take."""
        return min(len(self._unit) // 4, _MOST_RIVALS)

    def collinearity(self, rivals: Sequence[int], blocks: Sequence[Sequence[int]]) -> Array:
        """Each block's variance inflation: its variance over what the other rivals leave of it.

        With P the inverse of the rivals' Gram matrix, what is left of block b is tr((P_bb)⁻¹). What
        so many independent columns would take by chance is not counted: the test error shows that.
        """
        columns = _some_rows(self._unit, _COLLINEARITY_ROWS)[:, rivals]
        gram = columns.T @ columns
        precision = np.linalg.inv(gram + _JITTER * np.eye(len(gram)))
        place = {column: k for k, column in enumerate(rivals)}
        inflation = []
        for block in blocks:
            own = [place[column] for column in block]
            left = np.trace(np.linalg.inv(precision[np.ix_(own, own)]))
            by_chance = 1 - (len(rivals) - len(own)) / len(columns)
            inflation.append(by_chance * gram[own, own].sum() / left)
        return np.maximum(inflation, 1.0)

    def freedom(self, block: Sequence[int]) -> float:
        """The weights that a model can fit to correlated columns: Σ e / (e + 1).

        The e are the eigenvalues of their Gram matrix at unit variance, so that this is a ridge's
        freedom whose weights are expected to be as large as the noise.
        """
        columns = _some_rows(self._unit, _FREEDOM_ROWS)[:, block]
        singular = np.linalg.svd(columns, compute_uv=False)
        eigenvalues = singular**2 * len(self._unit) ** 2 / len(columns)
        return max(float(np.sum(eigenvalues / (eigenvalues + 1))), 1.0)


def _some_rows(X: Array, most: int) -> Array:
    return X[:: -(-len(X) // most)]
