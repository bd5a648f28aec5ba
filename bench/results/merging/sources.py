"""The runs that go into a merge, and how it names them."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.analysis.columns import is_ok
from bench.contracts import InputError
from bench.results.folder import RunFolder
from bench.results.info import RunInfo, SourceInfo
from bench.suite.reading import OBJECT_PREFIX
from bench.suite.schema import Block


@dataclass(frozen=True, eq=False)
class Source:
    """A run's folder. It needs only run.json and results.csv."""

    name: str
    folder: Path
    info: RunInfo
    cells: pd.DataFrame
    """Its results, by `cell`. The column `merged_from` names one of the `origins`."""
    origins: Sequence[SourceInfo]
    """Itself or, if it was merged, what it was made of."""

    def code_of(self, block: Block, recorded: str | None) -> str:
        """The digests of a block's plugin; empty if it could not be loaded."""
        name = str(block.label) if is_object(block) else block.use.rpartition(":")[2]
        return self.info.code.get(name, "") if recorded is None else recorded


def is_object(block: Block) -> bool:
    return block.use.startswith(OBJECT_PREFIX)


def name_of(path: Path) -> str:
    """From the working folder, unless the way from there leads through the root."""
    if not path.is_absolute():
        return str(path)
    path, here = path.resolve(), Path.cwd()
    return os.path.relpath(path) if path.parts[:2] == here.parts[:2] else str(path)


def place_name(dataset: str, point: str) -> str:
    return f"{dataset} at {point}" if point else dataset


def some(names: Iterable[str], most: int = 4) -> str:
    """As in "a, b", or "a, b and 7 more"."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) <= most + 1:
        return ", ".join(distinct)
    return f"{', '.join(distinct[:most])} and {len(distinct) - most:,} more"


def open_runs(folders: Sequence[Path]) -> list[Source]:
    sources = []
    started: dict[str, str] = {}
    for folder in folders:
        name, run = name_of(folder), RunFolder.open(folder)
        cells = _cells(name, run)
        names, origins = {}, []
        for origin in run.info.sources or [_as_origin(name, run.info)]:
            own = origin.name
            # Merges that were made in two places may each have had a run of this name.
            while started.setdefault(own, origin.started) != origin.started:
                own += "'"
            names[origin.name] = own
            origins.append(origin.model_copy(update={"name": own}))
        cells["merged_from"] = cells["merged_from"].replace("", name).map(names)
        sources.append(Source(name, folder, run.info, cells, origins))
    return sources


def _cells(name: str, run: RunFolder) -> pd.DataFrame:
    command = f": {run.info.command}" if run.info.command else ""
    if run.info.format < 2:
        raise InputError(
            f"{name}: an earlier release wrote this run, and did not record which rows its cells "
            f"saw, so they cannot be paired. Run it again into a new folder{command}"
        )
    if not run.info.finished:
        raise InputError(f"{name}: this run is unfinished. Resume it with --out {name}{command}")
    cells, path = run.results, run.folder / "results.csv"
    if (unknown := is_ok(cells) & ~cells["published"] & (cells["rows_digest"] == "")).any():
        raise InputError(f"{path}: this file is damaged: row {unknown.argmax() + 2} has no digest")
    return cells.set_index("cell")


def _as_origin(name: str, info: RunInfo) -> SourceInfo:
    limits, here = info.suite.limits, re.escape(f"{Path.cwd()}{os.sep}")
    return SourceInfo(
        name=name,
        command=re.sub(rf"(?<=[\s'\"=]){here}", "", info.command),
        started=info.started,
        environment=info.environment,
        conditions={
            "limits.seconds": limits.seconds,
            "limits.memory_mb": limits.memory_mb,
            "timing": info.suite.timing,
            "jobs": info.jobs,
            "ard-bench's code or libraries": info.code.get("ard-bench", "")[:8],
        },
        notes=info.notes,
        remarks=info.remarks,
    )
