"""Statistics of rows that share a key, on plain arrays.

A pandas `groupby` costs about a millisecond a call, which a fully cached run cannot afford some
hundred times. Here the keys are numbered once, and each statistic is one pass of NumPy.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.contracts import Array


@dataclass(frozen=True)
class Buckets:
    """Each row's bucket, numbered in order of first appearance. Statistics leave out NaN."""

    codes: Array
    size: int

    @classmethod
    def by(cls, *keys: pd.Series[Any] | Array) -> Buckets:
        """One bucket for each combination of the keys that occurs."""
        codes, levels = pd.factorize(keys[0], use_na_sentinel=False)
        for key in keys[1:]:
            inner, inner_levels = pd.factorize(key, use_na_sentinel=False)
            codes, levels = pd.factorize(codes * len(inner_levels) + inner)
        return cls(codes, len(levels))

    @cached_property
    def first(self) -> Array:
        """Each bucket's first row."""
        rows = np.full(self.size, len(self.codes))
        np.minimum.at(rows, self.codes, np.arange(len(self.codes)))
        return rows

    def count(self, mask: Array | None = None) -> Array:
        """The number of rows, or of those that `mask` marks."""
        return np.bincount(self.codes if mask is None else self.codes[mask], minlength=self.size)

    def sum(self, values: Array) -> Array:
        return np.bincount(self.codes, np.where(np.isnan(values), 0.0, values), self.size)

    def mean(self, values: Array) -> Array:
        return divide(self.sum(values), self.count(~np.isnan(values)))

    def moments(self, values: Array) -> tuple[Array, Array, Array]:
        """Count, mean and sample variance. One value, or an infinite one, leaves no variance."""
        count = self.count(~np.isnan(values))
        mean = divide(self.sum(values), count)
        with np.errstate(invalid="ignore", over="ignore"):
            squares = self.sum((values - mean[self.codes]) ** 2)
        defined = (count > 1) & np.isfinite(mean) & np.isfinite(squares)
        return count, mean, np.where(defined, divide(squares, count - 1), np.nan)

    def min(self, values: Array) -> Array:
        smallest = np.full(self.size, np.nan)
        np.fmin.at(smallest, self.codes, values)
        return smallest

    def max(self, values: Array) -> Array:
        return -self.min(-values)

    def nth_smallest(self, values: Array, position: Array) -> Array:
        """Each bucket's value at its `position`, from 0, in rising order; NaN if it has none."""
        rows = np.flatnonzero(~np.isnan(values))
        rising = np.append(values[rows[np.lexsort((values[rows], self.codes[rows]))]], np.nan)
        count = self.count(~np.isnan(values))
        exists = (position >= 0) & (position < count)
        return rising[np.where(exists, np.cumsum(count) - count + position, -1)]

    def median(self, values: Array) -> Array:
        count = self.count(~np.isnan(values))
        lower, upper = (self.nth_smallest(values, (count - end) // 2) for end in (1, 0))
        with np.errstate(invalid="ignore"):
            return np.asarray((lower + upper) / 2)


def divide(numerator: Array | float, denominator: Array | float) -> Array:
    """Division that gives NaN or infinity without a warning."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.asarray(np.true_divide(numerator, denominator))
