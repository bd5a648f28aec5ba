"""The local Gaussian process, as a scikit-learn estimator."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from bench_scratch.gp.base import BaseGP
from bench_scratch.gp.kernels import KernelName
from bench_scratch.gp.local.posterior import LocalPosterior
from bench_scratch.gp.local.search import LocalSearch
from bench_scratch.gp.local.threads import borrowed_threads
from bench_scratch.gp.posterior import Fit
from bench_scratch.gp.priors import PriorName
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

DEFAULT_CONDITIONALS = 2500, 20_000
"""The least and the most. From n normal residuals σ is known to 1/√(2n): here 1.4% and 0.5%."""


class LocalGPRegressor(BaseGP[LocalPosterior]):
    """Gaussian-process regression for many rows, each conditioned on its nearest (Vecchia, 1988).

    Nearness is measured in the learned lengthscales (Katzfuss, Guinness and Lawrence, 2022). Rows
    with equal inputs count as one neighbour. It uses as many threads as BLAS is allowed.

    Parameters
    ----------
    n_neighbours : the earlier rows on which a training row is conditioned.
    n_predict_neighbours : the training rows on which a prediction is conditioned.
    n_conditionals : the rows whose densities are maximised; any row may be their neighbour.
        None takes half of the rows, but no fewer than 2500 and no more than 20,000.
    kernel : the covariance function.
    prior : the prior on the lengthscales. None maximises the plain evidence of the rows as they
        are, and leaves the variance uncalibrated.
    tol : stop when less than this many nats for each conditional seem left to gain.
    max_iter : the most iterations in one round of the search.
    random_state : seeds the order of the rows.

    The attributes are `GPRegressor`'s. `n_iter_` counts the steps of the last round.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseGP._parameter_constraints,
        "n_neighbours": [Interval(Integral, 1, None, closed="left")],
        "n_predict_neighbours": [Interval(Integral, 1, None, closed="left")],
        "n_conditionals": [Interval(Integral, 1, None, closed="left"), None],
        "tol": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_neighbours: int = 20,
        n_predict_neighbours: int = 64,
        n_conditionals: int | None = None,
        kernel: KernelName = "matern32",
        prior: PriorName | None = "sparse",
        tol: float = 2e-3,
        max_iter: int = 200,
        random_state: int | None = 0,
    ) -> None:
        self.n_neighbours = n_neighbours
        self.n_predict_neighbours = n_predict_neighbours
        self.n_conditionals = n_conditionals
        self.kernel = kernel
        self.prior = prior
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    @property
    def log_evidence_(self) -> float:
        """Vecchia's approximation. It visits every row, so it is computed when first read."""
        check_is_fitted(self)
        return self._in_target_units(self._posterior.log_evidence, self._posterior.sites.rows)

    def _learn(self, X: Floats, y: Floats, rng: np.random.RandomState) -> Fit[LocalPosterior]:
        return self.search(Sites.of(X, y), rng)

    def search(self, sites: Sites, rng: np.random.RandomState) -> Fit[LocalPosterior]:
        """The process for standardised sites in random order. The estimator stays as it is."""
        conditionals = self.n_conditionals or int(np.clip(len(sites) // 2, *DEFAULT_CONDITIONALS))
        with borrowed_threads() as threads:
            search = LocalSearch(
                self._exact_search(),
                min(self.n_neighbours, len(sites)),
                min(self.n_predict_neighbours, len(sites)),
                self.tol,
                threads,
            )
            return search.run(sites, conditionals, rng)
