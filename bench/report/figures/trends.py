"""Scores and costs along an axis: of a grid, of a sweep, or of threads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from bench.analysis.columns import COSTS, MEMORY
from bench.report import quantities, text
from bench.report.figures import marks, style
from bench.report.figures.style import INK, Drawing, Pen, drawable
from bench.report.quantities import COST_NAMES, FIT_TIME
from bench.report.view import MOST_DRAWN, Sweep, Trend, View, trends
from bench.report.view.records import Standing
from bench.report.view.run import MOST_DRAWN_DATASETS

_NAMED_TICKS = 5


@dataclass
class _Key:
    """What a figure's panels drew: the legend's entries, and the caption's sentences."""

    legend: dict[str, Pen] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def caption(self, start: str, trends: Sequence[Trend]) -> str:
        thinned = [
            f"Only {len(t.steps)} evenly spaced values are drawn." for t in trends if t.thinned
        ]
        return " ".join(dict.fromkeys([start, *self.notes, *thinned]))


def turn(view: View, trend: Trend) -> Iterator[Drawing]:
    """The overview's metric alone."""
    metric, key = view.leading_metric or "", _Key()
    figure, (axes,) = style.panels(f"{trend.title}: {metric} by {trend.axis}", height=2.5)
    _draw_trend(axes, view, trend, metric, key)
    axes.set_ylabel(style.wrapped(quantities.with_direction(view, metric), 2.3))
    families = {label: f"{label} ({family})" for label, family in view.families.items()}
    style.add_legend(figure, {families.get(label, label): p for label, p in key.legend.items()})
    start = f"Mean {text.name(metric)} on {trend.title}, at each {text.name(trend.axis)}."
    yield Drawing("overview", key.caption(start, [trend]), figure)


def metrics_along(view: View, trend: Trend) -> Iterator[Drawing]:
    first = dict.fromkeys(filter(None, [view.main_metric, view.recovery_metric]))
    scored = [
        metric
        for metric in dict.fromkeys([*first, *view.scored_metrics])
        if any(step.problem.standings(metric) for step in trend.steps)
    ]
    metrics, start = scored[: view.panels], trend.steps[0].problem
    # Beside other datasets, a sweep with so few repeats is there for its times.
    if not metrics or (start.is_swept and start.repeats < 3 and not view.is_all_swept):
        return
    height = 1.9 if len(metrics) > 1 else 2.5
    figure, panels = style.panels(f"{trend.title}, by {trend.axis}", len(metrics), height)
    key = _Key()
    for axes, metric in zip(panels, metrics, strict=True):
        _draw_trend(axes, view, trend, metric, key)
        axes.set_ylabel(style.wrapped(metric, 1.5))
    style.add_legend(figure, key.legend)
    key.notes += text.left_out(len(metrics), len(scored), "metrics", "standings.csv")
    caption = key.caption(f"{trend.title}: mean scores at each {text.name(trend.axis)}.", [trend])
    yield Drawing(f"{trend.title}-by-{trend.axis}", caption, figure)


def time_by_threads(view: View) -> Iterator[Drawing]:
    problems = view.problems[:MOST_DRAWN_DATASETS] if len(view.info.threads) > 1 else []
    found = [trend for each in problems for trend in trends.thread_trends(each, view.problem_at)]
    if not found:
        return
    figure, panels = style.panels("Fit time by threads", len(found), 2.2)
    key = _Key()
    for axes, trend in zip(panels, found, strict=True):
        _draw_trend(axes, view, trend, FIT_TIME, key)
        style.name_panel(axes, trend.title)
    figure.supylabel("fit time (ms)")
    style.add_legend(figure, key.legend)
    caption = key.caption("Mean fit time against the number of BLAS threads.", found)
    yield Drawing("time-by-threads", caption, figure)


