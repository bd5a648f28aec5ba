"""The linear ARD estimator."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from bench_scratch.ard.design import Design
from bench_scratch.ard.fit import Fit
from bench_scratch.ard.sparsity import most_probable_fit
from bench_scratch.inputs import training_data
from bench_scratch.linear.copies import informative_rows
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
    fit_intercept : whether there is an unpenalised b.
    max_iter : the most updates of the precisions.
    tol : stop when an update would move the weights by less than this many posterior deviations,
        in root mean square.

    Attributes
    ----------
    coef_, intercept_ : the posterior mean of w, which is 0 for a dropped feature, and b.
    coef_std_ : w's posterior deviations; 0 for a dropped feature.
    sigma_ : the posterior covariance of the kept weights, in the order of the columns.
    weight_precisions_, noise_precision_ : the αₘ, infinite for a dropped feature, and β.
    support_ : which features are kept.
    relevance_ : |w| in standard deviations of y for one of the feature.
    widening_ : the factor on a new observation's variance for having learned the precisions.
    log_evidence_ : ln p(y | α, β).
    sparse_ : whether a few features clearly explained y.
    n_iter_, converged_ : the updates made, and whether they met `tol`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "fit_intercept": ["boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(self, fit_intercept: bool = True, max_iter: int = 100, tol: float = 0.05) -> None:
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the features that matter, their precisions and the posterior of their weights."""
        self._check_parameters()
        rows, targets = training_data(self, X, y, check_finite=False)
        design = Design(Problem(*informative_rows(rows, targets), self.fit_intercept))
        outcome = most_probable_fit(design, self.max_iter, self.tol)
        self.sparse_, self.widening_ = outcome.is_sparse, outcome.widening
        self.n_iter_, self.converged_ = outcome.iterations, outcome.converged
        self._restore_units(design, outcome.fit)
        return self

    def _restore_units(self, design: Design, fit: Fit) -> None:
        kept, rows = fit.subset.kept, len(design.problem.y)
        units = design.y_length * design.x_scale[kept]
        prior_deviations = units * np.sqrt(fit.noise_variance * fit.variances)
        weights, self.relevance_ = np.zeros(design.features), np.zeros(design.features)
        weights[kept], self.relevance_[kept] = units * fit.weights, np.abs(fit.weights)
        self.support_ = np.zeros(design.features, dtype=bool)
        self.support_[kept] = True
        self.weight_precisions_ = np.full(design.features, np.inf)
        self.weight_precisions_[kept] = prior_deviations**-2.0
        self.noise_precision_ = 1.0 / (fit.noise_variance * design.y_length**2)
        self.log_evidence_ = fit.log_evidence - design.freedom * math.log(design.y_length)
        self._set_posterior(
            Posterior(
                weights,
                design.y_mean - float(design.x_mean @ weights),
                design.x_mean,
                centre_variance=(1.0 + self.fit_intercept / rows) / self.noise_precision_,
                kept=kept,
                scale=prior_deviations,
                compute_covariance=fit.compute_covariance,
                widening=self.widening_,
            )
        )
