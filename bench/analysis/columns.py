"""Reading the columns of a run's tables, and writing those of the tables made from them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets
from bench.contracts import Array, Best

Metrics: TypeAlias = Mapping[str, Mapping[str, Any]]
"""As in run.json: for each name, `best`, `ranked` and `needs`."""

TIMES, MEMORY = ("fit_seconds", "predict_seconds"), "peak_mb"
COSTS = (*TIMES, MEMORY)
ENTRANT = ("dataset", "point", "regressor")
"""The key that the repeats of one regressor on one problem share."""
ROUNDING = 1e-9
"""Values that agree to this relative precision are equal: solvers differ in their last digits."""


def numbers(table: pd.DataFrame, name: str) -> Array:
    """A column as floats, with NaN where it is empty or absent."""
    if name not in table:
        return np.full(len(table), np.nan)
    return table[name].to_numpy(dtype=float, na_value=np.nan)


def undisturbed(results: pd.DataFrame, cost: str) -> Array:
    """A cost, without the part of a time that was spent waiting for a core, where that is known."""
    waited = numbers(results, cost.removesuffix("_seconds") + "_waited")
    return np.asarray(numbers(results, cost) - np.nan_to_num(waited))


def is_ok(results: pd.DataFrame) -> Array:
    return (results["status"] == "ok").to_numpy(dtype=bool)


def as_loss(values: Array, best: Best) -> Array:
    """A metric's values, turned so that lower is better."""
    if isinstance(best, str):
        return values if best == "low" else -values
    return np.asarray(np.abs(values - best))


def excess(loss: Array, reference: Array) -> Array:
    """loss - reference, and exactly 0 where they are equal but for rounding."""
    with np.errstate(invalid="ignore", over="ignore"):
        difference = loss - reference
        equal = np.abs(difference) < ROUNDING * np.minimum(np.abs(loss), np.abs(reference))
    return np.where(equal | (loss == reference), 0.0, difference)


def hardware_of(results: pd.DataFrame, peers: Buckets) -> Array:
    """Each cell's hardware. A cell that reached no machine counts with the first of its peers."""
    codes, names = pd.factorize(results["hardware"])
    named = (results["hardware"] != "").to_numpy(dtype=bool)
    fallback = peers.min(np.where(named, codes, np.nan))[peers.codes]
    codes = np.where(named | np.isnan(fallback), codes, fallback).astype(int)
    return np.asarray(names, dtype=object)[codes]


def labels(table: pd.DataFrame, names: Sequence[str], rows: Array) -> dict[str, Array]:
    """Text columns at the given rows, as arrays that share one object for each distinct text."""
    factorized = {name: pd.factorize(table[name].take(rows)) for name in names}
    return {
        name: np.asarray(texts, dtype=object)[codes] for name, (codes, texts) in factorized.items()
    }


def repeated(text: str, count: int) -> Array:
    return np.array([text], dtype=object).repeat(count)


def choose(cases: Mapping[str, Array], otherwise: str = "") -> Array:
    """For each row, the first text whose condition holds."""
    texts = np.array([*cases, otherwise], dtype=object)
    return texts.take(np.select(list(cases.values()), list(range(len(cases))), len(cases)))


def sentences(where: Array, write: Callable[..., str], *values: Array) -> Array:
    """`write(*values)` on the rows that `where` marks, once for each distinct case; else ""."""
    chosen = [column[where] for column in values]
    cases = Buckets.by(*chosen)
    written = [write(*(column[row] for column in chosen)) for row in cases.first]
    texts = repeated("", len(where))
    texts[where] = np.array(written, dtype=object)[cases.codes]
    return texts


def stack(parts: Sequence[dict[str, Array]], names: Sequence[str]) -> pd.DataFrame:
    """One table from parts with the same columns. It empties the parts, to hold each value once."""
    if not parts:
        return pd.DataFrame({name: np.empty(0, dtype=object) for name in names})
    columns = {}
    for name in names:
        values = np.concatenate([part.pop(name) for part in parts])
        columns[name] = pd.Series(values, dtype=values.dtype, copy=False)
    return pd.DataFrame(columns, copy=False)
