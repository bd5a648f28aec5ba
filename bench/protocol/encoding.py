"""A fitted preparation as plain numbers: how rows to predict become what a regressor sees.

Model files hold these records field by field, so they are part of that format. They stand apart
from `Preparation`, which learns them, so that it may change and saved models need not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bench.contracts import Array, Feature


@dataclass(frozen=True, kw_only=True)
class Number:
    """Its column is (value - centre) / scale, with `fill` for a missing value."""

    kind: Literal["number"] = "number"
    name: str
    unit: str = ""
    centre: float
    scale: float
    fill: float
    is_constant: bool
    """Every value counts as `fill`."""
    marker: tuple[float, float] | None
    """A second column, if it has one: where the value is given, and where it is missing."""
    low: float
    high: float
    """The training rows' range."""
    deviation: float
    gaps: int
    """The training rows that lack it."""

    @property
    def feature(self) -> Feature:
        return Feature(self.name, unit=self.unit)

    @property
    def span(self) -> float:
        return 0.0 if self.is_constant else self.high - self.low

    @property
    def when_unknown(self) -> Array:
        return np.asarray(self.encode(np.array([np.nan]))[0])

    def encode(self, values: Array) -> Array:
        missing = np.isnan(values)
        scaled = (
            np.where(missing | self.is_constant, self.fill, values) - self.centre
        ) / self.scale
        if self.marker is None:
            return np.asarray(scaled[:, None])
        return np.column_stack([scaled, np.where(missing, self.marker[1], self.marker[0])])

    def is_unknown(self, values: Array) -> Array:
        return np.asarray(np.isnan(values))

    def beyond(self, values: Array) -> Array:
        """How far outside the range, in lengths of it. Any other value of a constant is 1."""
        distance = np.fmax(np.fmax(self.low - values, values - self.high), 0)
        return np.asarray(distance / self.span if self.span else np.sign(distance))


@dataclass(frozen=True, kw_only=True)
class Category:
    """A value is its level's place in `levels`, NaN for a blank, or -1 for any other level."""

    kind: Literal["category"] = "category"
    name: str
    levels: tuple[str, ...]
    columns: Sequence[Sequence[float] | None]
    """The prepared values of each level, and last of a blank; None if no training row had it."""
    other: Sequence[float]
    """Those of any level that no training row had."""

    @property
    def feature(self) -> Feature:
        return Feature(self.name, self.levels)

    @property
    def when_unknown(self) -> Array:
        return np.array(self.other)

    def encode(self, values: Array) -> Array:
        return np.asarray(self._table[self._places(values)])

    def is_unknown(self, values: Array) -> Array:
        return np.asarray(self._unseen[self._places(values)])

    def beyond(self, values: Array) -> Array:
        return np.zeros(len(values))

    def _places(self, values: Array) -> Array:
        return np.asarray(np.nan_to_num(values, nan=len(self.levels)).astype(int))

    @cached_property
    def _table(self) -> Array:
        return np.array([*(self.other if row is None else row for row in self.columns), self.other])

    @cached_property
    def _unseen(self) -> Array:
        return np.array([*(row is None for row in self.columns), True])


@dataclass(frozen=True)
class Encoded:
    """Some rows as a regressor sees them, and rows × features of what it cannot see."""

    X: Array
    unknown: Array
    """A number is missing, or no training row had this level."""
    beyond: Array


def encode(features: Sequence[Number | Category], rows: Array) -> Encoded:
    pairs = list(zip(features, rows.T, strict=True))
    return Encoded(
        np.hstack([feature.encode(values) for feature, values in pairs]),
        np.column_stack([feature.is_unknown(values) for feature, values in pairs]),
        np.column_stack([feature.beyond(values) for feature, values in pairs]),
    )


def column_starts(features: Sequence[Number | Category]) -> Array:
    """Each feature's first prepared column, and then the count of them all."""
    return np.cumsum([0, *(len(feature.when_unknown) for feature in features)])
