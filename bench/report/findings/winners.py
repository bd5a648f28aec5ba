"""Who is best, and whether the lead is real."""

import math
from collections.abc import Iterator

import numpy as np

from bench.analysis.buckets import Buckets
from bench.analysis.columns import as_loss, numbers
from bench.analysis.ranking import BEST, CANNOT_TELL, WORSE, paired_differences
from bench.support.messages import counted
from bench.report import text
from bench.report.overview import Overview, Problem, Row, problem_title, rows
from bench.report.text import listed, name

_SPELLED_OUT = 3
"""With more datasets than this, their winners share a sentence."""
_WINNERS = 6


def winners(overview: Overview, metric: str) -> Iterator[str]:
    if overview.datasets.size > _SPELLED_OUT:
        if len(overview.regressors) > 1:
            yield tally(overview, metric)
        return
    for problem in overview.problems(_SPELLED_OUT):
        if standings := problem.standings(metric):
            yield _winner(problem, standings)


def _winner(problem: Problem, standings: list[Row]) -> str:
    leader, *rivals = standings
    metric = leader.metric
    own = problem.means.get((metric, ""), {}).get(leader.regressor)
    score = f"{name(metric)} {text.estimate(own.mean, own.high) if own else text.EMPTY}"
    start = f"On {problem.title}, "
    if all(math.isnan(rival.mean) for rival in rivals):
        return f"{start}only {name(leader.regressor)} has a score: {score}."
    if tied := [name(row.regressor) for row in rivals if row.rank == leader.rank]:
        return f"{start}{listed([name(leader.regressor), *tied])} tie for the best {score}."
    verb = "predicts best" if metric == problem.overview.run.deciding_metric else "does best"
    return f"{start}{name(leader.regressor)} {verb}, with {score}. {_lead(leader, rivals)}"


def _lead(leader: Row, rivals: list[Row]) -> str:
    """Rivals that rank behind for their failures have not been shown to predict worse."""
    forfeited = [row for row in rivals if row.failed > leader.failed and not row.low > 0]
    close = [row for row in rivals if row.verdict == CANNOT_TELL]
    beaten = [row for row in rivals if row.verdict == WORSE and row.low > 0]
    sentences = []
    if close and all(row.count < 2 for row in close):
        sentences.append("A single repeat cannot show whether that lead is real.")
    elif close:
        others = listed([name(row.regressor) for row in close])
        sentences.append(f"The lead may be chance: it cannot be told from {others}.")
    elif beaten and leader.lead_is_real:
        gap = text.estimate(beaten[0].difference, beaten[0].high)
        over = " over the others" * bool(forfeited)
        sentences.append(f"The lead{over} is real: {name(beaten[0].regressor)} is worse by {gap}.")
    elif beaten:
        sentences.append("The lead may be chance.")
    if forfeited:
        others = listed([name(row.regressor) for row in forfeited])
        ranks = "ranks" if len(forfeited) == 1 else "rank"
        sentences.insert(
            0, f"{others} failed more often, and so {ranks} behind whatever the scores."
        )
    return " ".join(sentences)


def _leaders(overview: Overview, metric: str) -> list[Row]:
    """Each contested dataset's first row of `paired_differences`, and what backs its lead."""
    table = paired_differences(overview.headline, {metric: overview.metrics[metric]})
    datasets = Buckets.by(table["dataset"])
    place, failed = numbers(table, "rank"), numbers(table, "failed")
    leader = datasets.first[datasets.codes]
    rival = np.arange(len(table)) != leader
    unbeaten = rival & ~(numbers(table, "low") > 0)
    leaders = table.iloc[datasets.first].assign(
        unproven=datasets.count(unbeaten) > 0,
        forfeit=datasets.count(unbeaten & (failed > failed[leader])) > 0,
        tie=datasets.count(rival & (place == place[leader])) > 0,
    )
    return rows(leaders[datasets.count(rival) > 0])


def tally(overview: Overview, metric: str) -> str:
    """Who leads where, and where that lead is real."""
    leaders = _leaders(overview, metric)
    if not leaders:
        return f"No dataset has two regressors to compare by {name(metric)}."
    wins: dict[str, list[str]] = {}
    for row in leaders:
        if not row.tie:
            wins.setdefault(row.regressor, []).append(_title(row))
    ranked = sorted(wins.items(), key=lambda item: -len(item[1]))
    parts = [
        f"{name(regressor)}{' leads' * (i == 0)} on {listed(places, 3)}"
        for i, (regressor, places) in enumerate(ranked[:_WINNERS])
    ]
    if rest := sum(len(places) for _, places in ranked[_WINNERS:]):
        parts.append(f"others on {counted(rest, 'dataset')}")
    if ties := [_title(row) for row in leaders if row.tie]:
        parts.append(f"the best tie on {listed(ties, 3)}")
    sentence = f"By {name(metric)}, {'; '.join(parts)}."
    real = [_title(row) for row in leaders if not row.unproven]
    if len(real) == len(leaders):
        sentence += " Every lead is real." if len(real) > 1 else " The lead is real."
    elif real:
        sentence += f" The lead is real only on {listed(real, 3)}."
    elif wins:
        counts = {row.count for row in leaders}
        repeats = "up to " * (len(counts) > 1) + counted(max(counts), "repeat")
        sentence += f" No lead is shown to be real in {repeats}."
    if forfeits := [_title(row) for row in leaders if row.forfeit]:
        sentence += f" On {listed(forfeits, 3)}, some rank behind only for their failures."
    return sentence


def _title(row: Row) -> str:
    return problem_title(row.dataset, row.point)


def across_datasets(overview: Overview, metric: str) -> Iterator[str]:
    if not (ranked := overview.ranking(metric)):
        return
    leader, *rivals = ranked
    first = [name(row.regressor) for row in ranked if row.mean_rank == leader.mean_rank]
    has = "has" if len(first) == 1 else "share"
    start = (
        f"Across {max(row.datasets for row in ranked):,} distinct datasets, {listed(first)} {has} "
        f"the best mean rank by {name(metric)} ({leader.mean_rank:.2f})"
    )
    tied = [name(row.regressor) for row in rivals if row.tied_with_best]
    if leader.verdict != BEST:
        yield f"{start}, but they are too few to name an overall winner."
    elif tied:
        yield f"{start}; the ranks cannot tell {name(leader.regressor)} from {listed(tied)}."
    else:
        yield f"{start}, and is clearly ahead of the rest."


def unranked(overview: Overview) -> Iterator[str]:
    for problem in overview.problems(_SPELLED_OUT):
        parts = []
        for metric, about in overview.metrics.items():
            means = list(problem.means.get((metric, ""), {}).values())
            if len(means) > 1 and len(problem.entered) == len(problem.regressors):
                best = means[
                    int(as_loss(np.array([m.mean for m in means]), about["best"]).argmin())
                ]
                end = {"low": "lowest", "high": "highest"}.get(about["best"])
                end = end or f"nearest to {about['best']:g}"
                score = text.estimate(best.mean, best.high)
                parts.append(f"{name(metric)} is {end} for {name(best.regressor)} ({score})")
        if parts:
            yield f"On {problem.title}, {'; '.join(parts[:4])}."
    yield "No ranked metric has a value, so the run names no winner."
