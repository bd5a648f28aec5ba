"""The evidence of a linear model whose weights share one precision."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh_tridiagonal, lapack

from bench_scratch.inputs import EPSILON, Floats

NEGLIGIBLE = 1e-10
"""A penalty this far below or above every eigenvalue acts as zero or as infinity."""
GRID = np.linspace(0.0, 1.0, 65)
ZOOMS, POSTERIOR_ZOOMS = 4, 2
NEGLIGIBLE_DEVIANCE = 20.0
"""A density this far below its peak is e⁻¹⁰ of it."""
IMPLAUSIBLE = 0.2
"""The quantile of its posterior under which λ is not set. A clear peak lies between 0.39, for one
weight, and 0.5. From 0.05 to 0.5, the NLPD on tables of 6 to 100 rows moves by under 0.03."""


@dataclass(frozen=True)
class Precisions:
    alpha: float
    beta: float
    widening: float
    """The factor on a new observation's variance for not knowing α and β."""


@dataclass(frozen=True)
class Spectrum:
    """The data in the axes of X = USVᵀ, where the evidence is a sum over the axes."""

    eigenvalues: Floats
    """s², all positive."""
    projections: Floats
    """p² = (Uᵀy)²."""
    outside: float
    """The squared residual of least squares, which must be positive."""
    freedom: int
    """N, less one for an intercept."""

    @property
    def interpolates(self) -> bool:
        """Whether the weights can pass through every row."""
        return len(self.eigenvalues) == self.freedom

    def misfit(self, penalty: Floats) -> Floats:
        """Q = min ‖y - Xw‖² + λ‖w‖² = outside + Σ p²λ/(s² + λ), for each λ."""
        ratios = np.divide.outer(self.eigenvalues, penalty)
        misfit: Floats = self.outside + self.projections @ (1.0 / (1.0 + ratios))
        return misfit

    def deviance(self, penalty: Floats, beta: Floats) -> Floats:
        """-2 ln p(y) - N ln 2π = Σ ln(1 + s²/λ) - N ln β + βQ, for each pair of λ and β."""
        complexity = np.log1p(np.divide.outer(self.eigenvalues, penalty)).sum(axis=0)
        deviance: Floats = complexity - self.freedom * np.log(beta) + beta * self.misfit(penalty)
        return deviance

    def prior_deviance(self, penalty: Floats) -> Floats:
        """-2 ln p(ln λ) + constant, for a half-Cauchy prior on the ratio of signal to noise."""
        signal = (float(self.eigenvalues.sum()) or 1.0) / (self.freedom * penalty)
        deviance: Floats = 2.0 * np.log1p(signal) - np.log(signal)
        return deviance

    def new_row_variance(self, penalty: Floats) -> Floats:
        """Of a typical new observation, in noise variances: 1/(1 - h) for the mean leverage h.

        The new row counts among the rows, so h is Σ s²/(s² + λ) over N + 1.
        """
        determined = (1.0 / (1.0 + penalty / self.eigenvalues[:, None])).sum(axis=0)
        variance: Floats = 1.0 / (1.0 - determined / (self.freedom + 1))
        return variance


