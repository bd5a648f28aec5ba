"""The stack's predictive distribution: around each member's mean, errors of a learned shape.

The shape is a mixture of two normals and Student's t, so it can be skewed and heavy-tailed.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtr, ndtri, softmax
from sklearn.utils import check_random_state

from bench_scratch import linalg
from bench_scratch.inputs import Floats
from bench_scratch.state import Part, part

PRIOR_ROWS, PRIOR_ROWS_EACH = 30, 4
"""What the prior is worth in the components' weights, and in each one's mean and variance."""
STEPS = 30


@part("error shape")
class Shape(Part):
    """Of errors over their standard deviations. The last component is the t."""

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def prior(cls) -> Shape:
        """Close to the standard normal."""
        return cls(np.array([0.37, 0.6, 0.03]), np.zeros(3), np.array([0.5, 1.2, 4.0]))

    @classmethod
    def normal(cls) -> Shape:
        return cls(np.array([1.0, 0.0]), np.zeros(2), np.ones(2))

    @classmethod
    def of(cls, errors: Floats, member_weights: Floats) -> Shape:
        """From errors of rows × members. Each step shares them out among the components, as EM
        does, and matches each component's moments to its share."""
        shape = prior = cls.prior()
        errors = errors[:, :, None]
        for _ in range(STEPS):
            stds = np.sqrt(shape.variances)
            logs = _log_densities((errors - shape.means) / stds)
            logs += np.log(member_weights[:, None] * shape.weights / stds)
            shares = softmax(logs, axis=(1, 2))
            rows = shares.sum(axis=(0, 1))
            means = (shares * errors).sum(axis=(0, 1)) / (rows + PRIOR_ROWS_EACH)
            squares = (shares * (errors - means) ** 2).sum(axis=(0, 1))
            squares += PRIOR_ROWS_EACH * (prior.variances + means**2)
            weights = (rows + PRIOR_ROWS * prior.weights) / (len(errors) + PRIOR_ROWS)
            shape = cls(weights, means, squares / (rows + PRIOR_ROWS_EACH))
        # It has been fitted to these very errors, so one standard error is added.
        return cls(shape.weights, shape.means, shape.variances * (1 + (2 / len(errors)) ** 0.5))

    def around(
        self, centres: Floats, weights: Floats, std: Floats, offset: float, doubt: Floats
    ) -> Mixture:
        """For the members' means, as rows × members. Its mean is theirs plus `offset`.

        Each component moves towards that mean in proportion to its variance, which distorts the
        mixture least. So rare targets that raise the mean do not move the median.
        """
        std, gap = std[:, None], offset - std[:, None] * (self.weights @ self.means)
        shifts = std * self.means + gap * (self.variances / (self.weights @ self.variances))
        stds = np.hypot(std * np.sqrt(self.variances), doubt[:, None])[:, None]
        means = centres[:, :, None] + shifts[:, None]
        return Mixture(np.outer(weights, self.weights), means, np.broadcast_to(stds, means.shape))


