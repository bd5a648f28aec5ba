"""A paper's tables: datasets against regressors, the ranking, and the test of each pair."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bench.analysis.columns import ROUNDING
from bench.analysis.league import League
from bench.analysis.verdicts import BEST, WORSE
from bench.report import quantities, text
from bench.report.blocks import Column, Entry, Table
from bench.report.tables.scores import NOTHING, PUBLISHED, counted_range, labels, rescaled
from bench.report.view import MOST_DRAWN, MOST_TABULATED, Problem, View
from bench.report.view.records import MeanRank, Relative, Standing
from bench.support.messages import counted

_MOST_ROWS = 200
_BEST, _PARTLY_FAILED = "*", "‡"


def by_dataset(view: View, metric: str) -> Table | None:
    """A row for each dataset, and beneath them each regressor's mean rank and tally."""
    listed = view.first_problems(_MOST_ROWS)
    problems = [problem for problem in listed if problem.standings(metric)]
    if len(problems) < 2:
        return None
    ranked = {row.regressor: row for row in view.ranking(metric)}
    scored = {row.regressor for problem in problems for row in problem.standings(metric)}
    # One order for all the metrics' tables, so that they can be read side by side.
    in_order = dict.fromkeys([*(r.regressor for r in view.ranking(view.main_metric)), *ranked])
    entered = [label for label in in_order | dict.fromkeys(view.regressors) if label in scored]
    shown = entered[:MOST_TABULATED]

    rows = [[Entry(problem.title), *_row(problem, metric, shown)] for problem in problems]
    notes = [_on_intervals(problems), *_on_entries([e for row in rows for e in row[1:]])]
    footers = []
    if ranked:
        own = [ranked.get(label) for label in shown]
        footers.append([Entry("mean rank"), *map(_mean_rank, own)])
        if _has_tallies(view, metric):
            footers.append([Entry("wins/ties/losses"), *(_tally(view, row) for row in own)])
            notes.append(_on_tallies(view))
        league = view.run.leagues[metric]
        counted_rows = set(league.places.index.get_level_values("dataset"))
        if absent := [problem.title for problem in problems if problem.dataset not in counted_rows]:
            notes.append(
                f"The mean rank leaves out {text.places(absent)}, where half or more of the "
                "regressors were not entered."
            )
        notes += on_counting(league)
    notes += rescaled(problems, metric)
    notes += text.left_out(len(listed), view.dataset_count, "datasets", "standings.csv")
    notes += text.left_out(len(shown), len(entered), "regressors", "standings.csv")
    return Table(
        f"{quantities.with_direction(view, metric)} on each dataset",
        ["dataset", *shown],
        rows + footers,
        [note for note in notes if note],
        quantities.terms(view, [metric]),
        footers=len(footers),
        key=metric,
    )


def _row(problem: Problem, metric: str, shown: Sequence[str]) -> list[Entry]:
    rows = problem.standings(metric)
    entries = {row.regressor: _score(problem, row, rows) for row in rows}
    return [entries.get(label, NOTHING) for label in shown]


def _score(problem: Problem, row: Standing, rivals: Sequence[Standing]) -> Entry:
    if not row.count:
        statuses = problem.cells["status"][problem.cells["regressor"] == row.regressor]
        return Entry("skipped" if (statuses == "skipped").all() else "failed", math.nan)
    contested = len(rivals) > 1 and bool(row.verdict)
    is_best = contested and row.rank == rivals[0].rank
    # One repeat can tell nobody from anybody, which is no reason to call them tied.
    is_tied = contested and row.verdict != WORSE and (row.count > 1 or row.published)
    marks = (_BEST if is_best else "") + (_PARTLY_FAILED if row.failed else "")
    marks += PUBLISHED if row.published else ""
    entry = Entry(quantities.mean(row), row.mean, _plus_minus(row), marks, is_best or is_tied)
    return replace(entry, ends=(row.low, row.high))


def _plus_minus(row: Standing) -> str:
    """To the mean's last digit. An interval may be cut at a bound, so the longer side counts."""
    half = max(row.high - row.mean, row.mean - row.low)
    if not math.isfinite(half):
        return ""
    if half < ROUNDING * abs(row.mean):
        half = 0
    mean = quantities.mean(row)
    rounded = f"{half:,.{len(mean.partition('.')[2])}f}"
    is_legible = "e" not in mean and half < 1e7 and rounded.strip("0.")
    return f"± {rounded if is_legible else text.number(half, 1)}"


def _on_intervals(problems: Sequence[Problem]) -> str:
    fewest, most = min(p.repeats for p in problems), max(p.repeats for p in problems)
    if most == 1:
        return "Each score is of one repeat, so there is no interval."
    repeats = counted_range(fewest, most, "repeat")
    corrected = any(problem.cells["overlap"].any() for problem in problems)
    method = "Student's t" + (", corrected for the overlap of splits" if corrected else "")
    pooled = ", with a table's test rows pooled," if corrected and not problems[0].published else ""
    return (
        f"Mean over {repeats}{pooled} ± half the width of its 95% confidence interval ({method})."
    )


def _on_entries(entries: Sequence[Entry]) -> list[str]:
    marks = "".join(entry.marks for entry in entries)
    notes = {
        f"Bold: the best ({_BEST}), and those not shown to be worse in a paired test at 5%.": any(
            entry.strong and entry.interval for entry in entries
        ),
        f"Bold, with {_BEST}: the best.": _BEST in marks,
    }
    found = [note for note, applies in notes.items() if applies][:1]
    if _PARTLY_FAILED in marks:
        found.append(
            f"{_PARTLY_FAILED} Some repeats failed, so it is behind all that failed fewer."
        )
    if PUBLISHED in marks:
        found.append(f"{PUBLISHED} Published by others, and so not paired with the rest.")
    if NOTHING in entries:
        found.append("A dash: it was not run there, or gave no such score.")
    return found


