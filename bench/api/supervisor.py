"""One run, stage by stage: plan, execute, write, analyse, report."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from bench.contracts import InputError
from bench.execute.catalog import Catalog
from bench.execute.lane import Lane
from bench.execute.pools import LocalPool, Pool
from bench.execute.schedule import Schedule
from bench.execute.store import Store
from bench.execute.survey import Survey
from bench.plan.cells import Cell, Plan
from bench.plan.draft import make_draft, settle_limits
from bench.protocol.descriptions import DataDescription
from bench.protocol.outcomes import CellResult
from bench.protocol.recipes import DataRecipe
from bench.protocol.requests import Request
from bench.results import describing, output_folder
from bench.results.columns import RESULT_COLUMNS
from bench.results.info import Axes, RunInfo, write_info
from bench.results.writing import axis_columns
from bench.suite.reading import save_suite
from bench.suite.schema import FOR_THE_REPORT, Suite
from bench.support import machine
from bench.support.digests import digest
from bench.support.messages import counted

if TYPE_CHECKING:
    from bench.api.run import Run

DEFAULT_STORE = "results/store.sqlite"
_MOST_JOBS_UNASKED = 4

Progress: TypeAlias = Callable[[int, int], AbstractContextManager[Callable[[Cell], None]]]
"""Given how many cells there are and how many are cached, yields a call for each that ends."""


Measure: TypeAlias = Callable[[Suite, Sequence[str]], Sequence[CellResult]]


@contextmanager
def no_progress(total: int, done: int) -> Iterator[Callable[[Cell], None]]:
    yield lambda cell: None


@dataclass(frozen=True)
class Order:
    """What is to be run."""

    suite: Suite
    describe_data: Callable[[str, DataRecipe], Request[DataDescription]]
    """Makes the request that has a dataset read, and a table's arrays saved in the given folder."""
    settle: Callable[[Survey], Suite] | None = None
    """Gives the suite in full, where some of it depends on the data."""
    side_by_side: bool = False
    """Cells may run at once unasked. A stranger's regressors might share a resource."""
    remarks: "Callable[[Run, Suite, Measure], list[str]] | None" = None
    """Sentences for the end of the answer, for which it may have further cells measured."""


@dataclass(frozen=True)
class Options:
    out: Path | None
    store: Path
    jobs: int | None = None
    fresh: bool = False
    timing: bool = False
    report: bool = True
    only: Sequence[str] = ()
    scheduler: str | None = None
    command: str = ""
    dry_run: bool = False
    """Install nothing, and leave no new store behind."""