def _draw_trend(axes: Axes, view: View, trend: Trend, metric: str, key: _Key) -> None:
    """An axis of regressors is one line, which needs no legend."""
    steps, x = trend.steps, [step.x for step in trend.steps]
    lines: list[tuple[list[Standing | None], Pen]] = []
    if steps[0].regressor:
        rows = [step.problem.standing(metric, step.regressor or "") for step in steps]
        lines.append((rows, {"color": INK, "marker": "o"}))
    else:
        shown = dict.fromkeys(label for step in steps for label in step.problem.regressors)
        for label in [label for label in view.regressors if label in shown][:MOST_DRAWN]:
            if any(rows := [step.problem.standing(metric, label) for step in steps]):
                lines.append((rows, key.legend.setdefault(label, style.line(view, label))))
    if not lines:
        return
    values = style.in_units(metric, [list(map(marks.mean_and_ends, rows)) for rows, _ in lines])
    floors = drawable([step.problem.floor(metric) for step in steps])
    _scale_steps(axes, x)
    if metric in COSTS or view.metrics[metric]["best"] == "low":
        style.scale_to(axes, "y", np.append(values[..., [0, 2]], floors))
    places = marks.dodged(axes, x, len(lines))
    for at, own, (_, pen) in zip(places, values, lines, strict=True):
        axes.plot(at, own[:, 0], markersize=style.SMALL, linewidth=1, **pen)
    colours = [pen["color"] for _, pen in lines for _ in x]
    key.notes += marks.error_bars(axes, "y", places.ravel(), values.reshape(-1, 3), colours)
    if len(lines) > 1:
        key.notes.append("The regressors at one value are set side by side.")
    if not np.isnan(floors).all():
        axes.plot(x, floors, **key.legend.setdefault(marks.FLOOR_NAME, marks.FLOOR))
        key.notes.append(marks.ON_THE_FLOOR)
    axes.set_xlabel(style.wrapped(trend.axis))


def _scale_steps(axes: Axes, x: Sequence[float]) -> None:
    """Logarithmic where the steps are, even from a first step of 0."""
    positive = [value for value in x if value > 0]
    if x[0] == 0 and len(positive) > 1 and positive[-1] > 30 * positive[0]:
        axes.set_xscale("symlog", linthresh=positive[0])
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        style.scale_to(axes, "x", x, span=4)
    ticks = x[:: math.ceil(len(x) / _NAMED_TICKS)]
    labels = [style.tick(value) for value in ticks]
    axes.set_xticks(ticks, labels, rotation=50 if max(map(len, labels)) > 4 else 0)
    axes.autoscale(axis="x")


def scaling(view: View, sweep: Sweep) -> Iterator[Drawing]:
    """Fit time, and each other cost that has a law."""
    if len(sweep.points) < 2:
        return
    lawful = {law.quantity for law in sweep.laws if not math.isnan(law.exponent)}
    costs = [cost for cost in COSTS if cost == FIT_TIME or cost in lawful]
    height = 2.1 if len(costs) > 1 else 2.5
    figure, panels = style.panels(f"{sweep.title}: cost by {sweep.letter}", len(costs), height)
    points = []
    for axes, cost in zip(panels, costs, strict=True):
        points += _draw_cost(axes, view, sweep, cost)
        unit = "MB" if cost == MEMORY else "ms"
        axes.set(xlabel=sweep.letter, ylabel=f"{COST_NAMES[cost]} ({unit})")
    style.add_legend(figure, {label: style.line(view, label) for label in sweep.regressors})
    size = "training rows" if sweep.axis == "n" else "features"
    caption = [
        f"{sweep.title}: mean cost against the number of {size}, {sweep.letter}. As in the "
        "tables, times leave out any wait for a core."
    ]
    if lawful:
        caption.append("A thick line is a law fitted to the medians.")
    if any(law.limit for law in sweep.laws if law.quantity in costs):
        caption.append("A dotted line marks the size at which a limit was hit.")
    caption += marks.draw_apart(figure, points)
    yield Drawing(f"scaling-{sweep.dataset}-{sweep.axis}", " ".join(caption), figure)


def _draw_cost(axes: Axes, view: View, sweep: Sweep, cost: str) -> list[marks.Point]:
    """Gives the markers, which are still to be drawn."""
    points = []
    for regressor, means in sweep.means(cost).items():
        sizes = [size for size in means if means[size] > (0.1 if cost == MEMORY else 0)]
        values = style.in_units(cost, [means[size] for size in sizes])
        pen = style.line(view, regressor) | {"markersize": style.SMALL}
        axes.plot(sizes, values, linewidth=0.4, color=pen["color"])
        points += [marks.Point(axes, x, y, pen) for x, y in zip(sizes, values, strict=True)]
    least = min((point.y for point in points), default=0)
    for law in (law for law in sweep.laws if law.quantity == cost):
        colour = view.palette[law.regressor].colour
        if not math.isnan(law.exponent):
            along = np.geomspace(law.size_min, law.size_max, 20)
            fitted = style.in_units(cost, law.overhead + law.coefficient * along**law.exponent)
            fitted[fitted < least / 2] = np.nan  # a law of memory may pass through 0
            axes.plot(along, fitted, color=colour, linewidth=1.6)
        if law.limit:
            axes.axvline(law.limit_size, color=colour, linestyle=":")
    _scale_steps(axes, list(sweep.points))
    style.scale_to(axes, "y", [point.y for point in points], span=5)
    return points
