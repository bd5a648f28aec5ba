"""A regression's data, and two ways to remove its intercept."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench_scratch import linalg
from bench_scratch.inputs import EPSILON, Floats, is_constant, require_finite

Accumulate = Callable[[Floats, Floats], Floats]
"""From a block of rows B and a running total T to T + BᵀB; only the lower triangle counts."""

BLOCK_ENTRIES = 2**17
FEWEST_BLOCK_ROWS = 256
"""With fewer, `syrk` spends its time reading and writing the total."""
SAMPLED_ROWS = 32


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


@dataclass(frozen=True)
class Problem:
    """y ≈ Xw + b. X may still hold NaN: both ways of centring find it at no extra cost."""

    X: Floats
    y: Floats
    fit_intercept: bool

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
        """All moments from one pass over blocks of [X - x₀, y - y₀, 1], with no copy of X.

        Any x₀ among the data avoids the cancellation in XᵀX - N x̄x̄ᵀ. The column of ones yields
        the sums s that move the moments from x₀ to the mean, by subtracting ssᵀ/N.
        """
        rows, columns = self.X.shape
        with np.errstate(invalid="ignore", over="ignore"):
            x_origin, y_origin = self._origin(self.X), float(self._origin(self.y))
            total = self._accumulated(accumulate, x_origin, y_origin)
        self.require_finite_squares(total.diagonal())
        offset = total[-1, :-1] / rows if self.fit_intercept else np.zeros(columns + 1)
        x_offset, y_offset = offset[:-1], float(offset[-1])
        x_mean = x_origin + x_offset
        gram = linalg.add_outer(np.asfortranarray(total[:-2, :-2]), x_offset, -rows)
        cross = total[-2, :-2] - rows * y_offset * x_offset
        constant = is_constant(x_mean, np.sqrt(np.abs(gram.diagonal()) / rows))
        if constant.any():
            gram[constant] = gram[:, constant] = cross[constant] = 0.0
        y_squares = max(float(total[-2, -2]) - rows * y_offset**2, 0.0)
        return Moments(x_mean, y_origin + y_offset, gram, cross, y_squares)

    @cached_property
    def centred(self) -> Centred:
        require_finite(self.X, "X")
        if not self.fit_intercept:
            return Centred(np.zeros(self.X.shape[1]), 0.0, self.X.copy(order="K"), self.y.copy())
        (x_mean, X), (y_mean, y) = _contrasts(self.X), _contrasts(self.y)
        X[:, is_constant(x_mean, np.sqrt(linalg.squared_row_norms(X.T) / len(self.y)))] = 0.0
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

    def _origin(self, values: Floats) -> Floats:
        """A point near the mean, and exactly the value of a constant column."""
        if not self.fit_intercept:
            return np.zeros(values.shape[1:])
        sample = values[:: max(1, len(values) // SAMPLED_ROWS)] - values[0]
        origin: Floats = values[0] + sample.sum(axis=0) / len(sample)
        return origin

    def _accumulated(self, accumulate: Accumulate, x_origin: Floats, y_origin: float) -> Floats:
        rows, width = len(self.y), self.X.shape[1] + 2
        entries = max(BLOCK_ENTRIES, FEWEST_BLOCK_ROWS * width)
        total = np.zeros((width, width), order="F")
        storage = np.empty(min(entries, rows * width))
        for part in linalg.row_blocks(rows, width, entries):
            block = storage[: (part.stop - part.start) * width].reshape(
                (-1, width), order="F" if self.X.flags.f_contiguous else "C"
            )
            np.subtract(self.X[part], x_origin, out=block[:, :-2])
            block[:, -2] = self.y[part] - y_origin
            block[:, -1] = 1.0
            total = accumulate(block, total)
        return total


def _contrasts(values: Floats) -> tuple[Floats, Floats]:
    """The mean, and N - 1 orthonormal combinations of the rows that no constant affects.

    They are the last rows after a Householder reflection of the constant vector onto the first:
    cᵢ - c₀/(√N + 1) for centred rows c. Centring alone would leave XXᵀ singular.
    """
    differences = values[1:] - values[0]
    offset = differences.sum(axis=0) / len(values)
    root = math.sqrt(len(values))
    differences -= offset * (root / (root + 1.0))
    return values[0] + offset, differences
