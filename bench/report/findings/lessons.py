"""What a run teaches beyond who wins: overfitting, and protocols that mislead."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.report import quantities
from bench.report.text import name, names
from bench.report.view import Problem, View
from bench.report.view.records import Standing

_FACTOR = 1.5
"""An error is remarked on when it is this many times another, or as many times less."""
_SHARE = 0.1
"""Any other score is remarked on when it differs by this share."""
_DATASETS = 3
BALANCED, OVERFITS, UNDERFITS = "best balance", "overfits", "underfits"
_LESSONS = {
    BALANCED: "strikes the best balance between fitting too closely and too loosely",
    OVERFITS: "overfits: it follows the training rows more closely, yet predicts new ones worse",
    UNDERFITS: "underfits: it misses even the training rows",
}


def extremes(view: View) -> list[str]:
    """Who has the best value of the first metrics, where none is ranked."""
    sentences = []
    on_new_rows = [m for m in view.scored_metrics if "y_train" not in view.metrics[m]["needs"]]
    for problem in view.compared[:_DATASETS]:
        for metric in (on_new_rows or view.scored_metrics)[:2]:
            rows = [row for row in problem.standings(metric) if row.count]
            if len(rows) > 1:
                sentences.append(
                    f"On {problem.title}, {name(rows[0].regressor)} has the best "
                    f"{name(metric)}: {quantities.mean(rows[0])}."
                )
    return sentences or ["No ranked metric has a value, so the run names no winner."]


@dataclass(frozen=True)
class Fit:
    """How closely a regressor follows its training rows, and the two errors that show it."""

    kind: str
    train: Standing
    test: Standing

    @property
    def errors(self) -> str:
        return ", ".join(f"{name(r.metric)} {quantities.mean(r)}" for r in (self.train, self.test))


def fits(view: View, problem: Problem) -> list[Fit]:
    """The best regressor, and those that overfit or underfit beside it; nobody if none does.

    It takes a suite that asks for an error on the training rows, and for one on test rows.
    """
    errors = [m for m in view.info.suite.metrics or () if m in view.scored_metrics]
    needs = {m: set(view.metrics[m]["needs"]) for m in errors if view.metrics[m]["best"] == "low"}
    training = next((m for m in needs if "train_mean" in needs[m]), None)
    testing = next((m for m in needs if {"y", "mean"} <= needs[m]), None)
    both = [
        (train, test)
        for test in problem.standings(testing)
        if test.count and (train := problem.standing(training, test.regressor))
    ]
    if not both:
        return []
    best = Fit(BALANCED, *both[0])
    poor = [(train, test) for train, test in both[1:] if _is_far_above(test, best.test)]
    misfits = [Fit(OVERFITS, train, test) for train, test in poor if train.mean < best.train.mean]
    misfits += [Fit(UNDERFITS, *pair) for pair in poor if _is_far_above(pair[0], best.train)]
    return [best, *misfits] if misfits else []


def over_and_underfitting(view: View) -> list[str]:
    """Of each kind of fit, the one that predicts worst."""
    return [
        (f"On {problem.title}, " if len(view.compared) > 1 else "")
        + f"{name(fit.test.regressor)} {_LESSONS[fit.kind]} ({fit.errors})."
        for problem in view.compared[:_DATASETS]
        for fit in {each.kind: each for each in fits(view, problem)}.values()
    ]


def _is_far_above(one: Standing, other: Standing) -> bool:
    """By `_FACTOR`, and beyond their intervals where they have any."""
    return one.mean > _FACTOR * other.mean > 0 and not one.low <= other.high


def misleading_protocols(view: View) -> list[str]:
    """Each dataset that names a `reference`, against it."""
    by_label = {problem.dataset: problem for problem in view.problems}
    misleading: dict[str, list[str]] = {}
    sentences = []
    for problem in view.problems:
        reference = by_label.get(problem.block.reference or "")
        if reference is None:
            continue
        if changes := list(_changes(view, problem, reference)):
            misleading.setdefault(reference.dataset, []).append(problem.dataset)
            sentences.append(f"Under {problem.title}, {'; '.join(changes[:4])}.")
        else:
            sentences.append(f"{problem.title} gives much the same scores as {reference.title}.")
    return [*(_misleads(right, wrong) for right, wrong in misleading.items()), *sentences]


def _misleads(right: str, wrong: Sequence[str]) -> str:
    verb = "misleads" if len(wrong) == 1 else "mislead"
    return f"{names(wrong)} {verb}: the scores are not those of {name(right)}, the right way."


def _changes(view: View, problem: Problem, reference: Problem) -> Iterator[str]:
    for metric in view.scored_metrics:
        for right in reference.standings(metric):
            own = problem.standing(metric, right.regressor)
            if own and right.count and _differs(view, own, right):
                yield (
                    f"{name(own.regressor)} has {name(metric)} {quantities.mean(own)} "
                    f"instead of {quantities.mean(right)}"
                )


def _differs(view: View, one: Standing, other: Standing) -> bool:
    low, high = sorted((one, other), key=lambda row: row.mean)
    if view.metrics[one.metric]["best"] == "low" and low.mean > 0:
        return _is_far_above(high, low)
    return high.mean - low.mean > _SHARE * abs(high.mean) and not high.low <= low.high
