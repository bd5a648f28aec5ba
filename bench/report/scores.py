"""Tables of accuracy and cost on each dataset, and of ranks across datasets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bench.analysis.buckets import Buckets
from bench.analysis.columns import COSTS, MEMORY, TIMES, is_ok, numbers
from bench.analysis.ranking import BEST, CANNOT_TELL
from bench.messages import counted
from bench.report import text
from bench.report.overview import MOST_TABULATED, Overview, Problem, Row, rows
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
    untimed = " Outside a sweep, a time is one sample, not a careful timing."
    swept = " A sweep is shown at its largest size."
    return spread + untimed * (not results["timed"].all()) + swept * bool(results["sweep"].any())


def score_table(problem: Problem, most: int) -> Table:
    shown, cells = problem.regressors[:most], problem.cells_of(MOST_TABULATED)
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
        for i, row in enumerate(standings)
    ]
    headers = ["regressor", str(metric), "worse by", "paired repeats", "failed", "verdict"]
    title = f"{problem.title}: paired differences from {text.name(standings[0].regressor)}"
    note = "The differences are taken repeat by repeat. Their 95% intervals hold all at once."
    return Table(title, headers, body, [note])


def rankings(overview: Overview) -> Iterator[tuple[str, list[Row]]]:
    """The top of each metric's ranking, where there are several datasets and rivals to rank."""
    if overview.results["family"].nunique() < 2:
        return
    ranking = overview.run.ranking
    for metric in overview.metrics:
        ranked = rows(ranking[ranking["metric"] == metric].head(MOST_TABULATED))
        if len(ranked) > 1 and max(row.datasets for row in ranked) > 1:
            yield metric, ranked


def rank_table(overview: Overview, most: int) -> Table | None:
    by_metric = dict(rankings(overview))
    if not by_metric:
        return None
    first = by_metric.get(overview.main_metric or "", [])
    everyone = [row.regressor for ranked in (first, *by_metric.values()) for row in ranked]
    shown = list(dict.fromkeys(everyone))[:most]
    columns: list[Column] = [("regressor", [regressor_entry(label) for label in shown])]
    for metric, ranked in by_metric.items():
        decided = ranked[0].verdict == BEST
        entries = {
            row.regressor: Entry(
                text.fixed(row.mean_rank, 2),
                row.mean_rank,
                (LEADS if row.verdict == BEST else TIED * row.tied_with_best) * decided,
            )
            for row in ranked
        }
        columns.append((metric, [entries.get(r, Entry(text.EMPTY, math.nan)) for r in shown]))
    notes = ["1 is best. Variants of one dataset count once."]
    if undecided := [m for m, ranked in by_metric.items() if ranked[0].verdict == CANNOT_TELL]:
        by = "rank" if len(undecided) == len(by_metric) else text.listed(undecided)
        notes.append(f"The datasets are too few to tell any two regressors apart by {by}.")
    if len(shown) == most:
        notes += text.left_out(most, len(overview.regressors), "regressors", "ranking.csv")
    return from_columns("Mean rank across datasets", columns, notes)
