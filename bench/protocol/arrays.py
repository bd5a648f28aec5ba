"""What passes between the worker that holds the data and the one that holds the model.

The second may have another Python and another NumPy, so it sees only prepared arrays.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bench.contracts import Array, Feature
from bench.protocol.details import Gains
from bench.protocol.predictive import Predictive
from bench.protocol.transform import TargetTransform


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
class DecoyProbes:
    """What it takes to try each feature against decoys of it."""

    tested: Array
    """Which of the test rows."""
    rows: Array
    """Those, and then training rows that may lend them values, as the model takes them."""
    encoded: Array
    """The same as plain numbers, which differ for a model that takes a DataFrame."""
    columns: Sequence[Sequence[int]]
    """Each feature's, in `encoded`."""
    is_number: Sequence[bool]
    groups: Sequence[Sequence[int]]
    """The features of each."""
    clusters: Array
    in_order: bool
    seed: int


@dataclass(frozen=True)
class Probes:
    """What to ask of the fitted model, besides its predictions for the test rows."""

    training_rows: bool = False
    effects: EffectProbes | None = None
    decoys: DecoyProbes | None = None
    drawn: bool = False
    """The report draws this repeat, with its weights."""
    line: Array | None = None
    """For a single input: rows along its whole range."""


@dataclass(frozen=True)
class TrainingSet:
    """With what it takes to hold out some of it as the split around it does."""

    X: Array
    y: Array
    """In its own units."""
    transform: TargetTransform
    units: Array
    times: Array
    """As in `data.splits.Rows`."""
    columns: Sequence[Feature] | None = None
    """For a regressor that takes a DataFrame. `X` is then not encoded."""


@dataclass(frozen=True)
class PreparedData:
    training: TrainingSet
    X_test: Array
    y_test: Array
    """Where to take the model's density. The model is not shown them."""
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
    """To `Probes`."""

    test: Predictive
    attributes: Attributes
    spread_failure: str = ""
    """Why it gave no distribution, though it offers one."""
    train_mean: Array | None = None
    effects: Array | None = None
    group_effects: Array | None = None
    responses: Mapping[int, Array] = field(default_factory=dict)
    """By feature, for those with the largest effects: the mean prediction along its grid."""
    line: Predictive | None = None
    gains: Gains | None = None
    group_gains: Gains | None = None
