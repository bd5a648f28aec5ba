"""What the exact, sparse and local estimators share: units, noise, attributes and answers."""

from __future__ import annotations

import math
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Kernel
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from bench_scratch import inputs
from bench_scratch.estimator import GaussianRegressor, Prediction
from bench_scratch.gp import sklearn_kernels
from bench_scratch.gp.exact import Exact
from bench_scratch.gp.intervals import MOST_HELD_OUT, Calibrated
from bench_scratch.gp.kernels import Constant
from bench_scratch.gp.optimisers import Descent
from bench_scratch.gp.priors import PRIORS, SMALLEST, Prior, PriorName
from bench_scratch.gp.process import Family, Posterior, Process
from bench_scratch.gp.search import ARDSearch, Search
from bench_scratch.inputs import Floats, Indices, Scaling
from bench_scratch.sites import Sites, first_copies, recur_exactly
from bench_scratch.state import Part, part

KernelChoice: TypeAlias = Literal["rbf", "matern32", "matern52"] | Kernel

SMOOTHNESS = {"rbf": math.inf, "matern32": 1.5, "matern52": 2.5}
LONGEST = 1e15
"""The lengthscale, in standard deviations, that stands for infinity in a switched-off feature."""


@part("gaussian process")
class FittedGP(Part):
    """A posterior, and the units in which it works."""

    x_scaling: Scaling
    columns: Indices
    y_scaling: Scaling
    posterior: Posterior
    evidence_offset: float = 0.0
    """What y's units and the rows' weights add to the posterior's log evidence."""
    sites: Sites | None = None
    """For `leave_one_out`."""
    kernel: str | None = None
    """The description of a fitted scikit-learn kernel."""


class Rows(NamedTuple):
    X: Floats
    y: Floats
    weights: Floats
    noise: Floats | None
    """Where it is known."""


class ProcessRegressor(GaussianRegressor):
    """Answers from a posterior, in the data's own units."""

    _fitted: FittedGP

    def _rows(self, X: ArrayLike) -> Floats:
        X = inputs.prediction_data(self, X)
        return standardised(X, self._fitted.x_scaling, self._fitted.columns)

    def _mean(self, rows: Floats) -> Floats:
        return self._fitted.y_scaling.restore(self._fitted.posterior.mean(rows))

    def _predict(self, rows: Floats) -> tuple[Prediction, float]:
        scaling, (mean, latent, noise) = (
            self._fitted.y_scaling,
            self._fitted.posterior.predict(rows),
        )
        return Prediction(scaling.restore(mean), latent, noise), float(scaling.scale)

    def _covariance(self, rows: Floats) -> Floats:
        return self._fitted.posterior.covariance(rows)


