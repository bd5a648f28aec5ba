"""The three Gaussian processes, as scikit-learn estimators."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from bench.contracts import free_memory_mb
from bench_scratch.gp.base import BaseGP, KernelChoice
from bench_scratch.gp.exact import Exact
from bench_scratch.gp.large_tables import search_inducing, search_vecchia
from bench_scratch.gp.neighbours import borrowing_threads
from bench_scratch.gp.optimisers import Descent
from bench_scratch.gp.priors import PriorName
from bench_scratch.gp.process import Posterior
from bench_scratch.gp.search import Search, best
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

_count = Interval(Integral, 1, None, closed="left")
_non_negative = Interval(Real, 0, None, closed="left")


class GPRegressor(BaseGP):
    """Exact Gaussian-process regression.

    Parameters
    ----------
    kernel : {"rbf", "matern32", "matern52"} or a scikit-learn kernel, default="rbf"
        A named kernel has a lengthscale for each feature and learned noise, and the units and
        origins of X and y change nothing. A kernel object means what it does to
        `GaussianProcessRegressor`. It may be any sum or product of `RBF`, `Matern`,
        `RationalQuadratic`, `ExpSineSquared`, `DotProduct`, `ConstantKernel` and `WhiteKernel`.
    prior : {"sparse", "lognormal"} or None, default="sparse"
        The prior on a named kernel's lengthscales. None maximises the plain evidence of the rows
        as they are, copies included, as is always done for a kernel object.
    restarts : int, default=0
        Further searches from random starting points. The best of all is kept.
    max_iter : int, default=200
        The most iterations in one descent.
    random_state : int, RandomState or None, default=0
        Seeds the restarts and the subsets of rows on which a search begins.
    calibrate : bool, default=True
        Whether variances are corrected by the errors on held-out rows. They are then not the
        posterior's. The mean is the same either way.
    normalize_y : bool, default=False
        Whether y is standardised for a kernel object. For a named kernel it always is.

    Attributes
    ----------
    lengthscales_ : ndarray of shape (features,)
        l, in each feature's units. Of a kernel object's RBF and Matérn parts, the shortest.
    relevance_ : ndarray of shape (features,)
        Each feature's standard deviation over its lengthscale; 0 if it is switched off.
    signal_variance_, noise_variance_ : float
        s² and σ², in the units of y², before calibration. σ² is that of a row of weight 1.
    log_evidence_ : float
        ln p(y | X), without the prior.
    kernel_ : scikit-learn kernel
        With its learned parameters, if `kernel` is such an object.
    n_iter_ : int
        Iterations on all the rows.
    converged_ : bool
        False if `max_iter` ended the search.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseGP._parameter_constraints,
        "restarts": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        kernel: KernelChoice = "rbf",
        prior: PriorName | None = "sparse",
        restarts: int = 0,
        max_iter: int = 200,
        random_state: int | None = 0,
        calibrate: bool = True,
        normalize_y: bool = False,
    ) -> None:
        self.kernel = kernel
        self.prior = prior
        self.restarts = restarts
        self.max_iter = max_iter
        self.random_state = random_state
        self.calibrate = calibrate
        self.normalize_y = normalize_y

    def skip_reason(self, n: int, m: int) -> str | None:
        """Why n rows of m features cannot be fitted on this machine, or None if they can."""
        slopes = 1 if isinstance(self.kernel, str) else 3 * len(self.kernel.hyperparameters)
        needed, available = 8 * ((1 + slopes / 2) * n * n + 10 * n * m), free_memory_mb() * 1e6
        if needed <= available:
            return None
        return (
            f"An exact Gaussian process on {n:,} rows needs {needed / 2**30:,.1f} GiB of memory, "
            f"and {available / 2**30:,.1f} GiB is available. "
            "Use LocalGPRegressor (scratch-local-gp) or SparseGPRegressor (scratch-sparse-gp)."
        )

    def leave_one_out(self, X: ArrayLike) -> tuple[Floats, Floats]:
        """Predict training rows, each without the rows that share its inputs.

        The hyperparameters stay as they were fitted.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            Rows that the model was fitted on.

        Returns
        -------
        mean, std : ndarray of shape (rows,)
            `std` includes the noise, and is calibrated as that of `predict` is.
        """
        rows, fitted = self._rows(X), self._fitted
        assert fitted.sites is not None
        if (site := fitted.sites.find(rows)).min() < 0:
            raise ValueError("leave_one_out takes only rows that the model was fitted on.")
        held_out, scaling = fitted.posterior.leave_one_out(fitted.sites), fitted.y_scaling
        return scaling.restore(held_out.mean[site]), scaling.scale * np.sqrt(
            held_out.variance[site]
        )

    def _learn(
        self, search: Search, sites: Sites, rng: np.random.RandomState
    ) -> tuple[Descent, Posterior]:
        # Asking for the free memory takes a noticeable part of a small fit.
        if len(sites) > 1000 and (reason := self.skip_reason(*sites.X.shape)):
            raise MemoryError(reason)
        restarts = range(self.restarts if len(search.start) else 0)
        found = best(search.run(sites), *(search.restart(sites, rng) for _ in restarts))
        return found, Exact().condition(found.process, sites)

    def _describe(self, found: Descent, sites: Sites) -> None:
        super()._describe(found, sites)
        self._fitted = replace(self._fitted, sites=sites)


