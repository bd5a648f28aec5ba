"""A comparison of runs, for the terminal."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from bench.analysis.changes import CANNOT_TELL, IMPROVEMENT, NOT_COMPARED, REGRESSION
from bench.analysis.comparison import Comparison
from bench.support.messages import counted

ROWS = 40
"""The most rows shown of one table; the Python API has them all."""
STYLES = {REGRESSION: "bold red", IMPROVEMENT: "green", CANNOT_TELL: "yellow"}


def print_comparison(comparison: Comparison, console: Console) -> None:
    """Print what differs between the runs, what changed, and the conclusion."""
    console.print(Text(f"Base: {comparison.base}"))
    _print_runs(comparison, console)
    _print_differences(comparison, console)
    _print_changes(comparison, console)
    _print_lost(comparison, console)
    console.print()
    _print_not_compared(comparison.changes, console)
    console.print(_conclusion(comparison))


def _print_runs(comparison: Comparison, console: Console) -> None:
    verdicts = comparison.changes.value_counts(["run", "verdict"])
    lost = comparison.lost.groupby("run")["cells"].sum()
    rows = [
        [run, matched, lost.get(run, 0), *(verdicts.get((run, verdict), 0) for verdict in STYLES)]
        for run, matched in zip(comparison.runs["run"], comparison.runs["matched"], strict=True)
    ]
    headers = ["run", "cells", "lost", "regressions", "improvements", CANNOT_TELL]
    _print_table(console, "Runs", headers, rows, len(rows))


def _print_differences(comparison: Comparison, console: Console) -> None:
    table = comparison.differences
    if table.empty:
        console.print(Text("\nEnvironment, code and suite are the same."))
    # Taking the runs in turn keeps one run's many differences from crowding out the others'.
    turn = table.groupby("run").cumcount().sort_values(kind="stable")
    shown = table.loc[turn.index[:ROWS]].sort_index().replace("", "none")
    headers = ["run", "setting", "base", "now"]
    _print_table(console, "What differs", headers, shown.to_numpy(), len(table))


def _print_changes(comparison: Comparison, console: Console) -> None:
    changes = comparison.changes
    listed = pd.concat(
        changes[changes["verdict"] == verdict].sort_values("change", key=abs, ascending=False)
        for verdict in STYLES
    )
    rows = [
        [
            row["run"],
            _entrant(row),
            f"{row['quantity']}\n{_number(row['base'])} to {_number(row['other'])}",
            _change(row),
            Text(row["verdict"], STYLES[row["verdict"]]),
        ]
        for _, row in listed.head(ROWS).iterrows()
    ]
    headers = ["run", "regressor, dataset", "quantity", "change, 95%", "verdict"]
    _print_table(console, "Changes beyond the tolerance", headers, rows, len(listed))


def _print_lost(comparison: Comparison, console: Console) -> None:
    rows = [
        [row["run"], _entrant(row), row["cells"], Text(row["now"], STYLES[REGRESSION])]
        for _, row in comparison.lost.head(ROWS).iterrows()
    ]
    headers = ["run", "regressor, dataset", "cells", "now"]
    _print_table(console, "Cells that were ok", headers, rows, len(comparison.lost))


def _print_not_compared(changes: pd.DataFrame, console: Console) -> None:
    left_out = changes[(changes["verdict"] == NOT_COMPARED) & (changes["note"] != "")]
    for (run, reason), rows in left_out.groupby(["run", "note"], sort=False):
        quantities = ", ".join(rows["quantity"].unique())
        cases = counted(len(rows), "case")
        console.print(Text(f"Not compared in {run}: {quantities} ({cases}): {reason}."))


def _conclusion(comparison: Comparison) -> Text:
    verdicts = comparison.changes["verdict"]
    if comparison.regressed:
        found = {
            "regression": int((verdicts == REGRESSION).sum()),
            "lost cell": int(comparison.lost["cells"].sum()),
        }
        listed = " and ".join(counted(count, noun) for noun, count in found.items() if count)
        return Text(f"Found {listed}.", STYLES[REGRESSION])
    if undecided := int((verdicts == CANNOT_TELL).sum()):
        changes = counted(undecided, "change")
        return Text(f"No regression shown. More repeats may settle {changes} beyond the tolerance.")
    return Text("No regression.", STYLES[IMPROVEMENT])


def _print_table(
    console: Console, title: str, headers: Sequence[str], rows: Iterable[Iterable[Any]], total: int
) -> None:
    if not total:
        return
    columns = (Column(header, overflow="fold") for header in headers)
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        table.add_row(*(value if isinstance(value, Text) else Text(str(value)) for value in row))
    console.print(Text(f"\n{title}", "bold"))
    console.print(table)
    if total > table.row_count:
        console.print(Text(f"... and {total - table.row_count:,} more"))


def _entrant(row: pd.Series[Any]) -> str:
    return f"{row['regressor']}\n{row['dataset']} {row['point']}".rstrip()


def _change(row: pd.Series[Any]) -> str:
    if not math.isfinite(row["change"]):
        return str(row["note"])
    has_interval = math.isfinite(row["low"])
    interval = (
        f"{_percent(row['low'])} to {_percent(row['high'])}" if has_interval else "no interval"
    )
    return f"{_percent(row['change'])}\n{interval}"


def _percent(value: float) -> str:
    if abs(value) >= 1e5:
        return f"{value:+.0e}%"
    return f"{value:+.{1 if abs(value) < 10 else 0}f}%"


def _number(value: float) -> str:
    return "empty" if math.isnan(value) else f"{value:.3g}"
