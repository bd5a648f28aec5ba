"""Tables of accuracy and cost on each dataset, and of ranks across datasets."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.analysis.buckets import Buckets
from bench.analysis.columns import COSTS, MEMORY, TIMES, is_ok, numbers
from bench.analysis.ranking import BEST, CANNOT_TELL
from bench.support.messages import counted
from bench.report import text
from bench.report.overview import MOST_TABULATED, Overview, Problem, Row
from bench.report.table import Column, Entry, Table, from_columns, regressor_entry

LEADS, TIED, CACHED, NOISY = "*", "=", "†", "~"
_MEANINGS = {
    LEADS: "best",
    TIED: "cannot be told from the best",
    CACHED: "cached: measured in an earlier run",
    NOISY: "noisy timing",
}
COST_HEADERS = dict(zip(COSTS, ("fit ms", "predict ms", "peak MB"), strict=True))


def legend(tables: Sequence[Table]) -> str:
    """What the marks in these tables mean."""
    used = {mark for table in tables for row in table.rows for e in row for mark in e.mark}
    return "; ".join(f"{mark} {meaning}" for mark, meaning in _MEANINGS.items() if mark in used)


def explanation(overview: Overview) -> str:
    results = overview.results
    spread = "Means ± 95% intervals." if results["repeat"].any() else "One repeat, so no intervals."
    untimed = " Outside a sweep, each fit is timed only once."
    swept = " A sweep is shown at its largest size."
    return spread + untimed * (not results["timed"].all()) + swept * bool(results["sweep"].any())


def score_table(problem: Problem, most: int) -> Table:
    shown, cells = problem.regressors[:most], problem.cells
    entrants = Buckets.by(cells["regressor"])
    code = {label: i for i, label in enumerate(cells["regressor"].to_numpy()[entrants.first])}
    order = [code[regressor] for regressor in shown]
    ok = is_ok(cells)
    finished, tried = entrants.count(ok)[order], entrants.count()[order]
    cached, noisy = (entrants.count(ok & cells[c].to_numpy())[order] for c in ("cached", "noisy"))

    columns: list[Column] = [("regressor", [regressor_entry(label) for label in shown])]
    notes = text.left_out(len(shown), len(problem.entered), "regressors", "results.csv")
    if (finished < tried).any():
        counts = zip(finished, tried, strict=True)
        columns.append(("ok", [Entry(f"{done}/{total}", float(done)) for done, total in counts]))
    if ((finished > 0) & (finished < tried)).any():
        notes.append("Means are of the ok repeats alone; whoever fails more often ranks behind.")
    fixed = len(columns)

    machines = list(dict.fromkeys(hardware for q, hardware in problem.means if q in COSTS))
    for (quantity, hardware), means in problem.means.items():
        if quantity in COSTS:
            header = COST_HEADERS[quantity]
            header += f" ({machines.index(hardware) + 1})" * (len(machines) > 1)
            marks = {
                label: CACHED * bool(old) + NOISY * bool(unsteady and quantity in TIMES)
                for label, old, unsteady in zip(shown, cached, noisy, strict=True)
            }
        else:
            header, marks = quantity, _standing_marks(problem, quantity)
        columns.append((header, [_mean(means.get(r), marks.get(r, "")) for r in shown]))
    if len(machines) > 1:
        notes += [f"({i}) on {hardware}." for i, hardware in enumerate(machines, 1)]
    table = from_columns(f"{problem.title}: {_shape(problem)}", columns, notes, fixed)
    return replace(table, together=sum(quantity in COSTS for quantity, _ in problem.means))


def _shape(problem: Problem) -> str:
    cells, parts = problem.cells, []
    for column, noun in (("n", "training row"), ("m", "feature")):
        if not np.isnan(sizes := numbers(cells, column)).all():
            low, high = int(np.nanmin(sizes)), int(np.nanmax(sizes))
            parts.append(f"{low:,} to " * (low < high) + counted(high, noun))
    parts += [counted(problem.decoys, "decoy")] * bool(problem.decoys)
    if len(problem.overview.run.info["threads"]) > 1:
        parts.append(counted(cells["threads"].iloc[0], "thread"))
    return ", ".join([*parts, counted(cells["repeat"].nunique(), "repeat")])


def _standing_marks(problem: Problem, metric: str) -> dict[str, str]:
    standings = problem.standings(metric) if problem.overview.metrics[metric]["ranked"] else []
    if len(standings) < 2:
        return {}
    return {
        row.regressor: LEADS if row.rank == standings[0].rank else TIED
        for row in standings
        if row.verdict == BEST
        or (row.verdict == CANNOT_TELL and (row.count > 1 or row.rank == standings[0].rank))
    }


def _mean(row: Row | None, mark: str) -> Entry:
    if row is None:
        return Entry(text.EMPTY, math.nan)
    if row.quantity == MEMORY:  # it is measured in steps of about 0.2 MB
        half = "" if math.isnan(row.high) else f" ± {text.fixed(row.high - row.mean, 1)}"
        return Entry(text.fixed(row.mean, 1) + half, row.mean, mark)
    unit = 1000 if row.quantity in TIMES else 1
    return Entry(text.estimate(row.mean * unit, row.high * unit), row.mean, mark)


def difference_table(problem: Problem) -> Table | None:
    metric = problem.overview.main_metric
    standings = problem.standings(metric)
    if len(standings) < 2:
        return None
    body = [
        [
            regressor_entry(row.regressor),
            Entry(text.number(row.mean), row.mean),
            Entry(text.estimate(row.difference, row.high) * (i > 0), row.difference),
            Entry(str(row.count), row.count),
            Entry(str(row.failed), row.failed),
            Entry(row.verdict),
        ]
        for i, row in enumerate(standings[:MOST_TABULATED])
    ]
    headers = ["regressor", str(metric), "worse by", "paired repeats", "failed", "verdict"]
    title = f"{problem.title}: paired differences from {text.name(standings[0].regressor)}"
    note = "The differences are taken repeat by repeat. Their 95% intervals hold all at once."
    more = text.left_out(len(body), len(standings), "regressors", "results.csv")
    return Table(title, headers, body, [note, *more])


def rank_table(overview: Overview, most: int) -> Table | None:
    first = [row.regressor for row in overview.ranking(overview.main_metric)]
    shown = list(dict.fromkeys([*first, *overview.regressors]))[:most]
    columns: list[Column] = [("regressor", [regressor_entry(label) for label in shown])]
    undecided = []
    for metric in overview.metrics:
        if ranked := overview.ranking(metric):
            decided = ranked[0].verdict == BEST
            undecided += [metric] * (not decided)
            places = {row.regressor: row for row in ranked}
            columns.append((metric, [_mean_rank(places.get(r), decided) for r in shown]))
    if len(columns) == 1:
        return None
    notes = ["1 is best. Variants of one dataset count once."]
    if undecided:
        by = "rank" if len(undecided) == len(columns) - 1 else text.listed(undecided)
        notes.append(f"The datasets are too few to tell any two regressors apart by {by}.")
    notes += text.left_out(most, len(overview.regressors), "regressors", "ranking.csv")
    return from_columns("Mean rank across datasets", columns, notes)


def _mean_rank(row: Row | None, decided: bool) -> Entry:
    if row is None:
        return Entry(text.EMPTY, math.nan)
    mark = LEADS if row.verdict == BEST else TIED * (decided and row.tied_with_best)
    return Entry(text.fixed(row.mean_rank, 2), row.mean_rank, mark)
