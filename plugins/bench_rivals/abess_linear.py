# /// script
# dependencies = ["abess>=0.4.11"]
# ///
"""Linear regression on the best subset of features, from abess."""

from typing import Any, Self

import numpy as np
from abess import LinearRegression

from bench_rivals.common import Array, allowed_threads, varying_columns


class Abess:
    """abess's LinearRegression, to which keywords go: by default EBIC sets the subset's size."""

    def __init__(self, **settings: Any) -> None:
        self.model = LinearRegression(thread=allowed_threads(), **settings)

    def fit(self, X: Array, y: Array) -> Self:
        columns = varying_columns(X)
        self.model.fit(X[:, columns], y)
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[columns] = self.model.coef_
        self.intercept_ = float(self.model.intercept_)
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(X @ self.coef_ + self.intercept_)
