"""The solver for many rows of a smooth function, which sees f only at some inducing points Z.

With LLᵀ = K(Z, Z), the columns of V = L⁻¹K(Z, X) are basis functions, so the model is linear, and
A = VᵀV + Λ for the noise Λ. Titsias (2009) bounds the evidence by charging for the variance that
they miss: loss = -ln N(y | 0, s²A) + ½ tr Λ⁻¹(K - VᵀV). The rows enter only through sums, so
nothing has the size N × inducing points.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from bench_scratch import linalg
from bench_scratch.estimator import Prediction
from bench_scratch.gp.exact import ExactPosterior
from bench_scratch.gp.kernels import FARTHEST, Basis, Kernel, Slope, filled
from bench_scratch.gp.pairs import Points, Rectangle
from bench_scratch.gp.process import Evidence, Family, Fit, Process
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.sites import Sites
from bench_scratch.state import Part, part

JITTER = 1e-9
"""Added to K(Z, Z), as if the inducing values were slightly noisy. The bound stays a bound."""
BLOCK_ROWS = 384
KEPT_ROWS_PER_POINT, MOST_KEPT_ENTRIES = 50, 2_000_000
"""How much of K(X, Z) is kept for the gradient, which computes the rest again."""
NEGLIGIBLE_NATS = 1e-4


class Sums(NamedTuple):
    """Over some sites, for basis functions Φ."""

    gram: Floats
    """The lower triangle of ΦᵀΛ⁻¹Φ."""
    moment: Floats
    """ΦᵀΛ⁻¹y."""
    loss_terms: Floats
    """yᵀΛ⁻¹y, ln |Λ|, and tr Λ⁻¹(K - VᵀV)."""

    def plus(self, other: Sums) -> Sums:
        return Sums(*map(np.add, self, other))

    def solve(self, variances: Floats | float = 1.0) -> tuple[Floats, Floats, Fit]:
        """For coefficients with these prior variances: their precision's factor, and their mean."""
        squares, log_noise, missed = self.loss_terms.tolist()
        factor = linalg.shifted_cholesky(self.gram, 1 / variances, EPSILON)
        coefficients = linalg.cholesky_solve(factor, self.moment)
        misfit = squares - float(self.moment @ coefficients)
        log_prior = float(np.log(np.broadcast_to(variances, len(factor))).sum())
        log_determinant = log_noise + log_prior + linalg.log_determinant(factor)
        return factor, coefficients, Fit(misfit, log_determinant, missed / 2)


@part("inducing points")
class Inducing(Part):
    points: Floats
    least_noise: float = JITTER / 10
    """As a share of the kernel's variance."""
    bases: tuple[Basis, ...] = ()
    """They add to the kernel when it is conditioned, and need no points."""
    missed_is_noise: bool = False
    """Snelson and Ghahramani's choice, which suits a rough kernel, in place of Titsias's."""

    def evidence(self, family: Family, sites: Sites) -> Bound:
        return Bound(family, sites, self.points, self.least_noise)

    def condition(self, process: Process, sites: Sites) -> InducingPosterior:
        return self.from_sums(process, sites, self.sums(process, sites))

    def sums(self, process: Process, sites: Sites) -> Sums:
        kernel, centres, sums = process.kernel, Points(self.points), None
        inverse = linalg.triangular_inverse(_factor(kernel, self.points))
        for rows in linalg.row_blocks(len(sites), 1, BLOCK_ROWS):
            some = sites[rows]
            V = linalg.triangular_product(inverse, kernel(Points(some.X), centres).T).T
            missed, noise = self.variances(process, some, linalg.squared_row_norms(V))
            Phi, y = self.functions(some.X, V) / np.sqrt(noise)[:, None], some.y / np.sqrt(noise)
            terms = np.array([y @ y, np.log(noise).sum(), (missed / noise).sum()])
            block = Sums(linalg.gram(Phi), linalg.matvec(Phi.T, y), terms)
            sums = block if sums is None else sums.plus(block)
        assert sums is not None
        return sums

    def from_sums(
        self, process: Process, sites: Sites, sums: Sums, variances: Floats | float = 1.0
    ) -> InducingPosterior:
        precision_factor, coefficients, fit = sums.solve(variances)
        of_bases, of_points = np.split(coefficients, [-len(self.points)])
        factor = _factor(process.kernel, self.points)
        weights = linalg.triangular_solve(factor, of_points, transpose=True)
        exact = process, self.points, weights, factor, fit.log_evidence(process, sites)
        return InducingPosterior(*exact, self, of_bases, precision_factor)

    def functions(self, X: Floats, V: Floats) -> Floats:
        return np.hstack([*(basis.functions(X) for basis in self.bases), V]) if self.bases else V

    def variances(self, process: Process, sites: Sites, explained: Floats) -> tuple[Floats, Floats]:
        """What the points miss at each site, and its noise Λ."""
        prior = process.kernel.diagonal(sites.X)
        missed = np.maximum(prior - explained, 0.0)
        noise = process.site_noise(sites) + missed * self.missed_is_noise
        return missed, np.maximum(noise, self.least_noise * prior)


