"""How cost grows with N and M: a power law for each series, or the reason that there is none."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.columns import COSTS, MEMORY, combined, first_that_holds, numbered
from bench.analysis.crossovers import crossovers
from bench.analysis.power_law import EXPONENTS, PARAMETERS, fit_laws
from bench.analysis.sweeps import is_swept, sweep_costs

__all__ = ["crossovers", "scaling_laws"]

COLUMNS = (
    *("dataset", "regressor", "axis", "quantity", "exponent", "low", "high", "threads", "hardware"),
    *("regime", "sizes", "size_min", "size_max", "overhead", "coefficient"),
    *("iterations_first", "iterations_last", "limit", "limit_size", "note"),
)
MISFIT = 0.15
"""Sizes that typically lie further than this from the law, beyond their noise, do not follow it."""
REGIME_MISFIT = 0.05
"""The same for a series that crosses N = M, where a change is to be expected."""
RISE = 1.5
"""The factor by which a cost must grow over the sizes to stand out from its overhead."""
MEMORY_RISE = 2.0
"""The same in megabytes: ten of the steps in which memory is measured."""
MEMORY_REUSED = 1.0
"""Megabytes that a fit may take unseen from memory already held: an overhead below zero."""


def scaling_laws(results: pd.DataFrame) -> pd.DataFrame:
    """cost = overhead + coefficient · size^exponent, for each sweep of N or M, regressor and cost.

    Columns: `dataset regressor axis quantity`; `exponent low high` (95%); `threads hardware`;
    `regime` ("", or "n < m" and "n >= m" in two rows where the law changes there); `sizes size_min
    size_max` (those fitted); `overhead coefficient`; `iterations_first iterations_last` (mean
    `n_iter` at those two sizes); `limit limit_size` ("timeout" or "memory", and the smallest size
    that hit it); `note`. Where no law can be given its five numbers are NaN, and `note` says why.
    """
    costs = COSTS if is_swept(results) else ()
    return combined([_laws(sweep_costs(results, cost), cost) for cost in costs], COLUMNS)


def _laws(costs: pd.DataFrame, quantity: str) -> pd.DataFrame:
    least_overhead = -MEMORY_REUSED if quantity == MEMORY else 0.0
    costs = _split_at_regimes(costs, least_overhead)
    measured = costs[costs["repeats"] > 0]
    laws, used = _fit_largest_sizes(measured, least_overhead)

    table = costs.drop_duplicates("series").set_index("series").join(laws)
    sizes = used.set_index("series")[["size", "cost", "iterations"]].groupby("series")
    table[["size_min", "cost_first", "iterations_first"]] = sizes.head(1).reindex(table.index)
    table[["size_max", "cost_last", "iterations_last"]] = sizes.tail(1).reindex(table.index)
    table["sizes"] = used["series"].value_counts().reindex(table.index, fill_value=0)
    table["trimmed"] = table["sizes"] < measured["series"].value_counts().reindex(table.index)
    table["refusal"] = _refusal(table, quantity)
    fitted = ["exponent", "low", "high", "overhead", "coefficient"]
    table.loc[table["refusal"] != "", fitted] = np.nan
    return table.assign(quantity=quantity, note=_notes(table))


def _split_at_regimes(costs: pd.DataFrame, least_overhead: float) -> pd.DataFrame:
    """Add `crosses` (N = M) and `regime`, and number each regime as a series of its own."""
    measured = costs["repeats"] > 0
    shapes = costs["shape"].where(measured).groupby(costs["series"])
    crosses = (shapes.transform("min") < 0) & (shapes.transform("max") > 0)
    # Three sizes fit any bend exactly, so they cannot show that one law holds on both sides.
    untestable = shapes.transform("count") <= PARAMETERS
    misfit = costs["series"].map(fit_laws(costs[measured & crosses], least_overhead)["misfit"])
    split = crosses & (untestable | (misfit > REGIME_MISFIT))
    regime = first_that_holds({"": ~split, "n < m": costs["shape"] < 0}, "n >= m")
    costs = costs.assign(crosses=crosses, regime=regime)
    costs["series"] = numbered(costs, ["series", "regime"])
    return costs.sort_values(["series", "size"])


def _fit_largest_sizes(
    costs: pd.DataFrame, least_overhead: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Drop a series' smallest sizes until one law fits, keeping enough to tell whether it does.

    Gives the laws, and the costs that they were fitted to.
    """
    laws = fit_laws(costs, least_overhead)
    while True:
        series = costs.groupby("series")["size"]
        sizes = series.transform("size")
        bent = (costs["series"].map(laws["misfit"]) > MISFIT) & (sizes > PARAMETERS + 1)
        if not bent.any():
            return laws, costs
        # A quarter at a time, so that a sweep of hundreds of sizes takes few rounds.
        dropped = bent & (series.cumcount() < sizes // 4)
        again = fit_laws(costs[bent & ~dropped], least_overhead)
        laws.loc[again.index], costs = again, costs[~dropped]


def _refusal(laws: pd.DataFrame, quantity: str) -> pd.Series[str]:
    """Why a series gets no exponent, or ""."""
    first, last = laws["cost_first"], laws["cost_last"]
    flat = ~(last / first >= RISE) | ((last - first < MEMORY_RISE) & (quantity == MEMORY))
    return first_that_holds(
        {
            "too few sizes": laws["sizes"] < PARAMETERS,
            "no single power law fits": laws["misfit"] > MISFIT,
            "the cost does not rise clearly above its overhead": flat,
            "too few sizes for a single repeat": laws["low"].isna(),
            "too noisy to bound the exponent": laws["high"] > EXPONENTS[-1],
        }
    )


def _notes(laws: pd.DataFrame) -> list[str]:
    notes = []
    for law in laws.to_dict("records"):
        given, split = not law["refusal"], bool(law["regime"])
        remarks = {
            "the regime changes at N = M": split,
            "spans N = M": given and law["crosses"] and not split and not law["trimmed"],
            law["refusal"]: not given,
            "three sizes cannot test the law": given and law["sizes"] == PARAMETERS,
            f"sizes under {law['size_min']:.0f} follow another law": given and law["trimmed"],
            f"{law['limit']} at size {law['limit_size']:.0f}": bool(law["limit"]),
        }
        notes.append("; ".join(remark for remark, applies in remarks.items() if applies))
    return notes
