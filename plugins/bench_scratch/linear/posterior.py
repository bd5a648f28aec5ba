"""The Gaussian posterior of a linear model's weights, and predictions from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bench_scratch import linalg
from bench_scratch.inputs import Floats, require_finite

PREDICTION_BLOCK_ENTRIES = 2**17


@dataclass(frozen=True)
class Covariance:
    """C = WWᵀ + v(I - QQᵀ): the prior's variance v holds outside the span Q of the data's rows.

    With more features than rows this takes M × N values, not M × M.
    """

    root: Floats
    span: Floats | None = None
    prior_variance: float = 0.0

    @classmethod
    def of_cholesky(cls, factor: Floats) -> Covariance:
        """(LLᵀ)⁻¹, whose root is L⁻ᵀ."""
        return cls(linalg.triangular_inverse(factor).T)

    @classmethod
    def of_gram(cls, gram: Floats) -> Covariance:
        """The inverse of a positive definite matrix, given by its lower triangle."""
        return cls.of_cholesky(linalg.cholesky(gram))

    @classmethod
    def of_design(cls, X: Floats, penalty: float) -> Covariance:
        """(XᵀX + λI)⁻¹ for λ > 0, without forming XᵀX."""
        vectors, values, _ = np.linalg.svd(X.T, full_matrices=False)
        return cls.within(vectors, vectors / np.sqrt(values**2 + penalty), penalty)

    @classmethod
    def within(cls, span: Floats, root: Floats, penalty: float) -> Covariance:
        """With no prior there is no variance to give outside the span: a pseudo-inverse."""
        if penalty == 0 or span.shape[0] == span.shape[1]:
            return cls(root)
        return cls(root, span, 1.0 / penalty)

    def of_rows(self, rows: Floats) -> Floats:
        """xᵀCx for each row, as a sum of squares, so that it cannot be negative."""
        variances = linalg.squared_row_norms(rows @ self.root)
        if self.span is not None:
            variances += self.prior_variance * linalg.squared_row_norms(_outside(self.span, rows))
        return variances

    def diagonal(self) -> Floats:
        variances = linalg.squared_row_norms(self.root)
        if self.span is not None:
            outside = 1.0 - linalg.squared_row_norms(self.span)
            for axis in np.flatnonzero(outside < 1e-6):  # The subtraction has cancelled.
                remainder = _outside(self.span, np.eye(1, len(outside), int(axis))[0])
                outside[axis] = remainder @ remainder
            variances += self.prior_variance * outside
        return variances

    def matrix(self) -> Floats:
        matrix = self.root @ self.root.T
        if self.span is not None:
            outside = _outside(self.span, np.eye(len(matrix)))
            matrix += self.prior_variance * (outside @ outside.T)
        return matrix


@dataclass(frozen=True)
class Posterior:
    """w ~ N(weights, SCS) with S = diag(scale) on the columns `kept`, and w = 0 on the others."""

    weights: Floats
    intercept: float
    centre: Floats
    """The training rows' mean, where a prediction depends on no weight."""
    centre_variance: float
    """Of a new observation at the centre: the noise and the intercept's uncertainty."""
    kept: NDArray[np.intp] | slice
    scale: Floats
    compute_covariance: Callable[[], Covariance]
    """Gives C when it is first needed. It must pickle."""
    widening: float
    """The factor on a new observation's variance for what was learned and then held fixed."""

    @cached_property
    def covariance(self) -> Covariance:
        return self.compute_covariance()

    def weight_deviations(self) -> Floats:
        deviations = np.zeros_like(self.weights)
        deviations[self.kept] = self.scale * np.sqrt(self.covariance.diagonal())
        return deviations

    def kept_covariance(self) -> Floats:
        return self.covariance.matrix() * np.outer(self.scale, self.scale)

    def mean(self, X: Floats) -> Floats:
        """Xw + b. A NaN in X shows in the result, which is far cheaper to check."""
        mean = linalg.matvec(X, self.weights)
        if not np.isfinite(mean).all():
            require_finite(X, "X")
        mean += self.intercept
        return mean

    def deviation(self, X: Floats) -> Floats:
        """Of a new observation: the root of widening × (σ² + σ²/N + (x - x̄)ᵀΣ(x - x̄))."""
        centre = self.centre[self.kept]
        variances: Floats = np.full(len(X), self.centre_variance)
        for part in linalg.row_blocks(len(X), X.shape[1], PREDICTION_BLOCK_ENTRIES):
            rows = X[part, self.kept] - centre
            rows *= self.scale
            variances[part] += self.covariance.of_rows(rows)
        return np.sqrt(self.widening * variances)


def _outside(span: Floats, rows: Floats) -> Floats:
    """x - QQᵀx for each row."""
    return rows - (rows @ span) @ span.T