def on_variants(league: League) -> list[str]:
    if (count := len(league.places)) == league.datasets:
        return []
    return [f"A dataset's variants and sizes count once, so {count:,} are {league.datasets:,}."]


def on_counting(league: League) -> list[str]:
    notes = on_variants(league)
    if league.forfeited.any():
        notes.append("Where a regressor has no score, it is last and loses to all that have one.")
    return notes


def _has_tallies(view: View, metric: str) -> bool:
    return view.info.suite.baseline in view.run.leagues[metric].regressors


def _on_tallies(view: View) -> str:
    return (
        f"Wins/ties/losses are against {text.name(view.info.suite.baseline or '')}; "
        "in a tie, a paired test of the two at 5% shows neither to be worse."
    )


def _tally(view: View, row: MeanRank | None) -> Entry:
    if row is None or row.regressor == view.info.suite.baseline:
        return NOTHING
    return Entry(f"{row.wins}/{row.ties}/{row.losses}", row.wins - row.losses)


def _mean_rank(row: MeanRank | None) -> Entry:
    return Entry(text.fixed(row.mean_rank, 2), row.mean_rank) if row else NOTHING


def ranking(view: View, metric: str, most: int = MOST_TABULATED) -> Table | None:
    """A row for each regressor, the best first. The baseline is among them however it ranks."""
    ranked = view.ranking(metric)
    if not ranked:
        return None
    league, baseline = view.run.leagues[metric], view.info.suite.baseline
    shown = [row for k, row in enumerate(ranked) if k < most or row.regressor == baseline]
    ranks = [_mean_rank(row) for row in shown]
    notes = [on_tests(league)]
    columns: list[Column] = [labels(row.regressor for row in shown), ("rank", ranks)]
    if league.is_testable:
        ranks[:] = (
            replace(entry, strong=row.tied_with_best, marks=_BEST if row.verdict == BEST else "")
            for entry, row in zip(ranks, shown, strict=True)
        )
        columns.append(("p", [_p(row.p) for row in shown]))
        notes.append(f"p is against the leader ({_BEST}). Bold: not shown to be worse.")
    if _has_tallies(view, metric):
        columns.append(("W/T/L", [_tally(view, row) for row in shown]))
        notes.append(_on_tallies(view))
    if relative := view.relative(metric):
        own = [relative.get(row.regressor) for row in shown]
        columns.append(("times the best's", [_ratio(league, row) for row in own]))
        columns.append(("fit time", [_seconds(row) for row in own]))
        has_interval = any(math.isfinite(row.low) for row in relative.values())
        notes.append(
            "Ratios to each dataset's best error, and times, are geometric means"
            + (", the ratios with 95% bootstrap intervals." if has_interval else ".")
        )
    notes += on_counting(league)
    notes += text.left_out(len(shown), len(ranked), "regressors", "ranking.csv")
    title = f"Mean rank by {quantities.with_direction(view, metric)}"
    title += f" over {counted(league.datasets, 'dataset')}"
    table = Table.of(title, columns, notes, quantities.terms(view, [metric]))
    return replace(table, key=f"ranks-{metric}")


def _ratio(league: League, row: Relative | None) -> Entry:
    if row is None:
        return NOTHING
    if forfeited := league.forfeited[row.regressor]:
        return Entry("", math.nan, f"failed on {forfeited}")
    ends = row.low, row.high
    return Entry(text.number(row.ratio), row.ratio, text.interval(*ends), ends=ends)


def _seconds(row: Relative | None) -> Entry:
    return Entry(text.duration(row.seconds), row.seconds) if row else NOTHING


def _p(p: float) -> Entry:
    return Entry(text.p_value(p), p)


def on_tests(league: League) -> str:
    """Friedman's result and how pairs are tested, or why they are not."""
    if not league.is_testable:
        return (
            f"The datasets are too few to tell any two regressors apart: to compare "
            f"{len(league.regressors):,} regressors takes {league.datasets_needed} datasets."
        )
    test = league.friedman
    p = "p < 1e-15" if test.p < 1e-15 else f"p = {text.number(test.p, 2)}"
    return f"Friedman's χ²({test.freedom}) = {test.statistic:.1f}, {p}. {_on_pairs(league)}"


def _on_pairs(league: League) -> str:
    scale = "the errors' log ratios" if league.by_log_ratios else "the scores' differences"
    return f"Pairs: Wilcoxon's signed-rank test on {scale}, with Holm's correction."


def pair_tests(view: View, metric: str) -> Table | None:
    """Each pair once. With two regressors, the ranking has their one p."""
    if len(view.ranking(metric)) < 3 or not (league := view.run.leagues[metric]).is_testable:
        return None
    shown = league.regressors[:MOST_DRAWN]

    def entry(first: str, second: str) -> Entry:
        test = league.pair_tests.get((first, second))
        return replace(_p(test.p), strong=not test.differs) if test else Entry("", math.nan)

    columns = [(first, [entry(first, second) for second in shown[1:]]) for first in shown[:-1]]
    notes = [_on_pairs(league), "Bold: not shown to differ, at 5% for all the pairs together."]
    if len(shown) < len(league.regressors):
        notes.append(f"Only the best {len(shown)} are shown.")
    title = f"p for each pair of regressors, by {text.name(metric)}"
    table = Table.of(title, [labels(shown[1:]), *columns], notes, folded=True)
    return replace(table, key=f"pairs-{metric}")
