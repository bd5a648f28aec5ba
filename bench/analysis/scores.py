"""One quantity at a time: each cell's value, and the cells that it is pooled and paired with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.analysis.columns import (
    COSTS,
    ENTRANT,
    PROBLEM,
    Metrics,
    hardware_of,
    is_ok,
    numbered,
    numbers,
)
from bench.analysis.scales import R2, Scale, scale_of
from bench.analysis.skill import pooled_skill, squared_errors


class Scores(NamedTuple):
    quantity: str
    scale: Scale
    cells: pd.DataFrame
    """The numbers `problem`, `draw` (one repeat of a problem), `entrant` and `regressor`; `ok`;
    `overlap`; `value`; and `error`, of which ratios are taken (NaN where they make no sense)."""
    entrants: pd.DataFrame
    """`dataset point regressor hardware`, by the entrant's number."""


def scores(results: pd.DataFrame, quantities: Iterable[str], metrics: Metrics) -> Iterator[Scores]:
    """Those of `quantities` that `results` holds. For a cost, each hardware is its own problem."""
    results = results.reset_index(drop=True)
    present = [name for name in quantities if name in results]
    pooled = by_hardware = _numbered(results.assign(hardware=""))
    if any(name in COSTS for name in present):
        hardware = hardware_of(results, pooled[0]["entrant"])
        by_hardware = _numbered(results.assign(hardware=hardware))

    for name in present:
        cells, entrants = by_hardware if name in COSTS else pooled
        value = numbers(results, name).where(cells["ok"])
        scale = scale_of(name, value, metrics)
        error = value if scale.is_ratio else np.nan
        if name == R2:
            value = pooled_skill(results, cells["entrant"])
            error = squared_errors(results)["model"] ** 0.5
            scale = replace(scale, least=-np.inf, greatest=1)
        yield Scores(name, scale, cells.assign(value=value, error=error), entrants)


def _numbered(results: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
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
    entrants = results.loc[~cells["entrant"].duplicated(), [*ENTRANT, "hardware"]]
    return cells, entrants.reset_index(drop=True)
