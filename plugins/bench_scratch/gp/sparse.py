"""The sparse variational Gaussian process."""

from __future__ import annotations

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from bench_scratch.gp.base import GlobalGP
from bench_scratch.gp.bound import JITTER, Bound
from bench_scratch.gp.inducing import cluster_centres
from bench_scratch.gp.intervals.calibration import MOST_HELD_OUT
from bench_scratch.gp.kernels import KERNELS, KernelName
from bench_scratch.gp.newton import Descent
from bench_scratch.gp.posterior import Fit, Posterior
from bench_scratch.gp.priors import PRIORS, PriorName
from bench_scratch.gp.quasi_newton import QuasiNewton
from bench_scratch.gp.search import LEAST_TOLERANCE
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

PILOT_ROWS_PER_POINT, FEWEST_PILOT_ROWS, MOST_PILOT_ROWS = 7, 400, 2000
"""The size of the exact fit that gives the first lengthscales."""
LEAST_STARTING_G = 1e-5
"""Far below this the bound's gradient is mostly rounding error, and a search could not set out."""
SUBSET_ROWS_PER_POINT = 50
"""Enough to place the inducing points nearly as well as all the rows would."""
SEARCH_RESOLUTION = 2.0**-13
"""In deviations. The search magnifies any change in its input, so it gets rows that are rounded to
this, which have the same bits whatever their units were. The posterior gets the rows unrounded."""


class SparseGPRegressor(GlobalGP):
    """Gaussian-process regression for many rows, through inducing points (Titsias, 2009).

    Time grows in proportion to the rows, and memory beyond a copy of the data does not grow at all.
    With no more rows than inducing points it is the exact process.

    Parameters
    ----------
    n_inducing : how many inducing points. Their positions are learned.
    kernel : the covariance function.
    prior : the prior on the lengthscales. None maximises the plain bound of the rows as they
        are, and leaves the variance uncalibrated.
    tol : stop when 25 iterations raise the bound by less than this many nats for each row.
    max_iter : the most iterations on all the rows.
    random_state : seeds the subsets of rows and the first inducing points.

    The attributes are `GPRegressor`'s, and `inducing_points_`. `log_evidence_` is the lower bound.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **GlobalGP._parameter_constraints,
        "n_inducing": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_inducing: int = 200,
        kernel: KernelName = "rbf",
        prior: PriorName | None = "sparse",
        tol: float = 2e-3,
        max_iter: int = 1000,
        random_state: int | None = 0,
    ) -> None:
        self.n_inducing = n_inducing
        self.kernel = kernel
        self.prior = prior
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def _learn(self, X: Floats, y: Floats, rng: np.random.RandomState) -> Fit[Posterior]:
        kernel = KERNELS[self.kernel]
        if len(y) <= self.n_inducing:
            self.inducing_points_ = self._in_own_units(X)
            return self._exact_search().run(Sites.of(X, y), 0, rng)

        found, Z = self._search(_rounded(X), _rounded(y), rng)
        self.inducing_points_ = self._in_own_units(Z)
        bound = Bound(X, y, kernel, found.theta, Z)
        held_out = partial(bound.leave_one_out, MOST_HELD_OUT)
        return Fit(bound.posterior(), found.iterations, found.converged, held_out)

    def _search(self, X: Floats, y: Floats, rng: np.random.RandomState) -> tuple[Descent, Floats]:
        theta = self._pilot_theta(X, y, rng)
        Z = cluster_centres(X, theta[:-1], self.n_inducing, rng)
        subset = max(SUBSET_ROWS_PER_POINT * self.n_inducing, 2 * MOST_PILOT_ROWS)
        if len(y) >= 2 * subset:
            rough, Z = self._descend(X[:subset], y[:subset], theta, Z)
            theta = rough.theta
        return self._descend(X, y, theta, Z)

    def _in_own_units(self, Z: Floats) -> Floats:
        points = np.zeros((len(Z), self.n_features_in_))
        points[:, self._columns] = Z
        return self._x_scaling.restore(points)

    def _pilot_theta(self, X: Floats, y: Floats, rng: np.random.RandomState) -> Floats:
        rows = np.clip(PILOT_ROWS_PER_POINT * self.n_inducing, FEWEST_PILOT_ROWS, MOST_PILOT_ROWS)
        search = self._exact_search().as_pilot()
        theta = search.run(Sites.of(X[:rows], y[:rows]), 0, rng).posterior.theta
        # A smooth function fits nearly as well with a smaller s², hence a larger g, if w grows too.
        lift = max(1.0, LEAST_STARTING_G / theta[-1])
        return np.append(theta[:-1] * lift ** (1 / 3), theta[-1] * lift)

    def _descend(self, X: Floats, y: Floats, theta: Floats, Z: Floats) -> tuple[Descent, Floats]:
        def objective(theta: Floats, Z: Floats) -> tuple[float, Floats, Floats]:
            bound = Bound(X, y, KERNELS[self.kernel], theta, Z)
            return bound.loss, *bound.gradient()

        optimiser = QuasiNewton(objective, len(y), PRIORS[self.prior], least_g=JITTER / 10)
        return optimiser.descend(theta, Z, max(self.tol * len(y), LEAST_TOLERANCE), self.max_iter)


def _rounded(values: Floats) -> Floats:
    return np.round(values / SEARCH_RESOLUTION) * SEARCH_RESOLUTION
