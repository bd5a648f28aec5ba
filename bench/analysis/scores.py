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
    TIMES,
    Metrics,
    as_loss,
    hardware_of,
    is_ok,
    is_published,
    numbered,
    numbers,
    undisturbed,
)
from bench.analysis.scales import R2, scale_of
from bench.analysis.skill import guesses, pooled, pooled_r2, squared_errors

BATCH = 50_000
"""Values analysed together. Each pandas call has a fixed cost, and each value takes memory."""


@dataclass(frozen=True)
class Scores:
    """Long tables, in which each quantity has problems, draws and entrants of its own."""

    cells: pd.DataFrame
    """The numbers `problem`, `draw` (one repeat of a problem), `entrant`, `regressor` and `cell`;
    `ok`; `overlap`; `published`, with its `stated_error`; `value`; `loss` (lower is better; NaN for
    an infinitely bad value, which is a failure); and `error`, of which ratios are taken (NaN where
    they make no sense)."""
    entrants: pd.DataFrame
    """By the entrant's number: `dataset point regressor hardware quantity problem published
    guesses`, and its scale's `ranked least greatest margin is_ratio root sign`."""


def scores(results: pd.DataFrame, quantities: Iterable[str], metrics: Metrics) -> Iterator[Scores]:
    """In batches, those of `quantities` that `results` holds.

    For a cost, each hardware is a problem of its own.
    """
    results = results.reset_index(drop=True)
    results = results.assign(published=is_published(results), guesses=guesses(results))
    present = [name for name in quantities if name in results]
    together = by_hardware = _numbered(results.assign(hardware=""))
    machines = set(results["hardware"].dropna().unique()) - {""}
    if len(machines) == 1:
        by_hardware = replace(together, entrants=together.entrants.assign(hardware=machines.pop()))
    elif any(name in COSTS for name in present):
        hardware = hardware_of(results, together.cells["entrant"])
        by_hardware = _numbered(results.assign(hardware=hardware))

    at_once = max(BATCH // max(len(results), 1), 1)
    for start in range(0, len(present), at_once):
        parts = [
            _of_quantity(results, name, metrics, by_hardware if name in COSTS else together)
            for name in present[start : start + at_once]
        ]
        yield _stacked(parts, len(results))


def _numbered(results: pd.DataFrame) -> Scores:
    cells = pd.DataFrame(
        {
            "problem": numbered(results, [*PROBLEM, "hardware"]),
            "regressor": numbered(results, ["regressor"]),
            "repeat": results["repeat"],
            "cell": numbers(results, "cell"),
            "published": results["published"],
            "ok": is_ok(results),
            "overlap": numbers(results, "overlap").fillna(0),
        }
    )
    cells["draw"] = numbered(cells, ["problem", "repeat"])
    cells["entrant"] = numbered(cells, ["problem", "regressor"])
    first = ~cells["entrant"].duplicated()
    entrants = results.loc[first, [*ENTRANT, "hardware", "published", "guesses"]].join(
        cells[["problem", "entrant"]]
    )
    return Scores(cells.drop(columns="repeat"), entrants)


def _of_quantity(results: pd.DataFrame, name: str, metrics: Metrics, keys: Scores) -> Scores:
    cells = keys.cells
    value = (undisturbed if name in TIMES else numbers)(results, name).where(cells["ok"])
    scale = scale_of(name, value, metrics)
    error = value if scale.is_ratio else np.nan
    # A published score is a plain mean over splits, so those beside it must be too.
    is_plain = cells["published"].groupby(cells["problem"]).transform("any")
    root = name == R2 or (name in metrics and metrics[name].get("root", False))
    if name == R2:
        value = value.where(is_plain, pooled_r2(results, cells["entrant"]))
        error = squared_errors(results)["model"] ** 0.5
        scale = replace(scale, least=-np.inf, greatest=1)
    elif name in metrics and "y" in metrics[name].get("needs", ()):
        over_rows = pooled(value, numbers(results, "n_test"), cells["entrant"], root)
        value = value.where(is_plain | (cells["overlap"] == 0), over_rows)
    loss = as_loss(value, scale.best)
    return Scores(
        cells.assign(
            value=value,
            loss=loss.mask(loss == np.inf),
            error=error,
            stated_error=numbers(results, f"{name}_se"),
        ),
        keys.entrants.assign(
            quantity=name,
            ranked=scale.ranked,
            least=scale.least,
            greatest=scale.greatest,
            margin=np.nan if scale.margin is None else scale.margin,
            is_ratio=scale.is_ratio,
            root=root,
            sign=-1 if scale.best == "high" and name != R2 else 1,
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
