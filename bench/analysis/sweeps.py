"""The measured costs along each sweep of N and M: the input of scaling laws and crossovers."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.columns import MEMORY, hardware_of, is_ok, numbered, numbers, undisturbed

AXES = ("n", "m")
SWEEP = ["dataset", "axis", "threads", "hardware"]
"""What the regressors of one sweep share."""
SERIES = ["dataset", "regressor", "axis", "threads", "hardware"]
"""One regressor along one sweep."""
COLUMNS = (
    *(*SERIES, "series", "size", "shape", "cost", "scale", "repeats", "scatter"),
    *("iterations", "limit", "limit_size"),
)
MEMORY_OFFSET = 10.0
"""Added to megabytes before errors are taken as relative: memory comes in steps, and may be 0."""


def lies_on(results: pd.DataFrame, axis: str) -> pd.Series[bool]:
    """Whether each cell is part of a sweep along this axis."""
    sweeps = results["sweep"]
    return sweeps.isin([axes for axes in sweeps.dropna().unique() if axis in axes.split()])


def is_swept(results: pd.DataFrame) -> bool:
    return any(lies_on(results, axis).any() for axis in AXES)


def sweep_costs(results: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """One row for each size of each series, ordered by series and then by size.

    Columns: `dataset regressor axis threads hardware`, which `series` numbers from 0; `size`;
    `shape` (the sign of N - M); `cost` (the median of `repeats` values) and `scale` (what
    its error is proportional to); `scatter` (the sum of squared log deviations); `iterations`;
    `limit` and `limit_size` (the first "timeout" or "memory" in the series). From that size on
    `cost` is NaN, because only the cheaper repeats survive there.
    """
    cells = pd.concat([_on_axis(results, axis, quantity) for axis in AXES], ignore_index=True)
    peers = numbered(cells, [name for name in SERIES if name != "hardware"])
    cells["hardware"] = hardware_of(cells, peers)
    cells["series"] = numbered(cells, SERIES)
    point = numbered(cells, ["series", "point"])
    cells["size"] = cells["size"].groupby(point).transform("mean")

    stopped = cells[cells["status"].isin(["timeout", "memory"])].sort_values(["size", "status"])
    first_stop = stopped.groupby(peers)[["status", "size"]].first()
    cells["limit"] = first_stop["status"].astype(str).reindex(peers, fill_value="").to_numpy()
    cells["limit_size"] = peers.map(first_stop["size"]).astype(float)

    offset = MEMORY_OFFSET if quantity == MEMORY else 0.0
    scale = cells["cost"].clip(lower=0) + offset
    usable = is_ok(cells) & scale.between(0, np.inf, "neither")
    usable &= ~(cells["size"] >= cells["limit_size"])
    logs = scale.where(usable).transform("log").groupby(point)
    # The median ignores a disturbed repeat, at the price of π/2 times the variance of a mean.
    typical, repeats = np.exp(logs.median()), logs.count()
    variance = logs.var().fillna(0)
    variance = variance.mask(repeats > 2, variance * np.pi / 2)

    table = (
        cells[~point.duplicated()]
        .reset_index(drop=True)
        .assign(
            shape=np.sign(cells["shape"].groupby(point).mean()),
            cost=np.maximum(typical - offset, 0),
            scale=typical,
            repeats=repeats,
            scatter=variance * (repeats - 1).clip(lower=0),
            iterations=numbers(cells, "n_iter").where(usable).groupby(point).mean(),
        )
    )
    return table.sort_values(["series", "size"], ignore_index=True)[list(COLUMNS)]


def _on_axis(results: pd.DataFrame, axis: str, quantity: str) -> pd.DataFrame:
    n, m = numbers(results, "n"), numbers(results, "m") + numbers(results, "decoys").fillna(0)
    size = n if axis == "n" else m
    kept = ["dataset", "point", "regressor", "threads", "hardware", "status", "n_iter"]
    cost = undisturbed(results, quantity)
    cells = results[kept].assign(axis=axis, size=size, shape=n - m, cost=cost)
    return cells[lies_on(results, axis) & (size > 0)]
