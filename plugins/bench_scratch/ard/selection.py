"""Least squares on a set of features that grows and shrinks.

A feature is judged by two numbers (Tipping and Faul, 2003): s, the squared length of its column
outside the chosen ones, and q, that part's product with y. Adding it lowers the squared residual
by q²/s, which is z² times the noise variance.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bench_scratch import linalg
from bench_scratch.ard.design import Design
from bench_scratch.inputs import Floats, Indices

COLLINEAR = 1e-10
"""A column with less than this of its squared length outside the chosen ones adds nothing."""
SMALLEST_RESIDUAL = 1e-13
"""Of yᵀy. A residual found by subtraction is no more exact than this."""
TIE_BREAK = 1e-7
"""Favours the first of equal columns, where rounding would otherwise choose."""
ROWS_PER_PASS = (8, 32)
"""The fewest and, at first, the most rows of G to compute in one pass over X."""


@dataclass(frozen=True)
class Standing:
    """Each chosen feature, as if it had been the last to be added."""

    directions: Floats
    """A unit column for each: its part outside the others, in the axes of the factor."""
    s: Floats
    projections: Floats
    """q/√s."""


class Selection:
    """A least-squares fit on some features, kept as a partial Cholesky factor of G."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.chosen: list[int] = []
        self.s = design.varies.astype(np.float64)
        self.q = design.cross.copy()
        self.residual = max(design.y_squares, SMALLEST_RESIDUAL)
        self.freedom = design.freedom
        self._pool = max(int(np.count_nonzero(design.varies)), 1)
        self.threshold = 2.0 * math.log(self._pool) + 2.0
        """A z² that some irrelevant feature reaches in about one fit of ten, whatever M is."""
        self._factor = np.empty((0, design.features))
        self._projections: list[float] = []
        self._preference = 1.0 - np.arange(design.features) * (TIE_BREAK / design.features)
        self._standing: Standing | None = None

    @property
    def factor(self) -> Floats:
        """F = L⁻¹G[chosen, :], where LLᵀ = G[chosen, chosen]."""
        return self._factor[: len(self.chosen)]

    @property
    def noise_variance(self) -> float:
        return self.residual / self.freedom

    def deviance(self, count: int, residual: float) -> float:
        """-2 ln of the posterior odds on a set of k features with this residual, against none.

        Under Zellner's prior with its scale 1 + g at the best value, the F statistic, the evidence
        gives k ln F + N ln(r + (1 - r)/F). The prior on sets is 1/(k + 1) for the size, shared by
        all sets of that size, which is the price of having searched among them.
        """
        if not count:
            return 0.0
        rows, residual = self.design.freedom, max(residual, SMALLEST_RESIDUAL)
        explained = max(self.design.y_squares - residual, 0.0)
        F = max(explained * (rows - count) / (count * residual), 1.0)
        evidence = count * math.log(F) + rows * math.log(residual + (1.0 - residual) / F)
        sets = math.lgamma(self._pool + 1) - math.lgamma(count + 1)
        sets -= math.lgamma(self._pool - count + 1)
        return evidence + 2.0 * (sets + math.log(count + 1))

    def candidates(self) -> Indices:
        """The features that could still be added: none, once the fit is exact."""
        if self.freedom < 2 or self.residual <= 10 * SMALLEST_RESIDUAL:
            return np.empty(0, dtype=np.intp)
        return (self.s > COLLINEAR).nonzero()[0]

    def reductions(self) -> Floats:
        """q²/s for each feature, and 0 for those that are chosen or collinear."""
        reductions = self.q * self.q
        reductions /= np.where(self.s > COLLINEAR, self.s, np.inf)
        reductions *= self._preference
        return reductions

    def excess(self) -> float:
        """The share of the residual that the other features explain, beyond chance."""
        chance = len(self.candidates()) / self.freedom
        return float(self.reductions().sum()) / self.residual - chance

    def standing(self) -> Standing:
        """Needs at least one chosen feature."""
        if self._standing is None:
            inverse = linalg.triangular_inverse(self.factor.take(self.chosen, axis=1).T)
            s = 1.0 / linalg.squared_row_norms(inverse.T)
            inverse *= np.sqrt(s)
            self._standing = Standing(inverse, s, np.array(self._projections) @ inverse)
        return self._standing

    def add(self, feature: int) -> None:
        """One step of Cholesky: f = (g - FᵀFⱼ)/√sⱼ, s -= f², q -= f qⱼ/√sⱼ."""
        count = len(self.chosen)
        if count == len(self._factor):
            self._factor = np.concatenate([self._factor, np.empty((count + 16, len(self.s)))])
        if not self.design.has_gram_row(feature):
            self.design.gram_rows(np.array([feature, *self._likely_next(feature)]))
        earlier, row = self._factor[:count], self._factor[count]
        length = math.sqrt(self.s[feature])
        projection = float(self.q[feature]) / length
        np.subtract(self.design.gram_row(feature), np.dot(earlier[:, feature], earlier), out=row)
        row /= length
        row.put(self.chosen, 0.0)  # But for rounding they are, and L must be triangular.
        self.s -= row * row
        self.q -= projection * row
        self._record([feature], [projection])

    def add_all(self, features: list[int]) -> None:
        """The same step for a block of features, none of them collinear with the rest."""
        if not features:
            return
        block = np.array(features)
        rows = self.design.gram_rows(block) - self.factor.take(block, axis=1).T @ self.factor
        lower = linalg.cholesky(rows.take(block, axis=1).T, overwrite=True)
        rows = linalg.triangular_solve(lower, rows, overwrite=True)
        rows[:, self.chosen], rows[:, block] = 0.0, lower.T
        projections = linalg.triangular_solve(lower, self.q[block])
        self._factor = np.concatenate([self.factor, rows])
        self.s -= linalg.squared_row_norms(rows.T)
        self.q -= projections @ rows
        self._record(features, projections.tolist())

    def keep_only(self, features: list[int]) -> None:
        """Undo the additions back to the first that is not wanted, and redo the wanted ones."""
        if features == self.chosen:
            return
        wanted = set(features)
        count = next(i for i, feature in enumerate(self.chosen) if feature not in wanted)
        rows, projections = self.factor[count:], np.array(self._projections[count:])
        self.s += linalg.squared_row_norms(rows.T)
        self.q += projections @ rows
        self.residual += float(projections @ projections)
        self.freedom += len(rows)
        del self.chosen[count:], self._projections[count:]
        self._standing = None
        self.add_all(features[count:])

    def _record(self, features: list[int], projections: list[float]) -> None:
        self.chosen += features
        self._projections += projections
        self.residual = max(self.residual - math.hypot(*projections) ** 2, SMALLEST_RESIDUAL)
        self.freedom -= len(features)
        self._standing = None

    def _likely_next(self, feature: int) -> list[int]:
        """Other features whose rows of G are worth computing in the same pass."""
        reductions = self.reductions()
        hopeful = int((reductions > 0.7 * self.threshold * self.noise_variance).sum())
        fewest, most = ROWS_PER_PASS
        count = min(max(hopeful, fewest, len(self.chosen) // 2), max(most, len(self.chosen)))
        top = np.argpartition(-reductions, min(2 * count, len(reductions) - 1))[: 2 * count]
        ranked = top[np.argsort(-reductions[top])].tolist()
        missing = [j for j in ranked if j != feature and not self.design.has_gram_row(j)]
        return missing[: count - 1]
