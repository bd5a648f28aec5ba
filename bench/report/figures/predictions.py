"""Fitted curves, predictions against the truth, and calibration."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from bench.contracts import Array
from bench.protocol.details import FittedLine
from bench.report import quantities, text
from bench.report.figures import style
from bench.report.figures.style import GUIDE, INK, Drawing, Pen, drawable
from bench.report.findings import lessons
from bench.report.tables.scores import rescaled
from bench.report.view import Problem, View, diagnostics
from bench.report.view.diagnostics import LEVELS, Calibration, Predicted
from bench.support.messages import counted

_TRUE_CURVE: Pen = {"color": INK, "linestyle": "--", "linewidth": 0.9}
_TRAIN: Pen = {"color": INK, "marker": "o", "markersize": 3.5, "linestyle": ""}
_TEST: Pen = {"color": "#9a9a9a", "marker": ".", "markersize": 3, "linestyle": ""}
_GRID = 90
"""Steps across a panel. Of the rows within one square of them, one is drawn: it hides the rest."""
_BINS, _ROWS_OF_A_BIN = 20, 10
_COVERAGE = "coverage95"


def _band(line: FittedLine) -> tuple[Array, Array]:
    if line.band:
        return drawable(line.band.low), drawable(line.band.high)
    half = NormalDist().inv_cdf(0.975) * drawable(line.std or ())
    return drawable(line.mean) - half, drawable(line.mean) + half


def _around(values: ArrayLike, margin: float) -> tuple[float, float]:
    """Limits that the data sets, whatever the models do."""
    known = np.nan_to_num(drawable(values))
    room = margin * (np.ptp(known) or abs(known[0]) or 1.0)
    return float(known.min() - room), float(known.max() + room)


def curves(view: View, problem: Problem) -> Iterator[Drawing]:
    recorded = {r: own.line for r, own in problem.details.items() if own.line}
    shown = list(recorded)[: view.panels]
    if not shown:
        return
    # In the suite's order, in which a grid runs from one extreme to the other.
    lines = {label: recorded[label] for label in problem.entered if label in shown}
    first = next(iter(lines.values()))
    title = f"{problem.title}: the fitted curves"
    figure, panels = style.panels(title, len(lines), 1.6, sharex=True, sharey=True)
    panels[0].set_ylim(_around([*first.train.y, *first.test.y], 0.25))
    kinds = {fit.test.regressor: fit.kind for fit in lessons.fits(view, problem)}
    banded = []
    for axes, (regressor, line) in zip(panels, lines.items(), strict=True):
        if line.std:
            banded.append(_draw_band(axes, line, view.palette[regressor].colour))
        _draw_curve(axes, line, view.palette[regressor].colour)
        style.name_panel(axes, regressor, kinds.get(regressor, ""))
    if inputs := next(iter(problem.features.values()), None):
        for axes in panels[-2:]:
            axes.set_xlabel(style.wrapped(inputs[0].feature))
    figure.supylabel(style.wrapped(problem.about.target))
    key = {"training rows": _TRAIN, "test rows": _TEST}
    style.add_legend(figure, key | {"true curve": _TRUE_CURVE} if first.truth else key)

    caption = [f"{problem.title}: each fitted curve{style.of_first_repeat(problem)}."]
    bottom, top = panels[0].get_ylim()
    if any(min(line.mean) < bottom or max(line.mean) > top for line in lines.values()):
        caption.append("The rows set the range that is shown, and a curve may leave it.")
    if any(banded):
        caption.append("A band holds 95% of new observations.")
    if not all(banded):
        caption.append("A 95% band that would fill its panel is left out.")
    caption += text.left_out(len(lines), len(recorded), "regressors", "details/cells.jsonl")
    yield Drawing(f"curves-{problem.dataset}", " ".join(caption), figure)


def _draw_band(axes: Axes, line: FittedLine, colour: str) -> bool:
    """Only if its narrowest part fits well inside the axes."""
    low, high = _band(line)
    if fits := bool((high - low < 0.8 * np.ptp(axes.get_ylim())).any()):
        axes.fill_between(drawable(line.x), low, high, color=colour, alpha=0.13, linewidth=0)
    return fits


def _draw_curve(axes: Axes, line: FittedLine, colour: str) -> None:
    x = drawable(line.x)
    axes.plot(drawable(line.test.x), drawable(line.test.y), **_TEST)
    if line.truth:
        axes.plot(x, drawable(line.truth), **_TRUE_CURVE)
    axes.plot(x, drawable(line.mean), color=colour, linewidth=1.8)
    axes.plot(drawable(line.train.x), drawable(line.train.y), **_TRAIN)


def _which_rows(problems: Sequence[Problem]) -> str:
    if any(map(diagnostics.is_sampled, problems)):
        return "up to 300 test rows of the first repeat, which are all that this run's release kept"
    return "all the test rows" + " of every repeat" * any(each.repeats > 1 for each in problems)


def against_truth(view: View, problem: Problem) -> Iterator[Drawing]:
    recorded = diagnostics.predictors(problem)
    if not recorded:
        return
    # The best of each family first, so that one family's near copies do not take every panel.
    champions: dict[str, str] = {}
    for regressor in recorded:
        champions.setdefault(view.families.get(regressor, ""), regressor)
    shown = list(dict.fromkeys([*champions.values(), *recorded]))[: view.panels]
    title = f"{problem.title}: observed against predicted"
    figure, panels = style.panels(title, len(shown), 2.0, sharex=True, sharey=True)
    banded, reach = [], (0.0, 0.0)
    for axes, regressor in zip(panels, sorted(shown, key=recorded.index), strict=True):
        rows, colour = diagnostics.predicted(problem, regressor), view.palette[regressor].colour
        if axes is panels[0]:
            reach = _around(rows.y, 0.5)
        _draw_rows(axes, rows, reach, colour)
        if not np.isnan(rows.low).all():
            banded.append(_draw_intervals(axes, rows, reach, colour))
        style.name_panel(axes, regressor, _headline(view, problem, regressor))
    # Square ranges, which hold all that was drawn.
    limits = _around([*panels[0].get_xlim(), *panels[0].get_ylim()], 0)
    panels[0].set(xlim=limits, ylim=limits)
    for axes in panels:
        axes.plot(limits, limits, **GUIDE)
    figure.supxlabel(style.wrapped(f"predicted {problem.about.target}", 4))
    figure.supylabel("observed")

    caption = [
        f"{problem.title}: {_which_rows([problem])}. Perfect predictions lie on the dashed line."
    ]
    if any(banded):
        caption.append("A band is the median 95% interval of rows with similar predictions.")
    if not all(banded):
        caption.append("A band of 95% intervals that would not fit its panel is left out.")
    caption += rescaled([problem], view.main_metric or "")
    where = "details/cells.jsonl" if diagnostics.is_sampled(problem) else "predictions.parquet"
    caption += text.left_out(len(shown), len(recorded), "regressors", where)
    yield Drawing(f"predictions-{problem.dataset}", " ".join(caption), figure)


def _headline(view: View, problem: Problem, regressor: str) -> str:
    """Its scores as the tables have them, which a sample of the rows would not bear out."""
    if diagnostics.is_sampled(problem):
        return ""
    score, held = (problem.standing(m, regressor) for m in (view.main_metric, _COVERAGE))
    parts = [f"{score.metric} {quantities.mean(score)}"] if score else []
    return ", ".join(parts + ([f"covers {text.percent(held.mean)}"] if held else []))


def _within(values: Array, reach: tuple[float, float]) -> Array:
    return np.asarray((reach[0] <= values) & (values <= reach[1]))


def _draw_rows(axes: Axes, rows: Predicted, reach: tuple[float, float], colour: str) -> None:
    """A prediction far beyond all the observations would squeeze the rest, and is only counted."""
    inside = _within(rows.mean, reach) & _within(rows.y, reach)
    points = np.array([rows.mean[inside], rows.y[inside]])
    across, up = ((points - reach[0]) / (reach[1] - reach[0]) * 2 * _GRID).astype(int)
    _, first, counts = np.unique(across * 3 * _GRID + up, return_index=True, return_counts=True)
    # As dark as the rows of each square would be if all were drawn, in a few steps.
    darkness = np.minimum(np.ceil(np.log2(counts)), 3)
    faintest = float(np.clip(150 / len(rows.y), 0.25, 0.8))
    for step in np.unique(darkness):
        alpha = 1 - (1 - faintest) ** 2**step
        dots: Pen = {"marker": "o", "markersize": 2.2, "markeredgewidth": 0, "linestyle": ""}
        axes.plot(*points[:, first[darkness == step]], color=colour, alpha=alpha, **dots)
    if outside := int(np.count_nonzero(~inside)):
        note = f"{counted(outside, 'row')} off the scale"
        axes.text(1, 0.02, note, transform=axes.transAxes, ha="right", fontsize=8)


def _draw_intervals(axes: Axes, rows: Predicted, reach: tuple[float, float], colour: str) -> bool:
    """Says if they fit."""
    kept = np.flatnonzero(_within(rows.mean, reach) & ~np.isnan(rows.low))
    if not kept.size:
        return False
    count = int(np.clip(len(kept) // _ROWS_OF_A_BIN, 1, _BINS))
    bins = np.array_split(kept[np.argsort(rows.mean[kept])], count)
    x = np.array([np.median(rows.mean[each]) for each in bins])
    # About each row's own prediction, or the spread of a bin would widen the band.
    below, above = (
        [np.median(end[each] - rows.mean[each]) for each in bins] for end in (rows.low, rows.high)
    )
    ends = np.array([rows.mean[kept].min(), *x, rows.mean[kept].max()])
    low, high = (ends + np.pad(side, 1, "edge") for side in (below, above))
    if fits := bool(_within(np.append(low, high), _around(reach, 0.25)).all()):
        axes.fill_between(ends, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(ends, np.transpose([low, high]), color=colour, linewidth=0.5)
    return fits


def calibration(view: View) -> Iterator[Drawing]:
    """A panel for each dataset or, of a single one, for each regressor."""
    covered = {each: own for each in view.close_ups if (own := diagnostics.calibrations(each))}
    if not covered:
        return
    parts = [(problem.title, own) for problem, own in covered.items()]
    title, notes = "Do the intervals hold what they promise?", []
    if len(parts) == 1:
        [(name, own)] = parts
        title = f"{name}: do the intervals hold?"
        parts = [(label, {label: own[label]}) for label in list(own)[: view.panels]]
        notes = text.left_out(len(parts), len(own), "regressors", "standings.csv")
    figure, panels = style.panels(title, len(parts), 1.6, sharex=True, sharey=True)
    for axes, (name, own) in zip(panels, parts, strict=True):
        axes.axhline(0, **GUIDE)
        for place, (regressor, curve) in enumerate(own.items()):
            # Each has its marker at a level of its own, from 95% down.
            pen = style.line(view, regressor) | {"markevery": [(9 - place) % 10]}
            _draw_calibration(axes, curve, pen, 0.09 if len(own) > 1 else 0.2)
        style.name_panel(axes, name)
    panels[0].set_xticks([0.1, 0.5, 0.95])
    panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    panels[0].yaxis.set_major_formatter(lambda gap, _: style.tick(round(100 * gap, 9)))
    for axes in panels[-2:]:
        axes.set_xlabel("level")
    figure.supylabel("coverage − level (points)")
    if len(covered) > 1:
        style.add_legend(figure, {r: style.line(view, r) for _, own in parts for r in own})
    caption = [
        f"Calibration, over {_which_rows(list(covered))}: the share inside each central interval, "
        "less the share that it promises. Below the dashed line, a model is too sure of itself."
    ]
    if any((curve.low < curve.high).any() for _, own in parts for curve in own.values()):
        caption.append("Bands are 95% intervals, as in the tables.")
    yield Drawing("calibration", " ".join(caption + notes), figure)


def _draw_calibration(axes: Axes, curve: Calibration, pen: Pen, alpha: float) -> None:
    mean, low, high = np.array([curve.mean, curve.low, curve.high]) - LEVELS
    if (low < high).any():
        axes.fill_between(LEVELS, low, high, color=pen["color"], alpha=alpha, linewidth=0)
    axes.plot(LEVELS, mean, markersize=style.SMALL, linewidth=0.9, **pen)
