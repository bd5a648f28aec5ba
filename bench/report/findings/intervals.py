"""Whose 95% intervals hold, how wide they are, and who has none."""

import math
from collections.abc import Iterator
from statistics import geometric_mean

from bench.report import quantities, text
from bench.report.blocks import Sentences
from bench.report.text import name, names
from bench.report.view import Problem, View
from bench.report.view.records import Standing

COVERAGE, WIDTH = "coverage95", "width95"
_PROMISED, _NEARLY, _FAR_SHORT = 0.95, 0.93, 0.90
_NAMED = 3


def falls_short(coverage: Standing) -> bool:
    """By more than two points and beyond chance, or by five points whatever the chance."""
    return coverage.mean < _FAR_SHORT or (coverage.mean < _NEARLY and coverage.high < _PROMISED)


def on_intervals(view: View) -> Sentences:
    problems = [problem for problem in view.compared if _coverages(problem)]
    sentences = list(_on_one(problems[0]) if len(problems) == 1 else _on_several(problems))
    del sentences[: len(headline(view))]
    have = {row.regressor for problem in problems for row in problem.standings(COVERAGE)}
    lacking = [r for p in problems for r in p.fits if r not in have and r not in p.published]
    if lacking:
        sentences.append(f"None from {names(dict.fromkeys(lacking))}.")
    if len(problems) == 1 and problems[0].about.kind == "table" and len(sentences) > 1:
        sentences[-1] += " `predict` calibrates any regressor's on held-out rows."
    return Sentences("The 95% intervals", sentences, quantities.terms(view, [COVERAGE, WIDTH]))


def headline(view: View) -> list[str]:
    """Whose hold everywhere, where a suite is about distributions."""
    problems = [problem for problem in view.compared if _coverages(problem)]
    is_asked = view.leading_metric == view.first_ranked("distribution")
    return list(_on_several(problems))[:1] if is_asked and len(problems) > 1 else []


def _coverages(problem: Problem) -> list[Standing]:
    """The most accurate first."""
    rows = (problem.standing(COVERAGE, label) for label in problem.regressors)
    return [row for row in rows if row and not row.guesses]


def _on_one(problem: Problem) -> Iterator[str]:
    def described(row: Standing) -> str:
        width = problem.standing(WIDTH, row.regressor)
        wide = f", {quantities.mean(width)} wide" if width else ""
        return f"{name(row.regressor)} (cover {text.percent(row.mean)}{wide})"

    found: dict[str, list[str]] = {"hold": [], "may be too narrow": [], "are too narrow": []}
    for row in _coverages(problem):
        is_short = row.mean < _NEARLY
        found[list(found)[is_short + (is_short and row.high < _PROMISED)]].append(described(row))
    for verdict, each in found.items():
        if each:
            yield f"They {verdict} for {text.listed(each, _NAMED)}."


def _on_several(problems: list[Problem]) -> Iterator[str]:
    short: dict[str, list[str]] = {}
    least: dict[str, float] = {}
    widths: dict[str, list[float]] = {}
    against_floor = all(problem.floor(WIDTH) for problem in problems)
    for problem in problems:
        rows = _coverages(problem)
        own = {r.regressor: w.mean for r in rows if (w := problem.standing(WIDTH, r.regressor))}
        held = [own[r.regressor] for r in rows if r.regressor in own and not falls_short(r)]
        unit = problem.floor(WIDTH) if against_floor else min(held, default=0)
        for row in rows:
            places = short.setdefault(row.regressor, [])
            least[row.regressor] = min(least.get(row.regressor, 1), row.mean)
            if falls_short(row):
                places.append(problem.title)
            elif unit and 0 < own.get(row.regressor, 0) < math.inf:
                widths.setdefault(row.regressor, []).append(own[row.regressor] / unit)

    typical = {label: geometric_mean(ratios) for label, ratios in widths.items()}
    trusted = sorted((r for r in short if not short[r]), key=lambda r: typical.get(r, math.inf))

    def described(label: str) -> str:
        notes = [f"{typical[label]:.2f}"] if label in typical else []
        if least[label] < _NEARLY:
            notes.append(f"once {text.percent(least[label])}, which may be chance")
        return name(label) + (f" ({'; '.join(notes)})" if notes else "")

    unit_name = "the true distribution's" if against_floor else "the narrowest that hold"
    if trusted:
        key = f" In brackets, their typical width over {unit_name}." if typical else ""
        each = text.listed(map(described, trusted), _NAMED)
        yield f"95% intervals hold on every dataset tried for {each}.{key}"
    elif short:
        yield "No regressor's 95% intervals hold on every dataset."
    alike: dict[tuple[str, ...], list[str]] = {}
    for label in sorted(filter(short.get, short), key=lambda label: len(short[label])):
        alike.setdefault(tuple(short[label]), []).append(label)
    for where, labels in alike.items():
        on, lowest = text.places(where, 2), text.percent(min(least[label] for label in labels))
        yield f"Too narrow for {names(labels, _NAMED)} on {on} (down to {lowest})."
