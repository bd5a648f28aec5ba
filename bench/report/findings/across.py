"""Who leads across the datasets, and how the others fare against the baseline."""

from bench.analysis.verdicts import BEST
from bench.report import text
from bench.report.text import name, names
from bench.report.view import View

_NAMED = 4


def leader(view: View, metric: str | None) -> list[str]:
    if metric is None or not (ranked := view.ranking(metric)):
        return []
    league, (first, *rivals) = view.run.leagues[metric], ranked
    level = [row.regressor for row in ranked if row.mean_rank == first.mean_rank]
    start = (
        f"Across {league.datasets:,} distinct datasets, {names(level)} "
        f"{'has' if len(level) == 1 else 'share'} the best mean rank by {name(metric)} "
        f"({first.mean_rank:.2f})"
    )
    if first.verdict != BEST:
        needed = f"{league.datasets_needed} to show a lead among {len(ranked):,} regressors"
        return [f"{start}; but it takes {needed}."]
    if tied := [row.regressor for row in rivals if row.tied_with_best]:
        return [f"{start}, but is not shown to be ahead of {names(tied)}."]
    return [f"{start}, and is clearly ahead of the rest."]


def against_baseline(view: View, metric: str) -> list[str]:
    baseline, ranked = view.info.suite.baseline, view.ranking(metric)
    others = [row for row in ranked if row.regressor != baseline]
    if baseline is None or len(others) == len(ranked):
        return []
    tallies = (f"{name(row.regressor)} {row.wins}/{row.ties}/{row.losses}" for row in others)
    return [f"Wins, ties and losses against {name(baseline)}: {text.listed(tallies, _NAMED)}."]
