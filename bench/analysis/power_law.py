"""Fitting cost = overhead + coefficient · size^exponent to many series at once."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bench.analysis.buckets import Buckets, divide
from bench.analysis.intervals import t_critical
from bench.contracts import Array

STEP = 0.01
EXPONENTS = np.arange(1, 501) / 100
PARAMETERS = 3
PRECISION = 0.02
"""No size's cost is trusted beyond this relative error, however well its repeats agree."""
BATCH = 1000
"""Sizes fitted at a time, each against all the exponents."""


@dataclass(frozen=True)
class Points:
    """One item for each measured size of each series, ordered by series and then by size."""

    series: Buckets
    size: Array
    cost: Array
    scale: Array
    """What the cost's error is proportional to."""
    repeats: Array
    scatter: Array
    """The repeats' sum of squared relative deviations."""


@dataclass(frozen=True)
class Laws:
    """One item for each series; NaN where it has fewer than three sizes."""

    exponent: Array
    low: Array
    high: Array
    """With `low`, a 95% interval; NaN where nothing is left over to measure the noise by."""
    overhead: Array
    coefficient: Array
    misfit: Array
    """The sizes' typical relative distance from the law; 0 where their noise explains it."""


def fit_laws(points: Points, least_overhead: float) -> Laws:
    """Least squares on relative errors, with the exponent's interval from its profile.

    Given the exponent the law is linear, so every exponent on a grid is solved in closed form.
    """
    series, points = points.series, replace(points, cost=points.cost - least_overhead)
    sizes = series.count()
    starts = np.cumsum(sizes) - sizes
    fitted = np.full((6, series.size), np.nan)
    for count in np.unique(sizes[sizes >= PARAMETERS]):
        alike = np.flatnonzero(sizes == count)
        for batch in np.array_split(alike, min(len(alike), 1 + len(alike) * count // BATCH)):
            fitted[:, batch] = _fit_batch(points, starts[batch, None] + np.arange(count))
    laws = Laws(*fitted)
    return replace(laws, overhead=laws.overhead + least_overhead)


def _fit_batch(points: Points, rows: Array) -> Array:
    """Fit series with equally many sizes. `rows` is series × sizes."""
    size, repeats = points.size[rows], points.repeats[rows]
    weight = repeats / points.scale[rows] ** 2
    overhead, growth, squares = _profile(size / size[:, -1:], points.cost[rows], weight)
    best = np.arange(len(rows)), squares.argmin(axis=1)
    allowance, misfit = _allowance(squares[best], repeats, points.scatter[rows].sum(axis=1))

    plausible = squares <= (squares[best] + allowance)[:, None]
    low = EXPONENTS[plausible.argmax(axis=1)] - STEP
    high = EXPONENTS[::-1][plausible[:, ::-1].argmax(axis=1)] + STEP
    low, high = np.where(np.isnan(allowance), np.nan, np.round([low, high], 2))
    exponent = EXPONENTS[best[1]]
    coefficient = growth[best] / size[:, -1] ** exponent
    return np.array([exponent, low, high, overhead[best], coefficient, misfit])


def _profile(size: Array, cost: Array, weight: Array) -> tuple[Array, Array, Array]:
    """For each series and exponent p, the a, c ≥ 0 that minimise Σ w (cost - a - c sizeᵖ)²."""
    powers = np.exp(np.log(size)[:, :, None] * EXPONENTS)
    w, wy, wyy = ((weight * cost**order).sum(axis=1, keepdims=True) for order in range(3))
    wx, wxy = (np.stack([weight, weight * cost], axis=1) @ powers).transpose(1, 0, 2)
    wxx = (weight[:, None] @ powers**2)[:, 0]

    growth = np.maximum(np.nan_to_num(divide(w * wxy - wx * wy, w * wxx - wx**2), posinf=0), 0)
    overhead = (wy - growth * wx) / w
    growth = np.where(overhead < 0, wxy / wxx, growth)
    overhead = np.maximum(overhead, 0)
    return overhead, growth, np.maximum(wyy - overhead * wy - growth * wxy, 0)


def _allowance(squares: Array, repeats: Array, scatter: Array) -> tuple[Array, Array]:
    """How far the sum of squares may rise within the interval, t² σ², and the law's misfit.

    σ² comes from the repeats' scatter and the sizes' distance from the law together. Where that
    distance is more than the scatter explains, more repeats would not reduce it, and together
    they add just one degree of freedom.
    """
    sizes, typical_repeats = repeats.shape[1], repeats.mean(axis=1)
    between, within = np.full(len(squares), sizes - PARAMETERS), repeats.sum(axis=1) - sizes
    floor = PRECISION**2 * typical_repeats
    distance = np.where(between > 0, divide(squares, between), 0.0)
    noise = np.maximum(divide(scatter, within), floor)
    explained = (between == 0) | (distance <= t_critical(within) ** 2 * noise)

    pooled = np.maximum(divide(squares + scatter, between + within), floor)
    variance = np.maximum(pooled, distance)
    critical = t_critical(between + np.where(explained, within, np.minimum(within, 1)))
    return critical**2 * variance, np.where(explained, 0.0, np.sqrt(distance / typical_repeats))
