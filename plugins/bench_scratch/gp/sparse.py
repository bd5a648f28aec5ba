"""The sparse variational Gaussian process."""

from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize
from sklearn.utils._param_validation import Interval

from bench_scratch.gp.base import BaseGP, Fit
from bench_scratch.gp.bound import Bound
from bench_scratch.gp.kernels import KERNELS, KernelName
from bench_scratch.gp.priors import PRIORS, PriorName
from bench_scratch.inputs import Floats


class SparseGPRegressor(BaseGP):
    """Gaussian-process regression through inducing points, for many rows."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseGP._parameter_constraints,
        "n_inducing": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        n_inducing: int = 200,
        kernel: KernelName = "rbf",
        prior: PriorName | None = "sparse",
        max_iter: int = 1000,
        random_state: int | None = 0,
    ) -> None:
        self.n_inducing = n_inducing
        self.kernel = kernel
        self.prior = prior
        self.max_iter = max_iter
        self.random_state = random_state

    def _learn(self, X: Floats, y: Floats, rng: np.random.RandomState) -> Fit:
        kernel, prior, (n, m) = KERNELS[self.kernel], PRIORS[self.prior], X.shape
        Z = X[rng.permutation(n)[: self.n_inducing]]

        def objective(x: Floats) -> tuple[float, Floats]:
            theta = np.exp(x[: m + 1])
            bound = Bound(X, y, kernel, theta, x[m + 1 :].reshape(Z.shape))
            (by_theta, by_Z), penalty = bound.gradient(), prior(theta, n)
            return bound.loss + penalty.value, np.append(
                (by_theta + penalty.gradient) * theta, by_Z
            )

        start = np.append(np.log(np.append(np.full(m, 0.5 / max(m, 1)), 0.1)), Z)
        limits = [(-18, 8)] * (m + 1) + [(None, None)] * Z.size
        options = {"maxiter": self.max_iter, "ftol": 1e-4}
        run = minimize(objective, start, jac=True, bounds=limits, options=options)
        best = Bound(X, y, kernel, np.exp(run.x[: m + 1]), run.x[m + 1 :].reshape(Z.shape))
        return Fit(best.posterior(), run.nit, run.status != 1)
