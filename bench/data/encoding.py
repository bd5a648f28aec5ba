"""The one encoder: how rows of features become the columns that a regressor sees.

In a row, a missing value is NaN, and a category's value is its level's place in `levels`, or -1 for
any other level. Model files hold `Number` and `Category` field by field.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bench.contracts import Array, Feature
from bench.protocol.recipes import Inputs

BLANK = "(blank)"
"""The level of a category's missing values."""
MOST_INDICATORS = 50
"""A category with more levels is target encoded, as one column: a GP fits a lengthscale to each."""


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
    """It varied only by rounding error, so every value counts as `fill`."""
    marker: tuple[float, float] | None
    """A second column, if it has one: where the value is given, and where it is missing."""
    low: float
    high: float
    deviation: float
    """The range and the standard deviation of the training rows."""
    gaps: int
    """The training rows that lack it."""

    @property
    def feature(self) -> Feature:
        return Feature(self.name, unit=self.unit, seen=(self.low, self.high))

    @property
    def span(self) -> float:
        return 0.0 if self.is_constant else self.high - self.low

    @property
    def width(self) -> int:
        return 1 if self.marker is None else 2

    @property
    def column_names(self) -> list[str]:
        return [self.name, f"{self.name} is missing"][: self.width]

    @property
    def shows_absence(self) -> bool:
        return self.marker is not None


@dataclass(frozen=True, kw_only=True)
class Category:
    kind: Literal["category"] = "category"
    name: str
    levels: tuple[str, ...]
    columns: Sequence[Sequence[float] | None]
    """The encoded values of each level, and last of a blank; None if no training row had it."""
    other: Sequence[float]
    """Those of any level that no training row had."""

    @property
    def feature(self) -> Feature:
        return Feature(self.name, self.levels)

    @property
    def width(self) -> int:
        return len(self.other)

    @property
    def column_names(self) -> list[str]:
        if self.is_target_encoded:
            return [f"{self.name} (target encoded)"]
        seen = np.array([*self.levels, BLANK], object)[self.is_seen[:-1]]
        return [f"{self.name} = {level}" for level in seen[-self.width :]]

    @property
    def shows_absence(self) -> bool:
        return self.columns[-1] is not None

    @property
    def is_target_encoded(self) -> bool:
        return bool(self.is_seen.sum() > MOST_INDICATORS)

    @cached_property
    def table(self) -> Array:
        """A row for each level, one for a blank, and one for any other level."""
        return np.array([*(self.other if row is None else row for row in self.columns), self.other])

    @cached_property
    def is_seen(self) -> Array:
        """For each row of `table`, whether a training row had it."""
        return np.array([*(row is not None for row in self.columns), False])

    def places(self, values: Array) -> Array:
        """Each value's row in `table`."""
        return np.asarray(np.nan_to_num(values, nan=len(self.levels)).astype(int))


class Encoder:
    """It takes all the numbers at once, since a table may have thousands."""

    def __init__(self, features: Sequence[Number | Category]) -> None:
        self.features = features
        self.starts = np.cumsum([0, *(each.width for each in features)])
        """Feature j has the columns from starts[j] up to starts[j + 1]."""
        self._categories = {j: f for j, f in enumerate(features) if isinstance(f, Category)}
        numbers = {j: f for j, f in enumerate(features) if isinstance(f, Number)}
        self._markers = {j: f.marker for j, f in numbers.items() if f.marker}
        values = np.tile([0.0, 1.0, 0.0, -np.inf, np.inf, 0.0], (len(features), 1))
        values[list(numbers)] = np.reshape(
            [(f.centre, f.scale, f.fill, f.low, f.high, f.span) for f in numbers.values()], (-1, 6)
        )
        self._centre, self._scale, self._fill, self._low, self._high, self._span = values.T.copy()
        self._constants = [j for j, f in numbers.items() if f.is_constant]

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    def columns(self, j: int) -> range:
        return range(self.starts[j], self.starts[j + 1])

    def columns_of(self, features: Iterable[int]) -> list[int]:
        return [column for j in features for column in self.columns(j)]

    def encode(self, rows: Array) -> Array:
        missing = np.isnan(rows)
        X = np.ascontiguousarray(np.where(missing, self._fill, rows))
        X[:, self._constants] = self._fill[self._constants]
        X -= self._centre
        X /= self._scale
        if self.width > len(self.features):
            X = np.repeat(X, np.diff(self.starts), axis=1)
        for j, (given, absent) in self._markers.items():
            X[:, self.starts[j] + 1] = np.where(missing[:, j], absent, given)
        for j, category in self._categories.items():
            X[:, self.starts[j] : self.starts[j + 1]] = category.table[category.places(rows[:, j])]
        return X

    def unknown(self, rows: Array) -> Array:
        """Rows × features: where a number is missing, or no training row had a level."""
        unknown = np.isnan(rows)
        for j, category in self._categories.items():
            unknown[:, j] = ~category.is_seen[category.places(rows[:, j])]
        return np.asarray(unknown)

    def when_unknown(self) -> Array:
        """The encoded row of which every feature is unknown."""
        row = np.full((1, len(self.features)), np.nan)
        row[:, list(self._categories)] = -1
        return np.asarray(self.encode(row)[0])

    def beyond(self, rows: Array) -> Array:
        """Rows × features: how far outside the training range, in lengths of it.

        Any other value of a constant is 1.
        """
        distance = np.fmax(np.fmax(self._low - rows, rows - self._high), 0)
        varies = self._span > 0
        return np.asarray(np.divide(distance, self._span, out=np.sign(distance), where=varies))

    def inside(self, rows: Array) -> Array:
        """For each row, whether all that it has lies within the training rows' range."""
        is_new_level = self.unknown(rows) & ~np.isnan(rows)
        return np.asarray(~((self.beyond(rows) > 0) | is_new_level).any(axis=1))


class Unencoded(Encoder):
    """For a regressor that takes a DataFrame: each feature is one column, as it is."""

    def __init__(self, features: Sequence[Number | Category]) -> None:
        super().__init__(features)
        self.starts = np.arange(len(features) + 1)

    def encode(self, rows: Array) -> Array:
        return rows.copy()

    def when_unknown(self) -> Array:
        """No gap where the training rows had none, since the regressor may not take one."""
        return np.array(
            [
                np.nan
                if f.shows_absence
                else f.fill
                if isinstance(f, Number)
                else f.is_seen.argmax()
                for f in self.features
            ]
        )


def encoder_for(features: Sequence[Number | Category], inputs: Inputs) -> Encoder:
    return Unencoded(features) if inputs == "frame" else Encoder(features)


def level_name(feature: Feature, code: float) -> str:
    return BLANK if np.isnan(code) else (feature.levels or ())[int(code)]
