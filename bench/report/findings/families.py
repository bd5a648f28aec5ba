"""Which family of regressors wins where, and at which point of an axis that changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from bench.analysis.standings import MUCH_CHEAPER
from bench.analysis.verdicts import WORSE
from bench.report import quantities, text
from bench.report.text import name, names
from bench.report.view import Problem, Trend, View
from bench.report.view.records import Standing

_STRETCHES = 4
"""A winner that changes more often than this along an axis follows no rule worth a sentence."""


@dataclass(frozen=True)
class Contest:
    problem: Problem
    champions: dict[str, Standing]
    """Each family's best, the best first."""
    winner: str | None
    """The family that has the best regressor, if all of every other family are worse."""

    @property
    def scores(self) -> str:
        first, *others = map(quantities.mean, self.champions.values())
        return f"{first} against {text.listed(others)}"


def contest(view: View, problem: Problem, metric: str | None) -> Contest | None:
    """None unless two families have a score."""
    standings = problem.standings(metric)
    members = [row for row in standings if row.regressor in view.families and row.count]
    champions = _first_of_each_family(view, members)
    if len(champions) < 2:
        return None
    leader = standings[0]
    family = view.families.get(leader.regressor)
    others = [row for row in members if view.families[row.regressor] != family]
    # A family that ranks behind only for its failures has not been shown to score worse.
    fairly = all(row.failed <= leader.failed for row in champions.values())
    wins = family and fairly and all(row.verdict == WORSE for row in others)
    return Contest(problem, champions, family if wins else None)


def _by_winner(view: View, metric: str | None) -> dict[str | None, list[Contest]]:
    """The family with the most wins first, and the undecided last."""
    found: dict[str | None, list[Contest]] = {}
    for problem in view.compared:
        if one := contest(view, problem, metric):
            found.setdefault(one.winner, []).append(one)
    return dict(sorted(found.items(), key=lambda item: (item[0] is None, -len(item[1]))))


def rule_of_thumb(view: View) -> list[str]:
    """The family that wins most often, and what the datasets where it does not have in common."""
    by_winner = _by_winner(view, view.leading_metric)
    favourite = next(iter(by_winner), None)
    if favourite is None or len(view.compared) < 2 or view.is_all_swept:
        return []
    won = [one.problem for one in by_winner.pop(favourite)]
    others = [one.problem for own in by_winner.values() for one in own]
    lost = [one.problem for winner, own in by_winner.items() if winner for one in own]
    exceptions = []
    if any(p.about.is_linear for p in others) and not any(p.about.is_linear for p in won):
        exceptions.append("the truth is linear")
        lost = [problem for problem in lost if not problem.about.is_linear]
    fewest = min(map(_rows, won))
    # Only a series that differs in nothing else shows that the rows are the cause.
    steps = [s.problem for t in view.trends if t.axis == "n" for s in t.steps if _reaches(t, won)]
    if short := [_rows(p) for p in steps if p in others and _rows(p) < fewest]:
        exceptions.append(f"there are under about {text.about((max(short) * fewest) ** 0.5)} rows")
        lost = [problem for problem in lost if _rows(problem) >= fewest]
    if len(lost) >= len(won):
        return []
    if lost:
        exceptions.append(f"the data is like {text.places(problem.title for problem in lost)}")
    aim = "To find the features, use" if view.leading_metric == view.recovery_metric else "Use"
    unless = f", unless {' or '.join(exceptions)}" if exceptions else ""
    return [f"{aim} {text.with_article(favourite)}{unless}."]


def _rows(problem: Problem) -> float:
    return float(problem.cells["n"].max())


def _reaches(trend: Trend, won: Sequence[Problem]) -> bool:
    return trend.steps[-1].problem in won


