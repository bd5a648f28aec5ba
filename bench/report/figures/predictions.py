"""Fitted curves, predictions against the truth, and calibration. All are of the first repeat."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from bench.contracts import Array
from bench.jobs import Record
from bench.report import text
from bench.report.figures.scales import drawable, scale, whiskers
from bench.report.figures.sheet import Drawing, Pen, Sheet, pen
from bench.report.figures.style import GREY, INK, PALE
from bench.report.overview import Problem
from bench.report.palette import Palette

_TRUE_CURVE: Pen = {"color": INK, "linestyle": "--", "linewidth": 0.9}
_IDEAL: Pen = {"color": GREY, "linestyle": "--", "linewidth": 0.8}
_TRAIN: Pen = {"color": INK, "marker": "o", "markersize": 3.5, "linestyle": ""}
_TEST: Pen = {"color": "#9a9a9a", "marker": ".", "markersize": 2.5, "linestyle": ""}
_LEVELS = np.array([*np.arange(1, 10) / 10, 0.95, 0.99])
_POINTS = 100
"""More error bars than this would hide one another."""


def _half_width(std: Sequence[float], level: float = 0.95) -> Array:
    return NormalDist().inv_cdf((1 + level) / 2) * drawable(std)


def fitted_curves(problem: Problem, palette: Palette) -> Iterator[Drawing]:
    lines = problem.details("line")
    if not lines:
        return
    first = next(iter(lines.values()))
    key = [("training rows", _TRAIN), ("test rows", _TEST)]
    key += [("true curve", _TRUE_CURVE)] * bool(first["truth"])
    sheet = Sheet(len(lines), height=2.0, gap=0.2, key=key)
    reach = first["train"]["y"] + first["test"]["y"]
    for line in (line for line in lines.values() if line["std"]):
        waist = int(np.argmin(line["std"]))  # so that the band's edges show somewhere
        reach += [line["mean"][waist] + sign * _half_width(line["std"])[waist] for sign in (-1, 1)]
    features = next(iter(problem.features.values()), None)
    for place, (panel, regressor) in enumerate(zip(sheet.panels(), lines, strict=True)):
        line, colour = lines[regressor], palette[regressor].colour
        x, mean = drawable(line["x"]), drawable(line["mean"])
        scale(panel, "x", x, margin=0.02, bins=3)
        low, high = scale(panel, "y", reach, margin=0.25)
        # Far outside the panel a curve is cut short, since a path that long renders badly.
        limits = (low - 10 * (high - low), high + 10 * (high - low))
        if line["std"]:
            band = (np.clip(mean + sign * _half_width(line["std"]), *limits) for sign in (-1, 1))
            panel.fill_between(x, *band, color=colour, alpha=0.16, linewidth=0)
        panel.plot(*_points(line["test"]), **_TEST)
        if line["truth"]:
            panel.plot(x, drawable(line["truth"]), **_TRUE_CURVE)
        panel.plot(x, np.clip(mean, *limits), color=colour, linewidth=1.6)
        panel.plot(*_points(line["train"]), **_TRAIN)
        panel.yaxis.set_visible(place % sheet.columns == 0)
        feature = features[0].feature if features else ""
        sheet.describe(panel, regressor, feature, problem.about["target"])
    caption = (
        f"{problem.title}: each fitted curve, with its 95% band for a new observation where the "
        "model gives one. A curve or a band may leave the range that is shown."
    )
    yield Drawing(f"curves-{problem.dataset}", caption, sheet.figure)


def _points(side: Record) -> tuple[Array, Array]:
    return drawable(side["x"]), drawable(side["y"])


def against_truth(problem: Problem, most: int, palette: Palette) -> Iterator[Drawing]:
    recorded = problem.details("predictions")
    places = np.linspace(0, len(recorded) - 1, min(most, len(recorded))).round().astype(int)
    shown = dict(list(recorded.items())[place] for place in places)
    if not shown:
        return
    sheet = Sheet(len(shown), height=1.7, gap=0.2, widest=2.2)
    target, observed = problem.about["target"], next(iter(shown.values()))["y"]
    step = -(-len(observed) // _POINTS)
    for place, (panel, regressor) in enumerate(zip(sheet.panels(), shown, strict=True)):
        own, colour = shown[regressor], palette[regressor].colour
        y, mean = drawable(own["y"][::step]), drawable(own["mean"][::step])
        ends = scale(panel, "x", y)
        low, high = scale(panel, "y", y, margin=0.3)
        if outside := np.count_nonzero(~((low <= mean) & (mean <= high))):
            panel.text(0.03, 0.92, f"{outside} off the scale", transform=panel.transAxes)
        if own["std"]:
            half = _half_width(own["std"][::step])
            whiskers(
                panel, "y", y, mean - half, mean + half, color=colour, alpha=0.3, linewidth=0.6
            )
        panel.plot(ends, ends, **_IDEAL)
        panel.plot(
            y, mean, linestyle="", markersize=2.5, markeredgewidth=0, **pen(palette[regressor])
        )
        panel.yaxis.set_visible(place % sheet.columns == 0)
        sheet.describe(panel, regressor, f"observed {target}", "predicted")
    caption = (
        f"{problem.title}: predictions for {len(y)} test rows of the first repeat, with 95% "
        "intervals where the model gives them."
    )
    what = "regressors, evenly spaced from the best down"
    notes = text.left_out(len(shown), len(recorded), what, "details/cells.jsonl")
    yield Drawing(f"predictions-{problem.dataset}", " ".join([caption, *notes]), sheet.figure)


def calibration(problems: Sequence[Problem], palette: Palette) -> Iterator[Drawing]:
    curves = {
        problem.title: own
        for problem in problems
        if (own := {r: _coverage(p) for r, p in problem.details("predictions").items() if p["std"]})
    }
    if not curves:
        return
    regressors = dict.fromkeys(regressor for own in curves.values() for regressor in own)
    key = [(regressor, pen(palette[regressor])) for regressor in regressors]
    sheet = Sheet(len(curves), height=1.7, gap=0.2, key=key, widest=3)
    for place, (panel, title) in enumerate(zip(sheet.panels(), curves, strict=True)):
        scale(panel, "x", [0, 1], margin=0.04, ticks=[0, 0.5, 1])
        scale(panel, "y", [0, 1], margin=0.04, ticks=[0, 0.5, 1])
        panel.plot([0, 1], [0, 1], color=PALE, linewidth=4)
        for regressor, covered in curves[title].items():
            panel.plot(_LEVELS, covered, markersize=2.5, linewidth=0.9, **pen(palette[regressor]))
        panel.yaxis.set_visible(place % sheet.columns == 0)
        sheet.describe(panel, title, "interval's level", "share covered")
    caption = (
        "Calibration: the share of the first repeat's test rows (up to 300) inside the central "
        "interval of each level. Below the diagonal, a model is too sure of itself."
    )
    yield Drawing("calibration", caption, sheet.figure)


def _coverage(predictions: Record) -> list[float]:
    miss = np.abs(drawable(predictions["y"]) - drawable(predictions["mean"]))
    return [float(np.mean(miss <= _half_width(predictions["std"], level))) for level in _LEVELS]
