"""Covariance functions that add and multiply, each with its derivatives.

A kernel with a weight for each feature ignores those whose weight is 0.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import gammaln, kve

from bench_scratch import linalg
from bench_scratch.gp.pairs import Diagonal, Pairs, Points, Rectangle
from bench_scratch.inputs import Floats, Indices
from bench_scratch.state import Part, part

FARTHEST = 1e100
"""In lengthscales. Nothing is correlated so far out, and the square does not overflow."""


class Slope(NamedTuple):
    """∂k/∂θ for one parameter or, if `by_feature`, the dk/dq that stands for M of them.

    With q = -½ Σ wₘ (xₘ - x'ₘ)², each ∂k/∂wₘ is -½ (xₘ - x'ₘ)² dk/dq. A solver gets all M from one
    matrix product, and never forms them.
    """

    values: Floats | float
    by_feature: bool = False


Evaluation: TypeAlias = tuple[Floats | float, Iterable[Slope]]
"""k, and its slopes in the order of the parameters. They are computed only if they are read."""


class Kernel(Part, ABC):
    learned: ClassVar[tuple[str, ...]] = ()
    """The fields that are its parameters."""

    @abstractmethod
    def evaluate(self, pairs: Pairs) -> Evaluation: ...

    @property
    def parameters(self) -> Floats:
        return np.array([getattr(self, name) for name in self.learned], dtype=float)

    def at(self, parameters: Floats) -> Self:
        """The same kernel with other parameters."""
        return replace(self, **dict(zip(self.learned, parameters.tolist(), strict=True)))

    def inverse_squares(self, features: int) -> Floats:
        """1/l² for each feature's shortest lengthscale, in a part that fades with distance."""
        return np.zeros(features)

    def __call__(self, left: Points, right: Points) -> Floats:
        """The covariances of some rows with others."""
        return filled(self.evaluate(Rectangle(left, right))[0], (len(left.X), len(right.X)))

    def weighted_sum(self, rows: Points, centres: Points, weights: Floats) -> Floats:
        """Σ aᵢ k(x, cᵢ) for each row, which some kernels give without forming k."""
        return linalg.matvec(self(rows, centres), weights)

    def gram(self, X: Floats) -> Floats:
        """Among the rows, with a diagonal that is free of rounding."""
        K = self(points := Points(X), points)
        np.fill_diagonal(K, self.diagonal(X))
        return K

    def diagonal(self, X: Floats) -> Floats:
        return filled(self.evaluate(Diagonal(X))[0], X.shape[:-1])

    def diagonal_slopes(self, X: Floats) -> Floats:
        """With the parameters in place of the features."""
        columns = [
            np.zeros_like(X) if by_feature else filled(values, X.shape[:-1])[..., None]
            for values, by_feature in self.evaluate(Diagonal(X))[1]
        ]
        return np.concatenate([X[..., :0], *columns], axis=-1)

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other)

    def __mul__(self, other: Kernel) -> Kernel:
        return Product(self, other)


def filled(values: Floats | float, shape: tuple[int, ...]) -> Floats:
    """An array, even where a kernel gave one number for all the pairs."""
    return values if isinstance(values, np.ndarray) else np.full(shape, values)


class _Combination(Kernel):
    left: Kernel
    right: Kernel

    @cached_property
    def parameters(self) -> Floats:
        return np.append(self.left.parameters, self.right.parameters)

    def at(self, parameters: Floats) -> Self:
        size = len(self.left.parameters)
        left, right = self.left.at(parameters[:size]), self.right.at(parameters[size:])
        return replace(self, left=left, right=right)

    def inverse_squares(self, features: int) -> Floats:
        return np.maximum(self.left.inverse_squares(features), self.right.inverse_squares(features))


@part("sum")
class Sum(_Combination):
    left: Kernel
    right: Kernel

    def evaluate(self, pairs: Pairs) -> Evaluation:
        (a, by_a), (b, by_b) = self.left.evaluate(pairs), self.right.evaluate(pairs)
        return a + b, chain(by_a, by_b)

    def weighted_sum(self, rows: Points, centres: Points, weights: Floats) -> Floats:
        left, right = (k.weighted_sum(rows, centres, weights) for k in (self.left, self.right))
        return left + right


