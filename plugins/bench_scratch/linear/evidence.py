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
ZOOMS = 4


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


def maximise_evidence(
    spectrum: Spectrum, alpha: float | None = None, beta: float | None = None
) -> tuple[float, float]:
    """α and β, with any that is None set by the evidence. One search over λ = α/β finds both."""

    def beta_at(penalty: Floats) -> Floats:
        if beta is not None:
            return np.full_like(penalty, beta)
        return spectrum.freedom / spectrum.misfit(penalty) if alpha is None else alpha / penalty

    low, high = _penalty_range(spectrum, alpha, beta)
    penalty = _minimiser(lambda trial: spectrum.deviance(trial, beta_at(trial)), low, high)
    best_beta = float(beta_at(np.array([penalty]))[0])
    return (penalty * best_beta if alpha is None else alpha), best_beta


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
    interpolates = len(spectrum.eigenvalues) == spectrum.freedom
    return smallest * (NEGLIGIBLE if interpolates else EPSILON**2 / spectrum.freedom), high


def _minimiser(function: Callable[[Floats], Floats], low: float, high: float) -> float:
    """Search ever finer logarithmic grids: the evidence can have more than one peak."""
    start, stop = math.log(low), math.log(high)
    for _ in range(ZOOMS + 1):
        grid = start + (stop - start) * GRID
        best = int(function(np.exp(grid)).argmin())
        start, stop = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return math.exp(grid[best])
