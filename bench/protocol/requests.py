"""All that a worker can be asked. Each request's type names the type of its reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar, get_args

from bench.protocol.arrays import Answers, PreparedData
from bench.protocol.descriptions import (
    HomeDescription,
    Members,
    MetricDescription,
    PluginDescription,
    Requirements,
    Sizes,
    ValuesChecked,
)
from bench.protocol.details import TimingSamples
from bench.protocol.outcomes import CellResult, Cost, Failure, Outcome, Scores
from bench.protocol.recipes import DataRecipe, Job, ModelRecipe, Params, Plugin

R = TypeVar("R", covariant=True)


class Request(Generic[R]):
    @classmethod
    def reply_type(cls) -> Any:
        [base] = vars(cls)["__orig_bases__"]
        return get_args(base)[0]

    def answered(self, reply: R) -> R:  # type: ignore[misc]
        """The worker passes each reply through this, so that mypy checks its type there too."""
        return reply


# Before a run.


@dataclass(frozen=True)
class DescribeHome(Request[HomeDescription]):
    pass


@dataclass(frozen=True)
class FindRequirements(Request[Requirements]):
    """Answered from the regressor's source, which may not be importable here."""

    plugin: Plugin


@dataclass(frozen=True)
class DescribePlugin(Request[PluginDescription]):
    plugin: Plugin


@dataclass(frozen=True)
class DescribeMetric(Request[MetricDescription]):
    plugin: Plugin


@dataclass(frozen=True)
class CheckValues(Request[ValuesChecked]):
    """Find the first of `trials`, each laid over `params`, that has a wrong type or value."""

    plugin: Plugin
    params: Params
    trials: Sequence[Params]


@dataclass(frozen=True)
class ListMembers(Request[Members]):
    plugin: Plugin
    params: Params


@dataclass(frozen=True)
class TrySplits(Request[Sizes]):
    """The sizes of a table's first split, once each fold or block has proved possible."""

    data: DataRecipe


# A cell: `Prepare`, `Fit` in the regressor's environment, and `Score`.


@dataclass(frozen=True)
class Prepare(Request[PreparedData]):
    job: Job


@dataclass(frozen=True)
class Measured:
    cost: Cost
    samples: TimingSamples | None
    answers: Answers


@dataclass(frozen=True)
class Fit(Request[Measured]):
    job: Job
    data: PreparedData
    keep: bool = False
    """Hold on to the model, for later requests."""


@dataclass(frozen=True)
class Score(Request[Outcome]):
    job: Job
    answers: Answers
    spent: float
    """The part of the cell's seconds that its fit has used."""


@dataclass(frozen=True)
class Rescore(Request[list[Scores]]):
    """Stored fits, each as its job and its packed record."""

    fits: Sequence[tuple[Job, bytes]]


@dataclass(frozen=True)
class Measure(Request[CellResult | Failure]):
    """All three, for a regressor that needs no environment of its own."""

    job: Job


# Checking a regressor.

CheckName: TypeAlias = Literal[
    "shapes", "seed", "inputs", "rows", "deviation", "quantiles", "distribution", "relevance"
]


@dataclass(frozen=True)
class RunCheck(Request[str]):
    """Fails with what went wrong; else says why the check does not apply, if it does not."""

    model: ModelRecipe
    name: CheckName


@dataclass(frozen=True)
class Reply:
    content: object
    spoilt: bool
    """What the request left behind could disturb the next, so the worker must be replaced."""