def eigen_projections(matrix: Floats, vector: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of a symmetric matrix, and the squares of a vector along its eigenvectors.

    Reducing [[0, vᵀ], [v, A]] to tridiagonal form turns v into a multiple of the first axis, so the
    eigenvectors need not be transformed back.
    """
    size = len(vector)
    bordered = np.zeros((size + 1, size + 1), order="F")
    bordered[1:, 0], bordered[1:, 1:] = vector, matrix
    _, diagonal, beside, _, _ = lapack.dsytrd(
        bordered, lower=True, lwork=32 * (size + 1), overwrite_a=True
    )
    if size == 1:
        return diagonal[1:], beside**2
    eigenvalues, vectors = eigh_tridiagonal(diagonal[1:], beside[1:], check_finite=False)
    return eigenvalues, (beside[0] * vectors[0]) ** 2


def learn_precisions(
    spectrum: Spectrum, alpha: float | None = None, beta: float | None = None
) -> Precisions:
    """Set whichever of α and β is None. One search over λ = α/β finds both.

    λ is the evidence's peak, with one exception. When the weights can pass through every row, the
    evidence stays level as λ falls to 0. It may then peak at no noise, although hardly any of λ's
    posterior lies there, so λ is held within the posterior's bulk.
    """

    def beta_at(penalty: Floats) -> Floats:
        if beta is not None:
            return np.full_like(penalty, beta)
        return spectrum.freedom / spectrum.misfit(penalty) if alpha is None else alpha / penalty

    def deviance(penalty: Floats) -> Floats:
        return spectrum.deviance(penalty, beta_at(penalty))

    low, high = _penalty_range(spectrum, alpha, beta)
    penalties, shares = _posterior(lambda at: deviance(at) + spectrum.prior_deviance(at), low, high)
    penalty = np.array([_minimiser(deviance, low, high)])
    if spectrum.interpolates:
        lowest = np.interp(IMPLAUSIBLE, shares.cumsum() - shares / 2, penalties)
        penalty = np.maximum(penalty, lowest)
    best_beta = float(beta_at(penalty)[0])
    averaged = float(shares @ (spectrum.new_row_variance(penalties) / beta_at(penalties)))
    widening = max(averaged * best_beta / float(spectrum.new_row_variance(penalty)[0]), 1.0)
    if alpha is None and beta is None:
        widening *= student_widening(spectrum.freedom)
    best_alpha = float(penalty[0]) * best_beta if alpha is None else alpha
    return Precisions(best_alpha, best_beta, widening)


def student_widening(freedom: float) -> float:
    """ν/(ν - 2), the variance of Student's t: the cost of estimating σ² from ν degrees of freedom.

    It is infinite from ν = 2 down. There it is held at that of ν = 2.5.
    """
    freedom = max(freedom, 2.5)
    return freedom / (freedom - 2.0)


def _penalty_range(
    spectrum: Spectrum, alpha: float | None, beta: float | None
) -> tuple[float, float]:
    """Bounds on λ, from the fact that neither the noise nor one axis can explain more than yᵀy."""
    y_squares = spectrum.outside + float(spectrum.projections.sum())
    if alpha is not None:
        return alpha * spectrum.outside / spectrum.freedom, alpha * y_squares
    eigenvalues = spectrum.eigenvalues if len(spectrum.eigenvalues) else np.ones(1)
    smallest, high = float(eigenvalues.min()), float(eigenvalues.max()) / NEGLIGIBLE
    if beta is not None:
        return smallest * min(1.0, 1.0 / (beta * y_squares)), high
    return smallest * (NEGLIGIBLE if spectrum.interpolates else EPSILON**2 / spectrum.freedom), high


def _minimiser(function: Callable[[Floats], Floats], low: float, high: float) -> float:
    """Search ever finer logarithmic grids: the evidence can have more than one peak."""
    start, stop = math.log(low), math.log(high)
    for _ in range(ZOOMS + 1):
        grid = start + (stop - start) * GRID
        best = int(function(np.exp(grid)).argmin())
        start, stop = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return math.exp(grid[best])


def _posterior(
    deviance: Callable[[Floats], Floats], low: float, high: float
) -> tuple[Floats, Floats]:
    """A logarithmic grid that spans the bulk of a density over ln λ, and each point's share."""
    start, stop = math.log(low), math.log(high)
    for _ in range(POSTERIOR_ZOOMS + 1):
        grid = start + (stop - start) * GRID
        excess = deviance(np.exp(grid))
        excess -= excess.min()
        bulk = np.flatnonzero(excess < NEGLIGIBLE_DEVIANCE)
        start, stop = grid[max(bulk[0] - 1, 0)], grid[min(bulk[-1] + 1, len(grid) - 1)]
    shares = np.exp(-0.5 * excess)
    return np.exp(grid), shares / shares.sum()
