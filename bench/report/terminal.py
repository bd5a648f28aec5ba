"""A run's summary, for the terminal. It imports nothing slow: a cached run is over in a moment."""

import sys

from bench.analysis.columns import TIMES
from bench.support.messages import counted
from bench.report import features, growth, scores, text, troubles
from bench.report.findings import findings, nearby, next_command
from bench.report.overview import MOST_DRAWN, Overview, Problem, unswept
from bench.report.screen import Screen
from bench.report.table import Table
from bench.report.verdicts import verdict_table
from bench.results import Run

_SCORE_ROWS = 64
"""Datasets times regressors: the more of the one, the fewer of the other are shown."""
_DATASETS, _SWEEPS, _FEATURES, _COLUMNS_JUDGED, _SIDE_BY_SIDE = 8, 6, 10, 20, 8
_CROSSOVERS, _FAILURES, _NOTES = 6, 8, 12


def print_summary(run: Run) -> None:
    overview, screen = Overview(run), Screen(sys.stdout)
    rivals = min(len(overview.regressors), MOST_DRAWN) or 1
    problems = overview.problems(min(_SCORE_ROWS // rivals, _DATASETS))
    problems = [problem for problem in problems if problem.means]
    close_up = unswept(problems)
    by_dataset = [
        table
        for problem in problems
        for table in (
            scores.score_table(problem, MOST_DRAWN),
            *(_feature_tables(problem) if problem in close_up else ()),
        )
        if table
    ]
    sweeps, more_sweeps = growth.sweeps(overview, min(_SCORE_ROWS // rivals, _SWEEPS), MOST_DRAWN)
    ranks = scores.rank_table(overview, MOST_DRAWN)
    tables = [*by_dataset, *filter(None, [ranks]), *map(growth.scaling_table, sweeps)]

    _print_opening(screen, overview, tables)
    for table in tables:
        screen.table(table)
    _print_crossovers(screen, sweeps)
    finished = overview.results["dataset"][overview.results["status"] == "ok"].nunique()
    more = text.left_out(len(problems), finished, "datasets", "results.csv") + more_sweeps
    _print_list(screen, "Left out", more)
    _print_failures(screen, overview)
    _print_list(
        screen, "Notes", troubles.unconverged(overview) + troubles.data_notes(overview, _NOTES)
    )
    screen.heading("Folder")
    screen.verbatim([nearby(run.folder)])
    if (run.folder / "report.html").exists():
        screen.paragraph("Open report.html there for the figures.")
    _print_list(screen, "Findings", findings(overview))
    if command := next_command(overview):
        screen.paragraph("To predict new rows with the best model:", "- ")
        screen.verbatim(command, joint=" \\")
    screen.show()


def _feature_tables(problem: Problem) -> list[Table | None]:
    tables = [verdict_table(problem, _COLUMNS_JUDGED, brief=True)]
    selection = features.select(problem, _FEATURES, _SIDE_BY_SIDE)
    if selection and (selection.has("truth") or not tables[0]):
        column = "effect" if selection.has("effect") else "native"
        tables.append(features.relevance_table(problem, selection, column))
    if features.is_about_weights(problem):
        tables.append(
            features.weight_table(problem, _FEATURES + 2, _SIDE_BY_SIDE, deviations=False)
        )
    return tables


def _print_opening(screen: Screen, overview: Overview, tables: list[Table]) -> None:
    results = overview.results
    cached = int(results["cached"].sum())
    cells = counted(len(results), "cell") + f", {cached:,} of them cached" * bool(cached)
    screen.heading(f"{text.name(overview.run.info['name'])}: {cells}")
    if tables:
        screen.paragraph(scores.explanation(overview))
        if marks := scores.legend(tables):
            screen.paragraph(marks)


def _print_crossovers(screen: Screen, sweeps: list[growth.Sweep]) -> None:
    turns = growth.turning_points(sweeps, [TIMES[0]])
    lines = [f"{s.place}: {growth.overtaking(s, row)}" for s, row in turns[:_CROSSOVERS]]
    lines += [f"{len(turns) - len(lines):,} more; see the report."] * (len(turns) > len(lines))
    _print_list(screen, "Crossovers in fit time", lines)


def _print_failures(screen: Screen, overview: Overview) -> None:
    failures, more = troubles.failures(overview, _FAILURES)
    lines = [
        f"{text.name(failure.regressor)}, {failure.extent}: "
        f"{failure.status}: {failure.reason}" + f" (log: {failure.log})" * bool(failure.log)
        for failure in failures
    ]
    _print_list(screen, "Failures", lines + more)


def _print_list(screen: Screen, heading: str, items: list[str]) -> None:
    if items:
        screen.heading(heading)
    for item in items:
        screen.paragraph(item, "- ")
