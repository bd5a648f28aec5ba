"""The MAP estimator."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils._param_validation import Interval, StrOptions

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats, training_data
from bench_scratch.linear.copies import informative_rows
from bench_scratch.linear.estimator import BayesianLinearRegressor
from bench_scratch.linear.evidence import Precisions, learn_precisions, student_widening
from bench_scratch.linear.posterior import Posterior
from bench_scratch.linear.problem import Problem
from bench_scratch.map.automatic import AutomaticSolver
from bench_scratch.map.bases import BASES, Basis
from bench_scratch.map.solution import Solution
from bench_scratch.map.solvers import SOLVERS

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


class MAPRegressor(BayesianLinearRegressor):
    """Bayesian linear regression with one Gaussian prior for all weights.

    With y = Φw + b + ε, ε ~ N(0, 1/β) and w ~ N(0, I/α), the posterior mode is ridge regression
    with the penalty λ = α/β.

    Parameters
    ----------
    alpha : the weights' precision α. 0 is least squares; None learns it from the evidence.
    beta : the noise's precision β. None learns it from the evidence.
    basis : the columns Φ: the features, their powers, or Gaussian bumps along each.
    degree : the highest power, or the number of bumps, for each feature.
    fit_intercept : whether there is an unpenalised b. If not, a basis other than "linear" starts
        with a constant column, which is penalised like the rest.
    solver : "auto" chooses by shape and condition number. Any other is used whatever the data,
        and raises `numpy.linalg.LinAlgError` where it cannot solve the system.

    Attributes
    ----------
    coef_, intercept_ : w and b.
    coef_std_, sigma_ : w's posterior deviations and covariance, computed when first read.
    alpha_, beta_ : α and β, given or learned.
    widening_ : the factor on a new observation's variance for having learned α or β.
    solver_ : the method that found w.
    weight_names_, relevance_ : Φ's columns, and the standard deviation of each feature's curve.
        They exist only when the basis is not "linear".
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "alpha": [Interval(Real, 0, None, closed="left"), None],
        "beta": [Interval(Real, 0, None, closed="neither"), None],
        "basis": [StrOptions(set(get_args(BasisName)))],
        "degree": [Interval(Integral, 1, None, closed="left")],
        "fit_intercept": ["boolean"],
        "solver": [StrOptions(set(get_args(SolverName)))],
    }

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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the posterior of the weights, and any precision that was not given."""
        self._check_parameters()
        rows, targets = training_data(self, X, y, check_finite=self.basis != "linear")
        if self._learns_penalty:
            rows, targets = informative_rows(rows, targets)
        self._basis: Basis | None = None
        if self.basis != "linear":
            self._basis = BASES[self.basis](rows, self.degree, constant=not self.fit_intercept)
        problem = Problem(self._design(rows), targets, self.fit_intercept)
        solution, precisions = self._solve(problem)
        self.alpha_, self.beta_ = float(precisions.alpha), float(precisions.beta)
        self.widening_ = precisions.widening
        self._set_posterior(
            Posterior(
                solution.weights,
                solution.intercept,
                solution.centre,
                centre_variance=(1.0 + self.fit_intercept / len(targets)) / self.beta_,
                kept=slice(None),
                scale=np.full(len(solution.weights), 1.0 / math.sqrt(self.beta_)),
                compute_covariance=solution.compute_covariance,
                widening=self.widening_,
            )
        )
        self._is_free = np.zeros(len(solution.weights), dtype=bool)
        if self.alpha_ == 0 and solution.rank < len(solution.weights):
            self._is_free = _free_weights(problem, solution)
        self._describe_basis(problem.X)
        return self

    @property
    def coef_std_(self) -> Floats:
        """Each weight's posterior deviation: infinite if neither prior nor data determine it."""
        deviations = super().coef_std_
        return np.where(self._is_free, np.inf, deviations)

    def _design(self, X: Floats) -> Floats:
        return X if self._basis is None else self._basis.design(X)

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

    def _describe_basis(self, design: Floats) -> None:
        if self._basis is None:
            for left_by_an_earlier_fit in ("weight_names_", "relevance_"):
                self.__dict__.pop(left_by_an_earlier_fit, None)
            return
        numbered = [f"x{feature}" for feature in range(self.n_features_in_)]
        self.weight_names_ = self._basis.weight_names(getattr(self, "feature_names_in_", numbered))
        self.relevance_ = self._basis.relevance(design, self.coef_)


def _free_weights(problem: Problem, solution: Solution) -> NDArray[np.bool_]:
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
