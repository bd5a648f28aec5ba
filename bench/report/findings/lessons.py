"""What a run teaches beyond who wins: overfitting, and protocols that mislead."""

from collections.abc import Iterator, Sequence

from bench.report import quantities
from bench.report.text import name, names
from bench.report.view import Problem, View
from bench.report.view.records import Standing

_FACTOR = 1.5
"""An error is remarked on when it is this many times another, or as many times less."""
_SHARE = 0.1
"""Any other score is remarked on when it differs by this share."""
_DATASETS = 3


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


def over_and_underfitting(view: View) -> list[str]:
    """Where the suite asks for an error on the training rows, and names a test error after it."""
    errors = [m for m in view.info.suite.metrics or () if m in view.scored_metrics]
    errors = [m for m in errors if view.metrics[m]["best"] == "low"]
    training = [m for m in errors if "train_mean" in view.metrics[m]["needs"]]
    testing = [m for m in errors if {"y", "mean"} <= set(view.metrics[m]["needs"])]
    if not (training and testing):
        return []
    return [
        (f"On {problem.title}, " if len(view.compared) > 1 else "") + sentence
        for problem in view.compared[:_DATASETS]
        for sentence in _misfits(problem, training[0], testing[0])
    ]


def _misfits(problem: Problem, training: str, testing: str) -> Iterator[str]:
    both = [
        (train, test)
        for test in problem.standings(testing)
        if test.count and (train := problem.standing(training, test.regressor))
    ]
    if not both:
        return
    (best_train, best_test), *others = both
    poor = [(train, test) for train, test in others if _is_far_above(test, best_test)]
    close = [pair for pair in poor if pair[0].mean < best_train.mean]
    loose = [pair for pair in poor if _is_far_above(pair[0], best_train)]
    if close or loose:
        yield (
            f"{name(best_test.regressor)} strikes the best balance between fitting too closely "
            f"and too loosely ({name(training)} "
            f"{quantities.mean(best_train)}, {name(testing)} {quantities.mean(best_test)})."
        )
    for own, lesson in (
        (close, "overfits: it follows the training rows more closely, yet predicts new ones worse"),
        (loose, "underfits: it misses even the training rows"),
    ):
        if own:
            train, test = own[-1]
            yield (
                f"{name(test.regressor)} {lesson} ({name(training)} {quantities.mean(train)}, "
                f"{name(testing)} {quantities.mean(test)})."
            )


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
