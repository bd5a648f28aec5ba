"""run.json: what was run, where and when. `docs/run-folder.md` explains each key."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError, model_validator

from bench.contracts import InputError, MetricInfo
from bench.protocol.descriptions import Design
from bench.protocol.recipes import SplitMethod
from bench.results.migration import with_later_keys
from bench.suite.schema import Settings
from bench.support.files import write_text

FORMAT = 2
INFO_FILE = "run.json"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Axes(_Part):
    """The columns of results.csv that hold varied parameters."""

    dataset: list[str]
    regressor: list[str]


class HomeInfo(_Part):
    """The machine and the environment that ard-bench itself ran in."""

    python: str
    platform: str
    blas: list[dict[str, Any]]
    cpu: str
    cores: int
    libraries: dict[str, str]


class EnvironmentInfo(_Part):
    """An entrant's own environment."""

    requires: list[str]
    resolved: dict[str, str]
    """Every package's version, and Python's."""


class DatasetInfo(_Part):
    kind: Literal["generator", "table", ""] = ""
    """Empty if it could not be had."""
    target: str = ""
    warnings: list[str] = []
    """What the answer leads with."""
    notes: list[str] = []
    split: SplitMethod | Literal[""] = ""
    content: str = ""
    split_reason: str = ""
    """One sentence on which split was chosen, and why."""
    design: Design | None = None
    is_linear: bool = False
    """A generator that states its true weights."""
    block: int
    """Its place among the suite's `datasets`, from 0."""
    params: dict[str, JsonValue]
    """The block's, with this dataset's grid values."""
    seed: int | None = None
    code: str | None = None
    """In a merged run: the seed, and its plugin's entry of `code`, in the run that it came from."""


class RegressorInfo(_Part):
    block: int
    """Its place among the suite's `regressors`, from 0."""
    params: dict[str, JsonValue]
    environment: EnvironmentInfo | None = None
    code: str | None = None
    """In a merged run: its plugin's entry of `code` in the run that it came from."""
    published_in: str = ""
    """The name of the file that its scores were taken from, if it was not run."""


class SourceInfo(_Part):
    """A run, or a file of published scores, that went into a merged run."""

    name: str
    command: str = ""
    started: str = ""
    environment: HomeInfo | None = None
    """None for published scores."""
    conditions: dict[str, JsonValue] = {}
    """What all its cells shared, and another run's may not: limits, timing, jobs, our own code."""
    notes: list[str] = []
    remarks: list[str] = []


class RunInfo(_Part):
    format: int = FORMAT
    name: str
    base: str
    command: str
    started: str
    finished: str | None = None
    cells: int
    jobs: int
    scheduler: str | None
    threads: list[int]
    metrics: dict[str, MetricInfo]
    axes: Axes
    environment: HomeInfo
    code: dict[str, str]
    datasets: dict[str, DatasetInfo]
    regressors: dict[str, RegressorInfo]
    notes: list[str]
    remarks: list[str] = []
    """What the answer ends with: figures that were measured beside the cells."""
    sources: list[SourceInfo] = []
    """Empty unless it was merged. A merged source is listed as those that it was made of."""
    suite: Settings
    identity: str

    @model_validator(mode="after")
    def _with_the_leading_metric_first(self) -> Self:
        """Where the suite lists none, those lead that every regressor has."""
        if self.suite.metrics is None:
            for name in [
                n for n, about in self.metrics.items() if {*about["needs"]} != {"y", "mean"}
            ]:
                self.metrics[name] = self.metrics.pop(name)
        return self

    def as_json(self) -> dict[str, Any]:
        return self.model_dump() | {"suite": self.suite.model_dump(exclude_none=True)}


def write_info(folder: Path, info: RunInfo) -> None:
    write_text(folder / INFO_FILE, json.dumps(info.as_json(), indent=1, ensure_ascii=False) + "\n")


def read_info(folder: Path) -> RunInfo:
    path = folder / INFO_FILE
    if not path.is_file():
        raise InputError(f"{folder}: this is not a run's folder, since it has no {INFO_FILE}")
    try:
        content = json.loads(path.read_bytes())
        if (version := content["format"]) in range(1, FORMAT + 1):
            return RunInfo.model_validate(with_later_keys(content))
    except ValidationError as invalid:
        first = invalid.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: this file is damaged ({place}: {first['msg']})") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: this file is damaged ({error!r})") from None
    raise InputError(
        f"{path}: this run has format {version}, and this ard-bench reads up to {FORMAT}: "
        "a newer ard-bench wrote it"
    )