@part("inducing posterior")
class InducingPosterior(ExactPosterior):
    """The centres are the inducing points, and `factor` is that of their covariances."""

    solver: Inducing
    coefficients: Floats
    """The posterior means for the bases' functions."""
    precision_factor: Floats
    """Of the posterior precision of all the coefficients: the bases', and then V's."""

    def leave_one_out(self, last: Sites) -> Prediction:
        """Without a site of leverage h, its residual is 1 / (1 - h) times as large."""
        mean, explained, uncertain = self._moments(last.X)
        missed, noise = self.solver.variances(self.process, last, explained)
        least = EPSILON if self.solver.bases else noise / (noise + explained)
        kept = np.maximum(1 - uncertain / noise, least)
        mean = last.y - (last.y - mean) / kept
        return self.process.prediction(last.X, mean, missed + uncertain / kept)

    def _trend(self, X: Floats) -> Floats | float:
        return self.solver.functions(X, X[:, :0]) @ self.coefficients if self.solver.bases else 0.0

    def _roots(self, X: Floats, k: Floats) -> tuple[Floats, Floats]:
        V = super()._roots(X, k)[0]
        return V, linalg.triangular_solve(self.precision_factor, self.solver.functions(X, V).T).T


class Bound(Evidence):
    """Titsias's bound. Under one ARD kernel an optimiser may move the `points`, by `by_points`."""

    def __init__(self, family: Family, sites: Sites, points: Floats, least_noise: float) -> None:
        super().__init__(family, sites, least_noise)
        self.points, self._origin = points, sites.X.mean(axis=0)
        self.moves_points = family.learns_scale

    @property
    def by_points(self) -> Floats:
        """The gradient in the inducing points. It comes after `gradient`."""
        return self._pulls * self.process.kernel.parameters

    def _factorise(self) -> Fit:
        """Whitening the sums once is quicker than whitening every block, but it squares L's
        condition number, which puts an error of about ε |L⁻¹|² tr Λ⁻¹K in the loss."""
        kernel, y, noise = self.process.kernel, self.sites.y, self._noise
        self._centres, self._kept = Points(self.points), dict[int, tuple[Floats, Iterable[Slope]]]()
        self._inverse = inverse = linalg.triangular_inverse(_factor(kernel, self.points))
        self._prior = kernel.diagonal(self.sites.X)
        trace, roots = float((self._prior / noise).sum()), np.sqrt(noise)
        error = EPSILON * trace * linalg.squared_row_norms(inverse).sum() * self._prior.mean()
        once = error < NEGLIGIBLE_NATS
        gram, moment = np.zeros_like(inverse, order="F"), np.zeros(len(inverse))
        for rows, C, _ in self._blocks():
            V = C.T / roots[rows]
            V = V if once else blas.dtrmm(1.0, inverse, V, lower=True, overwrite_b=True)
            gram = linalg.gram(V.T, add_to=gram)
            moment += linalg.matvec(V, y[rows] / roots[rows])
        if once:
            gram, moment = _congruent(inverse, gram), linalg.matvec(inverse, moment)
        terms = np.array([y @ (y / noise), np.log(noise).sum(), trace - gram.trace()])
        self._gram = gram
        self._precision_factor, coefficients, fit = Sums(gram, moment, terms).solve()
        self._weights = linalg.matvec(inverse.T, coefficients)
        return fit

    def _gradient(self) -> Floats:
        """With B = I + VΛ⁻¹Vᵀ, the weights a, and the residuals r = y - K(X, Z) a,

        ∂loss/∂K(X, Z) = Λ⁻¹ (K(X, Z) L⁻ᵀ(B⁻¹ - I)L⁻¹ - raᵀ/s²)
        ∂loss/∂K(Z, Z) = ½ L⁻ᵀ(B⁻¹ + B - 2I)L⁻¹ + ½ aaᵀ/s²
        """
        kernel, X, a, scale = self.process.kernel, self.sites.X, self._weights, self.process.scale
        noise, self._pulls = self._noise, np.zeros_like(self.points)
        shrinkage = linalg.add_to_diagonal(linalg.cholesky_inverse(self._precision_factor), -1.0)
        inner = _congruent(self._inverse, shrinkage + self._gram, transpose=True)
        slopes = kernel.evaluate(Rectangle(self._centres, self._centres))[1]
        # The ½ cancels for Z, which stands at both ends of a pair.
        gradient = 0.5 * self._contracted(inner + np.outer(a, a / scale), slopes, self.points)

        outer = _congruent(self._inverse, shrinkage, transpose=True)
        residuals, lost = np.empty((2, len(X)))
        for rows, C, slopes in self._blocks():
            residuals[rows] = self.sites.y[rows] - linalg.matvec(C, a)
            P = linalg.matmul(outer, C.T)
            lost[rows] = np.einsum("ij,ij->i", P.T, C)
            blas.dger(-1 / scale, a, residuals[rows], a=P, overwrite_a=True)
            P /= noise[rows]
            gradient += self._contracted(P.T, slopes, X[rows])
            gradient += (0.5 / noise[rows]) @ kernel.diagonal_slopes(X[rows])

        # `lost` is inexact where the noise is faint, but the sum of these terms is known exactly.
        shares = (self._prior + lost) / noise
        shares += (2 * self._fit.penalty - shrinkage.trace() - shares.sum()) / len(X)
        by_noise = 0.5 * (1 - shares - residuals**2 / (scale * noise)) / noise
        return np.append(gradient, by_noise @ self._noise_slopes())

    def _contracted(self, P: Floats, slopes: Iterable[Slope], X: Floats) -> Floats:
        """Σ P∘∂K(X, Z)/∂θ. It adds Σᵢ Pᵢⱼ (dk/dq) (xᵢ - zⱼ) to the pull on each inducing point."""
        gradient, X, Z = [np.empty(0)], X - self._origin, self.points - self._origin
        for values, by_feature in slopes:
            G = P * values
            if not by_feature:
                gradient.append(np.array([G.sum()]))
                continue
            first = linalg.matmul(G.T, X)
            pulls = first - linalg.matvec(G.T, np.ones(len(X)))[:, None] * Z
            self._pulls += pulls
            squares = linalg.matvec(G, np.ones(len(Z))) @ (X * X)
            gradient.append(0.5 * (np.einsum("jm,jm->m", first + pulls, Z) - squares))
        return np.concatenate(gradient)

    def _blocks(self) -> Iterator[tuple[slice, Floats, Iterable[Slope]]]:
        """Rows, their covariances with the inducing points, and the slopes of those."""
        X, count = self.sites.X, len(self.points)
        for rows in linalg.row_blocks(len(X), 1, BLOCK_ROWS):
            if (block := self._kept.get(rows.start)) is None:
                C, slopes = self.process.kernel.evaluate(Rectangle(Points(X[rows]), self._centres))
                block = filled(C, (rows.stop - rows.start, count)), slopes
            if rows.stop <= min(KEPT_ROWS_PER_POINT * count, MOST_KEPT_ENTRIES // count):
                self._kept[rows.start] = block
            yield rows, *block


def pivots(kernel: Kernel, X: Floats, count: int) -> tuple[Floats, float]:
    """At most `count` rows, each drawn in proportion to the variance that those before it miss.

    This is Cholesky's factorisation with random pivots. The share that they all miss comes too.
    """
    points, prior, rng = Points(X), kernel.diagonal(X), np.random.default_rng(0)
    V, chosen = np.empty((count, len(X))), list[int]()
    missed = prior + JITTER * (prior.mean() or 1.0)
    while len(chosen) < count and (totals := missed.cumsum())[-1] > 0:
        j, i = len(chosen), int(totals.searchsorted(rng.random() * totals[-1], "right"))
        V[j] = (kernel(Points(X[[i]]), points)[0] - V[:j, i] @ V[:j]) / np.sqrt(missed[i])
        missed = np.maximum(missed - V[j] ** 2, 0.0)
        missed[i] = 0.0
        chosen.append(i)
    return X[chosen], float(missed.sum() / (prior.sum() or 1.0))


def _factor(kernel: Kernel, Z: Floats) -> Floats:
    return linalg.shifted_cholesky(kernel.gram(Z), 1 / FARTHEST, JITTER)


def _congruent(T: Floats, lower: Floats, *, transpose: bool = False) -> Floats:
    """TSTᵀ or TᵀST, for a lower triangular T and the symmetric S with this lower triangle."""
    half = blas.dtrmm(1.0, T, linalg.symmetrised(lower), lower=True, trans_a=transpose)
    whole: Floats = blas.dtrmm(1.0, T, half, lower=True, side=True, trans_a=not transpose)
    return whole
