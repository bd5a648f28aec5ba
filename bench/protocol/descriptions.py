"""What workers say of plugins and data, before anything is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from bench.contracts import MetricInfo
from bench.protocol.recipes import Code, Inputs, Params, Versions


@dataclass(frozen=True, kw_only=True)
class Description:
    stamps: Mapping[str, str] | None = field(default_factory=dict)
    """By path. It holds for as long as these files are unchanged; with None, for one run only."""


@dataclass(frozen=True)
class HomeDescription(Description):
    """Of ard-bench's own environment."""

    python: str
    platform: str
    blas: Sequence[Mapping[str, Any]]
    """What threadpoolctl sees."""
    measuring_code: Code
    fitting_code: str
    """A digest of the part of it that decides a fit, without its comments and messages."""


@dataclass(frozen=True)
class Parameter:
    """Its type and default are spelt out for a person, and empty where there is none."""

    type: str = ""
    default: str = ""
    required: bool = False


@dataclass(frozen=True)
class PluginDescription(Description):
    """Of a regressor or a dataset plugin."""

    code: Code
    doc: str
    parameters: Mapping[str, Parameter]
    """A catch-all for keywords is under "**"."""
    has_members: bool = False
    """A dataset plugin that stands for several datasets."""
    inputs: Inputs = "array"
    """What a regressor's class says that it takes."""
    resolved: Versions = ()
    """All the packages of its environment, if it has its own."""


@dataclass(frozen=True)
class MetricDescription(Description):
    code: Code
    doc: str
    info: MetricInfo


@dataclass(frozen=True)
class Requirements(Description):
    """What a regressor would need in an environment of its own, as its source shows."""

    declared: tuple[str, ...] = ()
    """By a PEP 723 block in its module."""
    imported: tuple[str, ...] = ()
    """The installed libraries that it imports."""
    own_packages: tuple[str, ...] = ()
    """The top-level packages of its own source, which no index could supply."""
    python: str = ""
    """The block's `requires-python`."""
    uv_settings: tuple[str, ...] = ()
    """The keys of the block's `[tool.uv]`."""


@dataclass(frozen=True)
class BadValue:
    trial: int
    name: str
    """The parameter, where it is known."""
    problem: str


@dataclass(frozen=True)
class ValuesChecked(Description):
    first_bad: BadValue | None = None


@dataclass(frozen=True)
class Members(Description):
    params: Mapping[str, Params]
    """Each member's own, by its label."""


@dataclass(frozen=True)
class Sizes(Description):
    n: int
    n_test: int
    copies_in_training: int = 0
    """Test rows that equal a training row, target and all."""
    blocks: int | None = None
    """Of a split in order."""


@dataclass(frozen=True)
class GeneratorDescription(Description):
    features: Sequence[str]
    n: int
    n_test: int
    fixed: bool
    """Its design is its own, so the framework cannot apply `n` and `n_test`."""
    is_linear: bool = False


@dataclass(frozen=True)
class Design:
    """Of a table that is a designed experiment."""

    points: int
    p: Mapping[str, float]
    """By factor: that it has no effect."""
    noise: float | None
    """The standard deviation among replicates, if it has any."""


@dataclass(frozen=True)
class TableDescription(Description):
    file: str
    """Where its arrays are kept, named by their digest."""
    features: Sequence[str]
    levels: Sequence[int | None]
    """For each feature that is a category, how many levels it has."""
    related: Sequence[Sequence[int]]
    """Features that move together."""
    target: str
    family: str
    """A digest of the target's values, which a table's variants share."""
    target_range: tuple[float, float]
    rows: int
    rows_read: int
    """Those without a target too."""
    has_groups: bool
    has_times: bool
    settings: int
    """How many distinct rows of features it has."""
    settings_stay_whole: bool
    """Whether they are enough for each to stay on one side of a random split."""
    settings_stay_whole_in_time: bool
    clusters: int
    """The parts, each of which stays on one side of a random split."""
    sources: Sequence[str]
    """The files that it was read from."""
    units: Mapping[str, str]
    """By name, for the target and each feature that was written with one."""
    notes: Sequence[str]
    test_rows: Sequence[tuple[int, ...]] = ()
    """Its own splits."""
    warnings: Sequence[str] = ()
    """What the user must know before reading any result."""
    dependence: str = ""
    """How its rows depend on one another, if that makes a random split mislead."""
    design: Design | None = None


DataDescription: TypeAlias = GeneratorDescription | TableDescription
