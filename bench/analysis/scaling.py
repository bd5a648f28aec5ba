"""How cost grows with N and M: a power law for each series, or the reason that there is none."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets, divide
from bench.analysis.columns import COSTS, MEMORY, choose, numbers, repeated, sentences, stack
from bench.analysis.crossovers import crossovers
from bench.analysis.power_law import EXPONENTS, PARAMETERS, Laws, Points, fit_laws
from bench.analysis.sweeps import SERIES, is_swept, sweep_costs
from bench.contracts import Array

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
    if not is_swept(results):
        return stack([], COLUMNS)
    return stack([_laws(sweep_costs(results, cost), cost) for cost in COSTS], COLUMNS)


def _laws(costs: pd.DataFrame, quantity: str) -> dict[str, Array]:
    unseen = MEMORY_REUSED if quantity == MEMORY else 0.0
    measured = costs["repeats"].to_numpy() > 0
    whole = Buckets.by(costs["series"])
    shape = np.where(measured, numbers(costs, "shape"), np.nan)
    crosses = (whole.min(shape) < 0) & (whole.max(shape) > 0)
    # Three sizes fit any bend exactly, so they cannot show that one law holds on both sides.
    untestable = whole.count(measured) <= PARAMETERS
    misfit = _fit(costs, whole, measured & crosses[whole.codes], unseen).misfit
    split = (crosses & (untestable | (misfit > REGIME_MISFIT)))[whole.codes]

    regime = choose({"": ~split, "n < m": numbers(costs, "shape") < 0}, "n >= m")
    series = Buckets.by(whole.codes, regime)
    laws, used = _fit_largest_sizes(costs, series, measured, unseen)
    size = np.where(used, numbers(costs, "size"), np.nan)
    smallest, largest = series.min(size), series.max(size)

    def at(column: str, end: Array) -> Array:
        return series.min(np.where(size == end[series.codes], numbers(costs, column), np.nan))

    first, sizes = series.first, series.count(used)
    columns = {name: costs[name].to_numpy()[first] for name in (*SERIES, "limit", "limit_size")}
    refusal = _refusal(laws, sizes, at("cost", smallest), at("cost", largest), quantity)
    trimmed = (refusal == "") & (sizes < series.count(measured))
    one_law_across = (refusal == "") & crosses[whole.codes[first]] & ~split[first] & ~trimmed
    note = _join(
        choose({"the regime changes at N = M": split[first], "spans N = M": one_law_across}),
        refusal,
        choose({"three sizes cannot test the law": (refusal == "") & (sizes == PARAMETERS)}),
        sentences(trimmed, "sizes under {:.0f} follow another law".format, smallest),
        sentences(
            columns["limit"] != "",
            "{} at size {:.0f}".format,
            columns["limit"],
            columns["limit_size"],
        ),
    )
    for name in ("exponent", "low", "high", "overhead", "coefficient"):
        columns[name] = np.where(refusal == "", getattr(laws, name), np.nan)
    return columns | {
        "quantity": repeated(quantity, series.size),
        "regime": regime[first],
        "sizes": sizes,
        "size_min": smallest,
        "size_max": largest,
        "iterations_first": at("iterations", smallest),
        "iterations_last": at("iterations", largest),
        "note": note,
    }


def _fit(costs: pd.DataFrame, series: Buckets, used: Array, unseen: float) -> Laws:
    rows = np.flatnonzero(used)
    rows = rows[np.argsort(series.codes[rows], kind="stable")]
    columns = (
        numbers(costs, name)[rows] for name in ("size", "cost", "scale", "repeats", "scatter")
    )
    return fit_laws(Points(Buckets(series.codes[rows], series.size), *columns), -unseen)


def _fit_largest_sizes(
    costs: pd.DataFrame, series: Buckets, used: Array, unseen: float
) -> tuple[Laws, Array]:
    """Drop a series' smallest sizes until one law fits, keeping enough to tell whether it does."""
    size = numbers(costs, "size")
    laws = _fit(costs, series, used, unseen)
    while (bent := (laws.misfit > MISFIT) & (series.count(used) > PARAMETERS + 1)).any():
        # A quarter at a time, so that a sweep of hundreds of sizes takes few rounds.
        dropped = np.maximum(series.count(used) // 4, 1)
        start = series.nth_smallest(np.where(used, size, np.nan), dropped - 1)
        used = used & ~(bent[series.codes] & (size <= start[series.codes]))
        again = vars(_fit(costs, series, used & bent[series.codes], unseen))
        laws = Laws(**{name: np.where(bent, again[name], old) for name, old in vars(laws).items()})
    return laws, used


def _refusal(laws: Laws, sizes: Array, first: Array, last: Array, quantity: str) -> Array:
    """Why a series gets no exponent, given its costs at the smallest and largest size; else ""."""
    flat = ~(divide(last, first) >= RISE) | ((last - first < MEMORY_RISE) & (quantity == MEMORY))
    return choose(
        {
            "too few sizes": sizes < PARAMETERS,
            "no single power law fits": laws.misfit > MISFIT,
            "the cost does not rise clearly above its overhead": flat,
            "too few sizes for a single repeat": np.isnan(laws.low),
            "too noisy to bound the exponent": laws.high > EXPONENTS[-1],
        }
    )


def _join(*notes: Array) -> Array:
    everywhere = np.ones(len(notes[0]), dtype=bool)
    return sentences(everywhere, lambda *parts: "; ".join(filter(None, parts)), *notes)
