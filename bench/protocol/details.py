"""What the report draws of one cell, in the data's own units: a line of details/cells.jsonl."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Values: TypeAlias = Sequence[float]


@dataclass(frozen=True)
class TimingSamples:
    fit: Values
    predict: Values


@dataclass(frozen=True)
class Gains:
    """For each feature, or each group: how far it beat its decoys."""

    gain: Values
    variance: Values
    """Of the gain, were the feature useless."""
    claim: Values
    """The gain that it would have, were the model right about it."""


@dataclass(frozen=True)
class Intervals:
    """At 95%. Folders of format 1 have them only where they are not mean ± 1.96 std."""

    low: Values
    high: Values


@dataclass(frozen=True)
class TestPredictions:
    """Up to 300 rows, which are all that a folder of format 1 has of its predictions."""

    y: Values
    mean: Values
    std: Values | None
    band: Intervals | None = None
    coverages: Values | None = None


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
