"""Two regressors on one table, paired row by row.

The gap between their pooled scores is uncertain for two reasons: which rows the table happens to
hold, and how each fit happened to turn out. Bayle et al. (2020) count only the first, which calls
half of all equal but unstable learners different. Here each has a jackknife, and they are combined
as in two-way clustering (Cameron, Gelbach and Miller, 2011).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bench.analysis.columns import ROUNDING
from bench.analysis.scales import R2
from bench.contracts import Array

_ALLOWANCE, _FEW_CLUSTERS = 1.1, 20
"""Each cluster also trains the models that the others test, which no jackknife of losses sees. With
J clusters the variance is multiplied by 1.1 + 20 / J, which simulations found to be enough."""
_MOST_PERSISTENCE = 0.8


class TestRows(Protocol):
    """A run's predictions."""

    def column(self, cell: int, name: str) -> Array | None:
        """Of predictions.parquet, for one cell. None where it was not kept."""

    def split(self, dataset: str) -> str:
        """Its kind; empty for generated data."""


class Gap(NamedTuple):
    mean: float
    standard_error: float
    freedom: float


@dataclass(frozen=True)
class Contrast:
    """How two sums of losses become a gap."""

    as_ratio: bool
    """The logarithm of the scores' ratio, and not their difference."""
    root: bool = False

    def score(self, losses: Sequence[Array | None]) -> float:
        mean = np.concatenate([each for each in losses if each is not None]).mean()
        return math.sqrt(mean) if self.root else float(mean)

    @np.errstate(all="ignore")  # without one cluster, a score may be 0
    def __call__(self, own: Array, other: Array, rows: Array) -> Array:
        own, other = (np.sqrt(each / rows) if self.root else each / rows for each in (own, other))
        gap = np.log(own / other) if self.as_ratio else own - other
        return np.where(np.isclose(own, other, ROUNDING, 0), 0.0, gap)


def squared_errors(rows: TestRows, cell: int, guess: float | None = None) -> Array | None:
    """Of a cell's predictions, or of one `guess` for all its rows."""
    y, mean = rows.column(cell, "y"), rows.column(cell, "mean") if guess is None else guess
    return None if y is None or mean is None else np.square(y - mean)


def losses(rows: TestRows, cells: Sequence[int], metric: str) -> list[Array | None]:
    """Each cell's, row by row. For R², they are the squared errors over the targets' variance."""
    if metric != R2:
        return [rows.column(cell, metric) for cell in cells]
    tested = [y for cell in cells if (y := rows.column(cell, "y")) is not None]
    variance = np.concatenate(tested).var() if tested else 0
    squares = (squared_errors(rows, cell) for cell in cells)
    return [each / variance if each is not None and variance else None for each in squares]


def paired_gap(
    own: Sequence[Array | None],
    other: Sequence[Array | None],
    clusters: Sequence[Array | None],
    split: str,
    contrast: Contrast,
) -> Gap | None:
    """From each fit's losses and its rows' clusters. None if any are lacking.

    One fit says nothing of how fits vary, and gives None too.
    """
    known = [each for each in (*own, *other, *clusters) if each is not None]
    if len(known) < 3 * len(own) or len(own) < 2:
        return None
    first, second, cluster = (np.concatenate(known[k * len(own) :][: len(own)]) for k in range(3))
    if len(first) != len(second) or not np.isfinite(first + second).all():
        return None
    fit = np.repeat(np.arange(len(own)), [len(each) for each in known[: len(own)]])
    values = first, second, np.ones(len(first))

    def without_each(units: Array) -> Array:
        unit = np.unique(units, return_inverse=True)[1]
        return contrast(*(_sums_of_the_others(np.bincount(unit, each)) for each in values))

    by_cluster, by_fit = without_each(cluster), without_each(fit)
    by_both = without_each(cluster.astype(np.int64) * len(own) + fit)
    if (count := len(by_cluster)) < 2:
        return None
    # A cluster that is tested k times is still one cluster.
    of_rows = max(_jackknife(by_cluster), _jackknife(by_both) * len(by_both) / count)
    of_fits = _jackknife(by_fit) * (persistence(by_fit) if split == "time" else 1)
    variance, freedom = two_way(
        of_rows * (_ALLOWANCE + _FEW_CLUSTERS / count),
        count - 1,
        _ALLOWANCE * max(of_fits - _jackknife(by_both), 0),
        len(own) - 1,
    )
    if split in ("time", "blocks"):  # where neighbouring rows may be alike
        freedom = np.minimum(freedom, len(own) - 1)
    gap = contrast(*(each.sum() for each in values))
    return Gap(float(gap), math.sqrt(variance), float(freedom))


@np.errstate(all="ignore")
def two_way(
    of_rows: ArrayLike, row_freedom: ArrayLike, of_fits: ArrayLike, fit_freedom: ArrayLike
) -> tuple[Array, Array]:
    """The sum of two variances, with Satterthwaite's degrees of freedom."""
    variance = np.add(of_rows, of_fits)
    share = np.nan_to_num(np.divide(of_fits, variance))
    freedom = 1 / ((1 - share) ** 2 / row_freedom + share**2 / np.maximum(fit_freedom, 1))
    return variance, np.minimum(freedom, row_freedom)


def persistence(values: Array) -> float:
    """By how much the likeness of successive values raises their mean's variance, as in AR(1)."""
    centred = values - values.mean()
    if not (squares := centred @ centred) > 0:
        return 1.0
    observed = centred[1:] @ centred[:-1] / squares
    unbiased = np.clip(observed + (1 + 3 * observed) / len(values), 0, _MOST_PERSISTENCE)
    return float((1 + unbiased) / (1 - unbiased))


def _sums_of_the_others(sums: Array) -> Array:
    """Not as the total less each, since one of them may be all but the whole."""
    before, after = np.cumsum(sums), np.cumsum(sums[::-1])[::-1]
    return np.asarray(np.append(0, before[:-1]) + np.append(after[1:], 0))


@np.errstate(all="ignore")
def _jackknife(without_each: Array) -> float:
    variance = float(without_each.var() * (len(without_each) - 1))
    return math.inf if math.isnan(variance) else variance