class SparseGPRegressor(BaseGP):
    """Gaussian-process regression for many rows, through inducing points (Titsias, 2009).

    Time grows in proportion to the rows, and memory only by a few copies of the data. With no more
    distinct inputs than inducing points it is the exact process.

    Parameters
    ----------
    n_inducing : int, default=200
        How many inducing points. Under a named kernel their positions are learned.
    tol : float, default=0.002
        Stop when 25 iterations raise the bound by less than this many nats for each row.
    max_iter : int, default=1000
        The most iterations on all the rows.
    kernel, prior, random_state, calibrate, normalize_y
        As for `GPRegressor`.

    Attributes
    ----------
    inducing_points_ : ndarray of shape (points, features)
        The other attributes are `GPRegressor`'s. `log_evidence_` is a lower bound.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseGP._parameter_constraints,
        "n_inducing": [_count],
        "tol": [_non_negative],
    }
    inducing_points_: Floats

    def __init__(
        self,
        n_inducing: int = 200,
        kernel: KernelChoice = "rbf",
        prior: PriorName | None = "sparse",
        tol: float = 2e-3,
        max_iter: int = 1000,
        random_state: int | None = 0,
        calibrate: bool = True,
        normalize_y: bool = False,
    ) -> None:
        self.n_inducing = n_inducing
        self.kernel = kernel
        self.prior = prior
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.calibrate = calibrate
        self.normalize_y = normalize_y

    def _learn(
        self, search: Search, sites: Sites, rng: np.random.RandomState
    ) -> tuple[Descent, Posterior]:
        if len(sites) <= self.n_inducing:
            found, self.inducing_points_ = search.run(sites), sites.X
            return found, Exact().condition(found.process, sites)
        found, solver = search_inducing(search, sites, self.n_inducing, self.tol)
        self.inducing_points_ = solver.points
        return found, solver.condition(found.process, sites)

    def _describe(self, found: Descent, sites: Sites) -> None:
        super()._describe(found, sites)
        points = np.zeros((len(self.inducing_points_), self.n_features_in_))
        points[:, self._fitted.columns] = self.inducing_points_
        self.inducing_points_ = self._fitted.x_scaling.restore(points)


class LocalGPRegressor(BaseGP):
    """Gaussian-process regression for many rows, each conditioned on its nearest (Vecchia, 1988).

    Nearness is measured in the learned lengthscales (Katzfuss, Guinness and Lawrence, 2022). It
    uses as many threads as BLAS is allowed. The attributes are `GPRegressor`'s. `log_evidence_` is
    Vecchia's approximation, which visits every row and so is computed when first read.

    Parameters
    ----------
    n_neighbours : int, default=20
        The earlier rows on which a training row is conditioned.
    n_predict_neighbours : int, default=64
        The training rows on which a prediction is conditioned.
    n_conditionals : int or None, default=None
        The rows whose densities are maximised; any row may be their neighbour. None takes half of
        the rows, but from 2500 to 20,000, which give σ to 1.4% and 0.5%.
    tol : float, default=0.002
        Stop when less than this many nats for each conditional seem left to gain.
    max_iter : int, default=200
        The most iterations in one round of the search.
    kernel, prior, random_state, calibrate, normalize_y
        As for `GPRegressor`, but the default kernel is "matern32".
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseGP._parameter_constraints,
        "n_neighbours": [_count],
        "n_predict_neighbours": [_count],
        "n_conditionals": [_count, None],
        "tol": [_non_negative],
    }

    def __init__(
        self,
        n_neighbours: int = 20,
        n_predict_neighbours: int = 64,
        n_conditionals: int | None = None,
        kernel: KernelChoice = "matern32",
        prior: PriorName | None = "sparse",
        tol: float = 2e-3,
        max_iter: int = 200,
        random_state: int | None = 0,
        calibrate: bool = True,
        normalize_y: bool = False,
    ) -> None:
        self.n_neighbours = n_neighbours
        self.n_predict_neighbours = n_predict_neighbours
        self.n_conditionals = n_conditionals
        self.kernel = kernel
        self.prior = prior
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.calibrate = calibrate
        self.normalize_y = normalize_y

    def _learn(
        self, search: Search, sites: Sites, rng: np.random.RandomState
    ) -> tuple[Descent, Posterior]:
        conditionals = self.n_conditionals or int(np.clip(len(sites) // 2, 2500, 20_000))
        neighbours = self.n_neighbours, self.n_predict_neighbours
        found, solver = search_vecchia(search, sites, neighbours, conditionals, self.tol)
        return found, solver.condition(found.process, sites)

    def _threads(self) -> AbstractContextManager[object]:
        return borrowing_threads()