@part("product")
class Product(_Combination):
    left: Kernel
    right: Kernel

    def evaluate(self, pairs: Pairs) -> Evaluation:
        (a, by_a), (b, by_b) = self.left.evaluate(pairs), self.right.evaluate(pairs)
        return a * b, (
            Slope(slope.values * other, slope.by_feature)
            for slopes, other in ((by_a, b), (by_b, a))
            for slope in slopes
        )


class Basis(Kernel):
    """A kernel of finite rank, which is a linear model."""

    def evaluate(self, pairs: Pairs) -> Evaluation:
        return pairs.products(self.functions), ()

    def weighted_sum(self, rows: Points, centres: Points, weights: Floats) -> Floats:
        return rows.mapped(self.functions) @ (weights @ centres.mapped(self.functions))

    @abstractmethod
    def functions(self, X: Floats) -> Floats:
        """Rows × basis functions, whose coefficients are standard normal."""


@part("constant")
class Constant(Basis):
    variance: float
    learned = ("variance",)

    def evaluate(self, pairs: Pairs) -> Evaluation:
        return self.variance, [Slope(1.0)]

    def diagonal(self, X: Floats) -> Floats:
        return np.full(X.shape[:-1], self.variance)

    def functions(self, X: Floats) -> Floats:
        return np.full((len(X), 1), math.sqrt(self.variance))


class Weighted(Kernel):
    weights: Floats

    @cached_property
    def used(self) -> slice | Indices:
        return slice(None) if self.weights.all() else np.flatnonzero(self.weights)

    @cached_property
    def _roots(self) -> Floats:
        return np.sqrt(self.weights[self.used])

    def scaled(self, X: Floats) -> Floats:
        """√wₘ xₘ for the features in use."""
        z = X[..., self.used] * self._roots
        return z.clip(-FARTHEST, FARTHEST, out=z)


@part("matern")
class Matern(Weighted):
    """Matérn's kernel of q = -½ Σ wₘ (xₘ - x'ₘ)², with wₘ = 1/lₘ². For ν = ∞ it is the RBF, exp q.

    One weight may serve all the features.
    """

    nu: float
    weights: Floats
    by_differences: bool = False
    """Slower than a matrix product, but exact for rows that span very many lengthscales."""

    @property
    def parameters(self) -> Floats:
        return self.weights

    def at(self, parameters: Floats) -> Self:
        return type(self)(self.nu, parameters, self.by_differences)

    def evaluate(self, pairs: Pairs) -> Evaluation:
        if self.by_differences:
            q = -0.5 * pairs.distances(self.scaled, "sqeuclidean")
        else:
            q = pairs.exponents(self.lifted)
        if len(self.weights) == pairs.features:
            return matern(self.nu, q), [Slope(q, by_feature=True)]
        k = matern(self.nu, slope := q.copy())
        return k, (Slope(slope * q / w) for w in self.weights.tolist())

    def diagonal(self, X: Floats) -> Floats:
        return np.ones(X.shape[:-1])

    def inverse_squares(self, features: int) -> Floats:
        return self.weights + np.zeros(features)

    def lifted(self, X: Floats) -> Floats:
        z = self.scaled(X)
        rows = np.empty((*z.shape[:-1], z.shape[-1] + 2))
        rows[..., :-2], rows[..., -2], rows[..., -1] = z, -0.5 * np.einsum("...m,...m", z, z), 1.0
        return rows


