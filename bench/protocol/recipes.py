"""All that decides a cell's rows and its model, in a form that any worker can act on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from bench.contracts import Bounds

Kind: TypeAlias = Literal["regressor", "dataset", "metric"]
Params: TypeAlias = Mapping[str, Any]
"""A plugin's keywords, as a suite gives them."""
Versions: TypeAlias = tuple[tuple[str, str], ...]
"""Names with their versions, in order of name."""
ScaleSetting: TypeAlias = Literal["auto", "plain", "sqrt", "log", "logit"]
"""The transform through which regressors see the target; with "auto", the training rows decide."""
Inputs: TypeAlias = Literal["array", "frame"]
SuspectSetting: TypeAlias = Literal["keep", "set aside"]
SplitMethod: TypeAlias = Literal["holdout", "kfold", "group", "time", "blocks"]

MOST_TESTED_IN_TIME = 0.5

EXTRAS = frozenset({"effect", "train_mean"})
"""The needs of a metric that may cost more than the fit, and so are not always recorded."""

SIZES = ("n", "n_test")
"""Parameters that every dataset takes, because the framework applies them."""


def decoy_name(index: int) -> str:
    return f"(decoy {index + 1})"


@dataclass(frozen=True)
class Code:
    """What a plugin, or ard-bench's own measuring code, is made of."""

    digest: str
    """Of its sources and its libraries' very builds. It enters the keys of cells."""
    sources: str
    """A digest of the source files alone, which is the same on every platform."""
    libraries: Versions


@dataclass(frozen=True)
class Plugin:
    """Where a plugin is, without loading it."""

    kind: Kind
    name: str
    attribute: str = ""
    module: str = ""
    file: str = ""
    pickled: bytes = field(default=b"", repr=False)
    """An estimator object, in place of a module or a file."""
    provider: str = ""
    """The distribution that registered it."""
    code: Code | None = None
    """What it was when the run was planned. A worker refuses it if it has changed since."""


@dataclass(frozen=True)
class Environment:
    """An interpreter and its packages. Without requirements, it is the one that runs ard-bench."""

    requires: tuple[str, ...] = ()
    python: str = ""
    """A version or an interpreter's path; by default, the interpreter that runs ard-bench."""
    borrows: tuple[str, ...] = ()
    """Top-level packages that it takes from ard-bench's own environment: the plugin's source."""
    archives: tuple[str, ...] = ()
    """A digest of each local file that `requires` names: a wheel may be rebuilt under one name."""
    resolved: Versions = ()
    """What `requires` came to when the run was planned, and so must come to again."""
    requires_python: str = ""
    """The versions that the plugin allows. Without `python`, any one of them is found."""


HOME = Environment()
"""Where data is drawn and scored, and where regressors without requirements run."""

OWN_ENVIRONMENT_MARK = "ard-bench.json"
"""A file in each that ard-bench built. It is written last, so an interrupted build lacks it."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    setup_seconds: float
    memory_mb: float
    reading_seconds: float = 600
    """For reading a table, which is no part of any cell."""


@dataclass(frozen=True)
class Split:
    kind: SplitMethod = "holdout"
    test_fraction: float = 0.2
    folds: int = 5
    """For a split in order, the number of test blocks."""
    test_rows: tuple[int, ...] | None = None
    max_rows: int | None = None
    max_test_rows: int | None = None
    all_train: bool = False
    """To refit a model for predicting. The kind still rules any cross-validation."""
    gap: int = 0
    """For a split in order, the rows that are left unused beside each test block."""
    by: str | None = None
    """The feature that gives that order, in place of the table's times or its rows' own order."""

    @property
    def in_order(self) -> bool:
        return self.kind in ("time", "blocks")

    @property
    def tested_in_time(self) -> float:
        """The share of the rows that its test blocks hold together."""
        return max(self.test_fraction, min(MOST_TESTED_IN_TIME, self.test_fraction * self.folds))

    def shares(self, repeat: int) -> tuple[float, float]:
        """Of the rows, those that it asks to train and to test."""
        if self.kind == "time":
            block = self.tested_in_time / self.folds
            return 1 - block * (self.folds - repeat), block
        tested = 1 / self.folds if self.kind in ("kfold", "blocks") else self.test_fraction
        return 1 - tested, tested


@dataclass(frozen=True)
class DataRecipe:
    """All that decides a dataset's rows, but the repeat."""

    plugin: Plugin
    params: Params
    """Once a table has been read, only those in `SIZES`."""
    seed: int = 0
    standardize: bool = True
    decoys: int = 0
    table: str = ""
    """The file of a table's arrays; empty for a generator."""
    split: Split = Split()
    target_scale: ScaleSetting = "plain"
    bounds: Bounds = (None, None)
    """Within which predictions are kept."""
    suspects: SuspectSetting | None = None
    """What becomes of a table's rows with a suspect value; with None, none is looked for."""
    judged: bool = False
    """Each feature is to get a verdict."""

    def is_same(self, other: "DataRecipe") -> bool:
        return self == other and repr(self.params) == repr(other.params)  # 1 == 1.0 == True


@dataclass(frozen=True)
class Range:
    """To draw from evenly, or evenly in the logarithm. Between whole ends, only whole numbers."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class ModelRecipe:
    """All that decides a model, but its rows and its seed."""

    plugin: Plugin
    params: Params = field(default_factory=dict)
    tune: Mapping[str, Sequence[Any] | Range] = field(default_factory=dict)
    environment: Environment = HOME
    max_rows: int | None = None
    """Given more training rows, it is fitted to a random sample of so many."""
    trials: int | None = None
    """How many random candidates of `tune` to try; None for its whole grid."""
    tune_metric: Plugin | None = None
    inputs: Inputs = "array"
    bag: int = 1
    calibrate: bool = False


@dataclass(frozen=True)
class Job:
    """One cell, ready to be sent to wherever it runs."""

    data: DataRecipe
    repeat: int
    model: ModelRecipe
    threads: int
    limits: Limits
    measuring_code: Code
    metrics: tuple[Plugin, ...] = ()
    floor: bool = False
    """Score a generator's true distribution too."""
    extras: frozenset[str] = frozenset()
    """Those of `EXTRAS` that its metrics need."""
    timed: bool = False
    drawn: bool = False
    """The report draws this cell."""
