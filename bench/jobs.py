"""What the supervisor asks of a worker. Both sides import this, so it stays light."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["regressor", "dataset", "metric"]
Params: TypeAlias = dict[str, Any]
Record: TypeAlias = dict[str, Any]
"""A worker's answer, as JSON. For a cell, it is what the store keeps."""

SIZES = ("n", "n_test")
"""Parameters that every dataset takes, because the framework applies them."""


def decoy_name(index: int) -> str:
    return f"(decoy {index + 1})"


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
    code: str = ""
    """The digest that its code had when the run was planned."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    setup_seconds: float
    memory_mb: float
    reading_seconds: float = 600
    """For reading a table, which is no part of any cell."""


@dataclass(frozen=True)
class Split:
    kind: str = "holdout"
    test_fraction: float = 0.2
    folds: int = 5
    """For a split in time, the number of test blocks."""
    test_rows: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Source:
    """A dataset with its settings: all that decides its rows but the repeat."""

    plugin: Plugin
    params: Params
    """For a loaded table, only those in `SIZES`."""
    seed: int = 0
    standardize: bool = True
    decoys: int = 0
    table: str = ""
    """The file of a loaded table's arrays; empty for a generator."""
    split: Split = Split()


@dataclass(frozen=True)
class Entrant:
    """A regressor with its settings."""

    plugin: Plugin
    params: Params
    tune: dict[str, list[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One cell."""

    source: Source
    repeat: int
    entrant: Entrant
    metrics: tuple[Plugin, ...]
    metrics_named: bool
    """The suite asked for these metrics by name, so one that raises fails the cell."""
    timed: bool
    threads: int
    limits: Limits
    measuring_code: str


PATIENT = Limits(seconds=120, setup_seconds=120, memory_mb=4096)
"""For a look at one plugin, outside any suite."""
