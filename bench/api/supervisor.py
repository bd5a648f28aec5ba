"""One run, stage by stage: plan, execute, write, analyse, report."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from bench import machine
from bench.catalog import Catalog
from bench.contracts import InputError
from bench.support.digests import digest
from bench.execute.dispatch import Pool
from bench.execute.local import LocalLane, LocalPool
from bench.execute.schedule import Schedule
from bench.folder import claim
from bench.folder.layout import FORMAT, write_info
from bench.folder.writing import axis_columns, write_cells
from bench.jobs import Record
from bench.support.messages import counted
from bench.plan import Cell, Plan, make_plan
from bench.plan.planning import settle_limits
from bench.store import Store
from bench.suite import Suite

if TYPE_CHECKING:
    from bench.results import Run


@dataclass(frozen=True)
class Options:
    out: Path | None
    store: Path
    jobs: int = 1
    fresh: bool = False
    report: bool = True
    only: Sequence[str] = ()
    scheduler: str | None = None
    command: str = ""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after the finished cells were written to `run`'s folder."""

    def __init__(self, run: "Run") -> None:
        super().__init__(f"the finished cells are kept; to go on, use --out {run.folder}")
        self.run = run


class Supervisor(ExitStack):
    """Owns a run's store and workers, each opened only once something needs it."""

    def __init__(self, suite: Suite, options: Options, save_suite: bool = False) -> None:
        super().__init__()
        if options.jobs < 1:
            raise InputError("--jobs: this must be 1 or more")
        self.suite, self.options, self._saves_suite = suite, options, save_suite
        self._lane = self.enter_context(closing(LocalLane(suite.base)))
        self._importer = threading.Thread(target=_import_analysis)

    @cached_property
    def store(self) -> Store:
        return self.enter_context(closing(Store(self.options.store)))

    @cached_property
    def catalog(self) -> Catalog:
        limits = self.suite.settings.limits
        worker = self._lane.worker(limits.threads[0])
        return Catalog(
            worker, settle_limits(limits), self.store, self.options.fresh, self._import_meanwhile
        )

    def plan(self) -> Plan:
        return make_plan(self.suite, lambda: self.catalog, self.options.only)

    def run(self, progress: "Progress") -> "Run":
        suite, options, started = self.suite, self.options, datetime.now(UTC)
        content = suite.settings.model_dump(exclude_none=True)
        # Without the limits, so that an unfinished run can go on under higher ones.
        identity = digest({**content, "limits": content["limits"]["threads"]}, options.only)
        if options.out:
            claim.unfinished_run(options.out, identity, options.store)
        plan = self.plan()
        if self._importer.is_alive():
            self._importer.join()  # before any cell is timed
        pool = self.enter_context(closing(self._pool()))
        schedule, hardware = Schedule(plan, self.store), pool.hardware()
        folder = options.out or claim.new_folder(suite.name, started)
        self.enter_context(claim.locked(folder))
        if earlier := claim.unfinished_run(folder, identity, options.store):
            started = datetime.fromisoformat(earlier["started"])
        info = {**self._info(plan, started), "suite": content, "identity": identity}
        write_info(folder, info)
        if self._saves_suite and not earlier:
            from bench.table_suite import save_suite

            save_suite(folder, suite)
        cached = schedule.recall(hardware, since=started.timestamp() if options.fresh else 0)
        try:
            with progress(len(plan), cached) as advance:
                schedule.run(pool, advance)
        except KeyboardInterrupt:
            raise Interrupted(self._write(folder, info, plan, schedule)) from None
        except OSError as error:
            with suppress(OSError):
                self._write(folder, info, plan, schedule)
            raise OSError(
                f"{error}. The finished cells are kept; the same command resumes"
            ) from None
        pool.close()
        run = self._write(
            folder, {**info, "finished": _spell_time(datetime.now(UTC))}, plan, schedule
        )
        if options.report:
            from bench.report.build import build_report

            build_report(run)
        write_info(folder, run.info)
        return run

    def _import_meanwhile(self) -> None:
        if self._importer.ident is None and machine.cores() > 1:
            self._importer.start()
            self.callback(self._importer.join)

    def _pool(self) -> Pool:
        if self.options.scheduler is None:
            return LocalPool(self._lane, self.options.jobs, self.suite.base)
        from bench.execute.cluster import ClusterPool

        self._lane.close()
        return ClusterPool(self.options.scheduler, self.catalog.plugins, self.suite.base)

    def _write(self, folder: Path, info: Record, plan: Plan, schedule: Schedule) -> "Run":
        write_cells(folder, plan, schedule.records())
        from bench.analysis.ranking import rank
        from bench.analysis.scaling import scaling_laws
        from bench.folder.frames import write_frame
        from bench.results import Run

        run = Run(folder, info, self.suite.objects)
        write_frame(folder / "scaling.csv", scaling_laws(run.results))
        write_frame(folder / "ranking.csv", rank(run.results, info["metrics"]))
        return run

    def _crowding(self, plan: Plan) -> Iterator[str]:
        jobs, cores = self.options.jobs, machine.cores()
        if jobs > 1 and not self.options.scheduler and jobs * max(plan.threads) > cores:
            yield f"{jobs} jobs shared {counted(cores, 'core')}, which slowed the untimed cells."

    def _info(self, plan: Plan, started: datetime) -> Record:
        environment, described = self.catalog.environment, self.catalog.plugins
        libraries = {
            name: version
            for description in (environment, *described.values())
            for name, version in description["libraries"].items()
        }
        code: dict[str, set[str]] = {}
        for plugin in described:  # classes in two files may have one name
            code.setdefault(plugin.name, set()).add(plugin.code)
        return {
            "format": FORMAT,
            "name": self.suite.name,
            "base": str(self.suite.base),
            "command": self.options.command,
            "started": _spell_time(started),
            "finished": None,
            "cells": len(plan),
            "jobs": self.options.jobs,
            "scheduler": self.options.scheduler,
            "threads": plan.threads,
            "metrics": {
                m.name: {key: described[m][key] for key in ("best", "ranked", "needs")}
                for m in plan.metrics
            },
            "axes": {side: list(columns.values()) for side, columns in axis_columns(plan).items()},
            "environment": {
                **{key: environment[key] for key in ("python", "platform", "blas")},
                "cpu": machine.cpu(),
                "cores": machine.cores(),
                "libraries": dict(sorted(libraries.items())),
            },
            "code": {
                "ard-bench": environment["code"],
                **{name: " ".join(sorted(codes)) for name, codes in code.items()},
            },
            "datasets": {
                variant.label: {
                    "kind": variant.description.get("kind", ""),
                    "target": variant.description.get("target", ""),
                    "notes": variant.description.get("notes", []),
                    "split": variant.source.split.kind if variant.source.table else "",
                    "content": Path(variant.source.table).stem,
                }
                for variant in plan.variants
            },
            "notes": [*plan.notes, *self._crowding(plan)],
        }


Progress = Callable[[int, int], AbstractContextManager[Callable[[Cell], None]]]
"""Given how many cells there are and how many are cached, yields a call for each that ends."""


@contextmanager
def no_progress(total: int, done: int) -> Iterator[Callable[[Cell], None]]:
    yield lambda cell: None


def _import_analysis() -> None:
    """Worth doing early while a worker, on another core, is importing its own libraries."""
    for name in ("bench.results", "scipy.special"):
        import_module(name)


def _spell_time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
