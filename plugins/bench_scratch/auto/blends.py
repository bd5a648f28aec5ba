"""Processes whose kernel is a sum of parts, with variances from MacKay's updates of the evidence.

Let A be the covariance of the targets, a = A⁻¹y, and K one of its parts. That part has used
tr(A⁻¹K) degrees of freedom to fit effects whose squared size is aᵀKa, in units of its variance. The
evidence peaks where the two are equal, so each step multiplies the variance by their ratio.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from statistics import fmean
from typing import TypeAlias

import numpy as np

from bench_scratch import linalg
from bench_scratch.estimator import Prediction
from bench_scratch.gp.exact import Exact
from bench_scratch.gp.inducing import Inducing
from bench_scratch.gp.kernels import Constant, Cosines, Kernel, Laplacian, Linear, Matern, matern
from bench_scratch.gp.process import Posterior, Process
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

STEPS, REFINING_STEPS = 10, 4
"""The first come within about a nat of the peak. The others follow, on a large table's rows."""
LEAST_NOISE = 1e-10
INERTIA = 0.1
"""Degrees of freedom that vote for no change, so that a faint part does not vanish at once."""
POOLING = 1.5
"""Degrees of freedom that draw each feature's variance towards the one that its basis shares."""
STRAY = 3.0
"""In standard deviations of the prediction from the other sites."""


Conditioned: TypeAlias = tuple[Posterior, Prediction, Floats]
"""A posterior, its predictions of held-out sites, and the variance that each feature brings."""


@dataclass(frozen=True)
class Blend:
    """A constant, some bases, and some stationary kernels, each with its variance."""

    bases: list[Linear]
    kernels: list[Matern | Laplacian]
    variances: Floats
    noise: float

    @classmethod
    def learned(cls, bases: list[Linear], kernels: list[Matern | Laplacian], sites: Sites) -> Blend:
        """The parts start with equal shares of half the variance of y, which is standardised."""
        share, n = 0.5 / (len(bases) + len(kernels)), len(sites)
        pools = [_Pool(basis, sites.X, share) for basis in bases]
        correlations = np.array([kernel.gram(sites.X) for kernel in kernels])
        variances, noise, extra = np.full(len(kernels), share), 0.3, np.zeros(n)
        for step in range(STEPS):
            K, site_noise = 1.0 + np.tensordot(variances, correlations, 1).T, noise / sites.weights
            for pool in pools:
                K = linalg.gram(pool.functions.T, add_to=K)
            factor = linalg.shifted_cholesky(K, site_noise + extra, linalg.least_noise(n))
            root = linalg.triangular_inverse(factor, overwrite=True)
            a, inverse = root.T @ (root @ sites.y), root.T @ root
            for pool in pools:
                pool.update(a, root)
            sizes, freedoms = correlations @ a @ a, np.tensordot(correlations, inverse, 2)
            variances *= _ratio(variances * sizes, variances * freedoms)
            size = site_noise @ a**2 + sites.scatter.sum() / noise
            freedom = site_noise @ (precisions := inverse.diagonal()) + sites.replicates.sum()
            noise = max(noise * float(_ratio(size, freedom)), LEAST_NOISE)
            if step >= 2:  # Until the noise is roughly known, nothing can be said to stray.
                extra = _stray_noise(sites, a / precisions, 1 / precisions - extra)
        return cls([pool.learned() for pool in pools], kernels, variances, noise)

    @classmethod
    def merged(cls, several: list[Blend]) -> Blend | None:
        """One with the means of their weights and variances, if they have the same parts.

        A long lengthscale can make up for a large variance, so their product is what is averaged.
        """
        if len({tuple(map(type, [*each.bases, *each.kernels])) for each in several}) > 1:
            return None
        variances, first = np.array([each.variances for each in several]), several[0]
        bases, kernels = list(first.bases), list(first.kernels)
        for i, basis in enumerate(bases):
            weights = [each.bases[i].weights for each in several]
            bases[i] = replace(basis, weights=np.mean(weights, axis=0))
        for i, kernel in enumerate(kernels):
            weights = [each.kernels[i].weights for each in several]
            kernels[i] = replace(kernel, weights=np.average(weights, 0, variances[:, i]))
        noise = fmean(each.noise for each in several)
        return cls(bases, kernels, variances.mean(axis=0), noise)

    def with_strays(self, sites: Sites) -> Sites:
        """A stray site makes its neighbours seem to stray, until it has noise of its own."""
        for _ in range(2):
            held_out = self.condition(sites)[1]
            extra = _stray_noise(sites, sites.y - held_out.mean, held_out.variance)
            if not extra.any():
                break
            sites = replace(sites, extra_noise=extra)
        return sites

    def condition(self, sites: Sites) -> Conditioned:
        """Exactly. A line with fewer slopes than sites is solved for those."""
        if not self.kernels and sum(np.count_nonzero(b.weights) for b in self.bases) < len(sites):
            process, solver = self._projection(sites, 1)
            line = solver.condition(process, sites)
            return line, line.leave_one_out(sites), self.effects(line.coefficients[1:])
        kernel = reduce(add, [Constant(1.0), *self.bases, *self._scaled()])
        posterior = Exact().condition(Process(kernel, Constant(self.noise)), sites)
        held_out = posterior.leave_one_out(sites)
        coefficients = [posterior.weights @ basis.functions(sites.X) for basis in self.bases]
        return posterior, held_out, self.effects(np.concatenate([[], *coefficients]))

    def project(self, sites: Sites, points: int, count: int) -> Conditioned:
        """Through the first few sites. The last `count` are held out in turn, and have no say in
        the variances, which came from a few hundred sites and now draw on all the others."""
        process, solver = self._projection(sites, points)
        sizes = [basis.size for basis in self.bases for w in basis.weights if w > 0]
        sizes = [1, *sizes, len(solver.points)]
        groups, sums = np.repeat(np.arange(len(sizes)), sizes), solver.sums(process, sites[:-count])
        variances, last = np.ones(len(groups)), sites[-count:]
        for _ in range(REFINING_STEPS):
            factor, coefficients, _ = sums.solve(variances)
            freedoms = np.bincount(groups, 1 - linalg.inverse_diagonal(factor) / variances)
            pooled = (np.bincount(groups, coefficients**2) + POOLING) / (freedoms + POOLING)
            variances = pooled[groups]
        sums = sums.plus(solver.sums(process, last))
        posterior = solver.from_sums(process, sites, sums, variances)
        return posterior, posterior.leave_one_out(last), self.effects(posterior.coefficients[1:])

    def effects(self, coefficients: Floats) -> Floats:
        """The variance that each feature brings: as fitted in a basis, as expected in a kernel.

        Two rows typically differ by √2 in a standardised feature, and by a third in its rank.
        """
        total = np.zeros(len([*self.bases, *self.kernels][0].weights))
        for basis in self.bases:
            weights, orders = basis.weights[basis.used], np.arange(1, basis.size + 1)
            own, coefficients = np.split(coefficients, [basis.size * len(weights)])
            squares = linalg.squared_row_norms(own.reshape(-1, basis.size) / orders)
            total[basis.used] += weights * squares * (0.5 if isinstance(basis, Cosines) else 1)
        for kernel, variance in zip(self.kernels, self.variances, strict=True):
            q = -kernel.weights
            likeness = matern(kernel.nu, q) if isinstance(kernel, Matern) else np.exp(q / 3)
            total += variance * (1 - likeness)
        effects: Floats = total.reshape(3, -1).sum(axis=0)
        return effects

    def _projection(self, sites: Sites, points: int) -> tuple[Process, Inducing]:
        process = Process(reduce(add, self._scaled() or [Constant(0.0)]), Constant(self.noise))
        return process, Inducing(sites.X[:points].copy(), 0.0, (Constant(1.0), *self.bases), True)

    def _scaled(self) -> list[Kernel]:
        return [Constant(v) * k for v, k in zip(self.variances.tolist(), self.kernels, strict=True)]


