"""What the exact, sparse and local estimators share: units, fitted attributes and prediction."""

from __future__ import annotations

import math
import warnings
from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Generic, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from bench_scratch.gp.intervals.calibration import Calibration
from bench_scratch.gp.intervals.second_opinion import SecondOpinion
from bench_scratch.gp.intervals.unseen_values import UnseenValues
from bench_scratch.gp.kernels import KERNELS, KernelName
from bench_scratch.gp.lookup import Lookup
from bench_scratch.gp.posterior import Fit, Posterior, Process
from bench_scratch.gp.priors import PRIORS, PriorName
from bench_scratch.gp.search import Search
from bench_scratch.inputs import Floats, Scaling, prediction_data, training_data
from bench_scratch.sites import without_copies

LONGEST_LENGTHSCALE = 1e15
"""In deviations of the feature. It stands for infinity where a feature is switched off."""


class BaseGP(RegressorMixin, BaseEstimator, ABC, Generic[Process]):
    """Standardises, lets a subclass learn a posterior, and answers in the data's own units."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [StrOptions(set(KERNELS))],
        "prior": [StrOptions({name for name in PRIORS if name}), None],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }
    kernel: KernelName
    prior: PriorName | None
    max_iter: int
    random_state: int | None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._validate_params()
        X, y = training_data(self, X, y)
        rows, targets = (X, y) if self.prior is None else without_copies(X, y)
        self._x_scaling, self._y_scaling = Scaling.of(rows), Scaling.of(targets)
        # Constant columns are left out, so that they do not count towards the dimension.
        # If all are constant they stay, as zeros: BLAS takes no empty matrix.
        constant = self._x_scaling.constant
        self._columns = np.flatnonzero(~constant | constant.all())
        self._lookup = None
        if len(targets) < len(y):
            self._lookup = Lookup.of(self._standardised(X), self._y_scaling.apply(y))

        rng = check_random_state(self.random_state)
        order = rng.permutation(len(targets))
        X = self._standardised(rows.take(order, axis=0))
        y = self._y_scaling.apply(targets[order])
        fit = self._learn(X, y, rng)
        self._posterior = fit.posterior
        self._allowances = () if self.prior is None else _allowances(fit, X)
        self._describe(fit, len(y))
        if not fit.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in max_iter={self.max_iter} iterations.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The predictive mean and, if asked, the deviation of a new observation, noise included."""
        rows = self._standardised(prediction_data(self, X))
        mean, deviation = self._posterior.predict(rows, return_std)
        if return_std:
            deviation = self._widened(rows, mean, deviation**2)
        if self._lookup is not None:
            self._lookup.apply(rows, mean, deviation)
        mean = self._y_scaling.restore(mean)
        return (mean, deviation * self._y_scaling.scale) if return_std else mean

    @abstractmethod
    def _learn(self, X: Floats, y: Floats, rng: np.random.RandomState) -> Fit[Process]:
        """Fit standardised rows, which come in random order."""

    def _exact_search(self) -> Search:
        return Search(KERNELS[self.kernel], PRIORS[self.prior], self.max_iter)

    def _widened(self, rows: Floats, mean: Floats, variance: Floats) -> Floats:
        """The deviation, from the textbook variance at standardised rows."""
        for allowance in self._allowances:
            variance = allowance.apply(rows, mean, variance)
        return np.sqrt(variance)

    def _standardised(self, X: Floats) -> Floats:
        rows = self._x_scaling.apply(X)
        return rows if len(self._columns) == X.shape[1] else rows[:, self._columns]

    def _describe(self, fit: Fit[Process], n: int) -> None:
        posterior, y_scale = fit.posterior, float(self._y_scaling.scale)
        self.relevance_ = np.zeros(self.n_features_in_)
        self.relevance_[self._columns] = np.sqrt(posterior.theta[:-1])
        self.relevance_[self._x_scaling.constant | self._y_scaling.constant] = 0.0
        self.lengthscales_ = self._x_scaling.scale / self.relevance_.clip(1 / LONGEST_LENGTHSCALE)
        self.signal_variance_ = posterior.signal_variance * y_scale * y_scale
        self.noise_variance_ = self.signal_variance_ * float(posterior.theta[-1])
        self.n_iter_, self.converged_ = fit.iterations, fit.converged

    def _in_target_units(self, log_evidence: float, n: int) -> float:
        return log_evidence - n * math.log(float(self._y_scaling.scale))


class GlobalGP(BaseGP[Posterior]):
    """A process that is fitted to every row, so that its evidence comes with the fit."""

    def _describe(self, fit: Fit[Posterior], n: int) -> None:
        super()._describe(fit, n)
        self.log_evidence_ = self._in_target_units(fit.posterior.log_evidence, n)


def _allowances(fit: Fit[Process], X: Floats) -> tuple[Calibration, UnseenValues, SecondOpinion]:
    posterior = fit.posterior
    w, g = posterior.theta[:-1], float(posterior.theta[-1])
    parameters = len(np.unique(w[w > 0])) + 2  # A shared lengthscale is one. Then s² and σ².
    held_out = fit.held_out()
    calibration = Calibration.of(held_out, g * posterior.signal_variance, parameters, len(X))
    return (
        calibration,
        UnseenValues.of(X, w, lambda points: posterior.predict(points, False)[0]),
        SecondOpinion.of(held_out, calibration.typical, int((w == 0).sum()), len(X)),
    )
