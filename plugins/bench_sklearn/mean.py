"""The baseline that any regressor should beat."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Mean:
    """Predicts the training mean, whatever the inputs, with a new observation's deviation."""

    def fit(self, X: Array, y: Array) -> Self:
        self.mean_ = float(np.mean(y))
        self.deviation_ = float(np.std(y, ddof=1) * np.sqrt(1 + 1 / len(y)))
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        mean = np.full(len(X), self.mean_)
        return (mean, np.full(len(X), self.deviation_)) if return_std else mean
