"""The exact Gaussian process."""

from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from bench.contracts import free_memory_mb
from bench_scratch.gp.base import GlobalGP
from bench_scratch.gp.kernels import KernelName
from bench_scratch.gp.posterior import Fit, Posterior
from bench_scratch.gp.priors import PriorName
from bench_scratch.inputs import Floats, prediction_data
from bench_scratch.sites import Sites


class GPRegressor(GlobalGP):
    """Exact Gaussian-process regression with one lengthscale for each feature.

    It standardises X and y itself, so their units and origins change nothing.

    Parameters
    ----------
    kernel : the covariance function.
    prior : the prior on the lengthscales. None maximises the plain evidence of the rows as they
        are, and leaves the variance uncalibrated.
    restarts : further searches from random starting points; the best of all is kept.
    max_iter : the most iterations in one descent.
    random_state : seeds the restarts and the subsets of rows on which a search begins.

    Attributes
    ----------
    lengthscales_ : l, in each feature's units.
    relevance_ : each feature's deviation over its lengthscale; 0 if it is switched off.
    signal_variance_, noise_variance_ : s² and σ², in the units of y².
    log_evidence_ : ln p(y | X) about the mean of y, without the prior.
    n_iter_ : iterations on all the rows.
    converged_ : False if `max_iter` ended the search.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **GlobalGP._parameter_constraints,
        "restarts": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        kernel: KernelName = "rbf",
        prior: PriorName | None = "sparse",
        restarts: int = 0,
        max_iter: int = 200,
        random_state: int | None = 0,
    ) -> None:
        self.kernel = kernel
        self.prior = prior
        self.restarts = restarts
        self.max_iter = max_iter
        self.random_state = random_state

    def skip_reason(self, n: int, m: int) -> str | None:
        """Why n rows of m features cannot be fitted on this machine, if they cannot."""
        needed = 8 * (1.5 * n * n + 10 * n * m)
        available = free_memory_mb() * 1e6
        if needed <= available:
            return None
        return (
            f"An exact Gaussian process on {n:,} rows needs {needed / 2**30:,.1f} GiB of memory, "
            f"and {available / 2**30:,.1f} GiB is available. "
            "Use LocalGPRegressor (scratch-local-gp) or SparseGPRegressor (scratch-sparse-gp)."
        )

    def leave_one_out(self, X: ArrayLike) -> tuple[Floats, Floats]:
        """For training rows X, the mean and deviation given all the rows that have other inputs.

        The hyperparameters stay as they were fitted, and the deviations are widened as `predict`'s.
        """
        posterior, sites = self._posterior, self._sites
        site = sites.find(self._standardised(prediction_data(self, X)))
        if site.min() < 0:
            raise ValueError("leave_one_out takes only rows that the model was fitted on.")
        held_out = posterior.leave_one_out(sites, len(sites))
        noise = posterior.signal_variance * posterior.theta[-1]
        mean, variance = held_out.mean, held_out.variance + noise * (1 - 1 / sites.counts)
        deviation = self._widened(sites.X, mean, variance)
        return self._y_scaling.restore(mean[site]), deviation[site] * self._y_scaling.scale

    def _learn(self, X: Floats, y: Floats, rng: np.random.RandomState) -> Fit[Posterior]:
        self._sites = Sites.of(X, y)
        if reason := self.skip_reason(*self._sites.X.shape):
            raise MemoryError(reason)
        return self._exact_search().run(self._sites, self.restarts, rng)
