"""Finding again the table and the regressor that a run judged, as a job with every row training."""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import get_args

from bench.analysis.columns import is_ok
from bench.contracts import InputError
from bench.execute.catalog import Catalog
from bench.execute.survey import Survey
from bench.plan.blocks import locate_block
from bench.plan.datasets import Dataset
from bench.plan.entrants import Entrant
from bench.protocol.descriptions import TableDescription
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import SIZES, Job, Params, Plugin, Split
from bench.protocol.transform import ScaleKind
from bench.results.folder import RunFolder
from bench.results.info import INFO_FILE
from bench.suite.readers import PATH, reader_for, readers
from bench.suite.reading import OBJECT_PREFIX
from bench.suite.registry import Registry
from bench.suite.schema import Suite
from bench.support.messages import unknown
from bench.tabular.inspection import Inspect
from bench.tabular.model.workers import Workers, as_error
from bench.tabular.split_advice import SplitKind


class TableError(InputError):
    """The run's table is not where it was looked for."""


@dataclass(frozen=True)
class JudgedTable:
    block: int
    params: Params
    split: str
    content: str
    families: set[str]
    """The digest of its target's values; of a sweep over tables, of each one's."""
    scale: ScaleKind
    """The one on which most of the run's cells saw the target."""


@dataclass(frozen=True)
class Judged:
    """What a run's folder says of one regressor on one table."""

    folder: Path
    suite: Suite
    started: datetime
    code: Mapping[str, str]
    table: JudgedTable
    label: str
    block: int
    params: Params
    resolved: Mapping[str, str]


@dataclass(frozen=True)
class Refit:
    job: Job
    table: TableDescription
    split: SplitKind
    reader: str
    reader_params: Params
    """The run's own, if that reader is how it read its table."""


def judged_in(
    run: RunFolder, objects: Mapping[str, bytes], regressor: str | None, dataset: str | None
) -> Judged:
    """All that it takes to fit that regressor again."""
    dataset = _table(run, dataset)
    label = regressor or _recommended_for(run, dataset)
    if label not in run.info.regressors:
        raise InputError(unknown("regressor", label, run.info.regressors))
    info, table, entrant = run.info, run.info.datasets[dataset], run.info.regressors[label]
    cells = run.results[run.results["dataset"] == dataset]
    used = cells["target_scale"][is_ok(cells)].tolist()
    scale = max(get_args(ScaleKind), key=used.count)  # plain, if the run recorded none
    families = set(cells["family"])
    return Judged(
        folder=run.folder.resolve(),
        suite=Suite(info.name, INFO_FILE, Path(info.base), info.suite, objects),
        started=datetime.fromisoformat(info.started),
        code=info.code,
        table=JudgedTable(table.block, table.params, table.split, table.content, families, scale),
        label=label,
        block=entrant.block,
        params=entrant.params,
        resolved=entrant.environment.resolved if entrant.environment else {},
    )


def _table(run: RunFolder, label: str | None) -> str:
    tables = [name for name, about in run.info.datasets.items() if about.kind == "table"]
    if label is not None and label not in tables:
        raise InputError(unknown("table", label, tables))
    if not tables:
        raise InputError(f"{run.folder}: this run has only generated data, and no table to fit")
    if label is None and len(tables) > 1:
        listed = ", ".join(tables)
        raise InputError(f"this run has several tables; choose with --dataset: {listed}")
    return label or tables[0]


def _recommended_for(run: RunFolder, dataset: str) -> str:
    chosen = run.recommended["regressor"][run.recommended["dataset"] == dataset]
    if chosen.empty:
        raise InputError(
            f"no regressor's accuracy was measured on {dataset}; name one with --regressor"
        )
    return str(chosen.iloc[0])


def wherever_it_lies(judged: Judged) -> Iterator[Judged]:
    """As the run recorded it, and then as it would be had its table been moved with its folder."""
    if not isinstance(path := judged.table.params.get(PATH), str):
        yield judged
        return
    suite = judged.suite
    file = Path(os.path.normpath(suite.base / Path(path).expanduser()))
    moves = list(possible_moves(file, judged.folder))
    if file.exists() or not moves:
        yield judged
    yield from (_moved(judged, file, move) for move in moves)


