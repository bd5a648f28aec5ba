"""Means over repeats, with Student's t intervals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets, divide
from bench.analysis.columns import (
    COSTS,
    ENTRANT,
    ROUNDING,
    hardware_of,
    is_ok,
    labels,
    numbers,
    repeated,
    stack,
)
from bench.contracts import Array

ALPHA = 0.05
COLUMNS = (*ENTRANT, "hardware", "quantity", "mean", "low", "high", "count", "cells")


def summarize(results: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The mean of each of `columns` over the `ok` repeats, with its 95% interval.

    Columns: `dataset point regressor hardware quantity mean low high count cells`. `count` is the
    number of values, and `cells` includes the failed cells. Every regressor has a row for every
    quantity that `results` holds: `mean` is NaN without a value, and `low` and `high` with fewer
    than two. Costs have a row for each `hardware`; for other quantities it is "".
    """
    ok, overlap = is_ok(results), numbers(results, "overlap")
    entrants = Buckets.by(*(results[name] for name in ENTRANT))
    keys = labels(results, ENTRANT, entrants.first)
    hardware = hardware_of(results, entrants)
    machines = Buckets.by(entrants.codes, hardware)

    parts = []
    for quantity in (name for name in columns if name in results):
        is_cost = quantity in COSTS
        buckets = machines if is_cost else entrants
        entrant = entrants.codes[buckets.first]
        values = np.where(ok, numbers(results, quantity), np.nan)
        count, mean, low, high = mean_interval(buckets, values, overlap)
        parts.append(
            {name: texts[entrant] for name, texts in keys.items()}
            | {"hardware": hardware[buckets.first] if is_cost else repeated("", buckets.size)}
            | {"quantity": repeated(quantity, buckets.size), "mean": mean, "low": low, "high": high}
            | {"count": count, "cells": buckets.count()}
        )
    return stack(parts, COLUMNS)


def mean_interval(
    buckets: Buckets, values: Array, overlap: Array | float, alpha: Array | float = ALPHA
) -> tuple[Array, Array, Array, Array]:
    """Each bucket's count, mean and interval: mean ± t √((1/count + overlap) s²).

    The term `overlap`, test rows over training rows, is Nadeau and Bengio's correction for repeats
    that are splits of one table: they share rows, so more of them cannot remove all uncertainty.
    """
    count, mean, variance = buckets.moments(values)
    shared = np.nan_to_num(buckets.mean(np.where(np.isnan(values), np.nan, overlap)))
    half = t_critical(count - 1, alpha) * np.sqrt(variance) * np.sqrt(divide(1, count) + shared)
    return count, mean, mean - half, mean + half


def without_lucky_agreement(
    count: Array, mean: Array, low: Array, high: Array, alpha: Array | float
) -> tuple[Array, Array]:
    """Remove an interval of no width unless its repeats would pass a sign test.

    A metric with few possible values can give the same difference twice by luck.
    """
    lucky = (high - low < ROUNDING * np.abs(mean)) & (2.0 ** (1 - count) > alpha)
    return np.where(lucky, np.nan, low), np.where(lucky, np.nan, high)


def t_critical(freedom: Array, alpha: Array | float = ALPHA) -> Array:
    """The t that |T| exceeds with probability `alpha`; NaN without a degree of freedom."""
    critical = np.full(len(freedom), np.nan)
    defined = freedom > 0
    if defined.any():
        from scipy.special import stdtrit  # slow to import, and a single repeat never needs it

        freedom, alpha = freedom[defined], np.broadcast_to(alpha, defined.shape)[defined]
        cases = Buckets.by(freedom, alpha)
        critical[defined] = -stdtrit(freedom[cases.first], alpha[cases.first] / 2)[cases.codes]
    return critical
