"""The suite for a user's own table, made from the shipped template."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from bench.protocol.descriptions import TableDescription
from bench.protocol.recipes import Params
from bench.suite.readers import PATH, reader_for
from bench.suite.reading import parse_suite
from bench.suite.schema import Suite
from bench.suite.shipped import table_template
from bench.support.files import write_text

_HEADING = "# The suite that this run used. Edit it, and give it to `python -m bench run`.\n"


def table_suite(
    path: Path, name: str, settings: Params, regressors: Sequence[Mapping[str, Any]]
) -> Suite:
    """`settings` say how to read the table. Without `regressors`, it has all the template's."""
    content = table_template()
    [dataset] = content["datasets"]
    dataset["use"] = reader_for(path).name
    dataset |= {"label": name, "params": {PATH: str(path.resolve()), **settings}}
    for block in content["regressors"]:
        block.pop("suits", None)
    content["regressors"] = list(regressors) or content["regressors"]
    return parse_suite(content, name, origin="", base=Path.cwd())


def suited_to(suite: Suite, table: TableDescription) -> Suite:
    """With only those of the template's regressors that suit the table's size."""
    size = {"rows": table.rows, "features": len(table.features)}
    pairs = zip(suite.settings.regressors, table_template()["regressors"], strict=True)
    kept = [
        regressor
        for regressor, given in pairs
        if all(low <= size[name] <= high for name, (low, high) in given.get("suits", {}).items())
    ]
    return replace(suite, settings=suite.settings.model_copy(update={"regressors": kept}))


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
