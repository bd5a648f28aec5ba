"""The distribution of f at each of many points, given its neighbours' targets.

For one point, K holds its neighbours' correlations with their noise on the diagonal, k their
correlations with the point, and y their targets. In units of s², f has the mean kᵀK⁻¹y and the
variance 1 - kᵀK⁻¹k. Every array has a first axis that runs over the points.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import cast

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp.coordinates import least_noise
from bench_scratch.gp.kernels import Kernel, lifted, swapped
from bench_scratch.gp.local.neighbours import ABSENT
from bench_scratch.gp.posterior import FARTHEST
from bench_scratch.inputs import Floats
from bench_scratch.sites import Indices, Sites

BLOCK_ENTRIES = 2**16
"""Few enough to stay in cache, and enough that threads seldom wait for the interpreter."""
CORNER = 1e100
"""Exceeds any yᵀK⁻¹y, so that the bordered matrix has a Cholesky factor."""


def point_blocks(points: int, neighbours: int, features: int) -> Iterator[slice]:
    size = neighbours + 2
    return linalg.row_blocks(points, size * max(size, features), BLOCK_ENTRIES)


class Conditionals:
    """NumPy factorises a stack of matrices in one call, but has no triangular solve for stacks.

    So K is bordered by the rows k and y. The factor's last two rows are then L⁻¹k and L⁻¹y.
    """

    def __init__(
        self, X: Floats, neighbours: Indices, sites: Sites, kernel: Kernel, theta: Floats
    ) -> None:
        count = neighbours.shape[1]
        # Measuring from the nearest neighbour keeps the differences exact far from the origin.
        self._x = np.zeros((len(X), count + 2, X.shape[1]))
        self._x[:, :count], self._x[:, count] = sites.X[neighbours], X
        self._x[:, :-1] -= sites.X[neighbours[:, :1]]
        z = (self._x * np.sqrt(theta[:-1])).clip(-FARTHEST, FARTHEST)
        self._slopes = _pair_exponents(z, neighbours)
        bordered = _square(kernel(self._slopes), count + 2)

        # The rounding in q grows with |z|². Noise that outweighs it keeps K positive definite.
        rounding = least_noise(count) * (1 + np.einsum("pim,pim->pi", z, z)[:, :count])
        self._shares = 1 / sites.counts[neighbours]
        diagonal = np.einsum("pii->pi", bordered)
        diagonal[:, :count] = 1 + theta[-1] * self._shares + rounding
        diagonal[:, count:] = CORNER
        bordered[:, -1, :count] = sites.y[neighbours]
        self._factor = cast(Floats, np.linalg.cholesky(bordered))

        whitened_k, whitened_y = self._factor[:, -2, :count], self._factor[:, -1, :count]
        self.mean: Floats = np.einsum("pi,pi->p", whitened_k, whitened_y)
        self.variance: Floats = np.maximum(1 - linalg.squared_row_norms(whitened_k), 0.0)

    def derivatives(self) -> tuple[Floats, Floats]:
        """∂mean/∂θ and ∂variance/∂θ, as points × parameters.

        Let A cover the neighbours and then the point, u = (-K⁻¹k, 1) and a = (K⁻¹y, 0). The two are
        aᵀ(∂A)u and uᵀ(∂A)u. With the kernel's slopes G, and p for either a or u,
        pᵀ(∂A/∂wₘ)u = (xₘ∘p)ᵀG(xₘ∘u) - ½ (xₘ²)ᵀ(p∘Gu + u∘Gp).
        """
        x, G = self._x, _square(self._slopes, self._x.shape[1])
        upper = self._factor.transpose(0, 2, 1)
        solved = np.linalg.solve(upper[:, :-2, :-2], upper[:, :-2, -2:])
        p = np.zeros((len(x), 2, x.shape[1]))
        p[:, 0, :-2], p[:, 1, :-2], p[:, 1, -2] = solved[:, :, 1], -solved[:, :, 0], 1.0
        u, Gp = p[:, 1:], p @ G
        by_w = p @ (x * (G @ (x * u.transpose(0, 2, 1))))
        by_w -= 0.5 * (p * Gp[:, 1:] + u * Gp) @ (x * x)
        by_g = (p * u)[:, :, :-2] @ self._shares[:, :, None]
        by_theta = np.concatenate([by_w, by_g], axis=2)
        return by_theta[:, 0], by_theta[:, 1]


def _pair_exponents(z: Floats, neighbours: Indices) -> Floats:
    """q for one triangle, which halves the kernel's work. An absent site is infinitely far."""
    points, size, m = z.shape
    rows = lifted(z.reshape(-1, m)).reshape(points, size, m + 2)
    q = rows @ swapped(rows).transpose(0, 2, 1)
    point, place = np.nonzero(neighbours == ABSENT)
    q[point, place, :] = q[point, :, place] = -np.inf
    return q.reshape(points, -1).take(_triangle(size)[0], axis=1)


def _square(pairs: Floats, size: int) -> Floats:
    return pairs.take(_triangle(size)[1], axis=1)


@lru_cache(maxsize=8)
def _triangle(size: int) -> tuple[Indices, Indices]:
    """Where each pair lies in a flattened square, and which pair each entry of the square is."""
    i, j = np.tril_indices(size)
    pair = np.empty((size, size), dtype=np.intp)
    pair[i, j] = pair[j, i] = np.arange(len(i))
    return i * size + j, pair
