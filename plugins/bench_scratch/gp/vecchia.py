"""The solver for many rows with fine detail, which conditions each only on its neighbours.

p(y) is the product of each target's density given all earlier ones. Vecchia (1988) gives a target
only its nearest earlier ones. A prediction is that of the exact process on the nearest sites.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from bench_scratch import linalg
from bench_scratch.estimator import Prediction
from bench_scratch.gp.kernels import Matern
from bench_scratch.gp.neighbours import ABSENT, NeighbourIndex, in_threads, query_blocks
from bench_scratch.gp.pairs import Points, Triangles
from bench_scratch.gp.process import Evidence, Family, Fit, Posterior, Process
from bench_scratch.inputs import Floats, Indices
from bench_scratch.sites import Sites
from bench_scratch.state import part

FIRST_SHARE = 1 / 32
"""Of the conditionals. It costs about 0.5% of RMSE; a share of 1/100 left some s² too small."""
HUGE = 1e100
"""A variance that exceeds any yᵀK⁻¹y. With so much noise, a neighbour counts for nothing."""


@dataclass(frozen=True)
class Vecchia:
    """For the sites that are in the index."""

    index: NeighbourIndex
    n_neighbours: int
    n_predict_neighbours: int
    n_conditionals: int

    def evidence(self, family: Family, sites: Sites) -> VecchiaEvidence:
        """Of a sample. Most are the last sites, whose neighbours are as close as a new row's will
        be. A few are the very first: nothing else shows how much the function varies overall."""
        count = min(self.n_conditionals, len(sites))
        first = int(FIRST_SHARE * count)
        positions = np.r_[:first, len(sites) - (count - first) : len(sites)]
        neighbours = self.index.earlier(positions, min(self.n_neighbours, len(sites)))
        return VecchiaEvidence(family, sites, positions, neighbours)

    def condition(self, process: Process, sites: Sites) -> VecchiaPosterior:
        counts = min(self.n_neighbours, len(sites)), min(self.n_predict_neighbours, len(sites))
        posterior = VecchiaPosterior(process, sites, self.index.w, self.index.tie_break, *counts)
        vars(posterior)["index"] = self.index
        return posterior


@part("vecchia posterior")
class VecchiaPosterior(Posterior):
    process: Process
    sites: Sites
    metric: Floats
    """Each feature's weight in the distance to a neighbour."""
    tie_break: float
    n_neighbours: int
    n_predict_neighbours: int

    @cached_property
    def index(self) -> NeighbourIndex:
        return NeighbourIndex(self.sites.X, self.metric, self.tie_break)

    @cached_property
    def log_evidence(self) -> float:  # type: ignore[override]
        """Over every site, where a search covered only a sample."""
        sites, process = self.sites, self.process
        neighbours = self.index.earlier(np.arange(len(sites)), self.n_neighbours)
        mean, latent = _each(process, sites, sites.X, neighbours.__getitem__, Conditionals.moments)
        return _fit(sites.y - mean, latent + process.site_noise(sites)).log_evidence(process, sites)

    def predict(self, X: Floats) -> Prediction:
        nearest = partial(self.index.nearest, count=self.n_predict_neighbours)
        return self._given(X, lambda rows: nearest(X[rows]))

    def leave_one_out(self, last: Sites) -> Prediction:
        return self._given_others(last, self.n_predict_neighbours)

    def rough_leave_one_out(self, last: Sites) -> Prediction:
        return self._given_others(last, min(self.n_neighbours, self.n_predict_neighbours))

    def _given_others(self, last: Sites, count: int) -> Prediction:
        index, n = self.index, len(self.sites)

        def others(rows: slice) -> Indices:
            near = index.nearest(last.X[rows], min(count + 1, n))
            near[near == np.arange(n - len(last), n)[rows, None]] = ABSENT
            present_first = (near == ABSENT).argsort(axis=1, kind="stable")
            return np.take_along_axis(near, present_first[:, :count], axis=1)

        return self._given(last.X, others)

    def covariance(self, X: Floats) -> Floats:
        """Of the errors f - By that `predict` makes, which is K - BK - (BK)ᵀ + BABᵀ."""
        near, process = self.index.nearest(X, self.n_predict_neighbours), self.process
        (solved,) = _each(process, self.sites, X, near.__getitem__, lambda f: (f.solved(),))
        used, columns = np.unique(near.ravel(), return_inverse=True)
        B = csr_array((solved[:, :, 0].ravel(), (np.arange(len(X)).repeat(near.shape[1]), columns)))
        sites, points, kernel = self.sites[used], Points(X), process.kernel
        AB, centres = B.T.toarray() * process.site_noise(sites)[:, None], Points(sites.X)
        for some in linalg.row_blocks(len(used), 1, 64):
            AB[some] += (B @ kernel(centres, Points(sites.X[some]))).T
        cross = B @ kernel(centres, points)
        covariance: Floats = process.scale * (kernel.gram(X) - cross - cross.T + B @ AB)
        return covariance

    def _given(self, X: Floats, neighbours: Callable[[slice], Indices]) -> Prediction:
        moments = _each(self.process, self.sites, X, neighbours, Conditionals.moments)
        return self.process.prediction(X, *moments)


