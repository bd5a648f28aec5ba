"""Which columns matter to the model that predicts best, and in which direction."""

import math
from dataclasses import dataclass

import numpy as np

from bench.analysis.relevance import LIKE_A_DECOY, MATTERS
from bench.jobs import Record
from bench.report import text
from bench.report.overview import Problem, Row
from bench.report.table import Column, Entry, Table, from_columns

SHAPES = ("rises", "falls", "rises, then falls", "falls, then rises")
NO_DIRECTION = "no one direction"
_WIGGLE = 0.2
"""The part of a curve's travel that may go against the shape that is named."""
_FAINT = 0.1
"""A curve with less of the variance that the feature's share implies has averaged out."""


@dataclass(frozen=True)
class Unit:
    """A feature, or a group of related ones, with the largest effect first."""

    members: list[Row]

    @property
    def effect(self) -> float:
        first = self.members[0]
        return float(first.effect if math.isnan(first.group_effect) else first.group_effect)

    @property
    def verdict(self) -> str:
        return str(self.members[0].verdict)


@dataclass(frozen=True)
class Verdicts:
    regressor: str
    units: list[Unit]
    """Those that matter first, and each kind by falling effect."""
    decoys: list[Row]
    directions: dict[str, str]
    """What the prediction does as a feature grows, for those that matter."""


def verdicts(problem: Problem) -> Verdicts | None:
    """None without decoys to judge by."""
    if not problem.decoys or not problem.standings(problem.overview.main_metric):
        return None
    best = problem.regressors[0]
    features = problem.features.get(best, [])
    groups: dict[str | int, list[Row]] = {}
    for place, row in enumerate(sorted(features, key=lambda row: -row.effect)):
        if row.verdict:
            groups.setdefault(row.group or place, []).append(row)
    if not groups:
        return None
    units = sorted(map(Unit, groups.values()), key=lambda u: (u.verdict != MATTERS, -u.effect))
    curves = problem.details("responses").get(best, {})
    predictions = problem.details("predictions").get(best)
    variance = float(np.var(predictions["mean"])) if predictions else 0.0
    directions = {
        row.feature: direction(curves[row.feature], variance * row.effect)
        for row in features
        if row.verdict == MATTERS and row.effect > row.decoy_level and row.feature in curves
    }
    return Verdicts(best, units, [row for row in features if row.decoy], directions)


def direction(curve: Record, expected_variance: float = 0.0) -> str:
    x, y = curve["x"], np.array(curve["y"], dtype=float)
    # A feature that acts only through others moves single predictions, but not their mean.
    if np.ptp(y) ** 2 / 4 > _FAINT * expected_variance:
        if isinstance(x[0], str):
            return f"highest for {text.clip(x[y.argmax()], 20)}"
        whole, net, ends = np.abs(np.diff(y)).sum(), y[-1] - y[0], y[0] + y[-1]
        travels = ((whole + net) / 2, (whole - net) / 2, 2 * y.max() - ends, ends - 2 * y.min())
        for shape, travel in zip(SHAPES, travels, strict=True):
            if travel >= (1 - _WIGGLE) * whole:
                return shape
    return NO_DIRECTION


def verdict_table(problem: Problem, most: int, brief: bool) -> Table | None:
    """`brief` leaves out what 80 columns have no room for."""
    found = verdicts(problem)
    if found is None:
        return None
    lines: list[tuple[str, Row | None, float, str]] = []
    for unit in found.units:
        verdict = "like a decoy" if brief and unit.verdict == LIKE_A_DECOY else unit.verdict
        if len(unit.members) == 1:
            lines.append((unit.members[0].feature, unit.members[0], unit.effect, verdict))
        else:
            lines.append((f"(group of {len(unit.members):,})", None, unit.effect, verdict))
            lines += [(f"· {r.feature}", r, r.effect, "") for r in unit.members[: most // 2]]
    lines = lines[:most]
    shown = sum(row is not None for _, row, _, _ in lines)
    total = sum(len(unit.members) for unit in found.units)
    decoy = max(found.decoys, key=lambda row: row.effect)
    lines.append(("(top decoy)", decoy, decoy.effect, ""))

    labels, features, effects, judged = zip(*lines, strict=True)
    top = max(effects) or 1.0
    bars = [
        Entry(
            text.span(effect, row.low, row.high, 3) if row else text.fixed(effect, 3),
            effect,
            bar=effect / top,
        )
        for row, effect in zip(features, effects, strict=True)
    ]
    columns: list[Column] = [("column", [*map(Entry, labels)]), ("effect (95%)", bars)]
    stability = [row.stability if row else math.nan for row in features]
    if not all(map(math.isnan, stability)):
        kept = [Entry("" if math.isnan(s) else f"{s:.0%}", s) for s in stability]
        columns.append(("kept", kept))
    columns.append(("verdict", [*map(Entry, judged)]))
    if found.directions:
        shapes = [found.directions.get(row.feature, "") if row else "" for row in features]
        columns.append(("prediction", [*map(Entry, shapes)]))
    notes = text.left_out(shown, total, "columns", "relevance.csv")
    if None in features:
        notes.append("A group's columns move together, so they are judged as one.")
    title = f"{problem.title}: the columns that {text.name(found.regressor)} uses"
    return from_columns(title, columns, notes)
