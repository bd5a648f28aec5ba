"""The measured costs along each sweep of N and M: the input of scaling laws and crossovers."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets
from bench.analysis.columns import (
    MEMORY,
    hardware_of,
    is_ok,
    labels,
    numbers,
    repeated,
    stack,
    undisturbed,
)

AXES = ("n", "m")
SERIES = ("dataset", "regressor", "axis", "threads", "hardware")
COLUMNS = (
    *(*SERIES, "series", "size", "shape", "cost", "scale", "repeats", "scatter"),
    *("iterations", "limit", "limit_size"),
)
MEMORY_OFFSET = 10.0
"""Added to megabytes before errors are taken as relative: memory comes in steps, and may be 0."""


def is_swept(results: pd.DataFrame) -> bool:
    return any(set(AXES) & set(sweep.split()) for sweep in results["sweep"].unique())


def sweep_costs(results: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """One row for each size of each series, ordered by series and then by size.

    Columns: `dataset regressor axis threads hardware`, which `series` numbers from 0; `size`;
    `shape` (the sign of N - M); `cost` (the median of `repeats` values) and `scale` (what
    its error is proportional to); `scatter` (the sum of squared log deviations); `iterations`;
    `limit` and `limit_size` (the first "timeout" or "memory" in the series). From that size on
    `cost` is NaN, because only the cheaper repeats survive there.
    """
    cells = pd.concat([_on_axis(results, axis, quantity) for axis in AXES], ignore_index=True)
    peers = Buckets.by(*(cells[name] for name in SERIES if name != "hardware"))
    hardware = hardware_of(cells, peers)
    series = Buckets.by(peers.codes, hardware)
    points = Buckets.by(series.codes, cells["point"])
    size = points.mean(numbers(cells, "size"))

    limit, limit_size = repeated("", peers.size), np.full(peers.size, np.nan)
    for status in ("timeout", "memory"):
        hit = (cells["status"] == status).to_numpy(dtype=bool)
        smallest = peers.min(np.where(hit, size[points.codes], np.nan))
        limit_size = np.fmin(limit_size, smallest)
        limit[smallest == limit_size] = status

    offset = MEMORY_OFFSET if quantity == MEMORY else 0.0
    scale = np.maximum(numbers(cells, "cost"), 0) + offset
    usable = is_ok(cells) & (scale > 0) & np.isfinite(scale)
    usable &= ~(size[points.codes] >= limit_size[peers.codes])
    logs = np.log(np.where(usable, scale, np.nan))
    # The median ignores a disturbed repeat, at the price of π/2 times the variance of a mean.
    typical = np.exp(points.median(logs))
    repeats, _, variance = points.moments(logs)
    variance = np.nan_to_num(variance) * np.where(repeats > 2, np.pi / 2, 1)

    first = points.first
    columns = labels(cells, ("dataset", "regressor", "axis"), first) | {
        "threads": cells["threads"].to_numpy()[first],
        "hardware": hardware[first],
        "series": series.codes[first],
        "size": size,
        "shape": np.sign(points.mean(numbers(cells, "shape"))),
        "cost": np.maximum(typical - offset, 0),
        "scale": typical,
        "repeats": repeats,
        "scatter": variance * np.maximum(repeats - 1, 0),
        "iterations": points.mean(np.where(usable, numbers(cells, "n_iter"), np.nan)),
        "limit": limit[peers.codes[first]],
        "limit_size": limit_size[peers.codes[first]],
    }
    order = np.lexsort((size, columns["series"]))
    return stack([{name: column[order] for name, column in columns.items()}], COLUMNS)


def _on_axis(results: pd.DataFrame, axis: str, quantity: str) -> pd.DataFrame:
    n, m = numbers(results, "n"), numbers(results, "m") + np.nan_to_num(numbers(results, "decoys"))
    size = n if axis == "n" else m
    sweeps = [sweep for sweep in results["sweep"].unique() if axis in sweep.split()]
    kept = ["dataset", "point", "regressor", "threads", "hardware", "status", "n_iter"]
    cost = undisturbed(results, quantity)
    cells = results[kept].assign(axis=axis, size=size, shape=n - m, cost=cost)
    return cells[results["sweep"].isin(sweeps) & (size > 0)]
