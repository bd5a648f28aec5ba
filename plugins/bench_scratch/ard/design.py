"""The data with no units: centred, and with each column and the target of length 1."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats, is_constant
from bench_scratch.linear.problem import BLOCK_ENTRIES, Problem
from bench_scratch.sites import Indices

SMALL_GRAM_FEATURES = 160
"""Up to this many, the whole Gram matrix costs less than finding out whether it is needed."""
SAMPLED_ROWS_PER_FEATURE = 1.5
ENTANGLED = 0.1
"""Of a sampled column's squared length, outside the columns before it. Unrelated columns keep a
third in so short a sample, so this means that the others explain 70% of one."""


class Design:
    """Correlations G = XᵀX and Xᵀy. For many features, rows of G are computed as they are needed.

    A constant column has no length, and is all zeros here. So is a constant target.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.freedom = problem.freedom
        self.features: int = problem.X.shape[1]
        self.y_mean, y = problem.centred_target
        self.is_wide = self.features >= self.freedom
        """Whether least squares on every feature would leave no residual."""
        self.is_crowded = 2 * self.features > self.freedom
        """Whether it would leave under half of the degrees of freedom."""
        self._gram: Floats | None = None
        self._rows: dict[int, Floats] = {}
        is_small = not self.is_wide and (self.features <= SMALL_GRAM_FEATURES or self.is_crowded)
        if is_small:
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
        self.allows_full_fit = is_small or (not self.is_wide and self._is_entangled())
        """Whether G is at hand for least squares on every feature."""
        if self.allows_full_fit:
            self._gram = self._whole_gram()

    def has_gram_row(self, feature: int) -> bool:
        return self._gram is not None or feature in self._rows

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

    def combined_rows(self, weights: csr_array) -> Floats:
        """WX for the centred X, up to a positive factor for each feature."""
        problem = self.problem
        offset = self.x_mean if problem.origin is None else self.x_mean - problem.origin
        combined: Floats = weights @ self._X - np.outer(weights.sum(axis=1), offset)
        return combined * self.varies

    def correlations(self, first: Indices, second: Indices) -> Floats:
        """G's entries for some pairs of features."""
        if self._gram is not None:
            return self._gram[first, second]
        entries = np.empty(len(first))
        for part in linalg.row_blocks(len(first), len(self._X), BLOCK_ENTRIES):
            left, right = self._standardised(first[part]), self._standardised(second[part])
            entries[part] = np.einsum("ij,ij->j", left, right)
        return entries

    def columns(self, features: Indices) -> Floats:
        """Columns of X, on N - 1 rows if there is an intercept."""
        return self.problem.centred.X.take(features, axis=1) * self.x_scale[features]

    def target(self) -> Floats:
        """y, on the same rows as `columns`."""
        return self.problem.centred.y * (self.y_squares / self.y_length)

    @cached_property
    def _X(self) -> Floats:
        """X near the origin: a copy only if it was far from it."""
        problem = self.problem
        return problem.X if problem.origin is None else problem.X - problem.origin

    def _standardised(self, features: Indices) -> Floats:
        columns = self._X.take(features, axis=1)
        columns -= self._offset[features]
        columns *= self.x_scale[features]
        return columns

    def _column_moments(self, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Means, squared lengths and Xᵀy."""
        problem, rows = self.problem, len(y)
        with np.errstate(invalid="ignore", over="ignore"):
            squares = linalg.squared_row_norms(self._X.T)
        problem.require_finite_squares(squares)
        self._offset = linalg.matvec(self._X.T, np.full(rows, problem.fit_intercept / rows))
        mean = self._offset if problem.origin is None else problem.origin + self._offset
        return mean, squares - rows * self._offset**2, linalg.matvec(self._X.T, y)

    def _is_entangled(self) -> bool:
        """Whether other columns nearly explain some column, judged from a sample of the rows.

        If none is, no features can matter only together, and the whole of G is not needed.
        """
        count = int(SAMPLED_ROWS_PER_FEATURE * self.features)
        sample = self._X[np.linspace(0, len(self._X) - 1, count, dtype=np.intp)]
        if self.problem.fit_intercept:
            sample -= sample.mean(axis=0)
        sample *= self.x_scale * math.sqrt(len(self._X) / count)
        gram = linalg.add_to_diagonal(linalg.gram(sample), np.where(self.varies, 0.0, 1.0))
        try:
            return bool(linalg.cholesky(gram, overwrite=True).diagonal().min() ** 2 < ENTANGLED)
        except np.linalg.LinAlgError:
            return True

    def _whole_gram(self) -> Floats:
        gram = linalg.symmetrised(self.problem.moments.gram).T
        gram *= self.x_scale
        gram *= self.x_scale[:, None]
        return gram

    def _some_rows(self, features: list[int]) -> Floats:
        """Centring one side of the product is enough, as it is then orthogonal to a constant."""
        rows = linalg.matmul(self._X.T, self._standardised(np.array(features))).T
        rows *= self.x_scale
        return rows
