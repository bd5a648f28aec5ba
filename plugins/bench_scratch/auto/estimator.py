"""The model average, as a scikit-learn estimator."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from bench_scratch import linalg
from bench_scratch.auto.average import Average
from bench_scratch.auto.members import candidates
from bench_scratch.auto.mistakes import Bounds, judge_targets
from bench_scratch.auto.views import Views
from bench_scratch.inputs import EPSILON, Floats, Scaling, prediction_data, training_data
from bench_scratch.sites import site_labels, without_copies

ROWS_AT_ONCE = 256


class AutoRegressor(RegressorMixin, BaseEstimator):
    """An average of Bayesian models, weighted and calibrated on held-out training rows.

    It has no settings, and the units and origins of X and y change nothing.

    Attributes
    ----------
    relevance_ : how far each feature is expected to move y, in deviations of y.
    member_weights_ : the weight of each member that was kept, by name.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = without_copies(*training_data(self, X, y))
        order = np.random.RandomState(0).permutation(len(y))
        X, y = X[order], y[order]
        mistaken, vouched = judge_targets(X, y)
        X, y = X[~mistaken], y[~mistaken]
        self._bounds = Bounds.of(X, vouched[~mistaken])
        X = self._bounds.tame(X)
        self._x_scaling, self._y_scaling = Scaling.of(X), Scaling.of(y)
        self._columns = np.flatnonzero(~self._x_scaling.constant)
        self.relevance_ = np.zeros(self.n_features_in_)
        self.member_weights_: dict[str, float] = {}
        self._average: Average | None = None
        X, y = self._x_scaling.apply(X)[:, self._columns], self._y_scaling.apply(y)
        if len(self._columns) and not self._y_scaling.constant:
            self._learn(X, y)
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The predictive mean and, if asked, the deviation of a new observation, noise included."""
        X = prediction_data(self, X)
        mean, variance = (
            np.zeros(len(X)),
            np.full(len(X), EPSILON**2 if self._y_scaling.constant else 1.0),
        )
        if self._average is not None:
            for rows in linalg.row_blocks(len(X), 1, ROWS_AT_ONCE):
                tamed = self._x_scaling.apply(self._bounds.tame(X[rows]))
                Z = self._views.apply(tamed[:, self._columns])
                if return_std:
                    mean[rows], variance[rows] = self._average.moments(Z)
                else:
                    mean[rows] = self._average.mean(Z)
        mean = self._y_scaling.restore(mean)
        return (mean, np.sqrt(variance) * self._y_scaling.scale) if return_std else mean

    def _learn(self, X: Floats, y: Floats) -> None:
        self._views = Views.of(X)
        found = candidates(X, y, self._views)
        self._average = average = Average.of(found, _last_at_each_site(X, y)[-len(found[0].mean) :])
        self.relevance_[self._columns] = np.sqrt(average.variances())
        self.member_weights_ = {
            member.name: float(weight)
            for member, weight in zip(average.members, average.weights, strict=True)
        }


def _last_at_each_site(X: Floats, y: Floats) -> Floats:
    """One target for each site, in the sites' order, so that replicates have one vote."""
    from_end = np.unique(site_labels(X)[::-1], return_index=True)[1]
    return y[np.sort(len(y) - 1 - from_end)]
