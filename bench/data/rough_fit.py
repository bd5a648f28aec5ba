"""A quick guess at what the features explain, so that what they leave can be studied."""

import numpy as np

from bench.contracts import Array

_MOST_ROWS = 20_000
_MOST_COLUMNS, _MOST_CURVED, _MOST_CROSSED = 200, 12, 6
_KNOTS = np.array([0.0, 0.15, 0.35, 0.5, 0.65, 0.85, 1.0])
_PENALTIES = np.logspace(-3, 5, 17)


class RoughFit:
    """Ridge regression, with its penalty by generalised cross-validation.

    If `curved`, it also has a broken line in each of the strongest columns, and their products.
    """

    def __init__(self, X: Array, y: Array, curved: bool) -> None:
        step = -(-len(y) // _MOST_ROWS)
        X, y, self._mean = X[::step], y[::step] - y.mean(), y.mean()
        self._centre, deviation = X.mean(axis=0), X.std(axis=0)
        self._scale = np.where(deviation > 0, deviation, 1.0)
        standard = (X - self._centre) / self._scale
        strength = np.abs(y @ standard) + np.abs(y @ np.abs(standard))  # a slope, or a bend
        self._columns = np.argsort(-strength, kind="stable")[:_MOST_COLUMNS]
        bent = self._columns[: _MOST_CURVED if curved else 0]
        self._knots = np.quantile(standard[:, bent], _KNOTS, axis=0) if len(bent) else None
        basis = self._basis(X)
        self._basis_centre = basis.mean(axis=0)
        self._weights, self._root = _ridge(basis - self._basis_centre, y)

    def predict(self, X: Array) -> Array:
        pieces = np.array_split(X, -(-len(X) // _MOST_ROWS))
        sums = [(self._basis(piece) - self._basis_centre) @ self._weights for piece in pieces]
        return np.asarray(self._mean + np.concatenate(sums))

    def held_out(self, X: Array, y: Array) -> Array:
        """For the rows that it was fitted to: each one's prediction, had it been left out."""
        basis = self._basis(X) - self._basis_centre
        leverage = np.square(basis @ self._root).sum(axis=1) + 1 / len(y)
        misses = y - self._mean - basis @ self._weights
        return np.asarray(y - misses / np.maximum(1 - leverage, 1e-9))

    def _basis(self, X: Array) -> Array:
        linear = ((X - self._centre) / self._scale)[:, self._columns]
        if self._knots is None:
            return np.asarray(linear)
        # Held within the fitted range, so that no curve runs away beyond it.
        held = np.clip(linear[:, : self._knots.shape[1]], self._knots[0], self._knots[-1])
        bends = [np.abs(held - knot) for knot in self._knots[1:-1]]
        first, second = np.triu_indices(min(held.shape[1], _MOST_CROSSED), 1)
        return np.hstack([linear, *bends, held[:, first] * held[:, second]])


def better_fit(X: Array, y: Array) -> RoughFit:
    """The straight or the curved one, by their errors on rows that are left out."""
    fits = [RoughFit(X, y, curved) for curved in (False, True)]
    return min(fits, key=lambda fit: float(np.mean((y - fit.held_out(X, y)) ** 2)))


def _ridge(X: Array, y: Array) -> tuple[Array, Array]:
    """The weights, and a root of (XᵀX + λ)⁻¹.

    With XᵀX = V diag(e) Vᵀ and b = VᵀXᵀy, the weights for a penalty λ are V b / (e + λ).
    """
    eigenvalues, vectors = np.linalg.eigh(X.T @ X)
    eigenvalues, projected = np.maximum(eigenvalues, 0), vectors.T @ (X.T @ y)
    shrunk = eigenvalues + _PENALTIES[:, None]
    explained = (projected**2 * (2 * shrunk - eigenvalues) / shrunk**2).sum(axis=1)
    spare_rows = np.maximum(len(y) - 1 - (eigenvalues / shrunk).sum(axis=1), 1e-9)
    best = np.argmin(np.maximum(y @ y - explained, 0) / spare_rows**2)
    return vectors @ (projected / shrunk[best]), vectors / np.sqrt(shrunk[best])
