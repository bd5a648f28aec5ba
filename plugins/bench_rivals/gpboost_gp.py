# /// script
# dependencies = ["gpboost>=1.8"]
# ///
"""GPBoost's Gaussian process, exact or by Vecchia's approximation."""

from typing import Any, Self

import numpy as np
from gpboost import GPModel

from bench_rivals.common import Array, varying_columns

# GPBoost advises Vecchia's approximation for large data, and names no size. With a few hundred
# rows its exact fit is the quicker, and at 800 the two are close.
MOST_EXACT_ROWS = 1000


class GPBoostGP:
    """GPBoost's GPModel, with Matérn 3/2, ARD and a constant mean. Keywords go to GPModel.

    Above 1000 rows it uses Vecchia's approximation, unless `gp_approx` says otherwise.
    """

    def __init__(self, random_state: int | None = None, **settings: Any) -> None:
        self.random_state = random_state
        self.settings = settings

    def fit(self, X: Array, y: Array) -> Self:
        self.columns_ = varying_columns(X)
        defaults = {
            "cov_function": "matern_ard",
            "gp_approx": "vecchia" if len(X) > MOST_EXACT_ROWS else "none",
            "seed": (self.random_state or 0) % 2**31,  # a C int
        }
        self.model_ = GPModel(gp_coords=X[:, self.columns_], **(defaults | self.settings))
        self.model_.fit(y, X=np.ones((len(X), 1)))
        if "cov_function" not in self.settings:  # another kernel has other parameters
            _noise, _variance, *ranges = self.model_.get_cov_pars(format_pandas=False)
            self.relevance_ = np.zeros(X.shape[1])
            self.relevance_[self.columns_] = np.reciprocal(ranges)
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        predicted = self.model_.predict(
            gp_coords_pred=X[:, self.columns_], X_pred=np.ones((len(X), 1)), predict_var=return_std
        )
        mean: Array = predicted["mu"]
        # A fit that found no noise can give a negative variance, which should not cost it its mean.
        return (mean, np.sqrt(np.maximum(predicted["var"], 0))) if return_std else mean
