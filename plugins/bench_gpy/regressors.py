"""Adapters of shapes and names. The models, optimiser and starting values are GPy's own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, TypeAlias

import GPy
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

Array: TypeAlias = NDArray[np.float64]
KernelName: TypeAlias = Literal["rbf", "matern32", "matern52"]

KERNELS = {"rbf": GPy.kern.RBF, "matern32": GPy.kern.Matern32, "matern52": GPy.kern.Matern52}


@contextmanager
def _global_seed(seed: int | None) -> Iterator[None]:
    """GPy draws restarts and inducing points from NumPy's global generator."""
    if seed is None:
        yield
        return
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


class ExactGP(RegressorMixin, BaseEstimator):
    """GPy's `GPRegression`, with one lengthscale for each feature.

    Parameters
    ----------
    kernel : the covariance function.
    variance : the signal variance that optimisation starts from.
    restarts : further optimisations from random values; the best of all is kept.
    ard : one lengthscale for each feature, or one for all.
    max_iters : the most evaluations of the evidence in one optimisation.
    random_state : seeds GPy's random draws.

    Attributes
    ----------
    relevance_ : 1/l for each feature.
    lengthscales_, signal_variance_, noise_variance_, log_evidence_ : as GPy found them.
    n_iter_ : evaluations of the evidence, over all starts.
    converged_ : whether the optimiser said so of the start that was kept.
    model_ : the GPy model.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [StrOptions(set(KERNELS))],
        "variance": [Interval(Real, 0, None, closed="neither")],
        "restarts": [Interval(Integral, 0, None, closed="left")],
        "ard": ["boolean"],
        "max_iters": [Interval(Integral, 1, None, closed="left")],
        "random_state": [Interval(Integral, 0, 2**32, closed="left"), None],
    }

    def __init__(
        self,
        kernel: KernelName = "rbf",
        variance: float = 1.0,
        restarts: int = 0,
        ard: bool = True,
        max_iters: int = 1000,
        random_state: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.variance = variance
        self.restarts = restarts
        self.ard = ard
        self.max_iters = max_iters
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._validate_params()
        inputs = np.asarray(X, dtype=np.float64)
        targets = np.asarray(y, dtype=np.float64).reshape(-1, 1)
        self.n_features_in_ = inputs.shape[1]
        kernel = KERNELS[self.kernel](self.n_features_in_, variance=self.variance, ARD=self.ard)
        with _global_seed(self.random_state):
            model = self._build(inputs, targets, kernel)
            if self.restarts:
                model.optimize_restarts(self.restarts + 1, verbose=False, max_iters=self.max_iters)
            else:
                model.optimize(max_iters=self.max_iters)

        runs = model.optimization_runs
        self.model_ = model
        self.lengthscales_ = np.full(self.n_features_in_, kernel.lengthscale.values)
        self.relevance_ = 1 / self.lengthscales_
        self.signal_variance_ = kernel.variance.values.item()
        self.noise_variance_ = model.likelihood.variance.values.item()
        self.log_evidence_ = np.asarray(model.log_likelihood()).item()
        self.n_iter_ = sum(int(run.funct_eval) for run in runs)
        self.converged_ = min(runs, key=lambda run: run.f_opt).status == "Converged"
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The predictive mean and, if asked, the deviation of a new observation."""
        check_is_fitted(self)
        model, rows = self.model_, np.asarray(X, dtype=np.float64)
        if not return_std:
            # GPy's `predict` always computes the variance too. These are its steps for the mean.
            covariances = model.kern.K(model._predictive_variable, rows)
            return np.asarray(covariances.T @ model.posterior.woodbury_vector).ravel()
        mean, variance = model.predict(rows)
        # Rounding can leave GPy's variance slightly negative.
        return np.asarray(mean).ravel(), np.sqrt(np.maximum(np.asarray(variance).ravel(), 0))

    def _build(self, X: Array, Y: Array, kernel: Any) -> Any:
        return GPy.models.GPRegression(X, Y, kernel)


class SparseGP(ExactGP):
    """GPy's `SparseGPRegression`: the variational bound, with the inducing points optimised too.

    Parameters
    ----------
    n_inducing : how many inducing points. The default is GPy's; most data needs far more.
    kernel, variance, restarts, ard, max_iters, random_state : as for `ExactGP`.

    The attributes are `ExactGP`'s; `log_evidence_` is the lower bound.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ExactGP._parameter_constraints,
        "n_inducing": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        n_inducing: int = 10,
        kernel: KernelName = "rbf",
        variance: float = 1.0,
        restarts: int = 0,
        ard: bool = True,
        max_iters: int = 1000,
        random_state: int | None = None,
    ) -> None:
        super().__init__(kernel, variance, restarts, ard, max_iters, random_state)
        self.n_inducing = n_inducing

    def _build(self, X: Array, Y: Array, kernel: Any) -> Any:
        return GPy.models.SparseGPRegression(X, Y, kernel, num_inducing=self.n_inducing)
