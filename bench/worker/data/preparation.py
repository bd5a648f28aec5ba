"""Imputing, encoding and standardising, all learned from training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.contracts import Array, Feature
from bench.protocol.arrays import Scaling
from bench.protocol.encoding import Category, Number
from bench.protocol.recipes import ScaleSetting
from bench.support.messages import counted
from bench.worker.data.level_effects import level_effects
from bench.worker.data.scale_choice import choose_scale, with_moments

BLANK = "(blank)"
"""The level of a category's missing values."""
MOST_INDICATORS = 50
"""A category with more levels becomes one column: a GP fits a lengthscale to each."""
_FEWEST_GAPS = 2
"""A column that marks a single row could only learn that row by heart."""
_ROUNDING = 64 * np.finfo(float).eps


@dataclass(frozen=True)
class _Number:
    """A number with gaps or rounding error. Any other is passed on as it is."""

    median: float
    marks_gaps: bool
    is_constant: bool

    def suffixes(self, feature: Feature) -> list[str]:
        return ["", " is missing"] if self.marks_gaps else [""]

    def encode(self, values: Array) -> Array:
        missing = np.isnan(values)
        filled = np.where(missing | self.is_constant, self.median, values)
        return np.column_stack([filled, missing] if self.marks_gaps else [filled])


@dataclass(frozen=True)
class _Category:
    seen: Array
    """The levels that the training rows have, in order. NaN is one, and comes last."""
    columns: Array
    """A row for each of them, and a last one for any other level: the training rows' average."""

    def suffixes(self, feature: Feature) -> list[str]:
        if len(self.seen) > MOST_INDICATORS:
            return [" (its level's effect)"]
        return [f" = {level_name(feature, code)}" for code in self.seen[-self.columns.shape[1] :]]

    def places(self, values: Array) -> Array:
        """Each value's row in `columns`."""
        places = np.minimum(np.searchsorted(self.seen, values), len(self.seen) - 1)
        found = (self.seen[places] == values) | (np.isnan(self.seen[places]) & np.isnan(values))
        return np.where(found, places, len(self.seen))

    def encode(self, values: Array) -> Array:
        return np.asarray(self.columns[self.places(values)])


class Preparation:
    """Maps rows of features, a category being a level's number, to what a regressor sees.

    `units` number the training rows that a split keeps together, if any are.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        X: Array,
        y: Array,
        standardize: bool,
        units: Array | None = None,
        target_scale: ScaleSetting = "plain",
        in_time: bool = False,
    ) -> None:
        self.features, self._training = features, X
        self._low, self._high = np.fmin.reduce(X), np.fmax.reduce(X)
        spans = self._high - self._low
        is_constant = (spans > 0) & (spans <= _ROUNDING * np.abs(self._high))
        has_gaps = np.isnan(X).any(axis=0)
        self._numbers = {
            j: _learn_number(X[:, j], bool(is_constant[j]))
            for j in np.flatnonzero(has_gaps | is_constant).tolist()
            if features[j].levels is None
        }
        self._categories = {
            j: _learn_indicators(X[:, j]) for j, f in enumerate(features) if f.levels is not None
        }
        self.starts = np.cumsum([0, *(len(self._suffixes(j)) for j in range(len(features)))])
        """Feature j has the columns from starts[j] up to starts[j + 1]."""
        self._cross_fitted: dict[int, Array] = {}
        units = np.arange(len(y)) if units is None else units
        self._learn_effects(y, units)
        encoded = self._encode_training()
        curve = choose_scale(target_scale, encoded, y, in_time)
        if curve.is_curved and self._cross_fitted:
            self._learn_effects(curve.apply(y), units)
            encoded = self._encode_training()
        self.x = _learn_scaling(encoded, standardize)
        seen = _learn_scaling(curve.apply(y), standardize)
        self.y = with_moments(replace(curve, centre=float(seen.centre), unit=float(seen.scale)), y)

    def training_rows(self) -> Array:
        """Unlike `transform` of the same rows, these hold no trace of their own targets."""
        return self.x.apply(np.ascontiguousarray(self._encode_training()))

    def transform(self, X: Array) -> Array:
        return self.x.apply(np.ascontiguousarray(self._encode(X)))

    def columns(self, j: int) -> range:
        return range(self.starts[j], self.starts[j + 1])

    def column_names(self) -> list[str]:
        return [
            f.name + suffix for j, f in enumerate(self.features) for suffix in self._suffixes(j)
        ]

    def sees_absence(self, j: int) -> bool:
        """Whether a model can tell that feature j is missing."""
        if j in self._categories:
            return bool(np.isnan(self._categories[j].seen[-1]))
        return j in self._numbers and self._numbers[j].marks_gaps

    def levels_by_effect(self, j: int) -> Array | None:
        """From the lowest to the highest, if feature j is encoded by its levels' effects."""
        if j not in self._cross_fitted:
            return None
        category = self._categories[j]
        return np.asarray(category.seen[np.argsort(category.columns[:-1, 0])])

    def inside(self, X: Array) -> Array:
        """For each row, whether all that it has lies within the training rows' range."""
        outside = (self._low > X) | (self._high < X)
        for j, category in self._categories.items():
            outside[:, j] = ~(np.isin(X[:, j], category.seen) | np.isnan(X[:, j]))
        return np.asarray(~outside.any(axis=1))

    def encoding(self) -> list[Number | Category]:
        """All that `transform` does, as plain numbers that need no training rows."""
        return [
            self._plain_category(j) if j in self._categories else self._plain_number(j)
            for j in range(len(self.features))
        ]

    def _plain_number(self, j: int) -> Number:
        values, scaling = self._training[:, j], self._scaling(j)
        number = self._numbers.get(j) or _learn_number(values, is_constant=False)
        known = values[~np.isnan(values)]
        spread = known if len(known) else np.array([number.median])
        given, missing = scaling.apply(np.array([[0.0], [1.0]]))[:, -1].tolist()
        return Number(
            name=self.features[j].name,
            centre=float(scaling.centre[0]),
            scale=float(scaling.scale[0]),
            fill=number.median,
            is_constant=number.is_constant,
            marker=(given, missing) if number.marks_gaps else None,
            low=float(spread.min()),
            high=float(spread.max()),
            deviation=float(spread.std()),
            gaps=len(values) - len(known),
        )

    def _plain_category(self, j: int) -> Category:
        category, levels = self._categories[j], self.features[j].levels or ()
        *seen, other = self._scaling(j).apply(category.columns).tolist()
        places = category.places(np.append(np.arange(len(levels)), np.nan))
        columns = [seen[place] if place < len(seen) else None for place in places]
        return Category(name=self.features[j].name, levels=levels, columns=columns, other=other)

    def _scaling(self, j: int) -> Scaling:
        return Scaling(self.x.centre[self.columns(j)], self.x.scale[self.columns(j)])

    def _suffixes(self, j: int) -> list[str]:
        encoder = self._numbers.get(j) or self._categories.get(j)
        return encoder.suffixes(self.features[j]) if encoder else [""]

    def _learn_effects(self, y: Array, units: Array) -> None:
        many = {j: c for j, c in self._categories.items() if len(c.seen) > MOST_INDICATORS}
        if not many:
            return
        levels = [category.places(self._training[:, j]) for j, category in many.items()]
        others = self._encode(self._training)
        others[:, self.starts[list(many)]] = 0  # any effects that were learned on another scale
        found = level_effects(levels, others, y, units)
        for (j, category), effects in zip(many.items(), found, strict=True):
            self._categories[j] = _Category(category.seen, np.append(effects.of_levels, 0)[:, None])
            self._cross_fitted[j] = effects.of_training_rows

    def _encode_training(self) -> Array:
        encoded = self._encode(self._training)
        for j, effects in self._cross_fitted.items():
            encoded[:, self.starts[j]] = effects
        return encoded

    def _encode(self, X: Array) -> Array:
        encoders: dict[int, _Number | _Category] = {**self._numbers, **self._categories}
        for j in np.flatnonzero(np.isnan(X).any(axis=0)).tolist():
            if j not in encoders:  # no training row lacked it
                encoders[j] = _learn_number(self._training[:, j], is_constant=False)
        if not encoders:
            return X
        encoded = np.empty((len(X), self.starts[-1]))
        encoded[:, self.starts[:-1]] = X
        for j, encoder in encoders.items():
            encoded[:, self.starts[j] : self.starts[j + 1]] = encoder.encode(X[:, j])
        return encoded


