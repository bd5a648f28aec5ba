"""A regression's data, and two ways to remove its intercept."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats, is_constant, require_finite

Accumulate = Callable[[Floats, Floats], Floats]
"""From a block of rows B and a running total T to T + BᵀB; only the lower triangle counts."""

BLOCK_ENTRIES = 2**17
FEWEST_BLOCK_ROWS = 256
"""With fewer, `syrk` spends its time reading and writing the total."""
SAMPLED_ROWS = 32
NEAR = 4.0
"""A mean within this many mean absolute deviations of 0 costs the moments at most one digit."""


@dataclass(frozen=True)
class Moments:
    """Means, and sums of products about them. Without an intercept the means are 0."""

    x_mean: Floats
    y_mean: float
    gram: Floats
    """XᵀX, lower triangle."""
    cross: Floats
    """Xᵀy."""
    y_squares: float
    """yᵀy."""


@dataclass(frozen=True)
class Centred:
    """A copy of the data that has the same moments and needs no intercept."""

    x_mean: Floats
    y_mean: float
    X: Floats
    y: Floats


class Means(NamedTuple):
    x: Floats
    y: float
    weight: float


@dataclass(frozen=True)
class Problem:
    """y ≈ Xw + b. X may still hold NaN: both ways of centring find it at no extra cost."""

    X: Floats
    y: Floats
    fit_intercept: bool
    removed: Means | None = None
    """What `of` took out of weighted rows."""

    @classmethod
    def of(cls, X: Floats, y: Floats, fit_intercept: bool, weights: Floats | None) -> Problem:
        """Weighted rows become others, with even noise and the same posterior of w."""
        problem = cls(X, y, fit_intercept)
        if weights is None:
            return problem
        if not fit_intercept:
            return cls(X * np.sqrt(weights)[:, None], y * np.sqrt(weights), False)
        (x_mean, X), (y_mean, y) = _contrasts(X, weights), _contrasts(y, weights)
        return cls(X, y, False, Means(x_mean, float(y_mean), float(weights.sum())))

    def means(
        self, weights: Floats, intercept: float, centre: Floats, noise: float
    ) -> tuple[Floats, float, Floats, float, float]:
        """A solution on the rows as they were given, and then the variance of its intercept."""
        if self.removed is None:
            return weights, intercept, centre, noise, noise * self.fit_intercept / len(self.y)
        x_mean, y_mean, total = self.removed
        return weights, y_mean - float(x_mean @ weights), x_mean, noise, noise / total

    def __post_init__(self) -> None:
        if self.freedom == 0:
            raise ValueError("Got 1 sample, but fitting an intercept and weights needs at least 2.")

    @property
    def freedom(self) -> int:
        """The rows' degrees of freedom once the intercept has taken its own."""
        return len(self.y) - int(self.fit_intercept)

    @property
    def is_wide(self) -> bool:
        return bool(self.X.shape[1] > self.freedom)

    @cached_property
    def rounding_squares(self) -> float:
        """The squared residual that rounding y leaves. As a floor, it keeps precisions finite."""
        return EPSILON**2 * (float(self.y @ self.y) or 1.0)

    @cached_property
    def moments(self) -> Moments:
        return self.moments_by(linalg.gram)

    def moments_by(self, accumulate: Accumulate) -> Moments:
        """All moments from one pass over X, with no copy of it.

        Sums about a point x₀ among the data avoid the cancellation in XᵀX - N x̄x̄ᵀ. Subtracting
        N(x̄ - x₀)(x̄ - x₀)ᵀ then moves them to the mean.
        """
        rows, columns = self.X.shape
        y_mean, y = self.centred_target
        gram, cross, offset = np.zeros((columns, columns), order="F"), *np.zeros((2, columns))
        with np.errstate(invalid="ignore", over="ignore"):
            for part, block in self.blocks():
                gram = accumulate(block, gram)
                cross += linalg.matvec(block.T, y[part])
                if self.fit_intercept:
                    offset += linalg.matvec(block.T, np.full(len(block), 1.0 / rows))
        self.require_finite_squares(gram.diagonal())
        x_mean = offset if self.origin is None else self.origin + offset
        gram = linalg.add_outer(gram, offset, -rows)
        if self.origin is not None:
            constant = is_constant(x_mean, np.sqrt(np.abs(gram.diagonal()) / rows))
            gram[constant] = gram[:, constant] = cross[constant] = 0.0
        return Moments(x_mean, y_mean, gram, cross, float(y @ y))

    @cached_property
    def origin(self) -> Floats | None:
        """A point among the rows, or None if 0 is near enough to serve, which saves subtracting.

        In a constant column it is that constant exactly.
        """
        if not self.fit_intercept:
            return None
        with np.errstate(invalid="ignore", over="ignore"):
            sample = self.X[:: max(1, len(self.X) // SAMPLED_ROWS)] - self.X[0]
            offset = sample.sum(axis=0) / len(sample)
            spread = np.abs(sample - offset).sum(axis=0) / len(sample)
            origin: Floats = self.X[0] + offset
            return None if (np.abs(origin) <= NEAR * spread).all() else origin

    @cached_property
    def centred_target(self) -> tuple[float, Floats]:
        """ȳ and y - ȳ; 0 and y without an intercept."""
        if not self.fit_intercept:
            return 0.0, self.y
        differences = self.y - self.y[0]
        offset = differences.sum() / len(differences)
        differences -= offset
        return float(self.y[0] + offset), differences

    @cached_property
    def centred(self) -> Centred:
        require_finite(self.X, "X")
        if not self.fit_intercept:
            return Centred(np.zeros(self.X.shape[1]), 0.0, self.X.copy(order="K"), self.y.copy())
        (x_mean, X), (y_mean, y) = _contrasts(self.X), _contrasts(self.y)
        return Centred(x_mean, float(y_mean), X, y)

    def residual_squares(self, weights: Floats, intercept: float) -> float:
        """‖y - Xw - b‖² from the rows, since the moments give it only to ε‖y‖²."""
        residual = self.y - intercept - linalg.matvec(self.X, weights)
        return float(residual @ residual)

    def require_finite_squares(self, squares: Floats) -> None:
        """Check X through its columns' sums of squares, where any NaN or infinity shows."""
        if not np.isfinite(squares).all():
            require_finite(self.X, "X")
            raise ValueError("The data's squares overflow float64. Rescale the largest columns.")

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Contiguous blocks of rows of X - x₀, each valid until the next."""
        X, origin = self.X, self.origin
        rows, columns = X.shape
        entries = max(BLOCK_ENTRIES, FEWEST_BLOCK_ROWS * columns)
        if origin is None:  # In Fortran order, only the whole matrix is contiguous.
            for part in linalg.row_blocks(rows, columns, X.size if X.flags.fnc else entries):
                yield part, X[part]
            return
        storage = np.empty(min(entries, X.size))
        for part in linalg.row_blocks(rows, columns, entries):
            source = X[part]
            block = storage[: source.size].reshape(source.shape, order="F" if X.flags.fnc else "C")
            block[...] = source
            yield part, linalg.subtract_from_rows(block, origin)


def _contrasts(values: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The mean, and N - 1 orthonormal combinations of the rows that no constant affects.

    They are the last rows after a Householder reflection of the vector √w onto the first row:
    √wᵢ (cᵢ - c₀/(√(Σw/w₀) + 1)) for centred rows c. Centring alone would leave XXᵀ singular.
    """
    differences = values[1:] - values[0]
    first, total = (1.0, len(values)) if weights is None else (weights[0], weights.sum())
    offset = (differences.sum(axis=0) if weights is None else weights[1:] @ differences) / total
    root = math.sqrt(total / first)
    differences -= offset * (root / (root + 1.0))
    if weights is not None:
        differences.T[...] *= np.sqrt(weights[1:])
    deviations = np.sqrt(np.einsum("i...,i...->...", differences, differences) / total)
    differences *= ~is_constant(values[0] + offset, deviations)
    return values[0] + offset, differences
