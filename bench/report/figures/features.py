"""Relevance, weights and response curves."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bench.analysis.relevance import MATTERS
from bench.report import text
from bench.report.features import Selection, shares, strongest_weights
from bench.report.figures.panel import Panel
from bench.report.figures.scales import Scale, drawable, names_scale, scale
from bench.report.figures.sheet import ROW, Drawing, Key, Pen, Sheet, pen
from bench.report.figures.style import GREY, INK, PALE, fitted, inches
from bench.report.overview import Problem
from bench.report.palette import Palette

_WEIGHTS, _RESPONDING = 20, 3
_TRUTH: Pen = {
    "color": INK,
    "marker": "|",
    "markersize": 9,
    "markeredgewidth": 1.5,
    "linestyle": "",
}
_NATIVE: Pen = {"color": INK, "marker": "o", "markerfacecolor": "white", "linestyle": ""}
_BAR: Pen = {"linewidth": 6, "alpha": 0.75}
_LEVEL: Pen = {"color": GREY, "linestyle": "--", "linewidth": 0.8}


def _listing(count: int, labels: Sequence[str], key: Key = ()) -> tuple[Sheet, Scale]:
    """For panels side by side, with a line of each for every label."""
    labels = [fitted(label, 2.0) for label in labels]
    left, height = inches(labels) + 0.25, max(len(labels), 3) * ROW
    sheet = Sheet(count, height=height, left=left, gap=0.28, below=0.3, key=key, widest=3.2)
    return sheet, names_scale(labels, downward=True)


def _ruled(panel: Panel) -> Panel:
    panel.rows(
        list(panel.ys.ticks), panel.xs.low, panel.xs.high, color=PALE, linewidth=0.5, zorder=0
    )
    return panel


def relevance_figure(problem: Problem, selection: Selection, palette: Palette) -> Drawing:
    lines = np.arange(len(selection.labels))
    drawn = {regressor: _values(selection, regressor) for regressor in selection.models}
    key = [
        (label, line)
        for column, label, line in (
            ("effect", "effect", _BAR | {"color": GREY}),
            ("native", "native, scaled to sum to 1", _NATIVE),
            ("truth", "truth", _TRUTH),
            ("decoy_level", "level of chance and decoys", _LEVEL),
        )
        if selection.has(column)
    ]
    reach = [0, *np.concatenate([v for own in drawn.values() for v in own.values()])]
    xs = scale(reach, margin=0.05, bins=3)
    sheet, ys = _listing(len(drawn), selection.labels, key)
    for place, (regressor, own) in enumerate(drawn.items()):
        panel = _ruled(sheet.panel(place, xs, ys, regressor))
        panel.rows(lines, 0, own["effect"], color=palette[regressor].colour, **_BAR)
        panel.rows(lines, own["low"], own["high"], color=INK)
        panel.plot(own["native"], lines, markeredgecolor=palette[regressor].colour, **_NATIVE)
        panel.plot(own["truth"], lines, **_TRUTH)
        panel.plot(own["decoy_level"].repeat(2), np.add.outer(lines, [-0.5, 0.5]).ravel(), **_LEVEL)
    caption = f"{problem.title}: each feature's relevance, as a mean over the repeats."
    if selection.has("effect"):
        caption += " Bars are shares of the model's total effects; lines, their 95% intervals."
    if selection.has("native"):
        caption += " Native relevance is what the model says of itself; trust only its order."
    return Drawing(
        f"relevance-{problem.dataset}", " ".join([caption, *selection.notes]), sheet.figure
    )


def _values(selection: Selection, regressor: str) -> dict[str, np.ndarray]:
    measures = ("effect", "low", "high", "decoy_level")
    by_effect = selection.largest(regressor, "effect")
    values = {name: [getattr(row, name) for row in by_effect] for name in measures}
    values["truth"] = [row.truth for row in selection.largest(regressor, "truth")]
    native = [row.native for row in selection.models[regressor]]
    scaled = np.where(np.isnan(native), np.nan, shares(native))
    values["native"] = [scaled[place].max() for place in selection.places]
    return {name: drawable(own) for name, own in values.items()}


def weight_figure(problem: Problem, palette: Palette) -> Iterator[Drawing]:
    weights = problem.details("weights")
    if not weights:
        return
    names, total = strongest_weights(weights, _WEIGHTS)
    lines = np.arange(len(names))
    sheet, ys = _listing(len(weights), names)
    for place, (regressor, own) in enumerate(weights.items()):
        by_name = (
            dict(zip(own["names"], own[part] or (), strict=False)) for part in ("mean", "std")
        )
        mean, std = (drawable([part.get(name, math.nan) for name in names]) for part in by_name)
        xs = scale([0 * lines, mean, mean - std, mean + std], bins=3)
        panel = _ruled(sheet.panel(place, xs, ys, regressor))
        panel.columns(0, ys.low, ys.high, color=GREY, linewidth=0.6)
        panel.rows(lines, mean - std, mean + std, color=palette[regressor].colour)
        panel.plot(mean, lines, linestyle="", markersize=3.5, **pen(palette[regressor]))
    caption = (
        f"{problem.title}: the weights of the first repeat, ± one posterior deviation where the "
        "model gives it. Each panel has its own scale. A weight is per unit of its feature, so "
        "its size is not its importance."
    )
    notes = text.left_out(len(names), total, "weights, the largest", "details/cells.jsonl")
    yield Drawing(f"weights-{problem.dataset}", " ".join([caption, *notes]), sheet.figure)


def response_figure(problem: Problem, most: int, palette: Palette) -> Iterator[Drawing]:
    """The curves of the best few regressors, for the features that the best of them uses most."""
    curves = dict(list(problem.details("responses").items())[:_RESPONDING])
    best = next(iter(curves), "")
    used = [
        row
        for row in problem.features.get(best, [])
        if row.feature in curves[best]
        and (row.verdict == MATTERS if row.verdict else row.effect > 0.01)
    ]
    names = [row.feature for row in sorted(used, key=lambda row: -row.effect)[:most]]
    if not names:
        return
    levels = {name: x for name in names if isinstance((x := curves[best][name]["x"])[0], str)}
    key = [(regressor, pen(palette[regressor])) for regressor in curves]
    sheet = Sheet(
        len(names), height=1.3, gap=0.25, below=0.85 if levels else 0.3, key=key, widest=3
    )
    heights = [
        y for own in curves.values() for name in names if name in own for y in own[name]["y"]
    ]
    for place, name in enumerate(names):
        if name in levels:
            xs = names_scale([text.clip(level, 12) for level in levels[name]])
        else:
            xs = scale(curves[best][name]["x"], bins=3)
        panel = sheet.panel(place, xs, scale(heights), name, y=problem.about["target"])
        for regressor, own in reversed(curves.items()):  # the best on top
            if name in own:
                x = range(len(own[name]["x"])) if name in levels else own[name]["x"]
                line = {"linestyle": ""} if name in levels else {"markersize": 2.5}
                panel.plot(x, own[name]["y"], **line, **pen(palette[regressor]))
    caption = (
        f"{problem.title}: the mean prediction with one feature held at each value, in the first "
        f"repeat, for the features with the largest effects in {text.name(best)}."
    )
    caption += f" The next {len(used) - most} are left out." * (len(used) > most)
    yield Drawing(f"responses-{problem.dataset}", caption, sheet.figure)
