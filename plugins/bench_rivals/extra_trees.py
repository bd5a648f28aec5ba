"""scikit-learn's extremely randomised trees."""

from typing import Any, Self

from joblib import parallel_config
from sklearn.ensemble import ExtraTreesRegressor

from bench_rivals.common import Array, allowed_threads


class ExtraTrees(ExtraTreesRegressor):
    """scikit-learn's ExtraTreesRegressor: by default 100 trees, each grown in full."""

    def fit(self, X: Array, y: Array, sample_weight: Any = None) -> Self:
        with parallel_config("threading", n_jobs=allowed_threads()):
            super().fit(X, y, sample_weight)
        return self