class VecchiaEvidence(Evidence):
    """It covers the sites `at` some positions. With the residual r and the variance s²d given
    its row of `neighbours`, each adds ½ (r²/s²d + ln s²d) to the loss."""

    def __init__(self, family: Family, sites: Sites, at: Indices, neighbours: Indices) -> None:
        super().__init__(family, sites[at])
        self._all, self._neighbours = sites, neighbours

    def residuals(self) -> Floats:
        return self._residuals

    def _factorise(self) -> Fit:
        """Derivatives are taken now, while each factor is at hand."""
        rows = self.process, self._all, self.sites.X, self._neighbours.__getitem__
        read = _each(*rows, lambda f: (*f.moments(), *f.derivatives()))
        mean, latent, self._by_mean, self._by_d = read
        self._by_d[:, len(self.process.kernel.parameters) :] += self._noise_slopes()
        self._residuals, self._d = self.sites.y - mean, latent + self._noise
        return _fit(self._residuals, self._d)

    def _gradient(self) -> Floats:
        pull = self._residuals / (self.process.scale * self._d)
        by_d = 0.5 * (1 / self._d - self.process.scale * pull * pull)
        return by_d @ self._by_d - pull @ self._by_mean

    def _information(self) -> Floats:
        """Fisher's, of the normal densities: Σ ∂mean ∂meanᵀ / s²d + ½ ∂ln s²d ∂ln s²dᵀ."""
        by_log = np.column_stack([self._by_d, self._d]) / self._d[:, None]
        by_mean = self._by_mean / np.sqrt(self.process.scale * self._d)[:, None]
        information: Floats = 0.5 * (by_log.T @ by_log)
        information[:-1, :-1] += by_mean.T @ by_mean
        return information


class Conditionals:
    """The distribution of f at each of many points, given its neighbours' targets.

    For one point, A holds its neighbours' covariances and noise, k their covariances with it, and y
    their targets. NumPy factorises a stack of matrices in one call, but has no triangular solve for
    stacks. So A is bordered by the rows k and y, and the factor's last rows are L⁻¹k and L⁻¹y.
    """

    def __init__(self, process: Process, sites: Sites, X: Floats, neighbours: Indices) -> None:
        kernel, count, near = process.kernel, neighbours.shape[1], sites[neighbours]
        self._process, self._near, self._X = process, near, X
        self._pairs = Triangles(np.concatenate([near.X, X[:, None], near.X[:, :1]], axis=1))
        values, self._slopes = kernel.evaluate(self._pairs)
        bordered, prior = self._pairs.squares(values), kernel.diagonal(near.X)
        rounding, offsets = linalg.least_noise(count) * prior, self._pairs.offsets[:, :count]
        if isinstance(kernel, Matern) and not kernel.by_differences:  # That of q grows with |z|².
            rounding *= 1 + (offsets * offsets) @ kernel.inverse_squares(X.shape[1])
        diagonal, noise = np.einsum("pii->pi", bordered), process.site_noise(near)
        diagonal[:, :count] = prior + rounding + noise + HUGE * (neighbours == ABSENT)
        diagonal[:, count:], bordered[:, -1, :count] = HUGE, near.y
        self._factor = cast(Floats, np.linalg.cholesky(bordered))

    def moments(self) -> tuple[Floats, Floats]:
        """kᵀA⁻¹y, and the variance in units of s²."""
        k, y = self._factor[:, -2, :-2], self._factor[:, -1, :-2]
        latent = self._process.kernel.diagonal(self._X) - linalg.squared_row_norms(k)
        return np.einsum("pi,pi->p", k, y), np.maximum(latent, 0.0)

    def solved(self) -> Floats:
        """Points × neighbours × (A⁻¹k, A⁻¹y)."""
        upper = self._factor.transpose(0, 2, 1)
        return cast(Floats, np.linalg.solve(upper[:, :-2, :-2], upper[:, :-2, -2:]))

    def derivatives(self) -> tuple[Floats, Floats]:
        """Of the mean and the variance, as points × parameters.

        Let A now cover the point too, u = (-A⁻¹k, 1) and a = (A⁻¹y, 0). The two are aᵀ(∂A)u and
        uᵀ(∂A)u. With G = dk/dq, and p for either a or u,
        pᵀ(∂A/∂wₘ)u = (xₘ∘p)ᵀG(xₘ∘u) - ½ (xₘ²)ᵀ(p∘Gu + u∘Gp).
        """
        x, solved, near = self._pairs.offsets, self.solved(), self._near
        p = np.zeros((len(x), 2, x.shape[1]))
        p[:, 0, :-2], p[:, 1, :-2], p[:, 1, -2] = solved[:, :, 1], -solved[:, :, 0], 1.0
        u, parts = p[:, 1:], []
        for values, by_feature in self._slopes:
            G = self._pairs.squares(values)
            Gp = p @ G
            if by_feature:
                first = p @ (x * (G @ (x * u.transpose(0, 2, 1))))
                parts.append(first - 0.5 * (p * Gp[:, 1:] + u * Gp) @ (x * x))
            else:
                parts.append(Gp @ u.transpose(0, 2, 1))
        by_noise = self._process.noise.diagonal_slopes(near.X) / near.weights[:, :, None]
        by_theta = np.concatenate([*parts, (p * u)[:, :, :-2] @ by_noise], axis=2)
        return by_theta[:, 0], by_theta[:, 1]


def _each(
    process: Process,
    sites: Sites,
    X: Floats,
    neighbours: Callable[[slice], Indices],
    read: Callable[[Conditionals], tuple[Floats, ...]],
) -> list[Floats]:
    """What is read of each row's conditional, in blocks that stay in cache."""

    def of_block(rows: slice) -> list[tuple[Floats, ...]]:
        near = neighbours(rows)
        entries = (size := near.shape[1] + 2) * max(size, X.shape[1])
        blocks = linalg.row_blocks(len(near), entries, 2 * linalg.CACHE_ENTRIES)
        return [read(Conditionals(process, sites, X[rows][some], near[some])) for some in blocks]

    blocks = [arrays for block in in_threads(of_block, query_blocks(len(X))) for arrays in block]
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _fit(residuals: Floats, variances: Floats) -> Fit:
    return Fit(float(residuals @ (residuals / variances)), float(np.log(variances).sum()))
