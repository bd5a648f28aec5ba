"""What passes between the worker that holds the data and the one that holds the model.

The second may have another Python and another NumPy, so it sees only prepared arrays.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from bench.contracts import Array
from bench.protocol.transform import Prediction as Prediction
from bench.protocol.transform import TargetTransform

Folds: TypeAlias = Sequence[tuple[Array, Array]]
"""For each fold of a cross-validation, its training rows and its held-out rows."""


@dataclass(frozen=True)
class EffectProbes:
    base: Array
    redrawn: Array
    """Independent rows, which lend the base rows the columns of one feature or group at a time."""
    row_weights: Array | None
    """Where the rows are no plain sample. The first half always is one."""
    features: Sequence[Sequence[int]]
    groups: Sequence[Sequence[int]]
    """The columns of each feature, and of each group of related features."""
    grid: Array | None
    """Where response curves are wanted: in each feature's columns, the values to hold it at."""
    m: int
    """The features that come before the decoys."""


@dataclass(frozen=True)
class Probes:
    """What to ask of the fitted model, besides its predictions for the test rows."""

    deviation: bool = False
    training_rows: bool = False
    effects: EffectProbes | None = None
    drawn: bool = False
    """The report draws this repeat, with deviations if they can be had."""
    line: Array | None = None
    """For a single input: rows along its whole range."""
    folds: Folds = ()
    """On which to measure the error of a model without deviations, under a target transform."""


@dataclass(frozen=True)
class PreparedData:
    X: Array
    y: Array
    """In its own units."""
    transform: TargetTransform
    X_test: Array
    probes: Probes = Probes()


@dataclass(frozen=True)
class Attributes:
    """What a model says of itself. Vectors have a value for each prepared column."""

    relevance: Array | None = None
    support: Array | None = None
    weights: Array | None = None
    weight_deviations: Array | None = None
    intercept: float | None = None
    basis: Sequence[str] | None = None
    """The weights' names, where they belong to a basis and not to the columns."""


@dataclass(frozen=True)
class Answers:
    """To `Probes`. Predictions are of the transformed target."""

    transform: TargetTransform
    test: Prediction
    attributes: Attributes
    training: Prediction | None = None
    effects: Array | None = None
    group_effects: Array | None = None
    responses: Mapping[int, Array] = field(default_factory=dict)
    """By feature, for those with the largest effects: the mean prediction along its grid. On a
    curved scale it is already in the target's own units, in which it must be averaged."""
    line: Prediction | None = None
    held_out_error: float | None = None
    """On a curved scale, the root mean square that stands in for a deviation that it lacks."""
    stretch: float = 1.0
    """A small change of a prediction counts for so many times its size in the `effects`."""
