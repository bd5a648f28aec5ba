"""scikit-learn's Gaussian process, with the kernel that its documentation gives for ARD."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

Array = NDArray[Any]
_SMOOTHNESS = {"matern32": 1.5, "matern52": 2.5}


class _Start(NamedTuple):
    loss: float
    converged: bool


class _RecordsItsStarts(GaussianProcessRegressor):
    """It keeps the start with the least loss, and only warns of those that did not converge."""

    def fit(self, X: Array, y: Array) -> Any:
        self.starts_: list[_Start] = []
        return super().fit(X, y)

    def _constrained_optimization(self, *arguments: Any, **keywords: Any) -> tuple[Array, float]:
        with warnings.catch_warnings(record=True, action="always") as heard:
            theta, loss = super()._constrained_optimization(*arguments, **keywords)
        failed = any(issubclass(warning.category, ConvergenceWarning) for warning in heard)
        self.starts_.append(_Start(loss, not failed))
        return theta, loss


@dataclass
class GaussianProcess:
    """scikit-learn's GaussianProcessRegressor, with ConstantKernel * kernel + WhiteKernel.

    Starting values, bounds and the optimiser are scikit-learn's defaults. `ard` gives each
    feature its own lengthscale, and `restarts` adds optimisations from random starts.
    """

    kernel: Literal["rbf", "matern32", "matern52"] = "rbf"
    ard: bool = True
    restarts: int = 0
    normalize_y: bool = False
    random_state: int | None = None

    def fit(self, X: Array, y: Array) -> Self:
        m = np.shape(X)[1]
        scales = np.ones(m) if self.ard else 1.0
        if self.kernel == "rbf":
            shape = kernels.RBF(scales)
        else:
            shape = kernels.Matern(scales, nu=_SMOOTHNESS[self.kernel])
        # Noise as a WhiteKernel is learned, and counts in the predicted deviation; `alpha` is not.
        self.model_ = _RecordsItsStarts(
            kernels.ConstantKernel() * shape + kernels.WhiteKernel(),
            n_restarts_optimizer=self.restarts,
            normalize_y=self.normalize_y,
            random_state=self.random_state,
        )
        # It warns of a lengthscale at its bound, which is how ARD drops a feature.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.model_.fit(X, y)
        self.converged_ = min(self.model_.starts_, key=lambda start: start.loss).converged
        self.relevance_ = np.ones(m) / self.model_.kernel_.k1.k2.length_scale
        return self

    def predict(self, X: Array, return_std: bool = False) -> Any:
        return self.model_.predict(X, return_std=return_std)
