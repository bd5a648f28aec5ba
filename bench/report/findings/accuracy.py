"""Who is best, who is as good and who is worse, on each dataset."""

from collections import Counter
from collections.abc import Sequence

from bench.analysis.verdicts import AS_GOOD, BEST, CANNOT_TELL, WORSE
from bench.report import quantities, text
from bench.report.text import name, names
from bench.report.view import Problem, View
from bench.report.view.records import Standing

_SPELLED_OUT = 3
"""With more datasets than this, they share their sentences."""


def verdicts(view: View, metric: str) -> list[str]:
    contested = [problem for problem in view.compared if len(problem.standings(metric)) > 1]
    if all(problem.repeats == 1 for problem in contested):
        return []
    if len(contested) > _SPELLED_OUT:
        return _tally(contested, metric)
    return [_on_one(problem, metric) for problem in contested]


def _on_one(problem: Problem, metric: str) -> str:
    leader, *rivals = problem.standings(metric)
    forfeits = [row for row in rivals if row.failed > leader.failed]
    judged = [row for row in rivals if row.failed <= leader.failed]
    parts = [f"{_scores([leader])} is best"]
    for verdict, one, several in (
        (AS_GOOD, "is as good", "are as good"),
        (CANNOT_TELL, "cannot be told from it", "cannot be told from it"),
        (WORSE, "is worse", "are worse"),
    ):
        if own := [row for row in judged if row.verdict == verdict]:
            parts.append(f"{_scores(own)} {one if len(own) == 1 else several}")
    if forfeits:
        parts.append(f"{names(row.regressor for row in forfeits)} failed more often")
    return f"On {problem.title}, {'; '.join(parts)}."


def _scores(rows: Sequence[Standing]) -> str:
    return text.listed((f"{name(row.regressor)} ({quantities.mean(row)})" for row in rows), 3)


def _tally(problems: Sequence[Problem], metric: str) -> list[str]:
    rows = [row for problem in problems for row in problem.standings(metric)]
    entered = Counter(row.regressor for row in rows)
    sentences = []
    for counted_verdicts, start in (
        ({BEST, AS_GOOD}, "Best, or as good"),
        ({WORSE}, "Worse than the best"),
    ):
        counts = Counter(row.regressor for row in rows if row.verdict in counted_verdicts)
        each = [f"{name(r)} on {count} of {entered[r]}" for r, count in counts.most_common()]
        if each:
            each[0] += " datasets"
            sentences.append(f"{start}: {text.listed(each, 5)}.")
    return sentences
