"""Means over repeats, with Student's t intervals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from bench.analysis.columns import ENTRANT, ROUNDING, Metrics, combined
from bench.analysis.scores import Scores, scores
from bench.contracts import Array

ALPHA = 0.05
COLUMNS = (*ENTRANT, "hardware", "quantity", "mean", "low", "high", "count", "cells")


def summarize(
    results: pd.DataFrame, columns: Sequence[str], metrics: Metrics | None = None
) -> pd.DataFrame:
    """The mean of each of `columns` over the `ok` repeats, with its 95% interval.

    Columns: `dataset point regressor hardware quantity mean low high count cells`. `count` is the
    number of values, and `cells` includes the failed cells. Every regressor has a row for every
    quantity that `results` holds: `mean` is NaN without a value, and `low` and `high` with fewer
    than two. Costs have a row for each `hardware`; for other quantities it is "". Intervals stay
    within the bounds of the costs, and of the `metrics` if they are given. With those, a table's
    scores are pooled over all its test rows. Times leave out any wait for a core.
    """
    parts = [
        batch.entrants.join(mean_scores(batch)).assign(cells=batch.cells["entrant"].value_counts())
        for batch in scores(results, columns, metrics or {})
    ]
    return combined(parts, COLUMNS)


def mean_scores(batch: Scores) -> pd.DataFrame:
    """`mean low high count` by entrant, within the quantity's bounds."""
    cells = batch.cells
    means = estimate(cells["value"], cells["entrant"], cells["overlap"])
    stated = cells["stated_error"][cells["published"]].groupby(cells["entrant"]).first().dropna()
    means.loc[stated.index, "standard_error"], means.loc[stated.index, "freedom"] = stated, np.inf
    least, greatest = (batch.entrants[[end]].to_numpy() for end in ("least", "greatest"))
    means[["low", "high"]] = np.clip(interval(means).to_numpy(), least, greatest)
    return means


@np.errstate(invalid="ignore", over="ignore")  # scores may be infinite
def estimate(
    values: pd.Series[float], by: pd.Series[int], overlap: pd.Series[float] | None = None
) -> pd.DataFrame:
    """Each group's `count`, `mean`, `freedom` and `standard_error`, s √(1/count + overlap).

    The term `overlap`, test rows over training rows, is Nadeau and Bengio's correction for repeats
    that are splits of one table: they share rows, so more of them cannot remove all uncertainty.
    """
    groups = values.groupby(by)
    count, deviation = groups.count(), groups.std()
    shared = 0.0 if overlap is None else overlap.where(values.notna()).groupby(by).mean().fillna(0)
    error = deviation.where(np.isfinite(deviation)) * (1 / count + shared) ** 0.5
    return pd.DataFrame(
        {"count": count, "mean": groups.mean(), "standard_error": error, "freedom": count - 1.0}
    )


def interval(estimates: pd.DataFrame, alpha: ArrayLike = ALPHA) -> pd.DataFrame:
    """`low` and `high`: mean ± t · standard error."""
    half = estimates["standard_error"] * t_critical(estimates["freedom"], alpha)
    return pd.DataFrame({"low": estimates["mean"] - half, "high": estimates["mean"] + half})


def is_constant(estimates: pd.DataFrame) -> pd.Series[bool]:
    """Whether all repeats gave one value other than 0, as a metric of few values can by luck."""
    return estimates["standard_error"] < ROUNDING * estimates["mean"].abs()


def t_critical(freedom: ArrayLike, alpha: ArrayLike = ALPHA) -> Array:
    """The t that |T| exceeds with probability `alpha`; NaN without a degree of freedom."""
    freedom = np.asarray(freedom, dtype=float)
    return np.asarray(
        -special.stdtrit(np.where(freedom > 0, freedom, np.nan), np.asarray(alpha) / 2)
    )


def pairs(count: ArrayLike) -> Array:
    """The comparisons among so many regressors that share one α; at least one."""
    return np.asarray(np.maximum(special.binom(np.asarray(count), 2), 1))