def level_name(feature: Feature, code: float) -> str:
    return BLANK if np.isnan(code) else (feature.levels or ())[int(code)]


def preparation_notes(features: Sequence[Feature], X: Array) -> list[str]:
    """What will be done to a table's columns."""

    def some(items: list[str]) -> str:
        return ", ".join(items[:8]) + (f" and {len(items) - 8} more" if len(items) > 8 else "")

    gaps = list(zip(features, np.isnan(X).sum(axis=0).tolist(), strict=True))
    notes = []
    if numbers := {f.name: count for f, count in gaps if count and f.levels is None}:
        total = counted(sum(numbers.values()), "missing value")
        where = some([f"{name} ({count:,})" for name, count in numbers.items()])
        marked = ", and marked the gaps," if max(numbers.values()) > 1 else ","
        notes.append(f"Imputed {total} from the training rows{marked} in {where}.")
    if blanks := [f"{f.name} ({count:,})" for f, count in gaps if count and f.levels is not None]:
        notes.append(f"Took blanks as a level of their own in {some(blanks)}.")
    levels = {f.name: len(f.levels) + (count > 0) for f, count in gaps if f.levels is not None}
    spelt = {name: f"{name} ({counted(count, 'level')})" for name, count in levels.items()}
    if few := [spelt[name] for name, count in levels.items() if count <= MOST_INDICATORS]:
        notes.append(f"One-hot encoded {some(few)}.")
    if many := [spelt[name] for name, count in levels.items() if count > MOST_INDICATORS]:
        notes.append(f"Encoded {some(many)} by each level's effect in the training rows.")
    return notes


def _learn_number(values: Array, is_constant: bool) -> _Number:
    known = values[~np.isnan(values)]
    median = float(np.median(known)) if len(known) else 0.0
    return _Number(median, len(values) - len(known) >= _FEWEST_GAPS, is_constant)


def _learn_indicators(values: Array) -> _Category:
    """With too many levels, a column of zeros, until their effects are learned."""
    seen, counts = np.unique(values, return_counts=True)
    if len(seen) > MOST_INDICATORS:
        return _Category(seen, np.zeros((len(seen) + 1, 1)))
    columns = np.vstack([np.eye(len(seen)), counts / len(values)])
    # Two levels need one column. With more, dropping one would make it a special case.
    return _Category(seen, columns[:, -1:] if len(seen) <= 2 else columns)


def _learn_scaling(values: Array, standardize: bool) -> Scaling:
    if not standardize:
        return Scaling(np.zeros(values.shape[1:]), np.ones(values.shape[1:]))
    # Measured from the first row, a constant is exactly 0; its own mean would leave rounding error
    # to be scaled up into noise.
    shifted = values - values[0]
    deviation = shifted.std(axis=0)
    centre = np.asarray(values[0] + shifted.mean(axis=0))
    return Scaling(centre, np.where(deviation > 0, deviation, 1.0))
