"""A comparison of runs: for the terminal, as Markdown for a pull request, or as JSON."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
from pydantic_core import to_json

from bench.analysis.changes import IMPROVEMENT, NOT_COMPARED, REGRESSION
from bench.analysis.columns import COSTS, MEMORY
from bench.analysis.comparison import Comparison
from bench.analysis.verdicts import CANNOT_TELL
from bench.report import markdown, text
from bench.report.blocks import Entry, Table
from bench.report.terminal import Printer
from bench.support.messages import counted

ROWS = 12
"""The most rows shown of one table."""
_LISTED = (REGRESSION, IMPROVEMENT, CANNOT_TELL)
_VALUE_COLUMNS = 120
_BOUNDLESS = 1e5
"""Percent. An interval that reaches further says nothing at that end."""


def as_json(comparison: Comparison) -> str:
    """Every row of every table. A number that is unknown or infinite is null."""
    content = {
        name: value.to_dict("records") if isinstance(value, pd.DataFrame) else value
        for name, value in vars(comparison).items()
    }
    content |= {"regressed": comparison.regressed, "unjudged": comparison.unjudged}
    return to_json(content, indent=1, inf_nan_mode="null").decode()


def as_markdown(comparison: Comparison) -> str:
    """The conclusion comes first, where a reader of a comment looks."""
    parts = [
        markdown.table(block).rstrip() if isinstance(block, Table) else markdown.escaped(block)
        for block in _blocks(comparison)
    ]
    return "\n\n".join([f"### {_conclusion(comparison)}", *parts])


def print_comparison(comparison: Comparison) -> None:
    """The conclusion comes last, next to the prompt."""
    printer = Printer()
    for part in (
        *printer.render(_blocks(comparison)),
        "",
        printer.heading(_conclusion(comparison)),
    ):
        printer.console.print(part)


def _blocks(comparison: Comparison) -> list[str | Table]:
    blocks: list[str | Table] = [
        f"Base: {comparison.base}",
        _runs(comparison),
        *_edits(comparison),
        _differences(comparison),
        _changes(comparison.changes),
        _lost(comparison.lost),
        *_noisy_costs(comparison.changes),
        *_not_compared(comparison.changes),
    ]
    return [block for block in blocks if isinstance(block, str) or block.rows]


def _table(title: str, headers: Sequence[str], rows: Iterable[list[Entry]], total: int) -> Table:
    shown = list(rows)
    notes = text.left_out(len(shown), total, "rows", "--format json")
    return Table(title, headers, shown, notes, wraps=True)


def _count(number: int) -> Entry:
    return Entry(f"{number:,}", number)


def _runs(comparison: Comparison) -> Table:
    verdicts = comparison.changes.value_counts(["run", "verdict"])
    lost = comparison.lost.groupby("run")["cells"].sum()
    rows = []
    for run, matched in zip(comparison.runs["run"], comparison.runs["matched"], strict=True):
        counts = [matched, lost.get(run, 0), *(verdicts.get((run, each), 0) for each in _LISTED)]
        rows.append([Entry(run), *map(_count, counts)])
    return Table("Runs", ["run", "cells", "lost", "regressions", "improvements", CANNOT_TELL], rows)


def _edits(comparison: Comparison) -> Iterator[str]:
    for (run, kind), rows in comparison.edits.groupby(["run", "kind"], sort=False):
        libraries = ", or a library that it uses" if kind == "code" else ""
        yield f"In {run}, the {kind} of {text.names(rows['name'], 8)} changed{libraries}."
    if comparison.edits.empty and comparison.differences.empty:
        yield "Environment, code and suite are the same."


def _differences(comparison: Comparison) -> Table:
    table = comparison.differences
    # Taking the runs in turn keeps one run's many differences from crowding out the others'.
    turn = table.groupby("run").cumcount().sort_values(kind="stable")
    rows = (
        [Entry(text.clip(value or "none", _VALUE_COLUMNS)) for value in row]
        for row in table.loc[turn.index[:ROWS]].sort_index().to_numpy()
    )
    return _table("What differs", ["run", "setting", "base", "now"], rows, len(table))


def _changes(changes: pd.DataFrame) -> Table:
    changes = changes[~_is_noisy_cost(changes)]
    listed = pd.concat(
        changes[changes["verdict"] == verdict].sort_values(
            ["change", "difference"], key=abs, ascending=False, na_position="first"
        )
        for verdict in _LISTED
    )
    rows = (
        [
            Entry(row["run"]),
            _entrant(row),
            Entry(row["quantity"], interval=f"{_number(row['base'])} to {_number(row['other'])}"),
            _change(row),
            Entry(row["verdict"], strong=row["verdict"] == REGRESSION),
        ]
        for _, row in listed.head(ROWS).iterrows()
    )
    headers = ["run", "regressor", "quantity", "change (95%)", "verdict"]
    return _table("Changes beyond the tolerance", headers, rows, len(listed))


def _is_noisy_cost(changes: pd.DataFrame) -> pd.Series[bool]:
    return (changes["verdict"] == CANNOT_TELL) & changes["quantity"].isin(COSTS)


def _noisy_costs(changes: pd.DataFrame) -> Iterator[str]:
    if count := int(_is_noisy_cost(changes).sum()):
        yield (
            f"Too noisy to tell: {counted(count, 'cost')} beyond the tolerance. That takes more "
            "repeats, and runs with --timing."
        )


def _lost(lost: pd.DataFrame) -> Table:
    rows = (
        [Entry(row["run"]), _entrant(row), _count(row["cells"]), Entry(row["now"], strong=True)]
        for _, row in lost.head(ROWS).iterrows()
    )
    return _table("Cells that were ok", ["run", "regressor", "cells", "now"], rows, len(lost))


def _not_compared(changes: pd.DataFrame) -> Iterator[str]:
    left_out = changes[(changes["verdict"] == NOT_COMPARED) & (changes["note"] != "")]
    for (run, reason), rows in left_out.groupby(["run", "note"], sort=False):
        quantities = ", ".join(rows["quantity"].unique())
        yield f"Not compared in {run}: {quantities} ({counted(len(rows), 'case')}): {reason}."


def _conclusion(comparison: Comparison) -> str:
    verdicts = comparison.changes["verdict"]
    if comparison.regressed:
        found = {
            "regression": int((verdicts == REGRESSION).sum()),
            "lost cell": int(comparison.lost["cells"].sum()),
        }
        listed = " and ".join(counted(count, noun) for noun, count in found.items() if count)
        return f"Found {listed}."
    if comparison.unjudged:
        return "This cannot be judged: it takes more repeats, or something that can be compared."
    if undecided := int((verdicts == CANNOT_TELL).sum()):
        changes = counted(undecided, "change")
        return f"No regression shown. More repeats may settle {changes} beyond the tolerance."
    return "No regression."


def _entrant(row: pd.Series[Any]) -> Entry:
    return Entry(row["regressor"], interval=f"on {row['dataset']} {row['point']}".rstrip())


def _change(row: pd.Series[Any]) -> Entry:
    """In percent where the quantity is a ratio, and else in its own units."""
    if math.isfinite(row["change"]):
        value, low, high = map(_percent, row[["change", "low", "high"]])
    elif math.isfinite(row["difference"]):
        value, low, high = map(_signed, row[["difference", "difference_low", "difference_high"]])
        value += " MB" if row["quantity"] == MEMORY else f" {row['note']}".rstrip()
    else:
        return Entry(row["note"])
    has_interval = math.isfinite(row["low"]) or math.isfinite(row["difference_low"])
    if row["high"] > _BOUNDLESS:
        return Entry(value, interval=f"({low} or more)")
    return Entry(value, interval=f"({low} to {high})" if has_interval else "(no interval)")


def _percent(value: float) -> str:
    if abs(value) >= 1e5:
        return f"{value:+.0e}%"
    return f"{value:+.{1 if abs(value) < 10 else 0}f}%"


def _signed(value: float) -> str:
    return f"{value:+.2g}" if abs(value) < 10 else f"{value:+.4g}"


def _number(value: float) -> str:
    return "empty" if math.isnan(value) else f"{value:.3g}"
