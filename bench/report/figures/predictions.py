"""Fitted curves, predictions against the truth, and calibration. All are of the first repeat."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from bench.contracts import Array
from bench.jobs import Record
from bench.report import text
from bench.report.figures.panel import write
from bench.report.figures.scales import drawable, scale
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
    around_data = scale(first["train"]["y"] + first["test"]["y"], margin=0.3)
    reach = [around_data.low, around_data.high]
    for line in (line for line in lines.values() if line["std"]):
        waist = int(np.argmin(line["std"]))  # so that the band's edges show somewhere
        reach += [line["mean"][waist] + sign * _half_width(line["std"])[waist] for sign in (-1, 1)]
    features = next(iter(problem.features.values()), None)
    labels = features[0].feature if features else "", problem.about["target"]
    xs, ys = scale(first["x"], margin=0.02, bins=3), scale(reach, margin=0.03)
    for place, (regressor, line) in enumerate(lines.items()):
        panel, colour = sheet.panel(place, xs, ys, regressor, *labels), palette[regressor].colour
        x, mean = drawable(line["x"]), drawable(line["mean"])
        if line["std"]:
            half = _half_width(line["std"])
            panel.band(x, mean - half, mean + half, color=colour, alpha=0.16)
        panel.plot(line["test"]["x"], line["test"]["y"], **_TEST)
        if line["truth"]:
            panel.plot(x, line["truth"], **_TRUE_CURVE)
        panel.plot(x, mean, color=colour, linewidth=1.6)
        panel.plot(line["train"]["x"], line["train"]["y"], **_TRAIN)
    caption = (
        f"{problem.title}: each fitted curve, with its 95% band for a new observation where the "
        "model gives one. A curve or a band may leave the range that is shown."
    )
    yield Drawing(f"curves-{problem.dataset}", caption, sheet.figure)


def against_truth(problem: Problem, most: int, palette: Palette) -> Iterator[Drawing]:
    recorded = problem.details("predictions")
    places = np.linspace(0, len(recorded) - 1, min(most, len(recorded))).round().astype(int)
    shown = dict(list(recorded.items())[place] for place in places)
    if not shown:
        return
    sheet = Sheet(len(shown), height=1.7, gap=0.2, widest=2.2)
    target, observed = problem.about["target"], next(iter(shown.values()))["y"]
    step = -(-len(observed) // _POINTS)
    y = drawable(observed[::step])
    xs, ys = scale(y, bins=3), scale(y, margin=0.3)
    for place, (regressor, own) in enumerate(shown.items()):
        panel = sheet.panel(place, xs, ys, regressor, f"observed {target}", "predicted")
        mean, style = drawable(own["mean"][::step]), palette[regressor]
        if outside := np.count_nonzero(~((ys.low <= mean) & (mean <= ys.high))):
            corner = panel.box.x0 + 0.07, panel.box.y1 - 0.08
            write(sheet.figure, *corner, f"{outside} off the scale", backgroundcolor="white")
        if own["std"]:
            half = _half_width(own["std"][::step])
            panel.columns(y, mean - half, mean + half, color=style.colour, alpha=0.3, linewidth=0.6)
        panel.plot([xs.low, xs.high], [xs.low, xs.high], **_IDEAL)
        panel.plot(y, mean, linestyle="", markersize=2.5, markeredgewidth=0, **pen(style))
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
    shares = scale([0, 1], margin=0.04, ticks=[0, 0.5, 1])
    for place, (title, own) in enumerate(curves.items()):
        panel = sheet.panel(place, shares, shares, title, "interval's level", "share covered")
        panel.plot([0, 1], [0, 1], color=PALE, linewidth=4)
        for regressor, covered in own.items():
            panel.plot(_LEVELS, covered, markersize=2.5, linewidth=0.9, **pen(palette[regressor]))
    caption = (
        "Calibration: the share of the first repeat's test rows (up to 300) inside the central "
        "interval of each level. Below the diagonal, a model is too sure of itself."
    )
    yield Drawing("calibration", caption, sheet.figure)


def _coverage(predictions: Record) -> list[float]:
    miss = np.abs(drawable(predictions["y"]) - drawable(predictions["mean"]))
    return [float(np.mean(miss <= _half_width(predictions["std"], level))) for level in _LEVELS]