def matern(nu: float, q: Floats) -> Floats:
    """k, leaving dk/dq in the array that held q. With t = √(-4νq), k = 2 (t/2)^ν K_ν(t) / Γ(ν)."""
    if nu == math.inf:
        return np.exp(q.clip(_least_exponent(q), 0.0, out=q), out=q)
    q *= -4 * nu
    t: Floats = np.sqrt(q.clip(0.0, _least_exponent(q) ** 2 * max(nu / 2.5, 1), out=q))
    decay = np.exp(np.negative(t, out=q), out=q)
    if nu == 1.5:  # k = (1 + t) exp(-t), and dk/dq = 3 exp(-t)
        t += 1.0
        t *= decay
        q *= 3.0
    elif nu == 2.5:  # k = (1 + t + t²/3) exp(-t), and dk/dq = (5/3) (1 + t) exp(-t)
        linear = t * decay
        q += linear
        t *= linear
        t *= 1 / 3
        t += q
        q *= 5 / 3
    elif nu == 0.5:  # k = exp(-t). Where t = 0, any dk/dq will do.
        k = decay.copy()
        np.divide(decay, t, out=q, where=t > 0)
        return k
    else:
        with np.errstate(all="ignore"):
            factor = 2 * np.exp(nu * np.log(t / 2) - gammaln(nu) - t)
            k, slope = factor * kve(nu, t), 2 * nu * factor * kve(nu - 1, t) / t
        q[...] = np.where(np.isfinite(slope), slope, 0.0)
        return np.where(np.isfinite(k), k, 1.0)
    return t


def _least_exponent(values: Floats) -> float:
    """Correlations stop near ε², since subnormal numbers slow `exp` and BLAS many times over."""
    return -9.0 * values.itemsize


@part("rational quadratic")
class RationalQuadratic(Kernel):
    """(1 + w|x - x'|²/2α)^-α, with w = 1/l²."""

    alpha: float
    weight: float
    learned = ("alpha", "weight")

    def inverse_squares(self, features: int) -> Floats:
        return np.full(features, self.weight)

    def evaluate(self, pairs: Pairs) -> Evaluation:
        u = pairs.distances(np.asarray, "sqeuclidean") * (self.weight / (2 * self.alpha))
        logarithm = np.log1p(u)
        k = np.exp(np.maximum(-self.alpha * logarithm, _least_exponent(u)))

        def slopes() -> Iterator[Slope]:
            share = u / (1 + u)
            yield Slope(k * (share - logarithm))
            yield Slope(k * share * (-self.alpha / self.weight))

        return k, slopes()


@part("periodic")
class Periodic(Kernel):
    """exp(-2w sin²(π|x - x'|/p)), with w = 1/l² and the period p."""

    weight: float
    period: float
    learned = ("weight", "period")

    def evaluate(self, pairs: Pairs) -> Evaluation:
        angle = np.sqrt(pairs.distances(np.asarray, "sqeuclidean")) * (math.pi / self.period)
        tangent = np.tan(angle)  # NumPy takes a tenth of the time of a sine and a cosine.
        sine_cosine = tangent / (1 + tangent * tangent)
        exponent = -2 * tangent * sine_cosine
        k = np.exp(np.maximum(self.weight * exponent, _least_exponent(angle)))

        def slopes() -> Iterator[Slope]:
            yield Slope(k * exponent)
            yield Slope(k * sine_cosine * angle * (4 * self.weight / self.period))

        return k, slopes()


@part("laplacian")
class Laplacian(Weighted):
    """exp(-Σ wₘ |xₘ - x'ₘ|): the chance that random cuts leave two rows in one cell of a tree."""

    weights: Floats

    def evaluate(self, pairs: Pairs) -> Evaluation:
        exponent = -pairs.distances(self.scaled, "cityblock")
        return np.exp(
            np.maximum(exponent, _least_exponent(exponent), out=exponent), out=exponent
        ), ()

    def scaled(self, X: Floats) -> Floats:
        return X[..., self.used] * self.weights[self.used]


@part("linear")
class Linear(Weighted, Basis):
    """Σ wₘ xₘ x'ₘ, which is a line whose slopes have the variances wₘ."""

    weights: Floats
    size: ClassVar[int] = 1
    """The basis functions of each feature."""

    def functions(self, X: Floats) -> Floats:
        return self.scaled(X)


@part("cosines")
class Cosines(Linear):
    """A random walk along each feature, from 0 to 1, as its leading terms √wₘ cos(πkxₘ) / k."""

    size = 8

    def functions(self, X: Floats) -> Floats:
        waves = chebvander(np.cos(np.pi * X[..., self.used]), self.size)[..., 1:].astype(float)
        waves *= np.sqrt(self.weights[self.used])[:, None] / np.arange(1, self.size + 1)
        return waves.reshape(*X.shape[:-1], -1)
