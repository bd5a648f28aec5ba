"""The suite for a user's own table, made from the shipped template."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from bench.catalog import Catalog
from bench.contracts import InputError
from bench.support.digests import digest_bytes
from bench.folder.layout import replacing
from bench.plan.datasets import variant_blocks
from bench.plan.planning import find_entry
from bench.registry import Registry
from bench.shipped import suites_folder
from bench.suite import Suite, parse_suite

if TYPE_CHECKING:
    import pandas as pd


def template() -> dict[str, Any]:
    return tomllib.loads((suites_folder() / "templates" / "table.toml").read_text("utf-8"))


def table_suite(
    path: Path, name: str, settings: Mapping[str, Any], regressors: Sequence[Mapping[str, Any]]
) -> Suite:
    """`settings` say how to read the table. Without `regressors`, it has all the template's."""
    content = template()
    [dataset] = content["datasets"]
    dataset |= {"label": name, "params": {"path": str(path.resolve()), **settings}}
    if settings.keys() >= {"group", "time"}:
        raise InputError("a table is split by group or by time, not both")
    for block in content["regressors"]:
        block.pop("suits", None)
    content["regressors"] = list(regressors) or content["regressors"]
    return parse_suite(content, name, origin="", base=Path.cwd())


def suited_to_size(suite: Suite, catalog: Catalog) -> Suite:
    """Read the table, and keep those of the template's regressors that suit it."""
    entry = find_entry(suite, Registry(), "dataset", 0)
    [[variant]] = variant_blocks(entry, catalog, set())
    if "status" in (found := variant.description):
        raise InputError(f"{entry.block.params['path']}: {found['reason']}")
    size = {"rows": found["rows"], "features": found["m"]}
    kept = [
        regressor
        for regressor, given in zip(
            suite.settings.regressors, template()["regressors"], strict=True
        )
        if all(low <= size[name] <= high for name, (low, high) in given.get("suits", {}).items())
    ]
    return replace(suite, settings=suite.settings.model_copy(update={"regressors": kept}))


def save_frame(frame: "pd.DataFrame", folder: Path) -> Path:
    """As a file, so that workers can read it, and the saved suite and `fit_best` can again."""
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"the DataFrame has two columns named {twice!r}")
    try:
        for name, kind in frame.dtypes.items():
            if kind.name.startswith("Sparse"):
                frame[name] = frame[name].to_numpy()
            elif kind.name == "object":  # it may mix numbers and text
                frame[name] = frame[name].astype("string")
            elif kind.name == "category":  # Parquet keeps only categories of text
                frame[name] = frame[name].astype(object).astype("string").astype("category")
        frame.to_parquet(content := BytesIO(), index=any(frame.index.names))
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"the DataFrame has a column that cannot be used: {error}") from None
    path = folder / f"{digest_bytes(content.getbuffer())}.parquet"
    if not (path.exists() and path.stat().st_size == content.tell()):
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getbuffer())
    return path


def save_suite(folder: Path, suite: Suite) -> None:
    content = suite.settings.model_dump(exclude_unset=True)
    # No file can hold an estimator object.
    content["regressors"] = [b for b in content["regressors"] if b["use"] not in suite.objects]
    for block in content["regressors"]:
        if ".py:" in block["use"]:
            block["use"] = str(suite.base / block["use"])
    with replacing(folder / "suite.toml") as file:
        file.write(
            "# The suite that this run used. Edit it, and give it to `python -m bench run`.\n"
        )
        file.write(tomli_w.dumps(_with_none_as_text(content)))


def _with_none_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_none_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_none_as_text(item) for item in value]
    return "None" if value is None else value
