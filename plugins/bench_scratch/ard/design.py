"""The data with no units: centred, and with each column and the target of length 1."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats, Indices, Mask, is_constant
from bench_scratch.linear.problem import BLOCK_ENTRIES, Problem

SMALL_GRAM_FEATURES, SMALL_GRAM_PRODUCTS = 50, 1.2e7
"""Up to this M, or this NM², the whole Gram matrix costs less than finding out if it is needed."""
SAMPLED_ROWS_PER_FEATURE = 1.5
ENTANGLED = 0.3
"""Of the part of a column that would lie outside those before it, if they were unrelated."""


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
        is_small = not self.is_wide and (
            self.features <= SMALL_GRAM_FEATURES or len(y) * self.features**2 <= SMALL_GRAM_PRODUCTS
        )
        if is_small:
            moments = problem.moments
            self.x_mean, squares, cross = moments.x_mean, moments.gram.diagonal(), moments.cross
        else:
            self.x_mean, squares, cross, self._rows = self._column_moments(y)

        self.x_length = np.sqrt(np.maximum(squares, 0.0))
        self.varies = ~is_constant(self.x_mean, self.x_length / math.sqrt(len(y)))
        self.x_scale = self.varies / np.where(self.varies, self.x_length, 1.0)
        for feature, row in self._rows.items():
            row *= self.x_scale * self.x_scale[feature]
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

    def sides(self, planes: csr_array) -> Mask:
        """Where WX is positive, for the centred X."""
        problem = self.problem
        offset = self.x_mean if problem.origin is None else self.x_mean - problem.origin
        sides: Mask = planes @ self._X > np.outer(planes @ np.ones(len(self._X)), offset)
        return sides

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
        columns = self._X[:, features]
        columns -= self._offset[features]
        columns *= self.x_scale[features]
        return columns

    def _column_moments(self, y: Floats) -> tuple[Floats, Floats, Floats, dict[int, Floats]]:
        """Means, squared lengths, Xᵀy, and some rows of XᵀX, from reading X once."""
        problem, rows, likely = self.problem, len(y), self._likely(y)
        squares, products = np.zeros(self.features), np.zeros((2 + len(likely), self.features))
        with np.errstate(invalid="ignore", over="ignore"):
            for some, block in problem.blocks():
                squares += linalg.squared_row_norms(block.T)
                products[0] += y[some] @ block
                products[1] += np.ones(len(block)) @ block
                if len(likely):
                    products[2:] += (block.T @ block[:, likely]).T
        problem.require_finite_squares(squares)
        self._offset = offset = products[1] * (problem.fit_intercept / rows)
        known = products[2:] - rows * np.outer(offset[likely], offset)
        mean = offset if problem.origin is None else problem.origin + offset
        return (
            mean,
            squares - rows * offset**2,
            products[0],
            dict(zip(likely.tolist(), known, strict=True)),
        )

    def _likely(self, y: Floats) -> Indices:
        """In a tall table, the features that stand out in a sample. It saves reading X again."""
        X, y = self.problem.X[::16], y[::16]
        if len(y) < 1000:
            return np.empty(0, dtype=np.intp)
        with np.errstate(invalid="ignore", over="ignore"):
            X = X - X[:128].mean(axis=0)
            bar = 2 * math.log(self.features) * linalg.squared_row_norms(X.T) * y.var()
            likely = np.flatnonzero(((y - y.mean()) @ X) ** 2 > bar)
        return likely if 3 * len(likely) < self.features else likely[:0]

    def _is_entangled(self) -> bool:
        """Whether other columns nearly explain some column, judged from samples of the rows.

        If none is, no features can matter only together, and the whole of G is not needed. Such a
        column's squared correlations add up to about 1, which 10√M rows show at 7 standard errors.
        """
        m, few = self.features, self._sample(int(10 * math.sqrt(self.features)))
        sums = np.einsum("ij,ij->j", (few @ few.T) @ few, few)
        if sums.max() < 1 + (m + 4 * math.sqrt(2 * m)) / (len(few) - 1):
            return False
        sample = self._sample(int(SAMPLED_ROWS_PER_FEATURE * m))
        gram = linalg.add_to_diagonal(linalg.gram(sample), np.where(self.varies, 0.0, 1.0))
        try:
            outside = linalg.cholesky(gram, overwrite=True, clean=False).diagonal() ** 2
        except np.linalg.LinAlgError:
            return True
        return bool((outside < ENTANGLED * (1 - np.arange(m) / len(sample))).any())

    def _sample(self, count: int) -> Floats:
        """Some rows, in single precision, with columns of length 1 or 0."""
        rows = np.linspace(0, len(self._X) - 1, min(count, len(self._X)), dtype=np.intp)
        sample: Floats = ((self._X.take(rows, axis=0) - self._offset) * self.x_scale).astype(
            np.float32
        )
        sample /= np.sqrt(linalg.squared_row_norms(sample.T)) + np.float32(1e-20)
        return sample

    def _whole_gram(self) -> Floats:
        gram = linalg.symmetrised(self.problem.moments.gram).T
        gram *= self.x_scale
        gram *= self.x_scale[:, None]
        return gram

    def _some_rows(self, features: list[int]) -> Floats:
        """Centring one side of the product is enough, as it is then orthogonal to a constant."""
        rows = (self._X.T @ self._standardised(np.array(features))).T.copy()
        rows *= self.x_scale
        return rows
