"""Tables of the columns' verdicts, of relevance and of weights."""

import math
from collections.abc import Iterator, Sequence

from bench.analysis.relevance import GROUP_MATTERS, LIKE_A_DECOY
from bench.analysis.responses import NO_SHAPE
from bench.protocol.details import Weights
from bench.report import text
from bench.report.blocks import Column, Entry, Table
from bench.report.findings.columns import DECOY, EFFECT
from bench.report.tables.scores import NOTHING
from bench.report.view import Problem, features
from bench.report.view.records import FeatureSummary

NATIVE = "Native relevance is what a model says of itself, such as a weight or 1 / lengthscale."
_MOST_COLUMNS = 60
_INTERCEPT = "(intercept)"


def verdicts(problem: Problem) -> Table | None:
    regressor, judged = problem.best, features.judged_columns(problem)
    if not judged:
        return None
    shown = judged[:_MOST_COLUMNS]
    top = max(row.effect for row in shown) or 1.0
    words = ("not shown" if row.verdict == LIKE_A_DECOY else row.verdict for row in shown)
    columns: list[Column] = [
        ("column", [Entry(row.feature) for row in shown]),
        ("effect", [_effect(row, top) for row in shown]),
        ("verdict", [Entry(each) for each in words]),
    ]
    if not math.isnan(shown[0].p):
        columns.insert(2, ("p", [Entry(text.p_value(row.p), row.p) for row in shown]))
    terms = [EFFECT] if problem.about.design else [EFFECT, DECOY]
    shapes = ["" if row.verdict == LIKE_A_DECOY else _shape(problem, row.feature) for row in shown]
    if any(shapes):
        columns.append(("the prediction", [Entry(each) for each in shapes]))
    if not math.isnan(shown[0].stability):
        columns.append(("kept", [Entry(text.percent(r.stability), r.stability) for r in shown]))
        terms.append("Kept: the share of repeats in which the model used the column at all.")
    if groups := list(dict.fromkeys(row.group for row in shown if row.group)):
        numbers = [str(groups.index(row.group) + 1) if row.group else "" for row in shown]
        columns.append(("group", [Entry(number) for number in numbers]))
        terms.append(
            "The columns of a group move together, so one can stand in for another. "
            f'"{GROUP_MATTERS}" is said of a column that only belongs to a group that matters.'
        )
    notes = ["With 95% intervals."]
    notes += text.left_out(len(shown), len(judged), "columns", "features.csv")
    title = f"{problem.title}: the columns that {text.name(regressor)} uses"
    return Table.of(title, columns, notes, terms, folded=len(shown) > features.MOST_FEATURES)


def _shape(problem: Problem, feature: str) -> str:
    if missing := features.where_missing(problem, feature):
        missing += " where it is missing"
    words = "; ".join(filter(None, [features.direction(problem, feature), missing]))
    return words or (NO_SHAPE if features.responses(problem, feature) else "")


def _effect(row: FeatureSummary, top: float) -> Entry:
    ends = row.low, row.high
    interval = text.interval(*ends, text.percent)
    return Entry(text.percent(row.effect), row.effect, interval, bar=row.effect / top, ends=ends)


def relevance(problem: Problem) -> Iterator[Table]:
    shown = features.relevance(problem)
    if shown is None:
        return
    start: list[Column] = [("feature", [Entry(label) for label in shown.labels])]
    if shown.truth:
        start.append(("truth", _numbers(shown.truth)))
    measures: dict[features.Measure, tuple[str, str]] = {
        "effect": ("each feature's share of the effects", EFFECT),
        "native": ("native relevance, on each model's own scale", NATIVE),
    }
    for measure, (title, term) in measures.items():
        if values := shown.values(measure):
            columns = start + [(regressor, _numbers(own)) for regressor, own in values.items()]
            yield Table.of(f"{problem.title}: {title}", columns, terms=[term], folded=True)


def _numbers(values: Sequence[float]) -> list[Entry]:
    return [Entry(text.fixed(value, 3), value) for value in values]


def weights(problem: Problem) -> Table | None:
    models = features.weights(problem)
    if not models:
        return None
    names, total = features.strongest_weights(problem)
    notes = problem.weights_caution + text.left_out(
        len(names), total, "weights, the largest", "details/cells.jsonl"
    )
    if any(own.intercept for own in models.values()):
        names.append(_INTERCEPT)
    columns: list[Column] = [("weight", [Entry(label) for label in names])]
    columns += [(regressor, _weights(own, names)) for regressor, own in models.items()]
    title = f"{problem.title}: weights ± one standard deviation, first repeat"
    return Table.of(title, columns, notes, folded=not features.has_basis(problem))


def _weights(own: Weights, names: Sequence[str]) -> list[Entry]:
    are_small = max(map(abs, own.mean), default=0) < 0.005

    def spelled(value: float) -> str:
        return text.number(value) if are_small else text.fixed(value, 4)

    means = dict(zip(own.names, own.mean, strict=True))
    if own.intercept is not None:
        means[_INTERCEPT] = own.intercept
    stds = dict(zip(own.names, own.std or (), strict=False))
    spreads = {name: f"± {spelled(std)}" for name, std in stds.items()}
    return [
        Entry(spelled(means[name]), means[name], spreads.get(name, ""), std=stds.get(name))
        if name in means
        else NOTHING
        for name in names
    ]
