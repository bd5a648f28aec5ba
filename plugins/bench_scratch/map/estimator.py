"""The MAP estimator."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, StrOptions

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats, Mask
from bench_scratch.linear.estimator import BayesianLinearRegressor
from bench_scratch.linear.evidence import Precisions, learn_precisions, student_widening
from bench_scratch.linear.posterior import Posterior
from bench_scratch.linear.problem import Problem
from bench_scratch.map.automatic import AutomaticSolver
from bench_scratch.map.bases import BASES, Basis
from bench_scratch.map.solution import Solution
from bench_scratch.map.solvers import SOLVERS
from bench_scratch.state import Part, part

BasisName: TypeAlias = Literal["linear", "polynomial", "gaussian"]
SolverName: TypeAlias = Literal[
    "auto",
    "numpy-loop",
    "numpy-inv",
    "numpy-solve",
    "numpy-lstsq",
    "blas-level2",
    "blas-level3",
    "lapack-qr",
    "lapack-svd",
]


@part("ridge regression")
class FittedMAP(Part):
    posterior: Posterior
    basis: Basis | None
    is_free: Mask
    """The weights that neither the prior nor the data determine."""


class MAPRegressor(BayesianLinearRegressor):
    """Bayesian linear regression with one Gaussian prior for all weights.

    With y = Φw + b + ε, ε ~ N(0, 1/β) and w ~ N(0, I/α), the posterior mode is ridge regression
    with the penalty λ = α/β.

    Parameters
    ----------
    alpha : float or None, default=None
        The weights' precision α. 0 is least squares; None learns it from the evidence.
    beta : float or None, default=None
        The noise's precision β, for a row of weight 1. None learns it from the evidence.
    basis : {"linear", "polynomial", "gaussian"}, default="linear"
        The columns Φ: the features, their powers, or Gaussian bumps along each.
    degree : int, default=3
        The highest power, or the number of bumps, for each feature.
    fit_intercept : bool, default=True
        Whether there is an unpenalised b. If not, a basis other than "linear" starts with a
        constant column, which is penalised like the rest.
    solver : str, default="auto"
        "auto" chooses by shape and condition number. Any other is used whatever the data, and
        raises `numpy.linalg.LinAlgError` where it cannot solve the system.

    Attributes
    ----------
    coef_, coef_std_ : ndarray of shape (columns,)
        The posterior means and standard deviations of w. A standard deviation is infinite if
        neither the prior nor the data determine that weight.
    intercept_ : float
    sigma_ : ndarray of shape (columns, columns)
        The posterior covariance of w, computed when first needed.
    alpha_, beta_ : float
        α and β, given or learned.
    widening_ : float
        The factor on a prediction's variance for having learned α or β.
    solver_ : str
        The method that found w.
    weight_names_ : list of str
        Φ's columns. Only with a basis other than "linear".
    relevance_ : ndarray of shape (features,)
        The standard deviation of each feature's curve. Only with a basis other than "linear".
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "alpha": [Interval(Real, 0, None, closed="left"), None],
        "beta": [Interval(Real, 0, None, closed="neither"), None],
        "basis": [StrOptions(set(get_args(BasisName)))],
        "degree": [Interval(Integral, 1, None, closed="left")],
        "fit_intercept": ["boolean"],
        "solver": [StrOptions(set(get_args(SolverName)))],
    }
    _not_always_set = ("weight_names_", "relevance_")
    _fitted: FittedMAP
    alpha_: float
    beta_: float
    solver_: str
    weight_names_: list[str]
    relevance_: Floats

    def __init__(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        basis: BasisName = "linear",
        degree: int = 3,
        fit_intercept: bool = True,
        solver: SolverName = "auto",
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.basis = basis
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.solver = solver

    @property
    def coef_std_(self) -> Floats:
        deviations = super().coef_std_
        return np.where(self._fitted.is_free, np.inf, deviations)

    @property
    def _posterior(self) -> Posterior:
        return self._fitted.posterior

    def _rows(self, X: ArrayLike) -> Floats:
        rows, basis = super()._rows(X), self._fitted.basis
        return rows if basis is None else basis.design(rows)

    def _learn(self, X: Floats, y: Floats, weights: Floats | None) -> None:
        basis = None
        if self.basis != "linear":
            basis = BASES[self.basis].of(X, self.degree, constant=not self.fit_intercept)
        design = X if basis is None else basis.design(X)
        problem = Problem.of(design, y, self.fit_intercept, weights)
        solution, precisions = self._solve(problem)
        self.alpha_, self.beta_ = float(precisions.alpha), float(precisions.beta)
        slopes, noise = solution.weights, 1 / self.beta_
        means = problem.means(slopes, solution.intercept, solution.centre, noise)
        scale = np.full(len(slopes), math.sqrt(noise))
        posterior = Posterior(*means, None, scale, solution.compute_covariance, precisions.widening)
        is_free = np.zeros(len(slopes), dtype=bool)
        if self.alpha_ == 0 and solution.rank < len(slopes):
            is_free = _free_weights(problem, solution)
        self._fitted = FittedMAP(posterior, basis, is_free)
        for left_by_an_earlier_fit in self._not_always_set:
            self.__dict__.pop(left_by_an_earlier_fit, None)
        if basis is not None:
            numbered = [f"x{feature}" for feature in range(self.n_features_in_)]
            self.weight_names_ = basis.weight_names(getattr(self, "feature_names_in_", numbered))
            self.relevance_ = basis.relevance(design, slopes)

    @property
    def _learns_penalty(self) -> bool:
        return self.alpha is None or (self.beta is None and self.alpha > 0)

    def _solve(self, problem: Problem) -> tuple[Solution, Precisions]:
        automatic, precisions = AutomaticSolver(problem), None
        if self._learns_penalty:
            precisions = learn_precisions(automatic.spectrum(), self.alpha, self.beta)
        elif self.alpha is not None and self.beta is not None:
            precisions = Precisions(self.alpha, self.beta, widening=1.0)
        penalty = 0.0 if precisions is None else precisions.alpha / precisions.beta
        if self.solver == "auto":
            solution, self.solver_ = automatic.solve(penalty)
        else:
            solution, self.solver_ = SOLVERS[self.solver](problem, penalty), self.solver
        return solution, precisions or _least_squares_precisions(problem, solution)


def _free_weights(problem: Problem, solution: Solution) -> Mask:
    """The weights that other weights can stand in for: their axes leave the span of X's rows.

    The covariance's root has that span. It is judged with the columns at one length.
    """
    lengths = np.sqrt(linalg.squared_row_norms(problem.centred.X.T))
    span = np.linalg.qr(solution.compute_covariance().root * lengths[:, None])[0]
    return linalg.squared_row_norms(span) < 1.0 - math.sqrt(EPSILON)


def _least_squares_precisions(problem: Problem, solution: Solution) -> Precisions:
    """β = (N - rank)/‖r‖², the evidence's choice as α tends to 0.

    A fit through every point says nothing of the noise, so all of y's variance is allowed for.
    """
    freedom = problem.freedom - solution.rank
    if freedom > 0:
        squares = problem.residual_squares(solution.weights, solution.intercept)
    else:
        freedom, squares = problem.freedom, float(problem.centred.y @ problem.centred.y)
    return Precisions(
        0.0, freedom / (squares + problem.rounding_squares), student_widening(freedom)
    )
