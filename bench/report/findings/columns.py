"""Which columns matter, and in which direction."""

from collections.abc import Iterator

from bench.analysis.intervals import ALPHA
from bench.analysis.relevance import MATTERS, TOO_FEW
from bench.report import text
from bench.report.overview import Problem
from bench.report.text import listed, name
from bench.report.verdicts import NO_DIRECTION, SHAPES, Unit, Verdicts

_UNITS, _DIRECTIONS = 8, 5


def columns_that_matter(problem: Problem, found: Verdicts) -> Iterator[str]:
    start = f"on {problem.title}, " * (problem.overview.datasets.size > 1)
    matter = [unit for unit in found.units if unit.verdict == MATTERS]
    yield text.capitalized(start + _what_matters(found, matter))
    if not matter:
        return
    if len(found.units) * ALPHA >= 1:
        yield f"Of so many columns, up to {ALPHA:.0%} of the irrelevant ones may pass by chance."
    members = sorted((row for unit in matter for row in unit.members), key=lambda row: -row.effect)
    shapes: dict[str, list[str]] = {}
    for row in members[:_DIRECTIONS]:
        shape = found.directions.get(row.feature, NO_DIRECTION)
        if shape != NO_DIRECTION:
            phrase = f"{shape} with" if shape in SHAPES else f"is {shape} in"
            shapes.setdefault(phrase, []).append(name(row.feature))
    if trends := [f"{phrase} {listed(names)}" for phrase, names in shapes.items()]:
        target = name(problem.about["target"])
        yield f"The prediction of {target} {'; it '.join(trends)}. This does not show cause."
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
