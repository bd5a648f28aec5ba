"""A predictive distribution of any shape, from scikit-learn's random forest."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor
from sklearn.preprocessing import OneHotEncoder, normalize

Array = NDArray[Any]


@dataclass
class QuantileForest:
    """A quantile regression forest (Meinshausen, 2006) on scikit-learn's RandomForestRegressor.

    Each tree shares a row's probability evenly among the training targets in that row's leaf.
    """

    n_estimators: int = 100
    min_samples_leaf: int = 5
    random_state: int | None = None

    def fit(self, X: Array, y: Array) -> Self:
        self.forest_ = RandomForestRegressor(
            self.n_estimators,
            min_samples_leaf=self.min_samples_leaf,
            random_state=self.random_state,
        ).fit(X, y)
        order = np.argsort(y)
        self.targets_ = np.asarray(y)[order]
        leaves = self.forest_.apply(X)[order]
        self.leaves_ = OneHotEncoder().fit(leaves)
        self.shares_ = normalize(self.leaves_.transform(leaves).T, "l1") / self.n_estimators
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(self.forest_.predict(X))

    def predict_quantiles(self, X: Array, levels: Array) -> Array:
        weights = (self.leaves_.transform(self.forest_.apply(X)) @ self.shares_).sorted_indices()
        places = [row.indices[np.searchsorted(row.data.cumsum()[:-1], levels)] for row in weights]
        return np.asarray(self.targets_[np.array(places)])
