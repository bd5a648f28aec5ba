"""The model average, as a scikit-learn estimator."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from bench_scratch import linalg
from bench_scratch.auto.average import Average
from bench_scratch.auto.few_rows import exact_candidates
from bench_scratch.auto.framings import Framing, framings
from bench_scratch.auto.many_rows import approximate_candidates
from bench_scratch.auto.mistakes import Bounds, judge_targets
from bench_scratch.auto.views import Views
from bench_scratch.inputs import EPSILON, Floats, Scaling, prediction_data, training_data
from bench_scratch.sites import Indices, site_labels, without_copies

MOST_EXACT_SITES = 1200
"""Where the exact members come to take a few seconds."""
ROWS_AT_ONCE = 256


class AutoRegressor(RegressorMixin, BaseEstimator):
    """An average of Bayesian models, weighted and calibrated on held-out training rows.

    It has no settings, and the units and origins of X and y change nothing.

    Attributes
    ----------
    relevance_ : a score for ranking the features: the root of the variance that each brings.
    member_weights_ : the weight of each member that was kept, by name.
    ignored_rows_ : how many rows were left out because their targets seem mistyped.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = self._standardised_rows(*without_copies(*training_data(self, X, y)))
        self.relevance_ = np.zeros(self.n_features_in_)
        self.member_weights_: dict[str, float] = {}
        self._average: Average | None = None
        if len(self._columns) and not self._y_scaling.constant:
            self._views = Views.of(X)
            self._average = average = _learn(X, y, self._views)
            # Members take an indicator for a balanced one. A rare one brings less variance.
            self.relevance_[self._columns] = np.sqrt(average.effects()) * self._views.plain_scale
            names = [member.name for member in average.members]
            self.member_weights_ = dict(zip(names, average.weights.tolist(), strict=True))
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The predictive mean and, if asked, the deviation of a new observation, noise included."""
        X = prediction_data(self, X)
        mean = np.zeros(len(X))
        variance = np.full(len(X), EPSILON**2 if self._y_scaling.constant else 1.0)
        if self._average is not None:
            for rows in linalg.row_blocks(len(X), 1, ROWS_AT_ONCE):
                Z = self._views.apply(self._standardised(self._bounds.tame(X[rows])))
                if return_std:
                    mean[rows], variance[rows] = self._average.moments(Z)
                    variance[rows] += self._doubt_of_taming(X[rows])
                else:
                    mean[rows] = self._average.mean(Z)
        mean = self._y_scaling.restore(mean)
        return (mean, np.sqrt(variance) * self._y_scaling.scale) if return_std else mean

    def _standardised_rows(self, X: Floats, y: Floats) -> tuple[Floats, Floats]:
        """In random order, without mistyped targets, wild values or constant columns."""
        order = np.random.RandomState(0).permutation(len(y))
        X, y = X[order], y[order]
        mistaken, vouched = judge_targets(X, y)
        X, y = X[~mistaken], y[~mistaken]
        self.ignored_rows_ = int(mistaken.sum())
        self._bounds = Bounds.of(X, vouched[~mistaken])
        X = self._bounds.tame(X)
        self._x_scaling, self._y_scaling = Scaling.of(X), Scaling.of(y)
        self._columns = np.flatnonzero(~self._x_scaling.constant)
        return self._standardised(X), self._y_scaling.apply(y)

    def _standardised(self, X: Floats) -> Floats:
        return self._x_scaling.apply(X).take(self._columns, axis=1)

    def _doubt_of_taming(self, X: Floats) -> Floats:
        """A value that had to be replaced is as good as missing, so its whole effect is unknown."""
        return np.minimum(self._bounds.exceeded(X) @ self.relevance_**2, 1.0)


def _learn(X: Floats, y: Floats, views: Views) -> Average:
    framed = framings(X, y, views)
    is_small = len(framed[0].sites) <= MOST_EXACT_SITES
    candidates = exact_candidates(framed) if is_small else approximate_candidates(framed)
    held_out = _last_row_of_each_site(X)[-len(candidates[0].mean) :]
    return Average.of(candidates, views.apply(X[held_out]), y[held_out], _noise(framed[0]))


def _noise(plain: Framing) -> float:
    """The variance among replicates; 0 unless sites have two rows or more on average."""
    sites = plain.sites
    return float(sites.scatter.sum()) / sites.replicates if sites.replicates >= len(sites) else 0.0


def _last_row_of_each_site(X: Floats) -> Indices:
    """In the sites' order. One row stands for each, so that replicates have one vote."""
    from_end = np.unique(site_labels(X)[::-1], return_index=True)[1]
    return np.sort(len(X) - 1 - from_end)
