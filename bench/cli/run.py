"""`run`: a suite or a table, from progress to summary."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bench.api.subjects import order_for
from bench.api.supervisor import DEFAULT_STORE, Options, Supervisor
from bench.cli.arguments import table_settings
from bench.cli.progress import progress_bar, progress_log
from bench.execute import environments
from bench.plan.blocks import spell
from bench.plan.cells import Plan
from bench.plan.datasets import Dataset
from bench.protocol.descriptions import TableDescription
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME
from bench.support.messages import counted
from bench.tabular.suite import Choices


def main(arguments: Namespace) -> int:
    options = Options(
        out=arguments.out,
        store=arguments.store or Path(DEFAULT_STORE),
        jobs=arguments.jobs,
        fresh=arguments.fresh,
        timing=arguments.timing,
        report=not arguments.no_report,
        only=arguments.only,
        scheduler=arguments.scheduler,
        command=_repeating_command(arguments),
        dry_run=arguments.dry_run,
    )
    choices = Choices(arguments.split, arguments.suspects, arguments.bounds)
    order = order_for(arguments.suite, None, table_settings(arguments), options.store, choices)
    with Supervisor(order, options) as supervisor:
        if options.dry_run:
            print("\n".join(_plan_lines(*supervisor.dry_run())))
            return 0
        run = supervisor.run(progress_bar if sys.stderr.isatty() else progress_log)
    from bench.report.terminal import print_summary  # planning need not wait for its pandas

    print_summary(run, arguments.full)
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


def _plan_lines(plan: Plan, cached: int) -> Iterator[str]:
    yield "Datasets"
    for dataset in plan.datasets:
        yield from _dataset_lines(dataset)
    yield "Regressors"
    for entrant in plan.entrants:
        environment = entrant.recipe.environment
        if not environments.is_installed(environment):
            yield f"  {entrant.label}: would install {environments.spell(environment)}"
        elif failure := entrant.failure:
            yield f"  {entrant.label}: {failure.status}: {failure.reason}"
        elif environment != HOME:
            yield f"  {entrant.label}: has its environment, {environments.spell(environment)}"
        else:
            yield f"  {entrant.label}"
    yield "Metrics"
    yield "  " + (", ".join(metric.plugin.name for metric in plan.metrics) or "none")
    yield from plan.notes
    yield f"{counted(len(plan), 'cell')}, of which {cached:,} are in the store. Nothing was fitted."


def _dataset_lines(dataset: Dataset) -> Iterator[str]:
    found = dataset.description
    name = f"{dataset.label} {spell(dataset.point.values)}".rstrip()
    size = found.reason if isinstance(found, Failure) else f"{dataset.n:,} × {dataset.m:,}"
    timed = ", timed" if dataset.timed else ""
    yield f"  {name}: {size}, {counted(dataset.repeats, 'repeat')}{timed}"
    warnings = found.warnings if isinstance(found, TableDescription) else ()
    yield from (f"    {note}" for note in (*warnings, *dataset.notes))