def plan_refit(judged: Judged, workers: Workers, tables: Path) -> Refit:
    """No other block of the suite need still load. `tables` is a folder for the table's arrays."""
    settings = judged.suite.settings
    survey = Survey(
        Catalog(workers.lane, workers.limits, workers.threads), partial(Inspect, str(tables))
    )
    (dataset, table), entrant = _dataset(judged, survey), _entrant(judged, survey)
    section, in_time = settings.datasets[judged.table.block].split, judged.table.split == "time"
    split = Split(
        "time" if in_time else "holdout", all_train=True, gap=section.gap if section else 0
    )
    data = replace(dataset.recipe, params={}, seed=settings.seed, decoys=0, split=split)
    if judged.table.scale != "logit":  # whose bounds a row that never trained might break
        data = replace(data, target_scale=judged.table.scale)
    job = Job(
        data=data,
        repeat=0,
        model=entrant.recipe,
        threads=workers.threads,
        limits=workers.limits,
        measuring_code=survey.catalog.home.measuring_code,
    )
    own = readers().get(dataset.source.block.use)
    params = {k: v for k, v in dataset.params.items() if k != PATH} if own else {}
    kind: SplitKind = "time" if in_time else "group" if table.has_groups else "random"
    return Refit(job, table, kind, (own or reader_for(None)).name, params)


def _moved(judged: Judged, file: Path, move: "Move") -> Judged:
    """The suite's folder went along too, unless it is still there with the regressor's file."""
    suite = judged.suite
    block = suite.settings.regressors[judged.block]
    source = block.use.rpartition(":")[0]
    stayed = (suite.base / source).exists() if source.endswith(".py") else suite.base.is_dir()
    table = replace(judged.table, params={**judged.table.params, PATH: str(move.of(file))})
    base = suite.base if stayed else move.of(suite.base)
    return replace(judged, suite=replace(suite, base=base), table=table)


def _dataset(judged: Judged, survey: Survey) -> tuple[Dataset, TableDescription]:
    params = {name: value for name, value in judged.table.params.items() if name not in SIZES}
    whole = {"params": params, "grid": {}, "sweep": {}, "split": None, "repeats": 1}
    block = judged.suite.settings.datasets[judged.table.block].model_copy(update=whole)
    source = locate_block(judged.suite, Registry(), judged.table.block, block)
    try:
        [[dataset]] = survey.sweeps(source, [(source.label, {})])
    except InputError as error:
        raise TableError(error) from None
    if isinstance(table := dataset.description, Failure):
        raise as_error(table, source.label)
    assert isinstance(table, TableDescription)
    if Path(table.file).stem != judged.table.content:
        if not _only_its_reading_changed(judged, dataset, table):
            raise TableError("the table has changed since this run; run it again")
        warnings.warn("this ard-bench reads the table otherwise than the run did", stacklevel=1)
    return dataset, table


def _only_its_reading_changed(judged: Judged, dataset: Dataset, table: TableDescription) -> bool:
    files = map(Path, table.sources)
    untouched = all(file.stat().st_mtime <= judged.started.timestamp() for file in files)
    same_target = table.family in judged.table.families
    return untouched and same_target and _has_changed(dataset.recipe.plugin, judged)


def _entrant(judged: Judged, survey: Survey) -> Entrant:
    block = judged.suite.settings.regressors[judged.block]
    if block.use.startswith(OBJECT_PREFIX) and block.use not in judged.suite.objects:
        raise InputError(f"{judged.label} was an object, which only bench.run's result holds")
    block = block.model_copy(update={"params": dict(judged.params), "grid": {}})
    source = locate_block(judged.suite, Registry(), judged.block, block)
    [entrant] = survey.entrants(source, [(judged.label, {})], tuple(judged.resolved.items()))
    if entrant.failure:
        raise as_error(entrant.failure, judged.label)
    if not source.plugin.pickled and _has_changed(entrant.recipe.plugin, judged):
        warnings.warn(f"{judged.label} or its libraries have changed since this run", stacklevel=1)
    return entrant


def _has_changed(plugin: Plugin, judged: Judged) -> bool:
    return plugin.code is None or plugin.code.digest not in judged.code.get(plugin.name, "")


@dataclass(frozen=True)
class Move:
    """What lay in the folder `old` now lies in `new`."""

    old: Path
    new: Path

    def of(self, path: Path) -> Path:
        return self.new / path.relative_to(self.old) if path.is_relative_to(self.old) else path


def possible_moves(file: Path, folder: Path) -> Iterator[Move]:
    """Those after which `file` exists, in `folder` or one around it. The nearest come first."""
    found = {file}
    for new in (folder, *folder.parents):
        for old in reversed(file.parents):
            move = Move(old, new)
            if move.of(file) not in found and move.of(file).is_file():
                found.add(move.of(file))
                yield move
