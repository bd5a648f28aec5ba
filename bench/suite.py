"""TOML -> a validated Suite."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import charset_normalizer
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, field_validator

from bench.contracts import InputError
from bench.messages import unknown
from bench.shipped import shipped_suites

MAX_SUITE_BYTES = 256_000

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Label = Annotated[str, Field(min_length=1, max_length=200)]
Choices = dict[str, Annotated[list[JsonValue], Field(min_length=1)]]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class LimitsSection(Section):
    seconds: Positive = 300
    setup_seconds: Positive | None = None
    memory_mb: Positive | None = None
    threads: Annotated[list[Annotated[int, Field(ge=1, le=1024)]], Field(min_length=1)] = [1]

    @field_validator("threads", mode="before")
    @classmethod
    def _one_or_several(cls, threads: object) -> object:
        return threads if isinstance(threads, list) else [threads]


class SplitSection(Section):
    kind: Literal["holdout", "kfold", "group", "time"] = "holdout"
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    folds: Annotated[int, Field(ge=2)] = 5
    test_rows: str | None = None


class Block(Section):
    use: Label
    label: Label | None = None
    params: dict[str, JsonValue] = {}
    grid: Choices = {}


class DatasetBlock(Block):
    sweep: Choices = {}
    repeats: Annotated[int, Field(ge=1)] | None = None
    standardize: bool = True
    split: SplitSection | None = None
    decoys: Annotated[int, Field(ge=0, le=1000)] = 0
    regressors: Annotated[list[str], Field(min_length=1)] | None = None


class RegressorBlock(Block):
    tune: Choices = {}


class Settings(Section):
    seed: int = 0
    repeats: Annotated[int, Field(ge=1)] = 10
    metrics: list[str] | None = None
    timing: bool = False
    limits: LimitsSection = Field(default_factory=LimitsSection)
    datasets: Annotated[list[DatasetBlock], Field(min_length=1)]
    regressors: Annotated[list[RegressorBlock], Field(min_length=1)]


@dataclass(frozen=True)
class Suite:
    name: str
    origin: str
    """How messages name it: its file, as the user gave it. Empty if it was made for a table."""
    base: Path
    settings: Settings
    objects: Mapping[str, bytes] = field(default_factory=dict)
    """Estimator objects, pickled as they were when given, by the `use` that stands for each."""

    def error(self, place: Sequence[str | int], problem: object) -> InputError:
        return InputError(_locate(self.origin, place, problem))


def find_suite(name: str | Path) -> Path:
    """A suite's file, from its path or from the name of a shipped suite."""
    path, shipped = Path(name), shipped_suites()
    if path.is_file():
        return path
    # `suites/ard.toml` is how the manual spells it, and should work outside a checkout too.
    if path.stem in shipped and path.as_posix() in (path.stem, f"suites/{path.stem}.toml"):
        return shipped[path.stem]
    if path.suffix or len(path.parts) > 1 or path.is_dir():
        raise InputError(f"{name}: there is no such file")
    raise InputError(unknown("suite", str(name), shipped))


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_SUITE_BYTES:
        raise InputError(f"{path}: a suite may have {MAX_SUITE_BYTES:,} bytes at most")
    text = charset_normalizer.from_path(
        path, threshold=1.0, cp_isolation=["utf_8", "utf_16", "cp1252", "cp932"]
    ).best()
    if text is None:
        raise InputError(f"{path}: this is not a text file; save the suite as UTF-8")
    try:
        return tomllib.loads(str(text))
    except (ValueError, RecursionError) as error:
        hint = "; put a path with backslashes in 'single quotes'" if "\\" in str(text) else ""
        raise InputError(f"{path}: this is not valid TOML: {error}{hint}") from None


def parse_suite(content: Mapping[str, Any], name: str, origin: str, base: Path) -> Suite:
    """Validate a suite's content, in which a regressor's `use` may be an estimator object."""
    content, objects = dict(content), {}
    if isinstance(content.get("regressors"), list):
        content["regressors"] = blocks = list(content["regressors"])
        for index, block in enumerate(blocks):
            if isinstance(block, dict) and hasattr(estimator := block.get("use"), "fit"):
                kind = estimator if isinstance(estimator, type) else type(estimator)
                blocks[index] = {"label": kind.__name__, **block, "use": f"<object {index + 1}>"}
                objects[blocks[index]["use"]] = _pickle(estimator)
    try:
        return Suite(name, origin, base.resolve(), Settings.model_validate(content), objects)
    except ValidationError as invalid:
        # A misspelt key also makes a required one go missing; the misspelling says it all.
        errors = sorted(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        lines = (_locate(origin, e["loc"], _explain(e)) for e in errors[:5])
        raise InputError("\n".join(lines)) from None


def _pickle(estimator: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(estimator))
    except Exception as error:
        raise InputError(f"{estimator!r:.60} cannot be sent to a worker: {error}") from None


def _locate(origin: str, place: Sequence[str | int], problem: object) -> str:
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


def _explain(error: Mapping[str, Any]) -> str:
    *parents, key = error["loc"]
    match error["type"]:
        case "extra_forbidden":
            return unknown("key", key, _section_at(parents).model_fields)
        case "literal_error" if isinstance(error["input"], str):
            choices = get_args(_section_at(parents).model_fields[key].annotation)
            return unknown(key, error["input"], choices)
        case "missing":
            return "this is required"
        case "too_short":
            return "this is empty"
        case "list_type" if not parents and isinstance(error["input"], dict):
            return f"write [[{key}]], with double brackets"
        case "model_type" | "dict_type":
            return f"expected a table, such as {{ key = value }}, not {error['input']!r:.60}"
    return f"{error['msg'].replace('Input should be', 'expected')}, not {error['input']!r:.60}"


def _section_at(place: Sequence[str | int]) -> type[Section]:
    sections: dict[str | int, type[Section]] = {
        "limits": LimitsSection,
        "datasets": DatasetBlock,
        "regressors": RegressorBlock,
        "split": SplitSection,
    }
    return next((sections[key] for key in reversed(place) if key in sections), Settings)