class BaseGP(ProcessRegressor):
    """Prepares the rows, and lets a subclass learn a posterior."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [StrOptions(set(SMOOTHNESS)), Kernel],
        "prior": [StrOptions({name for name in PRIORS if name}), None],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "calibrate": ["boolean"],
        "normalize_y": ["boolean"],
    }
    kernel: KernelChoice
    prior: PriorName | None
    max_iter: int
    random_state: int | None
    calibrate: bool
    normalize_y: bool

    lengthscales_: Floats
    relevance_: Floats
    signal_variance_: float
    noise_variance_: float
    n_iter_: int
    converged_: bool

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        noise: ArrayLike | None = None,
    ) -> Self:
        """Learn the kernel's free parameters, and condition on the rows.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            A row's noise variance is divided by its weight, and a row of weight 0 is left out.
        noise : float or array-like of shape (rows,), optional
            Known noise variances, in the units of y², in place of a learned one; 0 interpolates.
            They add to a `WhiteKernel`. A new row is taken to have their mean.

        Returns
        -------
        self : estimator
        """
        self._validate_params()
        rng = check_random_state(self.random_state)
        rows = self._rows_that_count(X, y, sample_weight, noise, rng)
        x_scaling, y_scaling = self._scalings(rows)
        # Constant columns are left out, so that they do not count towards the dimension.
        # If all are constant they stay, as zeros: BLAS takes no empty matrix.
        columns = np.flatnonzero(~x_scaling.constant | x_scaling.constant.all())
        X, y = standardised(rows.X, x_scaling, columns), y_scaling.apply(rows.y)
        unit, is_named = float(y_scaling.scale), isinstance(self.kernel, str)
        rows = Rows(X, y, rows.weights, None if rows.noise is None else rows.noise / unit / unit)

        search, sites, weights = (self._named_problem if is_named else self._given_problem)(rows)
        with self._threads():
            found, posterior = self._learn(search, sites, rng)
            if self.calibrate and np.ptp(y):
                parameters = len(np.unique(found.theta[found.theta > 0])) + is_named  # And its s².
                flags = rows.noise is not None, noise is not None
                held_out = posterior.rough_leave_one_out(sites[-MOST_HELD_OUT:])
                posterior = Calibrated.of(posterior, sites, held_out, y, parameters, *flags)
        offset = (np.log(weights).sum() - np.log(sites.weights).sum()) / 2 - len(y) * math.log(unit)
        kernel = None if is_named else sklearn_kernels.fitted(self.kernel, found.theta)
        saved = None if is_named else sklearn_kernels.describe(kernel)
        self._fitted = FittedGP(x_scaling, columns, y_scaling, posterior, offset, kernel=saved)
        self._describe(found, sites)
        if not found.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in max_iter={self.max_iter} iterations.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    @property
    def log_evidence_(self) -> float:
        check_is_fitted(self)
        return self._fitted.posterior.log_evidence + self._fitted.evidence_offset

    @property
    def kernel_(self) -> Kernel:
        check_is_fitted(self)
        if self._fitted.kernel is None:
            raise AttributeError("kernel_ is set only when `kernel` is one of scikit-learn's.")
        return sklearn_kernels.build(self._fitted.kernel)

    @abstractmethod
    def _learn(
        self, search: Search, sites: Sites, rng: np.random.RandomState
    ) -> tuple[Descent, Posterior]:
        """The sites come in random order."""

    def _threads(self) -> AbstractContextManager[object]:
        return nullcontext()

    def _rows_that_count(
        self, X: Any, y: Any, sample_weight: Any, noise: Any, rng: np.random.RandomState
    ) -> Rows:
        """In random order. Copies matter only where they would pass for a lack of noise."""
        X, y = inputs.training_data(self, X, y)
        given = inputs.row_weights(sample_weight, len(y))
        weights = np.ones(len(y)) if given is None else given
        noise = None if noise is None else inputs.row_values(noise, "noise", len(y))
        kept = weights > 0
        if isinstance(self.kernel, str) and self.prior is not None and noise is None:
            distinct = first_copies(X, y, given)
            if not distinct.all() and recur_exactly(X, y):
                noise = np.zeros(len(y))
            else:
                kept &= distinct
        order = rng.permutation(np.flatnonzero(kept))
        noise = None if noise is None else noise[order]
        return Rows(X.take(order, axis=0), y[order], weights[order], noise)

    def _scalings(self, rows: Rows) -> tuple[Scaling, Scaling]:
        X, y, say, noise = rows
        if not isinstance(self.kernel, str):  # It is in the data's own units.
            normalised = replace(Scaling.of(y, say), constant=np.array(False))
            return Scaling.identity(X), normalised if self.normalize_y else Scaling.identity(y)
        if noise is not None:  # A very noisy row must not set the means and spreads.
            typical = np.median(noise)
            say = say * np.divide(typical, noise, out=np.ones(len(y)), where=noise > typical)
        weights = say if np.ptp(say) else None
        scalings = Scaling.of(X, weights), Scaling.of(y, weights)
        if not scalings[1].constant:
            return scalings
        # Where values have no spread, their size is the only sign of their units.
        x_size, y_size = (
            np.where(s.constant & (s.mean != 0), abs(s.mean), s.scale) for s in scalings
        )
        x_scaling = Scaling(scalings[0].mean, x_size, np.zeros(len(x_size), dtype=bool))
        return x_scaling, replace(scalings[1], scale=y_size)

    def _named_problem(self, rows: Rows) -> tuple[Search, Sites, Floats]:
        """The rows' weights come too. Known noise becomes weights, and one variance."""
        (X, y, weights, noise), typical = rows, None
        nu, m = SMOOTHNESS[self.kernel], X.shape[1]
        if noise is not None:
            noise = np.maximum(noise, 1e-14)
            weights = weights * ((typical := float(noise.mean())) / noise)
        weight = float(np.quantile(weights, 0.5, method="lower")) if np.ptp(weights) else weights[0]
        # The sparse prior measures effects against the noise, and without any it drops real ones.
        is_exact = self.prior and typical and typical < 1e-6 * weight
        prior = PRIORS["lognormal" if is_exact else self.prior]
        search: Search = ARDSearch.of(
            nu, m, prior, self.max_iter, known_noise=typical, weight=weight
        )
        if not y.any():  # Nothing can be learned. Each further equal target halves the noise.
            theta = np.append(np.full(m, 1 / m), typical or max(0.25 ** (len(y) - 1), SMALLEST))
            family = Family(Process.ard(nu, theta), np.empty((m + 1, 0)), learns_scale=False)
            search = Search(family, Prior(), np.empty(0), self.max_iter)
        return search, Sites.of(X, y, weights), weights

    def _given_problem(self, rows: Rows) -> tuple[Search, Sites, Floats]:
        """Replicates merge only if their noise is one constant."""
        X, y, weights, noise = rows
        typical = None if noise is None else float(noise.mean())
        search = sklearn_kernels.search_for(self.kernel, X.shape[1], typical, self.max_iter)
        sites, white = Sites.unmerged(X, y, weights), search.family.start.noise
        if noise is not None:
            sites = replace(sites, extra_noise=(noise - noise.mean()) / weights)
        elif isinstance(white, Constant) and white.variance:
            sites = Sites.of(X, y, weights)
        Exact().condition(search.family.start, sites[:200])  # Refuses a kernel that is indefinite.
        return search, sites, weights

    def _describe(self, found: Descent, sites: Sites) -> None:
        fitted, process, unit = self._fitted, found.process, float(self._fitted.y_scaling.scale)
        spreads = 1.0 if fitted.kernel is None else Scaling.of(sites.X).scale
        relevance = self.relevance_ = np.zeros(self.n_features_in_)
        weights = process.kernel.inverse_squares(len(fitted.columns))
        relevance[fitted.columns] = np.sqrt(weights) * spreads
        relevance[fitted.x_scaling.constant | fitted.y_scaling.constant] = 0.0
        self.lengthscales_ = fitted.x_scaling.scale * spreads / relevance.clip(1 / LONGEST)
        self.signal_variance_, self.noise_variance_ = (
            process.scale * float(kernel.diagonal(sites.X).mean()) * unit * unit
            for kernel in (process.kernel, process.noise)
        )
        self.n_iter_, self.converged_ = found.iterations, bool(found.converged)

    def _saved_parameters(self) -> dict[str, Any]:
        saved = super()._saved_parameters()
        if not isinstance(self.kernel, str):
            saved["kernel"] = sklearn_kernels.describe(self.kernel)
        return saved

    @classmethod
    def _read_parameters(cls, saved: Mapping[str, Any]) -> Mapping[str, Any]:
        if saved["kernel"] in SMOOTHNESS:
            return saved
        return {**saved, "kernel": sklearn_kernels.build(saved["kernel"])}


def standardised(X: Floats, scaling: Scaling, columns: Indices) -> Floats:
    rows = scaling.apply(X)
    return rows if len(columns) == X.shape[1] else rows.take(columns, axis=1)