@dataclass(frozen=True)
class Mixture:
    """A distribution for each row, with the methods of SciPy's frozen ones.

    `weights` are members × components, and the other arrays have the rows before those.
    """

    weights: Floats
    means: Floats
    stds: Floats

    def mean(self) -> Floats:
        return self._weighted(self.means)

    def std(self) -> Floats:
        offsets = self.means - self.mean()[:, None, None]
        unit = np.maximum(np.abs(offsets), self.stds).max(axis=(1, 2), keepdims=True)
        variance = self._weighted((offsets / unit) ** 2 + (self.stds / unit) ** 2)
        std: Floats = np.sqrt(variance) * unit[:, 0, 0]
        return std

    def var(self) -> Floats:
        return self.std() ** 2

    def cdf(self, y: ArrayLike) -> Floats:
        return self._weighted(_cdfs(self._standardised(y)))

    def logpdf(self, y: ArrayLike) -> Floats:
        logs = _log_densities(self._standardised(y)) - np.log(self.stds)
        density: Floats = logsumexp(logs, axis=(-2, -1), b=self.weights)
        return density

    def pdf(self, y: ArrayLike) -> Floats:
        return np.exp(self.logpdf(y))

    def ppf(self, q: ArrayLike) -> Floats:
        levels, rows = np.broadcast_arrays(np.asarray(q, float), np.arange(len(self.means)))
        quantiles = ndtri(levels.ravel())  # Right already where it is infinite or NaN.
        inside = np.flatnonzero(np.isfinite(quantiles))
        levels, rows, shape = levels.ravel(), rows.ravel(), levels.shape
        for block in linalg.row_blocks(len(inside), self.weights.size):
            quantiles[inside[block]] = self._at(rows[inside[block]])._solve(levels[inside[block]])
        return np.reshape(quantiles, shape)

    def median(self) -> Floats:
        return self.ppf(0.5)

    def interval(self, confidence: float) -> tuple[Floats, Floats]:
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def rvs(self, size: Any = None, random_state: Any = None) -> Floats:
        uniform = check_random_state(random_state).random_sample(size or len(self.means))
        return self.ppf(uniform)

    def _solve(self, levels: Floats) -> Floats:
        """Newton's method, kept within a bracket that begins as the components' own quantiles."""
        each = self.means + self.stds * _quantiles(levels, self.weights.shape[1])[:, None]
        low, high = each.min(axis=(1, 2)), each.max(axis=(1, 2))
        y, pending = self._weighted(each).clip(low, high), np.arange(len(levels))
        for _ in range(200):
            some, now = self._at(pending), y[pending]
            z = some._standardised(now)
            miss = self._weighted(_cdfs(z)) - levels[pending]
            low, high = np.where(miss < 0, now, low), np.where(miss < 0, high, now)
            with np.errstate(all="ignore"):
                step = now - miss / self._weighted(np.exp(_log_densities(z)) / some.stds)
            y[pending] = np.where((low <= step) & (step <= high), step, low / 2 + high / 2)
            tail = np.minimum(levels[pending], 1 - levels[pending])
            is_open = (np.abs(miss) > 1e-6 * tail) & (y[pending] != now)
            pending, low, high = pending[is_open], low[is_open], high[is_open]
            if not len(pending):
                break
        return y

    def _at(self, rows: Any) -> Mixture:
        return Mixture(self.weights, self.means[rows], self.stds[rows])

    def _standardised(self, y: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            z: Floats = (np.asarray(y, float)[..., None, None] - self.means) / self.stds
        return z.clip(-1e150, 1e150)

    def _weighted(self, values: Floats) -> Floats:
        total: Floats = values.reshape(*values.shape[:-2], -1) @ self.weights.ravel()
        return total


# The t has four degrees of freedom and a variance of 1, for which all three have closed forms.


def _log_densities(z: Floats) -> Floats:
    logs: Floats = -0.5 * (z * z + np.log(2 * np.pi))
    logs[..., -1] = np.log(3 / 32**0.5) - 2.5 * np.log1p(z[..., -1] ** 2 / 2)
    return logs


def _cdfs(z: Floats) -> Floats:
    cdfs, u = np.empty_like(z), z[..., -1] / np.sqrt(2 + z[..., -1] ** 2)
    cdfs[..., :-1], cdfs[..., -1] = ndtr(z[..., :-1]), (1 + u) ** 2 * (2 - u) / 4
    return cdfs


def _quantiles(levels: Floats, components: int) -> Floats:
    root = np.sqrt(4 * levels * (1 - levels))
    squares = np.maximum(2 * (np.cos(np.arccos(root) / 3) / root - 1), 0.0)
    return np.column_stack(
        [*[ndtri(levels)] * (components - 1), np.sign(levels - 0.5) * squares**0.5]
    )