class Supervisor(ExitStack):
    """Owns a run's store and workers, each opened only once something needs it."""

    def __init__(self, order: Order, options: Options) -> None:
        super().__init__()
        if options.jobs is not None and options.jobs < 1:
            raise InputError("--jobs: this must be 1 or more")
        self._order, self._options = order, options
        self._lane = self.enter_context(closing(Lane(order.suite.base, order.suite.names_code)))

    def dry_run(self) -> tuple[Plan, int]:
        """The plan, and how many of its cells the store has."""
        schedule = Schedule(plan := self._plan(), self._store)
        if not self._options.fresh:
            schedule.recall({machine.hardware()}, since=0)
        return plan, schedule.kept

    def run(self, progress: Progress) -> "Run":
        options, started = self._options, datetime.now(UTC)
        with ThreadPoolExecutor() as meanwhile:
            # The analysis's libraries load in the second that a worker needs for the plugins'.
            self._lane.defer(lambda: meanwhile.submit(_load_libraries))
            if options.out:  # refused now, and not after the plugins have loaded
                output_folder.unfinished_run(options.out, self._identity, options.store)
            plan = self._plan()
            self._lane.catch_up()
        pool = self.enter_context(closing(self._pool()))
        schedule, hardware = Schedule(plan, self._store), pool.hardware()
        folder = options.out or output_folder.new_folder(self._suite.name, started)
        self.enter_context(output_folder.locked(folder))
        if earlier := output_folder.unfinished_run(folder, self._identity, options.store):
            started = datetime.fromisoformat(earlier.started)
        info = self._info(plan, started)
        write_info(folder, info)
        if not self._suite.origin and not earlier:
            save_suite(folder, self._suite)
        schedule.recall(hardware, since=started.timestamp() if options.fresh else 0)
        try:
            with progress(len(plan), schedule.kept) as advance:
                schedule.rescore(self._lane)
                schedule.run(pool, advance)
        except KeyboardInterrupt:
            self._write(folder, info, plan, schedule)
            kept = f"{schedule.kept:,} of {counted(len(plan), 'cell')} are kept"
            raise KeyboardInterrupt(f"{kept}; to go on, use --out {folder}") from None
        except OSError as error:
            with suppress(OSError):
                self._write(folder, info, plan, schedule)
            advice = "The finished cells are kept; the same command resumes"
            raise OSError(f"{error}. {advice}") from None
        notes = list(info.notes)
        if lacking := schedule.without_predictions:
            notes.append(
                f"The predictions of {counted(lacking, 'cell')} were not kept, being beyond "
                f"{plan.predictions_mb:g} MB (limits.predictions_mb). A new metric refits them."
            )
        info = info.model_copy(update={"finished": _spell_time(datetime.now(UTC)), "notes": notes})
        run = self._write(folder, info, plan, schedule)
        remark = self._order.remarks
        if remark and (remarks := remark(run, self._suite, partial(self._measure, pool))):
            from bench.report.findings import write_findings

            info.remarks.extend(remarks)
            write_findings(run)
        pool.close()
        if options.report:
            from bench.report.build import build_report  # Matplotlib takes a second to import

            build_report(run)
        write_info(folder, info)
        return run

    def _measure(self, pool: Pool, suite: Suite, only: Sequence[str]) -> list[CellResult]:
        schedule = Schedule(self._survey.plan(make_draft(suite), only), self._store)
        if not self._options.fresh:
            schedule.recall(pool.hardware(), since=0)
        schedule.rescore(self._lane)
        schedule.run(pool, lambda cell: None)
        return [each.result for each in schedule.finished()]

    @cached_property
    def _store(self) -> Store:
        path = self._options.store
        if self._options.dry_run and not path.exists():
            path = Path(self.enter_context(tempfile.TemporaryDirectory()), "store")
        return self.enter_context(closing(Store(path)))

    @cached_property
    def _survey(self) -> Survey:
        limits, options = self._order.suite.settings.limits, self._options
        catalog = Catalog(
            self._lane,
            settle_limits(limits),
            limits.threads[0],
            self._store,
            fresh=options.fresh,
            may_install=not options.dry_run,
        )
        return Survey(catalog, partial(self._order.describe_data, str(self._store.tables)))

    @cached_property
    def _suite(self) -> Suite:
        suite = self._order.settle(self._survey) if self._order.settle else self._order.suite
        timing = self._options.timing or suite.settings.timing
        return replace(suite, settings=suite.settings.model_copy(update={"timing": timing}))

    @cached_property
    def _identity(self) -> str:
        """Without the limits, so that an unfinished run can go on under higher ones."""
        content = self._suite.settings.model_dump(exclude_none=True, exclude=FOR_THE_REPORT)
        return digest({**content, "limits": content["limits"]["threads"]}, self._options.only)

    def _plan(self) -> Plan:
        draft = make_draft(self._suite)
        taken = set(RESULT_COLUMNS)
        for name in (metric.name for metric in draft.metrics):
            if name in taken:
                raise self._suite.error(["metrics"], f"results.csv already has a column {name!r}")
            taken.add(name)
        return self._survey.plan(draft, self._options.only)

    @cached_property
    def _jobs(self) -> int:
        if self._options.jobs or not self._order.side_by_side:
            return self._options.jobs or 1
        each_mb = settle_limits(self._suite.settings.limits).memory_mb
        room = int(machine.memory_mb() / 2 / each_mb)
        return max(1, min(_MOST_JOBS_UNASKED, machine.cores(), room))

    def _pool(self) -> Pool:
        if self._options.scheduler is None:
            return LocalPool(self._lane, self._jobs)
        from bench.execute.cluster import ClusterPool  # Dask is slow to import

        self._lane.close()
        sources = self._survey.catalog.unpackaged_sources()
        return ClusterPool(self._options.scheduler, self._suite.base, sources)

    def _write(self, folder: Path, info: RunInfo, plan: Plan, schedule: Schedule) -> "Run":
        from bench.api.finishing import write_tables

        return write_tables(folder, info, plan, schedule.finished(), self._suite.objects)

    def _info(self, plan: Plan, started: datetime) -> RunInfo:
        options, axes, notes = self._options, axis_columns(plan), list(plan.notes)
        jobs, cores = self._jobs, machine.cores()
        if jobs > 1 and not options.scheduler and jobs * max(plan.threads) > cores:
            notes.append(
                f"{jobs} jobs shared {counted(cores, 'core')}, which slowed the untimed cells."
            )
        return RunInfo(
            name=self._suite.name,
            base=str(self._suite.base),
            command=options.command,
            started=_spell_time(started),
            cells=len(plan),
            jobs=jobs,
            scheduler=options.scheduler,
            threads=list(plan.threads),
            metrics={metric.plugin.name: metric.description.info for metric in plan.metrics},
            axes=Axes(dataset=[*axes.dataset.values()], regressor=[*axes.regressor.values()]),
            environment=describing.home_info(plan, self._survey.catalog.home),
            code=describing.code_digests(plan),
            datasets={each.label: describing.dataset_info(each) for each in plan.datasets},
            regressors={each.label: describing.regressor_info(each) for each in plan.entrants},
            notes=notes,
            suite=self._suite.settings,
            identity=self._identity,
        )


def _load_libraries() -> None:
    import_module("bench.api.finishing")
    machine.cores()


def _spell_time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
