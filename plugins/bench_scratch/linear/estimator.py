"""The scikit-learn face of a linear posterior, and which rows count towards it."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.utils.validation import check_is_fitted

from bench_scratch.estimator import GaussianRegressor, Prediction
from bench_scratch.inputs import (
    Floats,
    Mask,
    prediction_data,
    require_finite,
    row_weights,
    training_data,
)
from bench_scratch.linear.posterior import Posterior
from bench_scratch.sites import first_copies, site_labels

HARMLESS_SHARE = 0.05
"""Of the residual's degrees of freedom. So few copies narrow a deviation by under 2.5%, and finding
them would take longer than the fit."""
COINCIDENCE = 0.1
"""Drawing each column afresh repeats a row more often than this only if few rows are possible. For
the indicators of one category the figure is 0.5 or more."""


class BayesianLinearRegressor(GaussianRegressor):
    """Predictions and uncertainties for a subclass that learns a posterior."""

    _last_valid_settings: ClassVar[str] = ""
    widening_: float

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the posterior of the weights, and any precisions that were not given.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            A row's noise variance is divided by its weight, and a row of weight 0 is left out.

        Returns
        -------
        self : estimator
        """
        # scikit-learn's check outlasts a small fit, so it is not repeated on the same values.
        values = [getattr(self, name) for name in self._parameter_constraints]
        if (settings := f"{type(self).__qualname__}{values!r}") != self._last_valid_settings:
            self._validate_params()
            BayesianLinearRegressor._last_valid_settings = settings
        X, y = training_data(self, X, y, check_finite=sample_weight is not None)
        weights = row_weights(sample_weight, len(y))
        kept = _informative(X, y, weights) if self._learns_penalty else None
        if weights is not None:
            kept = weights > 0 if kept is None else kept & (weights > 0)
            weights = weights[kept]
        self._learn(*((X, y) if kept is None else (X[kept], y[kept])), weights)
        self.widening_ = self._posterior.widening
        return self

    @property
    def coef_(self) -> Floats:
        check_is_fitted(self)
        return self._posterior.weights

    @property
    def intercept_(self) -> float:
        check_is_fitted(self)
        return self._posterior.intercept

    @property
    def coef_std_(self) -> Floats:
        check_is_fitted(self)
        return self._posterior.weight_deviations()

    @property
    def sigma_(self) -> Floats:
        check_is_fitted(self)
        return self._posterior.kept_covariance()

    @property
    def _learns_penalty(self) -> bool:
        return True

    @property
    @abstractmethod
    def _posterior(self) -> Posterior: ...

    @abstractmethod
    def _learn(self, X: Floats, y: Floats, weights: Floats | None) -> None:
        """X may still hold NaN."""

    def _rows(self, X: ArrayLike) -> Floats:
        return prediction_data(self, X, check_finite=False)

    def _mean(self, rows: Floats) -> Floats:
        return self._posterior.mean(rows)

    def _predict(self, rows: Floats) -> tuple[Prediction, float]:
        return self._posterior.predict(rows), 1.0

    def _covariance(self, rows: Floats) -> Floats:
        root = self._root(rows)
        return root @ root.T

    def _root(self, rows: Floats) -> Floats:
        return self._posterior.root(rows)


def _informative(X: Floats, y: Floats, weights: Floats | None) -> Mask | None:
    """The rows less their copies, which would pass for further measurements. None keeps all."""
    if _has_few_repeats(y, X.shape[1]) or _has_few_repeats(_fingerprints(X, y), X.shape[1]):
        return None
    require_finite(X, "X")  # The error must name a row of the table as it was given.
    kept = first_copies(X, y, weights)
    return None if _are_exact_levels(X[kept]) else kept


def _has_few_repeats(values: Floats, features: int) -> bool:
    ordered = np.sort(values)
    repeats = int(np.count_nonzero(ordered[1:] == ordered[:-1]))
    return repeats <= HARMLESS_SHARE * max(len(values) - repeats - features, 0)


def _fingerprints(X: Floats, y: Floats) -> Floats:
    """Equal for equal rows. Unlike BLAS, `einsum` sums every row in the same order."""
    with np.errstate(invalid="ignore", over="ignore"):
        sums: Floats = np.einsum("ij,j->i", X, np.sin(np.arange(1.0, X.shape[1] + 1)))
        return sums + y


def _are_exact_levels(X: Floats) -> bool:
    """Whether these rows, each with one target, are the few settings that the columns allow.

    A category's levels are. New rows will then repeat them, and a target that never varies within
    one has no noise. With a weight for each level, only the repeats can show that.
    """
    if len(X) > X.shape[1] + 1 or site_labels(X).max() + 1 < len(X):
        return False
    equals = rankdata(X, "max", axis=0) - rankdata(X, "min", axis=0) + 1
    return bool(len(X) * np.prod(equals.mean(axis=0) / len(X)) > COINCIDENCE)