class _Pool:
    """A basis whose variance for feature m is `shared` × `own[m]`."""

    def __init__(self, basis: Linear, X: Floats, share: float) -> None:
        self._basis, self._unit = basis, basis.functions(X)
        self._shared = share / max(float(np.sum(self._unit**2)) / len(X), 1.0)
        self._own = np.ones(self._unit.shape[1] // basis.size)
        self.functions = self._unit * self._shared**0.5

    def update(self, a: Floats, inverse_factor: Floats) -> None:
        whitened = linalg.triangular_product(inverse_factor, self.functions)
        each = np.array([(a @ self.functions) ** 2, linalg.squared_row_norms(whitened.T)])
        sizes, freedoms = each.reshape(2, len(self._own), -1).sum(axis=2)
        self._shared *= (ratio := float(_ratio(sizes.sum(), freedoms.sum())))
        self._own = (self._own * sizes / ratio + POOLING) / (freedoms + POOLING)
        self.functions = self._unit * np.sqrt(self._shared * self._own).repeat(self._basis.size)

    def learned(self) -> Linear:
        weights = self._basis.weights.copy()
        weights[self._basis.used] *= self._shared * self._own
        return replace(self._basis, weights=weights)


def _stray_noise(sites: Sites, errors: Floats, variances: Floats) -> Floats:
    """What would bring each site's held-out error within `STRAY`, which gives heavy tails.

    Replicates vouch for their site, however far it lies from the others.
    """
    return np.where(sites.replicates > 0, 0.0, np.maximum((errors / STRAY) ** 2 - variances, 0.0))


def _ratio(size: Floats, freedom: Floats) -> Floats:
    return (size + INERTIA) / (freedom + INERTIA)
