"""A suite's file: reading it, with a message that names the place of any fault, and saving it."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import tomli_w
from pydantic import ValidationError

from bench.contracts import InputError
from bench.suite.schema import (
    DatasetBlock,
    LimitsSection,
    RegressorBlock,
    Section,
    Settings,
    SplitSection,
    Suite,
    locate,
)
from bench.suite.shipped import shipped_suites
from bench.support.files import write_text
from bench.support.messages import literal_choices, unknown

_HEADING = "# The suite that this run used. Edit it, and give it to `python -m bench run`.\n"
MAX_SUITE_BYTES = 256_000
OBJECT_PREFIX = "<object "
"""How a block's `use` begins where it stands for an estimator object."""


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
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8; save the suite as UTF-8") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; put a path with backslashes in 'single quotes'" if "\\" in text else ""
        raise InputError(f"{path}: this is not valid TOML: {error}{hint}") from None


def parse_suite(content: Mapping[str, Any], name: str, origin: str, base: Path) -> Suite:
    """Validate a suite's content, in which a regressor's `use` may be an estimator object."""
    content, objects = dict(content), {}
    if isinstance(content.get("regressors"), list):
        content["regressors"] = blocks = list(content["regressors"])
        for index, block in enumerate(blocks):
            if isinstance(block, dict) and hasattr(estimator := block.get("use"), "fit"):
                kind = estimator if isinstance(estimator, type) else type(estimator)
                use = f"{OBJECT_PREFIX}{index + 1}>"
                blocks[index] = {"label": kind.__name__, **block, "use": use}
                objects[use] = _pickle(estimator)
    try:
        return Suite(name, origin, base.resolve(), Settings.model_validate(content), objects)
    except ValidationError as invalid:
        # A misspelt key also makes a required one go missing; the misspelling says it all.
        errors = sorted(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        lines = (locate(origin, e["loc"], _explain(e)) for e in errors[:5])
        raise InputError("\n".join(lines)) from None


def save_suite(folder: Path, suite: Suite) -> None:
    content = suite.settings.model_dump(exclude_unset=True)
    # No file can hold an estimator object.
    content["regressors"] = [b for b in content["regressors"] if b["use"] not in suite.objects]
    for block in content["regressors"]:
        if ".py:" in block["use"]:
            block["use"] = str(suite.base / block["use"])
    write_text(folder / "suite.toml", _HEADING + tomli_w.dumps(_with_none_as_text(content)))


def _with_none_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_none_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_none_as_text(item) for item in value]
    return "None" if value is None else value


def _pickle(estimator: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(estimator))
    except Exception as error:
        raise InputError(f"{estimator!r:.60} cannot be sent to a worker: {error}") from None


def _explain(error: Mapping[str, Any]) -> str:
    *parents, key = error["loc"]
    match error["type"]:
        case "extra_forbidden":
            return unknown("key", key, _section_at(parents).model_fields)
        case "literal_error" if isinstance(error["input"], str):
            expected = _section_at(parents).model_fields[key].annotation
            return unknown(key, error["input"], literal_choices(expected))
        case "missing":
            return "this is required"
        case "value_error":
            return f"{error['ctx']['error']}, not {error['input']!r:.60}"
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
