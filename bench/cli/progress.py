"""Progress: a bar on a terminal, and a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console
from rich.table import Column

from bench.plan.cells import Cell
from bench.support.messages import counted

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
    """By the clock, so that a log shows life during a long cell too."""
    started, ended, latest = time.monotonic(), threading.Event(), ""

    def advance(cell: Cell) -> None:
        nonlocal done, latest
        done, latest = done + 1, f"; the last was {_spell(cell)}"

    def log() -> None:
        while not ended.wait(_LOG_SECONDS):
            line = f"{done:,} of {total:,} cells after {time.monotonic() - started:,.0f} s{latest}"
            print(line, file=sys.stderr, flush=True)

    logger = threading.Thread(target=log)
    logger.start()
    try:
        yield advance
    finally:
        ended.set()
        logger.join()


@contextmanager
def waiting(doing: str) -> Iterator[None]:
    """Only a terminal shows it."""
    with _bar(progress.SpinnerColumn(), is_wanted=True) as bar:
        bar.add_task(doing, total=None)
        yield


@contextmanager
def rows_bar(is_wanted: bool) -> Iterator[Callable[[float, int], None]]:
    """Yields a call that takes the share that is done, and its count of rows."""
    with _bar(
        progress.BarColumn(bar_width=20), progress.TaskProgressColumn(), is_wanted=is_wanted
    ) as bar:
        task = bar.add_task("reading", total=None)
        yield lambda done, rows: bar.update(
            task, total=1, completed=done, description=counted(rows, "row")
        )


def _bar(*columns: progress.ProgressColumn, is_wanted: bool) -> progress.Progress:
    return progress.Progress(
        *columns,
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,  # predictions may be going there
        disable=not (is_wanted and sys.stderr.isatty()),
    )


def _spell(cell: Cell) -> str:
    return f"{cell.entrant.label} on {cell.dataset.label}"
