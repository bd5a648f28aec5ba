"""Finding again the table and the regressor that a run judged, as a job with every row training."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from bench.contracts import InputError
from bench.execute.catalog import Catalog
from bench.execute.lane import Lane
from bench.execute.survey import Survey
from bench.plan.blocks import locate_block
from bench.plan.datasets import Dataset
from bench.plan.entrants import Entrant
from bench.protocol.descriptions import TableDescription
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import SIZES, Job, Limits, Params, Plugin, Split
from bench.suite.readers import PATH, reader_for, readers
from bench.suite.reading import OBJECT_PREFIX
from bench.suite.registry import Registry
from bench.suite.schema import Suite
from bench.support import machine


class RegressorError(RuntimeError):
    """The regressor, or the plugin that gives the table, failed in its worker."""


@dataclass(frozen=True)
class JudgedTable:
    block: int
    params: Params
    split: str
    content: str
    families: set[str]
    """The digest of its target's values; of a sweep over tables, of each one's."""


@dataclass(frozen=True)
class Judged:
    """What a run's folder says of one regressor on one table."""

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
    target: str
    features: list[str]
    reader: Plugin
    reader_params: Params
    """The run's own, if that reader is how it read its table."""


def plan_refit(judged: Judged, lane: Lane, tables: Path) -> Refit:
    """No other block of the suite need still load. `tables` is a folder for the table's arrays."""
    settings = judged.suite.settings
    threads = min(max(settings.limits.threads), machine.cores())
    # The suite's limits were set for its cells, which had fewer rows.
    limits = Limits(math.inf, math.inf, machine.memory_mb(), math.inf)
    survey = Survey(Catalog(lane, limits, threads), tables)
    (dataset, table), entrant = _dataset(judged, survey), _entrant(judged, survey)
    split = Split("time" if judged.table.split == "time" else "holdout", all_train=True)
    job = Job(
        data=replace(dataset.recipe, params={}, seed=settings.seed, decoys=0, split=split),
        repeat=0,
        model=entrant.recipe,
        threads=threads,
        limits=limits,
        measuring_code=survey.catalog.home.measuring_code,
    )
    own = readers().get(dataset.source.block.use)
    params = {k: v for k, v in dataset.params.items() if k != PATH} if own else {}
    return Refit(
        job, table.target, list(table.features), (own or reader_for(None)).new_rows, params
    )


def as_error(failure: Failure, who: str) -> Exception:
    if failure.bad_input or failure.status == "skipped":
        return InputError(failure.reason if failure.bad_input else f"{who}: {failure.reason}")
    error = RegressorError(f"{who} failed: {failure.reason}")
    error.add_note(failure.log)
    return error


def _dataset(judged: Judged, survey: Survey) -> tuple[Dataset, TableDescription]:
    params = {name: value for name, value in judged.table.params.items() if name not in SIZES}
    whole = {"params": params, "grid": {}, "sweep": {}, "split": None, "repeats": 1}
    block = judged.suite.settings.datasets[judged.table.block].model_copy(update=whole)
    source = locate_block(judged.suite, Registry(), judged.table.block, block)
    [[dataset]] = survey.sweeps(source, [(source.label, {})])
    if isinstance(table := dataset.description, Failure):
        raise as_error(table, source.label)
    assert isinstance(table, TableDescription)
    if Path(table.file).stem != judged.table.content:
        if not _only_its_reading_changed(judged, dataset, table):
            raise InputError("the table has changed since this run; run it again")
        warnings.warn("this ard-bench reads the table otherwise than the run did", stacklevel=1)
    return dataset, table


def _only_its_reading_changed(judged: Judged, dataset: Dataset, table: TableDescription) -> bool:
    files = [Path(path) for path in table.stamps or () if path != table.file]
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
