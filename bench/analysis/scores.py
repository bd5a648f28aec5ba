"""Each cell's value of each quantity, and the cells that it is pooled and paired with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bench.analysis.columns import (
    COSTS,
    ENTRANT,
    PROBLEM,
    Metrics,
    as_loss,
    hardware_of,
    is_ok,
    numbered,
    numbers,
)
from bench.analysis.scales import R2, scale_of
from bench.analysis.skill import pooled_skill, squared_errors

BATCH = 50_000
"""Values analysed together. Each pandas call has a fixed cost, and each value takes memory."""


@dataclass(frozen=True)
class Scores:
    """Long tables, in which each quantity has problems, draws and entrants of its own."""

    cells: pd.DataFrame
    """The numbers `problem`, `draw` (one repeat of a problem), `entrant` and `regressor`; `ok`;
    `overlap`; `value`; `loss` (lower is better; NaN for an infinitely bad value, which is a
    failure); and `error`, of which ratios are taken (NaN where they make no sense)."""
    entrants: pd.DataFrame
    """By the entrant's number: `dataset point regressor hardware quantity problem`, and its scale's
    `ranked least greatest margin is_ratio`."""


def scores(results: pd.DataFrame, quantities: Iterable[str], metrics: Metrics) -> Iterator[Scores]:
    """In batches, those of `quantities` that `results` holds.

    For a cost, each hardware is a problem of its own.
    """
    results = results.reset_index(drop=True)
    present = [name for name in quantities if name in results]
    pooled = by_hardware = _numbered(results.assign(hardware=""))
    machines = set(results["hardware"].dropna().unique()) - {""}
    if len(machines) == 1:
        by_hardware = replace(pooled, entrants=pooled.entrants.assign(hardware=machines.pop()))
    elif any(name in COSTS for name in present):
        hardware = hardware_of(results, pooled.cells["entrant"])
        by_hardware = _numbered(results.assign(hardware=hardware))

    at_once = max(BATCH // max(len(results), 1), 1)
    for start in range(0, len(present), at_once):
        parts = [
            _of_quantity(results, name, metrics, by_hardware if name in COSTS else pooled)
            for name in present[start : start + at_once]
        ]
        yield _stacked(parts, len(results))


def _numbered(results: pd.DataFrame) -> Scores:
    cells = pd.DataFrame(
        {
            "problem": numbered(results, [*PROBLEM, "hardware"]),
            "regressor": numbered(results, ["regressor"]),
            "repeat": results["repeat"],
            "ok": is_ok(results),
            "overlap": numbers(results, "overlap").fillna(0),
        }
    )
    cells["draw"] = numbered(cells, ["problem", "repeat"])
    cells["entrant"] = numbered(cells, ["problem", "regressor"])
    first = ~cells["entrant"].duplicated()
    entrants = results.loc[first, [*ENTRANT, "hardware"]].join(cells[["problem", "entrant"]])
    return Scores(cells.drop(columns="repeat"), entrants)


def _of_quantity(results: pd.DataFrame, name: str, metrics: Metrics, keys: Scores) -> Scores:
    value = numbers(results, name).where(keys.cells["ok"])
    scale = scale_of(name, value, metrics)
    error = value if scale.is_ratio else np.nan
    if name == R2:
        value = pooled_skill(results, keys.cells["entrant"])
        error = squared_errors(results)["model"] ** 0.5
        scale = replace(scale, least=-np.inf, greatest=1)
    loss = as_loss(value, scale.best)
    return Scores(
        keys.cells.assign(value=value, loss=loss.mask(loss == np.inf), error=error),
        keys.entrants.assign(
            quantity=name,
            ranked=scale.ranked,
            least=scale.least,
            greatest=scale.greatest,
            margin=np.nan if scale.margin is None else scale.margin,
            is_ratio=scale.is_ratio,
        ),
    )


def _stacked(parts: list[Scores], count: int) -> Scores:
    """Each part numbers from 0 to under `count`, so that steps of `count` keep them apart."""
    cells = pd.concat([part.cells for part in parts], ignore_index=True)
    entrants = pd.concat([part.entrants for part in parts], ignore_index=True)
    steps = count * np.arange(len(parts))
    cells[["problem", "draw", "entrant", "regressor"]] += steps.repeat(count)[:, None]
    entrants[["problem", "entrant"]] += steps.repeat([len(p.entrants) for p in parts])[:, None]
    return Scores(cells, entrants.set_index("entrant"))
