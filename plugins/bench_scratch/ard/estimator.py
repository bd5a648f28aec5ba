"""The linear ARD estimator."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from bench_scratch.ard.design import Design
from bench_scratch.ard.sparsity import most_probable_fit
from bench_scratch.inputs import Floats, Mask
from bench_scratch.linear.estimator import BayesianLinearRegressor
from bench_scratch.linear.posterior import Posterior
from bench_scratch.linear.problem import Problem


class ARDRegressor(BayesianLinearRegressor):
    """Bayesian linear regression with a precision for each weight, in any units.

    The model is y = Xw + b + ε, with ε ~ N(0, 1/β) and wₘ ~ N(0, 1/αₘ). If a few features clearly
    explain y, they get the αₘ that maximise the evidence and the rest are dropped. Otherwise the
    αₘ come from a prior over the weights' sizes that is learned from the data.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether there is an unpenalised b.
    max_iter : int, default=100
        The most updates of the precisions.
    tol : float, default=0.05
        Stop when an update would move the weights by less than this many posterior standard
        deviations, in root mean square.

    Attributes
    ----------
    coef_, coef_std_ : ndarray of shape (features,)
        The posterior means and standard deviations of w; 0 for a dropped feature.
    intercept_ : float
    support_ : ndarray of shape (features,)
        Which features are kept.
    sigma_ : ndarray of shape (kept, kept)
        The posterior covariance of the kept weights, in the order of the columns.
    weight_precisions_ : ndarray of shape (features,)
        The αₘ, infinite for a dropped feature.
    noise_precision_ : float
        β, for a row of weight 1.
    relevance_ : ndarray of shape (features,)
        |w| in standard deviations of y for one of the feature.
    widening_ : float
        The factor on a prediction's variance for having learned the precisions.
    log_evidence_ : float
        ln p(y | α, β).
    sparse_ : bool
        Whether a few features clearly explained y.
    n_iter_ : int
        The updates made.
    converged_ : bool
        Whether they met `tol`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "fit_intercept": ["boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
    }
    _fitted: Posterior
    support_: Mask
    weight_precisions_: Floats
    noise_precision_: float
    relevance_: Floats
    log_evidence_: float
    sparse_: bool
    n_iter_: int
    converged_: bool

    def __init__(self, fit_intercept: bool = True, max_iter: int = 100, tol: float = 0.05) -> None:
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol

    @property
    def _posterior(self) -> Posterior:
        return self._fitted

    def _learn(self, X: Floats, y: Floats, weights: Floats | None) -> None:
        design = Design(problem := Problem.of(X, y, self.fit_intercept, weights))
        outcome = most_probable_fit(design, self.max_iter, self.tol)
        self.n_iter_, self.converged_ = outcome.iterations, outcome.converged
        self.sparse_, fit, kept = outcome.is_sparse, outcome.fit, outcome.fit.subset.kept
        units = design.y_length * design.x_scale[kept]
        noise = fit.noise_variance * design.y_length**2
        prior_deviations = units * np.sqrt(fit.noise_variance * fit.variances)
        slopes, self.relevance_ = np.zeros(design.features), np.zeros(design.features)
        slopes[kept], self.relevance_[kept] = units * fit.weights, np.abs(fit.weights)
        self.support_ = np.zeros(design.features, dtype=bool)
        self.support_[kept] = True
        self.weight_precisions_ = np.full(design.features, np.inf)
        self.weight_precisions_[kept], self.noise_precision_ = prior_deviations**-2.0, 1 / noise
        self.log_evidence_ = fit.log_evidence - design.freedom * math.log(design.y_length)
        if weights is not None:
            of_intercept = self.fit_intercept * math.log(weights.mean())
            self.log_evidence_ += (float(np.log(weights).sum()) - of_intercept) / 2
        intercept = design.y_mean - float(design.x_mean @ slopes)
        means = problem.means(slopes, intercept, design.x_mean, noise)
        self._fitted = Posterior(
            *means, kept, prior_deviations, fit.compute_covariance, outcome.widening
        )
