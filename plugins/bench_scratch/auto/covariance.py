"""The prior of a member: a constant, slopes, curves and stationary kernels, added together.

Every part has a weight for each feature, which is 0 for a feature that it ignores. Rows come as
`Views` gives them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from statistics import fmean
from typing import ClassVar, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from bench_scratch import linalg
from bench_scratch.auto.views import RANKED
from bench_scratch.gp.kernels import SMALLEST_EXPONENT, Kernel, exponents, lifted, matern32
from bench_scratch.inputs import Floats

FREQUENCIES = np.arange(1, 9)


@dataclass(frozen=True)
class Slopes:
    """Σ bₘxₘ, where the weights are the variances of the bₘ."""

    view: int
    weights: Floats
    size: ClassVar[int] = 1
    """The functions of each feature."""

    def functions(self, Z: Floats) -> Floats:
        """Rows × features in use × functions, whose coefficients are standard normal."""
        used = self.weights > 0
        return (Z[:, self.view, used] * np.sqrt(self.weights[used]))[:, :, None]

    def effects(self, coefficients: Floats) -> Floats:
        """The variance that each feature in use brings, given the functions' coefficients."""
        return self.weights[self.weights > 0] * coefficients**2


@dataclass(frozen=True)
class Curves:
    """A random walk along each feature's ranks u, as its leading terms cos(πku) / k."""

    weights: Floats
    size: ClassVar[int] = len(FREQUENCIES)

    def functions(self, Z: Floats) -> Floats:
        used = self.weights > 0
        waves: Floats = np.cos(Z[:, RANKED, used, None] * (np.pi * FREQUENCIES))
        waves *= np.sqrt(self.weights[used])[:, None] / FREQUENCIES
        return waves

    def effects(self, coefficients: Floats) -> Floats:
        amplitudes = coefficients.reshape(-1, self.size) / FREQUENCIES
        return 0.5 * self.weights[self.weights > 0] * linalg.squared_row_norms(amplitudes)


@dataclass(frozen=True)
class Smooth:
    """A kernel of the distance in lengthscales, where the weights are 1/l²."""

    view: int
    weights: Floats
    variance: float = 1.0
    kernel: Kernel = matern32

    def correlations(self, A: Floats, B: Floats) -> Floats:
        used = self.weights > 0
        left, right = (lifted(Z[:, self.view, used] * np.sqrt(self.weights[used])) for Z in (A, B))
        return self.kernel(exponents(left, right))

    def effects(self) -> Floats:
        """From the correlation of two rows that differ in one feature, by a typical √2."""
        return self.variance * (1 - self.kernel(-self.weights))


@dataclass(frozen=True)
class Rough:
    """exp(-Σ wₘ |uₘ - u'ₘ|) of ranks u: the chance that random cuts leave two rows in one cell.

    It stands for a forest of trees, with their steps and their indifference to long tails.
    """

    weights: Floats
    variance: float = 1.0

    def correlations(self, A: Floats, B: Floats) -> Floats:
        used = self.weights > 0
        left, right = (
            np.ascontiguousarray(Z[:, RANKED, used] * self.weights[used]) for Z in (A, B)
        )
        exponent = np.maximum(-cdist(left, right, "cityblock"), SMALLEST_EXPONENT)
        correlations: Floats = np.exp(exponent, out=exponent)
        return correlations

    def effects(self) -> Floats:
        """Two ranks differ by a third, on average."""
        return -self.variance * np.expm1(-self.weights / 3)


Basis: TypeAlias = Slopes | Curves
Stationary: TypeAlias = Smooth | Rough


@dataclass(frozen=True)
class Covariance:
    bases: tuple[Basis, ...]
    kernels: tuple[Stationary, ...]
    noise: float

    @classmethod
    def merged(cls, several: list[Covariance]) -> Covariance | None:
        """One with the means of their weights and variances, if they have the same parts."""
        if len({tuple(map(type, each.parts)) for each in several}) > 1:
            return None
        bases = [
            replace(same[0], weights=np.mean([basis.weights for basis in same], axis=0))
            for same in zip(*(each.bases for each in several), strict=True)
        ]
        kernels = map(_merged_kernel, zip(*(each.kernels for each in several), strict=True))
        return cls(tuple(bases), tuple(kernels), fmean(each.noise for each in several))

    @property
    def parts(self) -> tuple[Basis | Stationary, ...]:
        return *self.bases, *self.kernels

    def functions(self, Z: Floats) -> Floats:
        """Rows × functions, of the constant and all the bases."""
        parts = [basis.functions(Z).reshape(len(Z), -1) for basis in self.bases]
        return np.hstack([np.ones((len(Z), 1)), *parts])

    def stationary(self, A: Floats, B: Floats) -> Floats:
        """The kernels' part of the covariance between two sets of rows."""
        total = np.zeros((len(A), len(B)))
        for kernel in self.kernels:
            total += kernel.variance * kernel.correlations(A, B)
        return total

    @property
    def stationary_variance(self) -> float:
        return sum(kernel.variance for kernel in self.kernels)

    def effects(self, coefficients: Floats) -> Floats:
        """The variance that each feature brings: as fitted in a basis, as expected in a kernel."""
        total, start = np.zeros(len(self.parts[0].weights)), 1
        for basis in self.bases:
            used = basis.weights > 0
            stop = start + basis.size * int(used.sum())
            total[used] += basis.effects(coefficients[start:stop])
            start = stop
        for kernel in self.kernels:
            total += kernel.effects()
        return total


def _merged_kernel(same: tuple[Stationary, ...]) -> Stationary:
    """A long lengthscale can make up for a large variance, so their product is what is averaged."""
    variance = fmean(kernel.variance for kernel in same)
    products = np.mean([kernel.variance * kernel.weights for kernel in same], axis=0)
    return replace(same[0], weights=products / variance, variance=variance)
