"""One of a run's regressors on one of its tables, as a job in which every row trains."""

import math
import shlex
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self, get_args

from bench.analysis.columns import is_ok
from bench.contracts import InputError
from bench.execute.catalog import Catalog
from bench.execute.survey import Survey
from bench.plan.blocks import locate_block
from bench.plan.entrants import Entrant
from bench.protocol.recipes import Job, Params, Split
from bench.protocol.transform import ScaleKind
from bench.results.folder import RunFolder
from bench.results.info import INFO_FILE
from bench.suite.readers import PATH, reader_for, readers
from bench.suite.reading import OBJECT_PREFIX
from bench.suite.registry import Registry
from bench.suite.schema import RegressorBlock, SplitSection, Suite
from bench.support.messages import unknown
from bench.tabular.inspection import Inspect, InspectedTable
from bench.tabular.model.workers import Workers, as_error
from bench.tabular.recorded import RecordedTable, has_changed
from bench.tabular.split_advice import SplitKind


@dataclass(frozen=True)
class Chosen:
    """The regressor with this `label`, on this `table`."""

    label: str
    table: RecordedTable
    suite: Suite

    @classmethod
    def of(
        cls,
        run: RunFolder,
        objects: Mapping[str, bytes],
        regressor: str | None,
        dataset: str | None,
    ) -> Self:
        """By default, the recommended one on the run's only table."""
        info, dataset = run.info, _table_label(run, dataset)
        label = regressor or _recommended_for(run, dataset)
        if label not in info.regressors:
            raise InputError(unknown("regressor", label, info.regressors))
        if info.sources:
            raise InputError(_why_not_merged(run, label, dataset))
        suite = Suite(info.name, INFO_FILE, Path(info.base), info.suite, objects)
        return cls(label, RecordedTable.of(run, dataset), suite)

    @property
    def block(self) -> RegressorBlock:
        return self.suite.settings.regressors[self.table.run.info.regressors[self.label].block]

    @property
    def names_code(self) -> bool:
        """Whether it, or its table, is more than an installed plugin."""
        uses = self.block.use, self.suite.settings.datasets[self.table.about.block].use
        return any(":" in use or use in self.suite.objects for use in uses)

    @property
    def error(self) -> float | None:
        """The root mean squared error that the run states for it, if it states one.

        A run that was asked for only some of the training rows measured another model.
        """
        about = self.table.about
        if "n" in about.params or self.suite.settings.datasets[about.block].max_rows:
            return None
        signal, dataset = self.table.run.signal, self.table.label
        own = signal["rmse"][(signal["dataset"] == dataset) & (signal["regressor"] == self.label)]
        return float(own.iloc[0]) if len(own) == 1 and math.isfinite(own.iloc[0]) else None

    def places(self) -> Iterator[Self]:
        """If the table has moved, so has the suite's folder, unless it still has the regressor."""
        base, source = self.suite.base, self.block.use.rpartition(":")[0]
        stayed = (base / source).exists() if source.endswith(".py") else base.is_dir()
        for table in self.table.places():
            moved = base if stayed or table.move is None else table.move.of(base)
            yield replace(self, table=table, suite=replace(self.suite, base=moved))


@dataclass(frozen=True)
class Refit:
    job: Job
    table: InspectedTable
    split: SplitKind
    reader: str
    reader_params: Params
    """The run's own, if that reader is how it read its table."""


def plan_refit(chosen: Chosen, workers: Workers, tables: Path) -> Refit:
    """No other block of the suite need still load. `tables` is a folder for the table's arrays."""
    catalog = Catalog(workers.lane, workers.limits, workers.threads)
    survey = Survey(catalog, partial(Inspect, str(tables)))
    (dataset, table), entrant = (
        chosen.table.read(survey, chosen.suite.base),
        _entrant(chosen, survey),
    )
    settings, about = chosen.suite.settings, chosen.table.about
    block, section = (
        settings.datasets[about.block],
        settings.datasets[about.block].split or SplitSection(),
    )
    split = Split(about.split or "holdout", all_train=True, gap=section.gap, by=section.by)
    data = replace(
        dataset.recipe, params={}, seed=settings.seed, decoys=0, judged=False, split=split
    )
    if block.bounds is None:
        data = replace(data, bounds=table.evident_bounds)
    if (
        kind := _usual_transform(chosen.table)
    ) != "logit":  # a row that never trained may be no share
        data = replace(data, target_scale=kind)
    job = Job(data, 0, entrant.recipe, workers.threads, workers.limits, catalog.home.measuring_code)
    own = readers().get(block.use)
    params = {k: v for k, v in dataset.params.items() if k != PATH} if own else {}
    held_out: SplitKind = "group" if table.has_groups else "random"
    if split.kind == "time" or split.kind == "blocks":
        held_out = split.kind
    return Refit(job, table, held_out, (own or reader_for(None)).name, params)


def _table_label(run: RunFolder, label: str | None) -> str:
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


def _why_not_merged(run: RunFolder, label: str, dataset: str) -> str:
    if file := run.info.regressors[label].published_in:
        return f"{label} has only the scores in {file}, and no model; name another with --regressor"
    cells = run.results[(run.results["regressor"] == label) & (run.results["dataset"] == dataset)]
    if cells.empty:
        return f"{label} was not run on {dataset}; name another with --regressor"
    source = cells["merged_from"].iloc[is_ok(cells).argmax()]
    return (
        "a merged run fits no model, since it holds only its sources' results. Use the run "
        f"{source} in its place, with {shlex.join(['--regressor', label, '--dataset', dataset])}"
    )


def _usual_transform(table: RecordedTable) -> ScaleKind:
    """That of most of the run's cells; none, if the run recorded none."""
    cells = table.run.results
    used = cells["target_scale"][is_ok(cells) & (cells["dataset"] == table.label)].tolist()
    kind: ScaleKind = max(get_args(ScaleKind), key=used.count)
    return kind


def _entrant(chosen: Chosen, survey: Survey) -> Entrant:
    run, label = chosen.table.run, chosen.label
    about = run.info.regressors[label]
    if chosen.block.use.startswith(OBJECT_PREFIX) and chosen.block.use not in chosen.suite.objects:
        raise InputError(f"{label} was an object, which only bench.run's result holds")
    block = chosen.block.model_copy(update={"params": dict(about.params), "grid": {}})
    source = locate_block(chosen.suite, Registry(), about.block, block)
    resolved = about.environment.resolved if about.environment else {}
    [entrant] = survey.entrants(source, [(label, {})], tuple(resolved.items()))
    if entrant.failure:
        raise as_error(entrant.failure, label)
    if not source.plugin.pickled and has_changed(entrant.recipe.plugin, run):
        warnings.warn(f"{label} or its libraries have changed since this run", stacklevel=1)
    return entrant
