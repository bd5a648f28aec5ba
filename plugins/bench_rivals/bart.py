# /// script
# dependencies = ["stochtree>=0.4.5"]
# ///
"""Bayesian additive regression trees, from stochtree."""

from typing import Any, Self

import numpy as np
from stochtree import BARTModel

from bench_rivals.common import Array, allowed_threads


class BART:
    """stochtree's BARTModel: by default 100 draws of 200 trees. Keywords go to its `sample`."""

    def __init__(self, random_state: int | None = None, **settings: Any) -> None:
        self.random_state = random_state
        self.settings = settings

    def fit(self, X: Array, y: Array) -> Self:
        general = {
            "random_seed": None if self.random_state is None else self.random_state % 2**31,
            "num_threads": allowed_threads(),
            **self.settings.get("general_params", {}),
        }
        self.model_ = BARTModel()
        self.model_.sample(X, y, **{**self.settings, "general_params": general})
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        draws = np.reshape(self.model_.predict(X, terms="y_hat"), (len(X), -1))
        mean: Array = draws.mean(axis=1)
        if not return_std:
            return mean
        # The law of total variance: the draws' scatter, and the noise that each of them expects.
        noise = self.model_.extract_parameter("sigma2_global").mean()
        return mean, np.sqrt(draws.var(axis=1) + noise)
