"""The data with no units: centred, and with each column and the target of length 1."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats, is_constant
from bench_scratch.linear.problem import Problem

Indices = NDArray[np.intp]

WHOLE_GRAM_FEATURES = 160
"""Up to this many, the whole Gram matrix costs less than a few passes for some of its rows."""


class Design:
    """Correlations G = XᵀX and Xᵀy. For many features, rows of G are computed as they are needed.

    A constant column has no length, and is all zeros here. So is a constant target.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.freedom = problem.freedom
        self.features: int = problem.X.shape[1]
        self.y_mean, y = problem.centred_target
        self._gram: Floats | None = None
        self._rows: dict[int, Floats] = {}
        if self.features <= WHOLE_GRAM_FEATURES:
            moments = problem.moments
            self.x_mean, squares, cross = moments.x_mean, moments.gram.diagonal(), moments.cross
        else:
            self.x_mean, squares, cross = self._column_moments(y)

        self.x_length = np.sqrt(np.maximum(squares, 0.0))
        self.varies = ~is_constant(self.x_mean, self.x_length / math.sqrt(len(y)))
        self.x_scale = self.varies / np.where(self.varies, self.x_length, 1.0)
        length = math.sqrt(y @ y)
        y_varies = length > EPSILON * abs(self.y_mean) * math.sqrt(len(y))
        self.y_length = length if y_varies else math.sqrt(problem.rounding_squares)
        self.y_squares = float(y_varies)
        self.cross = cross * self.x_scale * (y_varies / self.y_length)
        if self.features <= WHOLE_GRAM_FEATURES:
            self._gram = self._whole_gram()

    @property
    def has_whole_gram(self) -> bool:
        return self._gram is not None

    def has_gram_row(self, feature: int) -> bool:
        return self.has_whole_gram or feature in self._rows

    def gram_row(self, feature: int) -> Floats:
        """A row of G that has been computed."""
        return self._rows[feature] if self._gram is None else self._gram[feature]

    def gram_rows(self, features: Indices) -> Floats:
        """Rows of G, as a new array. Those still missing are computed in one pass over X."""
        if self._gram is None and 2 * len(features) > self.features:
            self._gram = self._whole_gram()
        if self._gram is not None:
            return self._gram.take(features, axis=0)
        if missing := [j for j in features.tolist() if j not in self._rows]:
            self._rows.update(zip(missing, self._some_rows(missing), strict=True))
        return np.array([self._rows[j] for j in features.tolist()]).reshape(-1, self.features)

    def gram_of(self, features: Indices) -> Floats:
        """G's rows and columns of some features, as a new array in Fortran order."""
        return self.gram_rows(features).take(features, axis=1).T

    def columns(self, features: Indices) -> Floats:
        """Columns of X, on N - 1 rows if there is an intercept."""
        return self.problem.centred.X.take(features, axis=1) * self.x_scale[features]

    def target(self) -> Floats:
        """y, on the same rows as `columns`."""
        return self.problem.centred.y * (self.y_squares / self.y_length)

    def _column_moments(self, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Means, squared lengths and Xᵀy, copying X only if it is far from the origin."""
        problem, rows = self.problem, len(y)
        with np.errstate(invalid="ignore", over="ignore"):
            self._X = problem.X if problem.origin is None else problem.X - problem.origin
            squares = linalg.squared_row_norms(self._X.T)
        problem.require_finite_squares(squares)
        self._offset = linalg.matvec(self._X.T, np.full(rows, problem.fit_intercept / rows))
        mean = self._offset if problem.origin is None else problem.origin + self._offset
        return mean, squares - rows * self._offset**2, linalg.matvec(self._X.T, y)

    def _whole_gram(self) -> Floats:
        gram = linalg.symmetrised(self.problem.moments.gram).T
        gram *= self.x_scale
        gram *= self.x_scale[:, None]
        return gram

    def _some_rows(self, features: list[int]) -> Floats:
        """Centring one side of the product is enough, as it is then orthogonal to a constant."""
        columns = self._X[:, features]
        columns -= self._offset[features]
        columns *= self.x_scale[features]
        rows = linalg.matmul(self._X.T, columns).T
        rows *= self.x_scale
        return rows
