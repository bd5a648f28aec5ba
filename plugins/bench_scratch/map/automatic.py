"""The default solver: the fastest method that the data's shape and condition number allow."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import lapack

from bench_scratch import linalg
from bench_scratch.inputs import Floats
from bench_scratch.linear.evidence import Spectrum, eigen_projections
from bench_scratch.linear.posterior import Covariance
from bench_scratch.linear.problem import Problem
from bench_scratch.map.orthogonal import Reduced, reduce
from bench_scratch.map.refinement import BLOCK_ENTRIES, refine
from bench_scratch.map.solution import Solution

# Limits on the condition number of the normal equations, whose logarithm is the digits lost.
UNREFINED = 1e6
UNREFINED_LEAST_SQUARES = 1e4
REFINABLE = 1e10
CANCELLED = 1e-4
"""A residual under this share of yᵀy is too inexact when found by subtraction."""


@dataclass(frozen=True)
class AutomaticSolver:
    """Holds the products and factors that learning the precisions and solving both use."""

    problem: Problem

    def solve(self, penalty: float) -> tuple[Solution, str]:
        """The solution and the name of the method that gave it."""
        if self.problem.is_wide:
            solution, condition = self._dual(penalty)
            if solution is not None and condition <= UNREFINED:
                return solution, "dual-cholesky"
        else:
            solution, condition = self._primal(penalty)
            if solution is not None and not self._worth_refining(penalty, condition):
                return solution, "cholesky"
            if solution is not None and condition <= REFINABLE:
                return refine(self.problem, penalty, solution), "refined-cholesky"
        solution = self._reduced.solve(penalty)
        if self._reduced.span is not None and self._reduced.fits_rounding_errors(solution.weights):
            return self._reduced.solve_damped(penalty), "damped-qr"
        return refine(self.problem, penalty, solution), "refined-qr"

    def spectrum(self) -> Spectrum:
        """From the smaller Gram matrix if its eigenvalues are accurate, and else from an SVD."""
        problem = self.problem
        if problem.is_wide:
            eigenvalues, projections = eigen_projections(self._kernel, problem.centred.y)
        else:
            eigenvalues, projections = eigen_projections(
                problem.moments.gram, problem.moments.cross
            )
        if not eigenvalues[0] * REFINABLE > eigenvalues[-1]:
            eigenvalues, projections = self._reduced.eigen_projections()
            outside = self._reduced.outside
        elif problem.is_wide:
            outside = 0.0
        else:
            projections /= eigenvalues  # VᵀXᵀy = SUᵀy.
            outside = self._least_squares_residual(float(projections.sum()))
        return Spectrum(
            eigenvalues, projections, outside + problem.rounding_squares, problem.freedom
        )

    @cached_property
    def _reduced(self) -> Reduced:
        return reduce(self.problem.centred)

    @cached_property
    def _kernel(self) -> Floats:
        kernel = linalg.gram(self.problem.centred.X.T)
        self.problem.require_finite_squares(kernel.diagonal())
        return kernel

    def _primal(self, penalty: float) -> tuple[Solution | None, float]:
        """w = (XᵀX + λI)⁻¹Xᵀy."""
        moments = self.problem.moments
        factor, condition = _factorise(moments.gram, penalty)
        if factor is None:
            return None, condition
        weights = linalg.cholesky_solve(factor, moments.cross)
        covariance = partial(Covariance.of_cholesky, factor)
        return Solution.through_means(moments, weights, covariance), condition

    def _dual(self, penalty: float) -> tuple[Solution | None, float]:
        """w = Xᵀ(XXᵀ + λI)⁻¹y."""
        data = self.problem.centred
        factor, condition = _factorise(self._kernel, penalty)
        if factor is None:
            return None, condition
        weights = linalg.matvec(data.X.T, linalg.cholesky_solve(factor, data.y))
        covariance = partial(Covariance.of_design, data.X, penalty)
        return Solution.through_means(data, weights, covariance, len(factor)), condition

    def _worth_refining(self, penalty: float, condition: float) -> bool:
        """With no prior the last digits are meant, and on one block of data they cost little.

        They can be lost at any condition number: in a weight or intercept that is nearly 0.
        """
        if penalty > 0:
            return condition > UNREFINED
        return condition > UNREFINED_LEAST_SQUARES or self.problem.X.size <= BLOCK_ENTRIES

    def _least_squares_residual(self, explained: float) -> float:
        y_squares = self.problem.moments.y_squares
        if y_squares - explained > CANCELLED * y_squares:
            return y_squares - explained
        solution, _ = self.solve(0.0)
        return self.problem.residual_squares(solution.weights, solution.intercept)


def _factorise(gram: Floats, penalty: float) -> tuple[Floats | None, float]:
    """The Cholesky factor of gram + λI, if it has one, and an estimate of its condition number.

    The estimate is ‖A⁻¹‖₁ for A scaled to a unit diagonal. Cholesky's accuracy does not depend on
    that scaling, and rounding disturbs each entry of A by about ε.
    """
    matrix = linalg.add_to_diagonal(gram.copy(order="F"), penalty)
    norms = np.sqrt(matrix.diagonal())
    try:
        factor = linalg.cholesky(matrix, overwrite=True)
    except np.linalg.LinAlgError:
        return None, math.inf
    if (largest := float(norms.max()) ** 2) <= UNREFINED * penalty:
        return factor, largest / penalty  # No eigenvalue is below λ, which bounds it well enough.
    reciprocal, _ = lapack.dpocon(factor / norms[:, None], 1.0, uplo="L")
    return factor, 1.0 / reciprocal if reciprocal > 0 else math.inf
