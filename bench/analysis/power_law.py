"""Fitting cost = overhead + coefficient · size^exponent to many series at once."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.intervals import t_critical
from bench.contracts import Array

STEP = 0.01
EXPONENTS = np.arange(1, 501) / 100
PARAMETERS = 3
PRECISION = 0.02
"""No size's cost is trusted beyond this relative error, however well its repeats agree."""
BATCH = 1000
"""Sizes fitted at a time, each against all the exponents."""
LAW = ["exponent", "low", "high", "overhead", "coefficient", "misfit"]
_MEASURED = ["size", "cost", "scale", "repeats", "scatter"]


def fit_laws(costs: pd.DataFrame, least_overhead: float) -> pd.DataFrame:
    """Least squares on relative errors, with the exponent's interval from its profile.

    `costs` has the columns `series size cost scale repeats scatter` of `sweep_costs`, in its order.
    The result has a row for each series of three sizes or more: `exponent`; `low high` (95%; NaN
    where nothing is left over to measure the noise by); `overhead coefficient`; `misfit` (the
    sizes' typical relative distance from the law; 0 where their noise explains it).

    Given the exponent the law is linear, so every exponent on a grid is solved in closed form.
    """
    costs = costs.assign(cost=costs["cost"] - least_overhead)
    sizes = costs.groupby("series")["size"].transform("size")
    fitted = [pd.DataFrame(np.empty((0, len(LAW))), pd.Index([], dtype=int), LAW)]
    for count in sizes[sizes >= PARAMETERS].unique():
        alike = costs[sizes == count]
        series = alike["series"].to_numpy()[::count]
        points = alike[_MEASURED].to_numpy(dtype=float).reshape(len(series), count, -1)
        batches = np.array_split(points, min(len(series), 1 + len(alike) // BATCH))
        laws = np.hstack([_fit_batch(*np.moveaxis(batch, 2, 0)) for batch in batches])
        fitted.append(pd.DataFrame(laws.T, series, LAW))
    table = pd.concat(fitted)
    return table.assign(overhead=table["overhead"] + least_overhead)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _fit_batch(size: Array, cost: Array, scale: Array, repeats: Array, scatter: Array) -> Array:
    """Fit series with equally many sizes. Each argument is series × sizes."""
    weight = repeats / scale**2
    overhead, growth, squares = _profile(size / size[:, -1:], cost, weight)
    best = np.arange(len(size)), squares.argmin(axis=1)
    allowance, misfit = _allowance(squares[best], repeats, scatter.sum(axis=1))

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

    growth = np.maximum(np.nan_to_num((w * wxy - wx * wy) / (w * wxx - wx**2), posinf=0), 0)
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
    distance = np.where(between > 0, squares / between, 0.0)
    noise = np.maximum(scatter / within, floor)
    explained = (between == 0) | (distance <= t_critical(within) ** 2 * noise)

    pooled = np.maximum((squares + scatter) / (between + within), floor)
    variance = np.maximum(pooled, distance)
    critical = t_critical(between + np.where(explained, within, np.minimum(within, 1)))
    return critical**2 * variance, np.where(explained, 0.0, np.sqrt(distance / typical_repeats))
