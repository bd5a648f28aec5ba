"""`run`: a suite or a table, from progress bar to summary."""

import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bench.api import DEFAULT_STORE, supervise
from bench.cli.arguments import TABLE_SETTINGS
from bench.execute.schedule import Schedule
from bench.machine import hardware
from bench.support.messages import counted
from bench.plan import Cell, Plan
from bench.running import Options, no_progress


def main(arguments: Namespace) -> int:
    options = Options(
        out=arguments.out,
        store=arguments.store or Path(DEFAULT_STORE),
        jobs=arguments.jobs,
        fresh=arguments.fresh,
        report=not arguments.no_report,
        only=arguments.only,
        scheduler=arguments.scheduler,
        command=_repeating_command(arguments),
    )
    table = {name: getattr(arguments, name) for name in TABLE_SETTINGS}
    if arguments.dry_run:
        return _dry_run(arguments.suite, options, table)
    with supervise(arguments.suite, options, (), table) as supervisor:
        run = supervisor.run(_progress_bar if sys.stderr.isatty() else no_progress)
    from bench.report.terminal import print_summary

    print_summary(run)
    return int(run.failed)


def _repeating_command(arguments: Namespace) -> str:
    """Without `--out`, which would be refused a second time."""
    words, kept = iter(arguments.words), []
    for word in words:
        if word == "--out":
            next(words)
        elif not word.startswith("--out="):
            kept.append(word)
    return shlex.join(["python", "-m", "bench", *kept])


def _dry_run(subject: str, options: Options, table: dict[str, object]) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        if not options.store.exists():  # a dry run leaves nothing behind
            options = replace(options, store=Path(scratch, "store"))
        with supervise(subject, options, (), table) as supervisor:
            plan = supervisor.plan()
            recalled = Schedule(plan, supervisor.store).recall({hardware()}, since=0)
    print("\n".join(_plan_lines(plan, 0 if options.fresh else recalled)))
    return 0


def _plan_lines(plan: Plan, cached: int) -> Iterator[str]:
    yield "Datasets"
    for variant in plan.variants:
        about = variant.description
        size = about.get("reason") or f"{about['n']:,} × {about['m']:,}"
        name = " ".join(filter(None, [variant.label, variant.point]))
        yield f"  {name}: {size}, {counted(variant.repeats, 'repeat')}{', timed' * variant.timed}"
        yield from (f"    {note}" for note in about.get("notes", ()))
    yield "Regressors"
    for runner in plan.runners:
        failure = runner.failure
        yield f"  {runner.label}" + (
            f": {failure['status']}: {failure['reason']}" if failure else ""
        )
    yield "Metrics"
    yield "  " + (", ".join(metric.name for metric in plan.metrics) or "none")
    yield from plan.notes
    yield f"{counted(len(plan), 'cell')}, of which {cached:,} are in the store. Nothing was fitted."


@contextmanager
def _progress_bar(total: int, done: int) -> Iterator[Callable[[Cell], None]]:
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    latest = Column(width=34, no_wrap=True, overflow="ellipsis")
    columns = (
        progress.BarColumn(bar_width=20),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=latest),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda cell: bar.update(
            task, advance=1, description=f"{cell.runner.label} on {cell.variant.label}"
        )
