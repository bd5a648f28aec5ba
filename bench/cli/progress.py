"""A run's progress: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console
from rich.table import Column

from bench.plan.cells import Cell

_LOG_SECONDS = 15


@contextmanager
def progress_bar(total: int, done: int) -> Iterator[Callable[[Cell], None]]:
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
        yield lambda cell: bar.update(task, advance=1, description=_spell(cell))


@contextmanager
def progress_log(total: int, done: int) -> Iterator[Callable[[Cell], None]]:
    started = logged = time.monotonic()

    def advance(cell: Cell) -> None:
        nonlocal done, logged
        done, now = done + 1, time.monotonic()
        # Ever more rarely, so that a run of hours does not fill its log.
        if now - logged >= max(_LOG_SECONDS, (now - started) / 10):
            logged = now
            line = f"{done:,} of {total:,} cells after {now - started:,.0f} s: {_spell(cell)}"
            print(line, file=sys.stderr, flush=True)

    yield advance


def _spell(cell: Cell) -> str:
    return f"{cell.entrant.label} on {cell.dataset.label}"
