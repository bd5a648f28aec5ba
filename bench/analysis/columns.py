"""The columns of a run's results that every analysis reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from bench.contracts import Best, MetricInfo

Metrics: TypeAlias = Mapping[str, MetricInfo]

TIMES, MEMORY = ("fit_seconds", "predict_seconds"), "peak_mb"
COSTS = (*TIMES, MEMORY)
PROBLEM = ["dataset", "point"]
"""One dataset at one point of its sweep."""
ENTRANT = [*PROBLEM, "regressor"]
"""One regressor on one problem: the key that its repeats share."""
CELL = [*ENTRANT, "repeat"]
ROUNDING = 1e-9
"""Values that agree to this relative precision are equal: solvers differ in their last digits."""
MEMORY_NOISE = 2.0
"""Megabytes by which the allocator's state can move a peak, alike in every repeat."""


def numbers(table: pd.DataFrame, name: str) -> pd.Series[float]:
    """A column as floats, with NaN where it is empty, or absent as in an older run."""
    return table[name].astype(float) if name in table else pd.Series(np.nan, table.index)


def numbered(table: pd.DataFrame, keys: Sequence[str]) -> pd.Series[int]:
    """A number for each combination of the keys, in order of first appearance."""
    return table.groupby(list(keys), sort=False, observed=True, dropna=False).ngroup()


def ranked_metrics(metrics: Metrics) -> list[str]:
    return [name for name, metric in metrics.items() if metric["ranked"]]


def is_ok(results: pd.DataFrame) -> pd.Series[bool]:
    return results["status"] == "ok"


def is_published(results: pd.DataFrame) -> pd.Series[bool]:
    """A score that others measured, and `merge` brought in. It has no rows to be paired on."""
    return numbers(results, "published") == 1


def undisturbed(results: pd.DataFrame, cost: str) -> pd.Series[float]:
    """A cost, without the part of a time that was spent waiting for a core, where that is known."""
    waited = numbers(results, cost.removesuffix("_seconds") + "_waited")
    return numbers(results, cost) - waited.fillna(0)


def hardware_of(results: pd.DataFrame, peers: pd.Series[int]) -> pd.Series[str]:
    """Each cell's hardware. A cell that reached no machine counts with the first of its peers."""
    names = results["hardware"].astype("string")
    known = names.mask(names == "")
    filled: pd.Series[str] = known.fillna(known.groupby(peers).transform("first"))
    return filled.fillna("").astype(str)


def as_loss(values: pd.Series[float], best: Best) -> pd.Series[float]:
    """A metric's values, turned so that lower is better."""
    if isinstance(best, str):
        return values if best == "low" else -values
    return (values - best).abs()


def excess(loss: pd.Series[float], reference: pd.Series[float]) -> pd.Series[float]:
    """loss - reference, row by row, and exactly 0 where they are equal but for rounding."""
    own, other = loss.to_numpy(dtype=float), reference.to_numpy(dtype=float)
    with np.errstate(invalid="ignore", over="ignore"):
        equal = np.isclose(own, other, rtol=ROUNDING, atol=0)
        return pd.Series(np.where(equal, 0.0, own - other), loss.index)


def first_that_holds(cases: Mapping[str, pd.Series[bool]], otherwise: str = "") -> pd.Series[str]:
    """For each row, the first text whose condition is true."""
    conditions = list(cases.values())
    texts = np.array([*cases, otherwise], dtype=object)
    chosen = np.select(conditions, list(range(len(cases))), len(cases))
    return pd.Series(texts[chosen], conditions[0].index, dtype=str)


def combined(parts: Sequence[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    """The parts' rows as one table, which has its columns even without a row."""
    filled = [part[list(columns)] for part in parts if len(part)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=list(columns))
