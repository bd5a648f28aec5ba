"""The Gaussian posterior of a linear model's weights, and predictions from it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bench_scratch import linalg
from bench_scratch.estimator import Prediction
from bench_scratch.inputs import Floats, Indices, require_finite
from bench_scratch.state import Part, part

PREDICTION_BLOCK_ENTRIES = 2**17


@part("weight covariance")
class Covariance(Part):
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
        return linalg.squared_row_norms(self.root_at(rows))

    def diagonal(self) -> Floats:
        variances = linalg.squared_row_norms(self.root)
        if self.span is not None:
            outside = 1.0 - linalg.squared_row_norms(self.span)
            for axis in np.flatnonzero(outside < 1e-6):  # The subtraction has cancelled.
                remainder = _outside(self.span, np.eye(1, len(outside), int(axis))[0])
                outside[axis] = remainder @ remainder
            variances += self.prior_variance * outside
        return variances

    def root_at(self, rows: Floats) -> Floats:
        """R, with RRᵀ = XCXᵀ."""
        if self.span is None:
            return rows @ self.root
        return np.hstack([rows @ self.root, self.prior_variance**0.5 * _outside(self.span, rows)])


@part("linear posterior")
class Posterior(Part):
    """w ~ N(weights, SCS) with S = diag(scale) on the columns `kept`, and w = 0 on the others."""

    weights: Floats
    intercept: float
    centre: Floats
    """The training rows' mean, where a prediction depends on no weight."""
    noise: float
    """σ², for a row of weight 1."""
    centre_variance: float
    """The intercept's uncertainty."""
    kept: Indices | None
    """None keeps every column."""
    scale: Floats
    covariance: Covariance | Callable[[], Covariance]
    """C, or what gives it when it is first needed."""
    widening: float
    """The factor on a prediction's variance for what was learned and then held fixed."""

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"covariance": self._covariance()}

    def weight_deviations(self) -> Floats:
        deviations = np.zeros_like(self.weights)
        deviations[self._columns] = self.scale * np.sqrt(self._covariance().diagonal())
        return deviations

    def kept_covariance(self) -> Floats:
        root = self._covariance().root_at(np.eye(len(self.scale))) * self.scale[:, None]
        return root @ root.T

    def mean(self, X: Floats) -> Floats:
        """Xw + b. A NaN in X shows in the result, which is far cheaper to check."""
        mean = linalg.matvec(X, self.weights)
        if not np.isfinite(mean).all():
            require_finite(X, "X")
        mean += self.intercept
        return mean

    def predict(self, X: Floats) -> Prediction:
        """The variances are widening × (σ²/N + (x - x̄)ᵀΣ(x - x̄)), and widening × σ²."""
        mean, covariance, latent = self.mean(X), self._covariance(), np.empty(len(X))
        for rows in linalg.row_blocks(len(X), X.shape[1], PREDICTION_BLOCK_ENTRIES):
            latent[rows] = covariance.of_rows(self._offsets(X[rows]))
        latent += self.centre_variance
        return Prediction(mean, self.widening * latent, np.full(len(X), self.widening * self.noise))

    def root(self, X: Floats) -> Floats:
        """R, with RRᵀ the widened covariance of Xw + b."""
        of_intercept = np.full((len(X), 1), self.centre_variance**0.5)
        root: Floats = np.hstack([self._covariance().root_at(self._offsets(X)), of_intercept])
        return math.sqrt(self.widening) * root

    @property
    def _columns(self) -> Indices | slice:
        return slice(None) if self.kept is None else self.kept

    def _offsets(self, X: Floats) -> Floats:
        offsets = X[:, self._columns] - self.centre[self._columns]
        offsets *= self.scale
        return offsets

    def _covariance(self) -> Covariance:
        if not isinstance(covariance := self.covariance, Covariance):
            covariance = vars(self)["covariance"] = covariance()
        return covariance


def _outside(span: Floats, rows: Floats) -> Floats:
    """x - QQᵀx for each row."""
    return rows - (rows @ span) @ span.T
