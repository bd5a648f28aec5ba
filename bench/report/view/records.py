"""Rows of the analysis's tables, with the columns that the report reads."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")


def records(table: pd.DataFrame, kind: type[Record]) -> list[Record]:
    columns = [table[field.name].tolist() for field in fields(kind)]
    return [kind(*row) for row in zip(*columns, strict=True)]


@dataclass(frozen=True)
class Standing:
    metric: str
    regressor: str
    mean: float
    low: float
    high: float
    verdict: str
    ratio: float
    ratio_low: float
    ratio_high: float
    rank: float
    count: int
    failed: int
    hardware: str
    guesses: bool
    published: bool


@dataclass(frozen=True)
class Recommendation:
    dataset: str
    point: str
    regressor: str
    most_accurate: str
    times_cheaper: float
    leaders: tuple[str, ...]
    quickest: str


@dataclass(frozen=True)
class Signal:
    regressor: str
    skill: float
    low: float
    high: float
    rmse: float
    baseline_rmse: float
    r2: float
    r2_low: float
    r2_high: float
    verdict: str


@dataclass(frozen=True)
class FeatureSummary:
    feature: str
    decoy: bool
    native: float
    effect: float
    low: float
    high: float
    truth: float
    stability: float
    group: str
    p: float
    verdict: str


@dataclass(frozen=True)
class Band:
    group: str
    first: str
    last: str
    peak: str
    share: float


@dataclass(frozen=True)
class MeanRank:
    regressor: str
    mean_rank: float
    tied_with_best: bool
    p: float
    verdict: str
    wins: int
    ties: int
    losses: int


@dataclass(frozen=True)
class Relative:
    regressor: str
    ratio: float
    low: float
    high: float
    seconds: float


@dataclass(frozen=True)
class Law:
    regressor: str
    quantity: str
    exponent: float
    low: float
    high: float
    regime: str
    size_min: float
    size_max: float
    overhead: float
    coefficient: float
    iterations_first: float
    iterations_last: float
    limit: str
    limit_size: float
    note: str


@dataclass(frozen=True)
class Crossover:
    quantity: str
    regressor: str
    overtakes: str
    size: float
    low: float
    high: float
