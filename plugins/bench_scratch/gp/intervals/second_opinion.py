"""Variance for the chance that a short table led to the wrong lengthscales.

The held-out rows helped to choose them, so their errors cannot show it. New rows do, where they
part a kept feature from those it stood in for, or lie far out in one that was switched off.
A ridge regression on every feature made no such choice, and disagrees with the process there.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp.intervals.calibration import HeldOut
from bench_scratch.inputs import Floats

RIDGE = 10.0
"""In rows. From 1 to 10, it made little difference."""
SHORT_TABLE = 100
"""The rows at which both terms are halved. With many more, the process's choices are sound."""
WIDEST_GAP = 10.0
"""In deviations of y. A line follows a wild value of a feature without end, and y does not."""
DOUBT_PER_FEATURE = 3.0
"""In squared standard errors of a slope: an effect this small is commonly switched off."""
MOST_DOUBT = 2.0
"""Times 1/N. About one new row in N is unlike all N training rows, and its target may be any of
theirs, which makes a squared error of twice y's variance."""


@dataclass(frozen=True)
class SecondOpinion:
    """Adds `weight` times the squared gap between the mean and a line, and a constant `doubt`."""

    slopes: Floats
    intercept: float
    weight: float
    doubt: float
    """For the effects that the features which are switched off may have."""

    @classmethod
    def of(cls, held_out: HeldOut, typical: float, switched_off: int, rows: int) -> SecondOpinion:
        """The line has as much say as its held-out errors earn it beside the process's.

        `typical` is the mean calibrated variance, so a slope's squared standard error is 1/N of it.
        """
        sites = held_out.sites
        coefficients, line_errors = _ridge(np.column_stack([sites.X, np.ones(len(sites))]), sites.y)
        errors = sites.y - held_out.mean
        misfit, line_misfit = float(errors @ errors), float(line_errors @ line_errors)
        share = misfit / (misfit + line_misfit) if misfit else 0.0
        doubt = min(DOUBT_PER_FEATURE * switched_off * typical, MOST_DOUBT) / rows
        fade = 1 / (1 + (rows / SHORT_TABLE) ** 2)
        return cls(coefficients[:-1], float(coefficients[-1]), fade * share, fade * doubt)

    def apply(self, X: Floats, mean: Floats, variance: Floats) -> Floats:
        gap = np.abs(linalg.matvec(X, self.slopes) + self.intercept - mean)
        widened: Floats = variance + self.weight * np.fmin(gap, WIDEST_GAP) ** 2 + self.doubt
        return widened


def _ridge(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The coefficients and the leave-one-out errors, by the smaller of XᵀX and XXᵀ."""
    if X.shape[1] > len(X):
        factor = _ridged_factor(X.T)
        weights = linalg.cholesky_solve(factor, y)
        return linalg.matvec(X.T, weights), weights / linalg.inverse_diagonal(factor)
    factor = _ridged_factor(X)
    coefficients = linalg.cholesky_solve(factor, linalg.matvec(X.T, y))
    leverages = linalg.squared_row_norms(linalg.triangular_solve(factor, X.T).T)
    return coefficients, (y - linalg.matvec(X, coefficients)) / (1 - leverages)


def _ridged_factor(A: Floats) -> Floats:
    return linalg.cholesky(linalg.add_to_diagonal(linalg.gram(A), RIDGE), overwrite=True)
