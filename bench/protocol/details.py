"""What the report draws of one cell, in the data's own units: a line of details/cells.jsonl."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Values: TypeAlias = Sequence[float]

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""Of the central intervals whose coverage is drawn."""


@dataclass(frozen=True)
class TimingSamples:
    fit: Values
    predict: Values


@dataclass(frozen=True)
class Intervals:
    """95% intervals on a curved scale, where they do not follow from a mean and a deviation."""

    low: Values
    high: Values


@dataclass(frozen=True)
class TestPredictions:
    y: Values
    mean: Values
    std: Values | None
    band: Intervals | None = None
    coverages: Values | None = None
    """With a `band`: the share of these rows inside the interval of each of `LEVELS`."""


@dataclass(frozen=True)
class Weights:
    """Those of a basis stay in the units that the regressor saw; all stay on a curved scale."""

    names: Sequence[str]
    mean: Values
    std: Values | None
    intercept: float | None


@dataclass(frozen=True)
class Points:
    x: Values
    y: Values


@dataclass(frozen=True)
class FittedLine:
    """For a single input: the model along its whole range, and the rows."""

    x: Values
    mean: Values
    std: Values | None
    truth: Values | None
    train: Points
    test: Points
    band: Intervals | None = None


@dataclass(frozen=True)
class Response:
    """The mean prediction with one feature held at each of `x`: numbers, or a category's levels."""

    x: Sequence[float] | Sequence[str]
    y: Values
    absent: float | None = None
    """With a number missing, where the model can tell that it is."""


@dataclass(frozen=True)
class Details:
    """All but `samples` and `responses` are of the first repeat only."""

    samples: TimingSamples | None = None
    predictions: TestPredictions | None = None
    weights: Weights | None = None
    line: FittedLine | None = None
    responses: Mapping[str, Response] | None = None
