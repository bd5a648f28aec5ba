"""What a suite may say. `docs/suites.md` explains each key."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    field_validator,
)

from bench.contracts import InputError
from bench.protocol.recipes import Inputs, Kind, ScaleSetting, SplitMethod, SuspectSetting

MAX_TUNE_CANDIDATES = 10_000

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Label = Annotated[str, Field(min_length=1, max_length=200)]
Text = Annotated[str, Field(max_length=2000)]
Choices = dict[str, Annotated[list[JsonValue], Field(min_length=1)]]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class LimitsSection(Section):
    seconds: Positive = 300
    setup_seconds: Positive | None = None
    memory_mb: Positive | None = None
    predictions_mb: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 2000
    threads: Annotated[list[Annotated[int, Field(ge=1, le=1024)]], Field(min_length=1)] = [1]

    @field_validator("threads", mode="before")
    @classmethod
    def _one_or_several(cls, threads: object) -> object:
        return threads if isinstance(threads, list) else [threads]


class SplitSection(Section):
    kind: SplitMethod = "holdout"
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    folds: Annotated[int, Field(ge=2)] = 5
    gap: Annotated[int, Field(ge=0)] = 0
    by: Label | None = None
    test_rows: str | None = None


class Block(Section):
    kind: ClassVar[Kind]
    use: Label
    label: Label | None = None
    params: dict[str, JsonValue] = {}
    grid: Choices = {}
    description: Text | None = None


class DatasetBlock(Block):
    kind = "dataset"
    sweep: Choices = {}
    repeats: Annotated[int, Field(ge=1)] | None = None
    standardize: bool = True
    target_scale: ScaleSetting | None = None
    bounds: list[float | None] | None = None
    suspects: SuspectSetting | None = None
    split: SplitSection | None = None
    decoys: Annotated[int, Field(ge=0, le=1000)] = 0
    feature_verdicts: bool | None = None
    regressors: Annotated[list[str], Field(min_length=1)] | None = None
    max_rows: Annotated[int, Field(ge=3)] | None = None
    max_test_rows: Annotated[int, Field(ge=1)] | None = None
    reference: Label | None = None
    """The dataset that does rightly what this one does in another way."""
    scale: Positive | None = None
    """What its errors are multiplied by, to be in the units of its `reference`."""

    @property
    def judges_features(self) -> bool:
        return self.decoys > 0 if self.feature_verdicts is None else self.feature_verdicts

    @field_validator("suspects", mode="before")
    @classmethod
    def _as_an_option_spells_it(cls, suspects: object) -> object:
        return "set aside" if suspects == "set-aside" else suspects

    @field_validator("bounds", mode="before")
    @classmethod
    def _least_and_greatest(cls, bounds: object) -> object:
        if not isinstance(bounds, list):
            return bounds
        ends = [None if end in ("None", math.inf, -math.inf) else end for end in bounds]
        given = [end for end in ends if end is not None]
        are_numbers = all(type(end) in (int, float) and math.isfinite(end) for end in given)
        if len(ends) != 2 or not are_numbers or given != sorted(set(given)):
            raise ValueError("expected the least and the greatest value, such as [0, inf]")
        return ends


def _specifier(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement:
        raise ValueError("expected a package, such as scikit-learn==1.6.1") from None
    return text


class RangeSection(Section):
    low: int | Finite
    high: int | Finite
    log: bool = False


def _list_or_range(values: object, _: object) -> object:
    """Not by pydantic's union, which would complain of each of its members in turn."""
    if isinstance(values, list) and values:
        return TypeAdapter(list[JsonValue]).validate_python(values)
    with suppress(ValidationError):
        found = RangeSection.model_validate(values)
        if found.low < found.high and (found.low > 0 or not found.log):
            return found
    raise ValueError(
        "expected a list of values, or a range such as { low = 0.01, high = 1.0, log = true }, "
        "whose low is below its high and, with log, above 0"
    )


class RegressorBlock(Block):
    kind = "regressor"
    tune: dict[str, Annotated[list[JsonValue] | RangeSection, WrapValidator(_list_or_range)]] = {}
    trials: Annotated[int, Field(ge=1, le=MAX_TUNE_CANDIDATES)] | None = None
    tune_metric: Label | None = None
    inputs: Inputs | None = None
    bag: Annotated[int, Field(ge=1, le=100)] = 1
    calibrate: bool = False
    max_rows: Annotated[int, Field(ge=3)] | None = None
    family: Label | None = None
    """What the report calls it together with its like, such as "GP"."""
    requires: list[Annotated[str, AfterValidator(_specifier)]] | None = None
    python: Label | None = None


class Settings(Section):
    description: Text | None = None
    baseline: Label | None = None
    seed: int = 0
    repeats: Annotated[int, Field(ge=1)] = 10
    metrics: list[str] | None = None
    timing: bool = False
    floor: bool = False
    limits: LimitsSection = Field(default_factory=LimitsSection)
    datasets: Annotated[list[DatasetBlock], Field(min_length=1)]
    regressors: Annotated[list[RegressorBlock], Field(min_length=1)]


FOR_THE_REPORT: Mapping[str, Any] = {
    "description": True,
    "baseline": True,
    "datasets": {"__all__": {"description", "reference", "scale"}},
    "regressors": {"__all__": {"description", "family"}},
}
"""The keys that change no cell, as pydantic's `exclude` takes them."""


@dataclass(frozen=True)
class Suite:
    name: str
    origin: str
    """How messages name it: its file, as the user gave it. Empty if it was made for a table."""
    base: Path
    settings: Settings
    objects: Mapping[str, bytes] = field(default_factory=dict)
    """Estimator objects, pickled as they were when given, by the `use` that stands for each."""
    split_causes: Mapping[int, str] = field(default_factory=dict)
    """Where the suite was made for a table: why each dataset block, by its place, has its split."""

    @property
    def names_code(self) -> bool:
        """Whether it has a file, an import path or an object, beside installed plugins' names."""
        blocks = (*self.settings.datasets, *self.settings.regressors)
        tuned_by = (block.tune_metric or "" for block in self.settings.regressors)
        uses = (*(block.use for block in blocks), *tuned_by, *(self.settings.metrics or ()))
        return bool(self.objects) or any(":" in use for use in uses)

    def error(self, place: Sequence[str | int], problem: object) -> InputError:
        return InputError(locate(self.origin, place, problem))


def locate(origin: str, place: Sequence[str | int], problem: object) -> str:
    if origin:
        return f"{origin}: {_spell_place(place)}: {problem}"
    # The user never saw this suite, and knows its settings by their bare names.
    key = place[-1]
    return f"{key}: {problem}" if isinstance(key, str) and key != "use" else str(problem)


def _spell_place(place: Sequence[str | int]) -> str:
    if len(place) > 1 and place[0] in ("datasets", "regressors") and isinstance(place[1], int):
        block = f"[[{place[0]}]] block {place[1] + 1}"
        return f"{block}, {_spell_place(place[2:])}" if place[2:] else block
    return ".".join(key for key in place if isinstance(key, str))
