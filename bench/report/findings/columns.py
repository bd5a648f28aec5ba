"""Which columns matter to the most accurate regressor, and in which direction."""

from collections.abc import Iterator, Sequence

from bench.analysis.intervals import ALPHA
from bench.analysis.relevance import GROUP_MATTERS, LIKE_A_DECOY, MATTERS
from bench.report import text
from bench.report.blocks import Sentences
from bench.report.findings.advice import has_no_signal
from bench.report.text import name, names
from bench.report.view import Problem, View, features
from bench.report.view.records import FeatureSummary

EFFECT = (
    "A column's effect is its share of all the change in the predictions when each column in turn "
    "is swapped for another row's value."
)
DECOY = (
    "A decoy is a column's value in another row, for which a straight line through the other "
    "columns expects much the same. A column matters when it predicts held-out rows clearly better "
    "than its decoys do."
)
_DATASETS, _NAMED, _DIRECTIONS, _GROUPS = 3, 8, 5, 3


def columns_that_matter(view: View) -> Sentences:
    sentences = []
    for problem in [problem for problem in view.compared if problem.is_judged][:_DATASETS]:
        own = list(_on_one(problem))
        if own and view.dataset_count > 1:
            own[0] = f"On {problem.title}, {own[0][0].lower()}{own[0][1:]}"
        sentences += own
    return Sentences("The columns that matter", sentences, [EFFECT, DECOY])


def _on_one(problem: Problem) -> Iterator[str]:
    regressor, judged = problem.best, features.judged_columns(problem)
    if not judged:
        return
    if design := problem.about.design:
        yield (
            f"This is a designed experiment with {design.points} points, so its factors are judged "
            "by F tests of a response surface, which take each row for an independent run."
        )
    elif has_no_signal(problem):
        yield "No column can be said to matter, since nothing is shown to predict the target."
        return
    if judged[0].verdict == LIKE_A_DECOY:
        yield "No column is shown to matter."
        return

    # Of a band's many columns, a few pass alone by chance.
    matter = [row for row in judged if row.verdict == MATTERS and row.group not in problem.bands]
    if matter and not any(row.effect for row in matter):
        yield f"{names(row.feature for row in matter)} matter, though {name(regressor)} uses none."
    elif matter:
        each = (f"{name(row.feature)} ({text.percent(row.effect)})" for row in matter)
        yield (
            f"Strongest first, with their shares of the effect on the predictions of "
            f"{name(regressor)}: {text.listed(each, _NAMED)}."
        )
    useful = [r for r in judged if r.verdict != LIKE_A_DECOY and r.group not in problem.bands]
    yield from _directions(problem, sorted(useful, key=lambda row: -row.effect)[:_DIRECTIONS])
    yield from _groups(problem, judged)
    if rest := [row.feature for row in judged if row.verdict == LIKE_A_DECOY]:
        yield f"Not shown to matter: {names(rest, 6)}."
    if matter and len(judged) * ALPHA >= 1:
        yield f"Of so many columns, up to {ALPHA:.0%} of the irrelevant ones may pass by chance."


def _groups(problem: Problem, judged: Sequence[FeatureSummary]) -> Iterator[str]:
    groups = dict.fromkeys(row.group for row in judged if row.verdict == GROUP_MATTERS)
    for group in list(groups)[:_GROUPS]:
        members = [row for row in judged if row.group == group]
        own = [row.feature for row in members if row.verdict == MATTERS]
        others = [row.feature for row in members if row.verdict == GROUP_MATTERS]
        if band := problem.bands.get(group):
            yield (
                f"{len(members):,} columns move together and matter as a group. "
                f"{text.percent(band.share)} of their effect lies in the band from "
                f"{name(band.first)} to {name(band.last)}, with its peak at {name(band.peak)}."
            )
        elif own:
            yield (
                f"Not shown to matter alone: {names(others, 4)}, in a group with {names(own, 3)}."
            )
        else:
            yield (
                f"{len(members):,} columns move together and matter as a group, though none is "
                f"shown to matter alone. Strongest first: {names(others, 5)}."
            )


def _directions(problem: Problem, matter: Sequence[FeatureSummary]) -> Iterator[str]:
    shapes: dict[str, list[str]] = {}
    for row in matter:
        if words := features.direction(problem, row.feature):
            is_category = isinstance(features.responses(problem, row.feature)[0].x[0], str)
            phrase = f"{text.clip(words, 120)} {'in' if is_category else 'with'}"
            shapes.setdefault(phrase, []).append(row.feature)
    trends = [f"{phrase} {names(own)}" for phrase, own in shapes.items()]
    for row in matter:
        if words := features.where_missing(problem, row.feature):
            trends.append(f"{words} where {name(row.feature)} is missing")
    if trends:
        target = name(problem.about.target)
        yield f"The predicted {target} {'; it '.join(trends)}. This does not show cause."
