"""The sizes at which one regressor becomes cheaper than another."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets, divide
from bench.analysis.columns import COSTS, numbers, repeated, stack
from bench.analysis.intervals import t_critical
from bench.analysis.sweeps import is_swept, sweep_costs
from bench.contracts import Array

SWEEP = ("dataset", "axis", "threads", "hardware")
COLUMNS = (
    *("dataset", "axis", "quantity", "threads", "hardware"),
    *("regressor", "overtakes", "size", "low", "high"),
)
MARGIN = np.log(1.1)
"""The least lead that counts."""
UNREPEATED_MARGIN = np.log(1.5)
"""The same where there are no repeats to measure the noise by."""
CONTENDERS = 20
"""The regressors paired in one sweep: those that get furthest, and there cost least."""


def crossovers(results: pd.DataFrame) -> pd.DataFrame:
    """Where `regressor` becomes cheaper than `overtakes` as the size grows.

    Columns: `dataset axis quantity threads hardware regressor overtakes`; `size` (interpolated
    between measured sizes, never extrapolated); `low` (the last size at which it was clearly
    dearer) and `high` (the first at which it was clearly cheaper).
    """
    if not is_swept(results):
        return stack([], COLUMNS)
    return stack([_crossings(sweep_costs(results, cost), cost) for cost in COSTS], COLUMNS)


def _crossings(costs: pd.DataFrame, quantity: str) -> dict[str, Array]:
    costs = costs[costs["repeats"] > 0]
    series = Buckets.by(costs["series"])
    size, level = numbers(costs, "size"), np.log(numbers(costs, "scale"))
    one, other = _pairs(costs, series, size, level)
    gap = level[one] - level[other]

    repeats = numbers(costs, "repeats")
    freedom = series.sum(repeats - 1)
    variance = t_critical(freedom) ** 2 * divide(series.sum(numbers(costs, "scatter")), freedom)
    variance = variance[series.codes] / repeats
    noise = np.sqrt(variance[one] + variance[other])
    margin = np.where(np.isnan(noise), UNREPEATED_MARGIN, np.maximum(noise, MARGIN))

    clear = np.flatnonzero(np.abs(gap) > margin)
    before, after = clear[:-1], clear[1:]
    same_pair = (series.codes[one[before]] == series.codes[one[after]]) & (
        series.codes[other[before]] == series.codes[other[after]]
    )
    turns = same_pair & (gap[before] * gap[after] < 0)
    before, after = before[turns], after[turns]

    # The curves meet in the last step before the new lead is clear at which the sign changes.
    changes = np.flatnonzero((gap[:-1] * gap[1:] <= 0) & (gap[1:] != 0))
    step = changes[np.searchsorted(changes, after) - 1]
    start, end = size[one[step]], size[one[step + 1]]
    winner, loser = np.where(gap[after] < 0, (one[after], other[after]), (other[after], one[after]))
    regressor = costs["regressor"].to_numpy()
    return {name: costs[name].to_numpy()[winner] for name in SWEEP} | {
        "quantity": repeated(quantity, len(winner)),
        "regressor": regressor[winner],
        "overtakes": regressor[loser],
        "size": start * (end / start) ** (gap[step] / (gap[step] - gap[step + 1])),
        "low": size[one[before]],
        "high": size[one[after]],
    }


def _pairs(costs: pd.DataFrame, series: Buckets, size: Array, level: Array) -> tuple[Array, Array]:
    """The rows of each two contenders at each size that they share, ordered by pair and size."""
    sweeps = Buckets.by(*(costs[name] for name in SWEEP))
    last = series.first + series.count() - 1
    order = np.lexsort((level[last], -size[last], sweeps.codes[last]))
    in_order = Buckets.by(sweeps.codes[last][order])
    seat = np.empty(series.size, dtype=int)
    seat[order] = np.arange(series.size) - in_order.first[in_order.codes]

    # A table of rows, with a line for each size of each sweep and a column for each seat.
    lines = Buckets.by(sweeps.codes, size)
    seated = np.flatnonzero(seat[series.codes] < CONTENDERS)
    table = np.full((lines.size, min(seat.max(initial=0) + 1, CONTENDERS)), -1, dtype=np.int32)
    table[lines.codes[seated], seat[series.codes[seated]]] = seated
    table = table[np.lexsort((size[lines.first], sweeps.codes[lines.first]))]

    one, other = (table.T[seats].ravel() for seats in np.triu_indices(table.shape[1], 1))
    both = (one >= 0) & (other >= 0)
    return one[both], other[both]
