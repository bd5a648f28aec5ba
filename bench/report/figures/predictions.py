"""Fitted curves, predictions against the truth, and calibration."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bench.contracts import Array
from bench.protocol.details import FittedLine
from bench.report import text
from bench.report.figures import style
from bench.report.figures.style import GUIDE, INK, Drawing, Pen, drawable, marker
from bench.report.view import Problem, View

_TRUE_CURVE: Pen = {"color": INK, "linestyle": "--", "linewidth": 0.9}
_TRAIN: Pen = {"color": INK, "marker": "o", "markersize": 3.5, "linestyle": ""}
_TEST: Pen = {"color": "#9a9a9a", "marker": ".", "markersize": 3, "linestyle": ""}
_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_POINTS, _BARS = 150, 15
"""More than these would hide one another."""


def _band(line: FittedLine) -> tuple[Array, Array]:
    if line.band:
        return drawable(line.band.low), drawable(line.band.high)
    half = NormalDist().inv_cdf(0.975) * drawable(line.std or ())
    return drawable(line.mean) - half, drawable(line.mean) + half


def _around(values: Sequence[float], margin: float) -> tuple[float, float]:
    """Limits that the data sets, whatever the models do."""
    known = np.nan_to_num(drawable(values))
    room = margin * (np.ptp(known) or abs(known[0]) or 1.0)
    return float(known.min() - room), float(known.max() + room)


def curves(view: View, problem: Problem) -> Iterator[Drawing]:
    recorded = {r: own.line for r, own in problem.details.items() if own.line}
    lines = dict(list(recorded.items())[: view.panels])
    if not lines:
        return
    first = next(iter(lines.values()))
    title = f"{problem.title}: the fitted curves"
    figure, panels = style.panels(title, len(lines), 1.6, sharex=True, sharey=True)
    panels[0].set_ylim(_around([*first.train.y, *first.test.y], 0.25))
    for axes, (regressor, line) in zip(panels, lines.items(), strict=True):
        _draw_curve(axes, line, view.palette[regressor].colour)
        style.name_panel(axes, regressor)
    if inputs := next(iter(problem.features.values()), None):
        for axes in panels[-2:]:
            axes.set_xlabel(style.short(inputs[0].feature))
    figure.supylabel(style.short(problem.about.target))
    key = {"training rows": _TRAIN, "test rows": _TEST}
    style.add_legend(figure, key | {"true curve": _TRUE_CURVE} if first.truth else key)
    caption = [f"{problem.title}: each fitted curve, which may leave the range that is shown."]
    if bands := [_leaves_room(panels[0], *_band(line)) for line in lines.values() if line.std]:
        caption.append(
            "A band holds 95% of new observations; it is left out where it would fill the panel."
            if any(bands)
            else "The 95% bands for new observations would fill the panels, and are left out."
        )
    caption += text.left_out(len(lines), len(recorded), "regressors", "details/cells.jsonl")
    yield Drawing(f"curves-{problem.dataset}", " ".join(caption), figure)


def _leaves_room(axes: Axes, low: Array, high: Array) -> bool:
    """Whether the narrowest 95% interval fits well inside the axes."""
    bottom, top = axes.get_ylim()
    return bool((high - low < 0.8 * (top - bottom)).any())


def _draw_curve(axes: Axes, line: FittedLine, colour: str) -> None:
    x, mean = drawable(line.x), drawable(line.mean)
    if line.std and _leaves_room(axes, *_band(line)):
        axes.fill_between(x, *_band(line), color=colour, alpha=0.13, linewidth=0)
    axes.plot(drawable(line.test.x), drawable(line.test.y), **_TEST)
    if line.truth:
        axes.plot(x, drawable(line.truth), **_TRUE_CURVE)
    axes.plot(x, mean, color=colour, linewidth=1.8)
    axes.plot(drawable(line.train.x), drawable(line.train.y), **_TRAIN)


def against_truth(view: View, problem: Problem) -> Iterator[Drawing]:
    recorded = problem.predictions
    if not recorded:
        return
    # The best of each family first, so that one family's near copies do not take every panel.
    champions: dict[str, str] = {}
    for regressor in recorded:
        champions.setdefault(view.families.get(regressor, ""), regressor)
    shown = list(dict.fromkeys([*champions.values(), *recorded]))[: view.panels]
    title = f"{problem.title}: predicted against observed"
    figure, panels = style.panels(title, len(shown), 2.1, sharex=True, sharey=True)
    observed = recorded[shown[0]]["y"].tolist()
    panels[0].set(xlim=_around(observed, 0.06), ylim=_around(observed, 0.25))
    for axes, regressor in zip(panels, shown, strict=True):
        _draw_predictions(axes, recorded[regressor], marker(view, regressor))
        style.name_panel(axes, regressor)
    figure.supxlabel(text.clip(f"observed {problem.about.target}", 50))
    figure.supylabel("predicted")
    caption = [
        f"{problem.title}: test rows, from all the repeats. Perfect predictions lie on the "
        "dashed line. Some rows show their 95% intervals, unless those would fill the panel."
    ]
    caption += text.left_out(len(shown), len(recorded), "regressors", "predictions.parquet")
    yield Drawing(f"predictions-{problem.dataset}", " ".join(caption), figure)


def _draw_predictions(axes: Axes, own: pd.DataFrame, pen: Pen) -> None:
    y, mean, lows, highs = (drawable(own[name]) for name in ("y", "mean", "low", "high"))
    rows = np.argsort(y)[:: -(-len(y) // _POINTS)]
    low, high = axes.get_ylim()
    if _leaves_room(axes, lows, highs):
        some = rows[:: -(-len(rows) // _BARS)]
        axes.vlines(y[some], lows[some], highs[some], pen["color"], alpha=0.45, linewidth=0.7)
    axes.plot(axes.get_xlim(), axes.get_xlim(), **GUIDE)
    axes.plot(y[rows], mean[rows], markersize=3, markeredgewidth=0, **pen)
    if outside := np.count_nonzero(~((low <= mean[rows]) & (mean[rows] <= high))):
        axes.text(1, 0.02, f"{outside} off the scale", transform=axes.transAxes, ha="right")


def calibration(view: View) -> Iterator[Drawing]:
    covered = {problem: own for problem in view.close_ups if (own := _coverages(problem))}
    if not covered:
        return
    title = "Do the intervals hold what they promise?"
    figure, panels = style.panels(title, len(covered), sharex=True, sharey=True)
    for axes, (problem, own) in zip(panels, covered.items(), strict=True):
        axes.plot([0, 1], [0, 1], **GUIDE)
        for regressor, shares in own.items():
            axes.plot(_LEVELS, shares, ms=3, linewidth=0.9, **style.line(view, regressor))
        style.name_panel(axes, problem.title)
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    for axes in panels[-2:]:
        axes.set_xlabel("share promised")
    figure.supylabel("share held")
    style.add_legend(figure, {r: style.line(view, r) for own in covered.values() for r in own})
    caption = (
        "Calibration: the share of the test rows inside the central "
        "interval of each level. Below the dashed line, a model is too sure of itself."
    )
    yield Drawing("calibration", caption, figure)


def _coverages(problem: Problem) -> dict[str, list[float]]:
    return {
        regressor: [float(np.mean(sizes <= NormalDist().inv_cdf((1 + p) / 2))) for p in _LEVELS]
        for regressor, rows in problem.predictions.items()
        if len(sizes := rows["z"].dropna().abs())
    }
