"""A run's findings, in a few plain sentences. The terminal ends with them; the page opens with them."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.analysis.columns import TIMES, as_loss
from bench.analysis.ranking import BEST, CANNOT_TELL, WORSE, paired_differences
from bench.analysis.relevance import MATTERS, TOO_FEW
from bench.messages import counted
from bench.report import growth, text
from bench.report.overview import MOST_DRAWN, Overview, Problem, Row, problem_title, rows, unswept
from bench.report.scores import rankings
from bench.report.text import listed, name
from bench.report.verdicts import SHAPES, Unit, Verdicts, verdicts

_SPELLED_OUT = 3
"""With more datasets than this, their winners share a sentence."""
_WINNERS, _UNITS, _DIRECTIONS, _SWEEPS = 6, 8, 5, 4


def findings(overview: Overview) -> list[str]:
    sentences = list(_completeness(overview))
    if not overview.statuses["ok"]:
        return sentences
    main = overview.main_metric
    if main is None:
        sentences += _unranked(overview)
    else:
        sentences += _winners(overview, main)
        sentences += _across_datasets(overview, main)
    recovery = overview.first_ranked("truth")
    if recovery and recovery != main and len(overview.regressors) > 1:
        sentences.append(_tally(overview, recovery))
    judged = [problem for problem in unswept(overview.problems(MOST_DRAWN)) if problem.decoys]
    for problem in judged[:_SPELLED_OUT]:
        if found := verdicts(problem):
            sentences += _columns(problem, found)
    return [*sentences, *_growth(overview)]


def _completeness(overview: Overview) -> Iterator[str]:
    info, statuses, total = overview.run.info, overview.statuses, len(overview.results)
    if not info["finished"]:
        planned = counted(info["cells"], "cell")
        yield f"This run is unfinished: {total:,} of {planned} ended. Its command resumes it."
    if others := [f"{count:,} {status}" for status, count in statuses.items() if status != "ok"]:
        lost = total - statuses["ok"]
        yield f"{lost:,} of {counted(total, 'cell')} gave no result ({', '.join(others)})."
    if not statuses["ok"]:
        yield "No cell ended ok, so there is nothing to compare."


def _winners(overview: Overview, metric: str) -> Iterator[str]:
    if overview.datasets.size > _SPELLED_OUT:
        if len(overview.regressors) > 1:
            yield _tally(overview, metric)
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
        sentences.insert(0, f"{others} failed more often, and {ranks} behind for that alone.")
    return " ".join(sentences)


def _tally(overview: Overview, metric: str) -> str:
    """Who leads where, and where that lead is real."""
    table = paired_differences(overview.headline, {metric: overview.metrics[metric]})
    by_problem = table.groupby("dataset", sort=False)
    leaders_failed = by_problem["failed"].transform("first")
    shown = (table["low"] > 0) | (table["verdict"] == BEST)
    table = table.assign(
        rivals=by_problem["rank"].transform("size") - 1,
        unproven=(~shown).groupby(table["dataset"]).transform("any"),
        forfeit=(~shown & (table["failed"] > leaders_failed))
        .groupby(table["dataset"])
        .transform("any"),
        tie=table.duplicated(["dataset", "rank"], keep=False),
    )
    leaders = rows(table[(table["verdict"] == BEST) & (table["rivals"] > 0)])
    if not leaders:
        return f"No dataset has two regressors to compare by {name(metric)}."
    wins: dict[str, list[str]] = {}
    for row in leaders:
        if not row.tie:
            wins.setdefault(row.regressor, []).append(_title(row))
    ranked = sorted(wins.items(), key=lambda item: -len(item[1]))
    parts = [
        f"{name(regressor)}{' is best' * (i == 0)} on {listed(places, 3)}"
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
        sentence += " No lead is shown to be real."
    if forfeits := [_title(row) for row in leaders if row.forfeit]:
        sentence += f" On {listed(forfeits, 3)}, some rank behind only for their failures."
    return sentence


def _title(row: Row) -> str:
    return problem_title(row.dataset, row.point)


def _across_datasets(overview: Overview, metric: str) -> Iterator[str]:
    if not (ranked := dict(rankings(overview)).get(metric)):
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


def _unranked(overview: Overview) -> Iterator[str]:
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


def _columns(problem: Problem, found: Verdicts) -> Iterator[str]:
    start = f"on {problem.title}, " * (problem.overview.datasets.size > 1)
    matter = [unit for unit in found.units if unit.verdict == MATTERS]
    yield text.capitalized(start + _what_matters(found, matter))
    if not matter:
        return
    members = sorted((row for unit in matter for row in unit.members), key=lambda row: -row.effect)
    shapes: dict[str, list[str]] = {}
    for row in members[:_DIRECTIONS]:
        if (shape := found.directions.get(row.feature)) in SHAPES:
            shapes.setdefault(shape, []).append(name(row.feature))
    if trends := [f"{shape} with {listed(names)}" for shape, names in shapes.items()]:
        target = name(problem.about["target"])
        yield f"Its prediction of {target} {'; it '.join(trends)}. This does not show cause."
    if rest := [name(r.feature) for unit in found.units[len(matter) :] for r in unit.members]:
        yield f"Cannot be told from a decoy: {listed(rest, 6)}."


def _what_matters(found: Verdicts, matter: list[Unit]) -> str:
    model, first = name(found.regressor), found.units[0].members[0]
    if first.note:
        return f"no column can be said to matter, even to {model}: {first.note}."
    if first.verdict == TOO_FEW:
        return "it takes more repeats or decoys to tell which columns matter."
    if not matter:
        return f"no column can be told from a decoy in {model}'s predictions."
    each = [_unit(unit) for unit in matter]
    each[_UNITS:] = [f"and {len(each) - _UNITS:,} more"] * (len(each) > _UNITS)
    return f"the columns that matter to {model}, by effect: {'; '.join(each)}."


def _unit(unit: Unit) -> str:
    names = listed([name(row.feature) for row in unit.members], _UNITS)
    together = " as a group, since they move together" * (len(unit.members) > 1)
    return f"{names} ({text.number(unit.effect, 2)}{together})"


def _growth(overview: Overview) -> Iterator[str]:
    for sweep in growth.sweeps(overview, _SWEEPS, MOST_DRAWN)[0]:
        laws = [law for law in sweep.laws if law.quantity == TIMES[0] and not math.isnan(law.low)]
        laws.sort(key=lambda law: law.exponent)
        ends = [
            f"{growth.exponent(law)} for {name(law.regressor)}"
            + (f" where {growth.regime(law)}" if law.regime else "")
            for law in laws[:1] + laws[1:][-1:]
        ]
        if ends:
            powers = f"powers from {ends[0]} to {ends[1]}" if ends[1:] else f"the power {ends[0]}"
            lawless = sweep.total - len({law.regressor for law in laws})
            rest = f"; no law is shown for {counted(lawless, 'other')}" * bool(lawless)
            yield f"On {sweep.place}, fit time grows as {sweep.letter} to {powers}{rest}."


def next_command(overview: Overview) -> list[str]:
    """The words of the `predict` command, for a run on tables that has a winner."""
    run = overview.run
    labels = [label for label, about in run.info["datasets"].items() if about["kind"] == "table"]
    if len(labels) < len(run.info["datasets"]) or not (
        run.deciding_metric and overview.statuses["ok"]
    ):
        return []
    words = ["python", "-m", "bench", "predict", shlex.quote(nearby(run.folder)), "NEW_TABLE"]
    return words + ["--dataset", "LABEL"] * (len(labels) > 1)


def nearby(path: Path) -> str:
    """Relative to the working folder, if it lies within."""
    here = Path.cwd()
    if not path.is_relative_to(here):
        return str(path)
    relative = str(path.relative_to(here))
    return f"./{relative}" if relative.startswith("-") else relative
