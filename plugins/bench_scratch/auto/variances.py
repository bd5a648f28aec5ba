"""The variances of a covariance's parts, by MacKay's updates of the evidence.

Let A be the covariance of the targets, a = A⁻¹y, and K one of its parts. That part has used
tr(A⁻¹K) degrees of freedom to fit effects whose squared size is aᵀKa, in units of its variance. The
evidence peaks where the two are equal, so each step multiplies the variance by their ratio.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bench_scratch import linalg
from bench_scratch.auto.covariance import Basis, Covariance, Stationary
from bench_scratch.auto.exact import Solution
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

STEPS = 10
"""These come within about a nat of the peak."""
STEPS_BEFORE_STRAYS = 2
"""Until the noise is roughly known, nothing can be said to stray."""
FIRST_NOISE, LEAST_NOISE = 0.3, 1e-10
INERTIA = 0.1
"""Degrees of freedom that vote for no change, so that a faint part does not vanish at once."""
POOLING = 1.5
"""Degrees of freedom that draw each feature's variance towards the one that its basis shares."""


class _Family:
    """A basis whose variance for feature m is `shared` × `own[m]`."""

    def __init__(self, basis: Basis, Z: Floats, share: float) -> None:
        self._basis, self._unit = basis, basis.functions(Z)
        self._shared = share / max(float(np.sum(self._unit**2)) / len(Z), 1.0)
        self._own = np.ones(self._unit.shape[1])

    def functions(self) -> Floats:
        scaled = self._unit * np.sqrt(self._shared * self._own)[:, None]
        return scaled.reshape(len(scaled), -1)

    def update(self, functions: Floats, solution: Solution) -> None:
        whitened = linalg.triangular_product(solution.inverse_factor, functions)
        by_feature = self._unit.shape[1:]
        sizes = ((solution.weights @ functions) ** 2).reshape(by_feature).sum(axis=1)
        freedoms = linalg.squared_row_norms(whitened.T).reshape(by_feature).sum(axis=1)
        ratio = float(_ratio(sizes.sum(), freedoms.sum()))
        self._shared *= ratio
        self._own = (self._own * sizes / ratio + POOLING) / (freedoms + POOLING)

    def learned(self) -> Basis:
        weights = self._basis.weights.copy()
        weights[weights > 0] *= self._shared * self._own
        return replace(self._basis, weights=weights)


def learn_variances(bases: list[Basis], kernels: list[Stationary], sites: Sites) -> Covariance:
    """The parts start with equal shares of half the variance of y, which is standardised."""
    share = 0.5 / (len(bases) + len(kernels))
    families = [_Family(basis, sites.X, share) for basis in bases]
    correlations = np.array([kernel.correlations(sites.X, sites.X) for kernel in kernels])
    variances, noise, extra = np.full(len(kernels), share), FIRST_NOISE, np.zeros(len(sites))
    for step in range(STEPS):
        parts = [family.functions() for family in families]
        K = 1.0 + np.tensordot(variances, correlations, axes=1)
        for functions in parts:
            K += functions @ functions.T
        solution = Solution.of(K, noise / sites.counts + extra, sites.y)
        for family, functions in zip(families, parts, strict=True):
            family.update(functions, solution)
        a, inverse = solution.weights, solution.inverse_factor.T @ solution.inverse_factor
        sizes, freedoms = correlations @ a @ a, np.tensordot(correlations, inverse, axes=2)
        variances *= _ratio(variances * sizes, variances * freedoms)
        noise = _next_noise(noise, solution, sites)
        if step >= STEPS_BEFORE_STRAYS:
            extra = solution.extra_noise(extra, sites.counts)
    return Covariance(
        tuple(family.learned() for family in families),
        tuple(replace(k, variance=float(v)) for k, v in zip(kernels, variances, strict=True)),
        noise,
    )


def _next_noise(noise: float, solution: Solution, sites: Sites) -> float:
    """The scatter of replicates adds to what the sites' means say."""
    shares = noise / sites.counts
    size = shares @ solution.weights**2 + sites.scatter.sum() / noise
    freedom = shares @ solution.precisions + sites.replicates
    return max(noise * float(_ratio(size, freedom)), LEAST_NOISE)


def _ratio(size: Floats, freedom: Floats) -> Floats:
    return (size + INERTIA) / (freedom + INERTIA)
