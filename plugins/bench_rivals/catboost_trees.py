# /// script
# dependencies = ["catboost>=1.2.10"]
# ///
"""CatBoost's boosted trees."""

from typing import Any, Self

import numpy as np
from catboost import CatBoostRegressor

from bench_rivals.common import Array, allowed_threads


class CatBoost:
    """CatBoostRegressor, to which keywords go: by default 1000 trees that fit the squared error."""

    def __init__(self, random_state: int | None = None, **settings: Any) -> None:
        quiet = {"verbose": False, "allow_writing_files": False}
        self.model = CatBoostRegressor(
            random_seed=random_state, thread_count=allowed_threads(), **(quiet | settings)
        )

    def fit(self, X: Array, y: Array) -> Self:
        self.model.fit(X, y)
        self.feature_importances_ = self.model.feature_importances_
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(self.model.predict(X, thread_count=allowed_threads()))


class CatBoostWithDeviation:
    """CatBoostRegressor with the loss RMSEWithUncertainty, which fits a deviation too."""

    def __init__(self, random_state: int | None = None, **settings: Any) -> None:
        self.trees = CatBoost(random_state, loss_function="RMSEWithUncertainty", **settings)

    def fit(self, X: Array, y: Array) -> Self:
        self.feature_importances_ = self.trees.fit(X, y).feature_importances_
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        both = self.trees.predict(X)
        mean, variance = both[:, 0], both[:, 1]  # though its docstring says a deviation
        return (mean, np.sqrt(variance)) if return_std else mean