def verdict(view: View) -> list[str]:
    """The contests by the leading metric, without numbers."""
    metric = view.leading_metric
    is_recovery = metric == view.recovery_metric
    wins = "finds the features that matter better" if is_recovery else "is more accurate"
    parts: list[str] = []
    for winner, own in _by_winner(view, metric).items():
        places = text.places(one.problem.title for one in own)
        if winner and parts:
            parts.append(f"{name(winner)} on {places}")
        elif winner:
            parts.append(f"{name(winner)} {wins} than {_losers(own)} on {places}")
        elif parts:
            start = "In that, no" if is_recovery else "No"
            undecided = f"{start} family is shown to be ahead on {places}{_the_quicker(view, own)}."
            return [f"{'; '.join(parts)}.", undecided]
    return [f"{'; '.join(parts)}."] if parts else []


def quickest_members(view: View, problem: Problem) -> dict[str, Standing]:
    """Each family's least fit time, the quickest first."""
    return _first_of_each_family(view, problem.quickest_first())


def _first_of_each_family(view: View, rows: Sequence[Standing]) -> dict[str, Standing]:
    found: dict[str, Standing] = {}
    for row in rows:
        if family := view.families.get(row.regressor):
            found.setdefault(family, row)
    return found


def _the_quicker(view: View, undecided: Sequence[Contest]) -> str:
    """A clause, if one family is much the quickest on each of them."""
    quickest = set()
    for one in undecided:
        times = list(quickest_members(view, one.problem).items())
        if len(times) < 2 or times[1][1].mean < MUCH_CHEAPER * times[0][1].mean:
            return ""
        quickest.add(times[0][0])
    return f", but {name(quickest.pop())} is much quicker to fit" if len(quickest) == 1 else ""


def contests(view: View, metric: str) -> list[str]:
    """With the scores of each family's best."""
    sentences = []
    for winner, own in _by_winner(view, metric).items():
        if winner:
            places = text.listed((f"{one.problem.title} ({one.scores})" for one in own), 4)
            sentences.append(f"{name(winner)} beats {_losers(own)} on {places}.")
        else:
            places = text.listed((f"{one.problem.title} ({_each(one)})" for one in own), 2)
            sentences.append(f"No family is shown to be ahead on {places}.")
    return sentences


def _losers(won: Sequence[Contest]) -> str:
    return names(dict.fromkeys(f for one in won for f in one.champions if f != one.winner))


def _each(one: Contest) -> str:
    return ", ".join(f"{name(f)} {quantities.mean(row)}" for f, row in one.champions.items())


def changes_of_winner(view: View, metric: str) -> list[str]:
    sentences = (_change_of_winner(view, trend, metric) for trend in view.trends)
    return list(filter(None, sentences))


def _change_of_winner(view: View, trend: Trend, metric: str | None) -> str:
    """Empty unless the winner changes along the axis. Without families, regressors contend."""
    winners = [(step.x, _winner(view, step.problem, metric)) for step in trend.steps]
    stretches = []
    for winner, own in groupby(winners, lambda pair: pair[1]):
        places = [f"{x:,g}" for x, _ in own]
        ends = " to ".join(dict.fromkeys([places[0], places[-1]]))
        stretches.append((winner, f"at {name(trend.axis)} = {ends}"))
    won = [(name(winner), where) for winner, where in stretches if winner]
    if len(stretches) == 2 and len(won) == 1:
        return f"On {trend.title}, {won[0][0]} is shown to win only {won[0][1]}."
    if len(dict(won)) < 2 or len(stretches) > _STRETCHES:
        return ""
    parts = (f"{name(winner or 'undecided')} {where}" for winner, where in stretches)
    return f"On {trend.title}, the winner changes with {name(trend.axis)}: {'; '.join(parts)}."


def _winner(view: View, problem: Problem, metric: str | None) -> str | None:
    if len(set(view.families.values())) > 1:
        one = contest(view, problem, metric)
        return one.winner if one else None
    standings = problem.standings(metric)
    beaten = [row.verdict == WORSE for row in standings[1:]]
    return standings[0].regressor if beaten and all(beaten) else None
