# /// script
# dependencies = ["pylibkriging>=1.2.2"]
# ///
"""libKriging's exact Gaussian process."""

from typing import Any, Self

import numpy as np
from pylibkriging import Kriging

from bench_rivals.common import Array, varying_columns

# To libKriging the nugget is part of the function: at a training row's very inputs it gives that
# row's target, with a deviation of 0. A new observation there has noise of its own, which is what
# libKriging predicts this far away, as a share of each column's range.
NUDGE = 1e-9


class LibKriging:
    """libKriging's Kriging, with Matérn 5/2 and an estimated nugget. Keywords go to Kriging.

    It takes no seed: the library draws its starting points from a fixed one.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = {"kernel": "matern5_2", "noise": "nugget", **settings}

    def fit(self, X: Array, y: Array) -> Self:
        self.columns_ = varying_columns(X)
        inputs = X[:, self.columns_]
        self.model_ = Kriging(y, inputs, **self.settings)
        self.nudge_ = NUDGE * np.ptp(inputs, axis=0)
        lengthscales = np.ravel(self.model_.theta()) * np.ravel(self.model_.scaleX())
        self.relevance_ = np.zeros(X.shape[1])
        self.relevance_[self.columns_] = 1 / lengthscales
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        inputs = X[:, self.columns_] + self.nudge_
        mean, deviation, *_ = self.model_.predict(inputs, return_stdev=return_std)
        return (np.ravel(mean), np.ravel(deviation)) if return_std else np.ravel(mean)
