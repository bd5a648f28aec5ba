"""The suite for a user's own table, made from the shipped template."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.catalog import Catalog
from bench.contracts import InputError
from bench.digests import digest_bytes
from bench.plan.blocks import Entry
from bench.plan.datasets import variant_blocks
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
    for kind in ("group", "time"):
        if kind in settings:
            dataset["split"] = {"kind": kind}
    if settings.keys() >= {"group", "time"}:
        raise InputError("a table is split by group or by time, not both")
    for block in content["regressors"]:
        block.pop("suits", None)
    content["regressors"] = list(regressors) or content["regressors"]
    return parse_suite(content, name, origin="", base=Path.cwd())


def suited_to_size(suite: Suite, catalog: Catalog) -> Suite:
    """Read the table, and keep those of the template's regressors that suit it."""
    [block] = suite.settings.datasets
    entry = Entry(suite, ("datasets", 0), block, Registry().find("dataset", block.use))
    [[variant]] = variant_blocks(entry, catalog, set())
    if "status" in (found := variant.description):
        raise InputError(f"{block.params['path']}: {found['reason']}")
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
    frame = frame.rename(columns=str).reset_index(drop=True)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"the DataFrame has two columns named {twice!r}")
    mixed = {name: "string" for name, kind in frame.dtypes.items() if kind == "object"}
    frame.astype(mixed).to_parquet(content := BytesIO(), index=False)
    path = folder / f"{digest_bytes(content.getbuffer())}.parquet"
    if not (path.exists() and path.stat().st_size == content.tell()):
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getbuffer())
    return path
