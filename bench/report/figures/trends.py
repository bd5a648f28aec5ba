"""Scores and costs along an axis: of a grid, of a sweep, or of threads."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from bench.analysis.columns import COSTS, MEMORY
from bench.contracts import Array
from bench.report import quantities, text
from bench.report.figures import style
from bench.report.figures.scores import INTERVALS
from bench.report.figures.style import INK, Drawing, Pen, drawable
from bench.report.quantities import COST_NAMES, FIT_TIME
from bench.report.view import MOST_DRAWN, Sweep, Trend, View, trends
from bench.report.view.records import Standing
from bench.report.view.run import MOST_DRAWN_DATASETS

_NAMED_TICKS = 5


def turn(view: View, trend: Trend) -> Iterator[Drawing]:
    """The overview's metric alone."""
    metric = view.leading_metric or ""
    figure, (axes,) = style.panels(f"{trend.title}: {metric} by {trend.axis}", height=2.5)
    drawn = _draw_trend(axes, view, trend, metric)
    axes.set_ylabel(quantities.with_direction(view, metric))
    named = {f"{r} ({view.families[r]})" if r in view.families else r: drawn[r] for r in drawn}
    style.add_legend(figure, named)
    block = trend.steps[0].problem.block
    caption = [block.description] if block.description else []
    yield Drawing("overview", " ".join([*caption, _caption(trend)]), figure)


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
    figure, panels = style.panels(f"{trend.title}, by {trend.axis}", len(metrics))
    drawn: dict[str, Pen] = {}
    for axes, metric in zip(panels, metrics, strict=True):
        drawn |= _draw_trend(axes, view, trend, metric)
        axes.set_ylabel(style.short(metric))
    style.add_legend(figure, drawn)
    notes = text.left_out(len(metrics), len(scored), "metrics", "standings.csv")
    yield Drawing(f"{trend.title}-by-{trend.axis}", " ".join([_caption(trend), *notes]), figure)


def time_by_threads(view: View) -> Iterator[Drawing]:
    problems = view.problems[:MOST_DRAWN_DATASETS] if len(view.info.threads) > 1 else []
    found = [trend for each in problems for trend in trends.thread_trends(each, view.problem_at)]
    if not found:
        return
    figure, panels = style.panels("Fit time by threads", len(found))
    drawn: dict[str, Pen] = {}
    for axes, trend in zip(panels, found, strict=True):
        drawn |= _draw_trend(axes, view, trend, FIT_TIME)
        style.name_panel(axes, trend.title)
    figure.supylabel("fit time (ms)")
    style.add_legend(figure, drawn)
    yield Drawing("time-by-threads", "Mean fit time against the number of BLAS threads.", figure)


def _caption(trend: Trend) -> str:
    parts = [f"{trend.title}: means as {text.name(trend.axis)} changes."]
    if trend.steps[0].problem.repeats > 1:
        parts.append(INTERVALS.replace("Lines", "Vertical lines"))
    if trend.thinned:
        parts.append(f"Only {len(trend.steps)} evenly spaced values are drawn.")
    return " ".join(parts)


def _draw_trend(axes: Axes, view: View, trend: Trend, metric: str) -> dict[str, Pen]:
    """Gives the legend's entries. An axis of regressors is one line, which needs none."""
    steps, x = trend.steps, [step.x for step in trend.steps]
    if steps[0].regressor:
        rows = [step.problem.standing(metric, step.regressor or "") for step in steps]
        lines, key = [(rows, {"color": INK, "marker": "o"})], {}
    else:
        shown = dict.fromkeys(label for step in steps for label in step.problem.regressors)
        entered = [label for label in view.regressors if label in shown][:MOST_DRAWN]
        key = {label: style.line(view, label) for label in entered}
        lines = [([s.problem.standing(metric, r) for s in steps], pen) for r, pen in key.items()]
    means = [_draw_line(axes, x, metric, rows, pen) for rows, pen in lines]
    _scale_steps(axes, x)
    if metric in COSTS or view.metrics[metric]["best"] == "low":
        style.scale_to(axes, "y", means)
    _keep_to(axes, drawable(means))
    axes.set_xlabel(style.short(trend.axis))
    return key


def _draw_line(
    axes: Axes, x: Sequence[float], metric: str, rows: Sequence[Standing | None], pen: Pen
) -> list[float]:
    values = [(row.mean, row.low, row.high) if row else (math.nan,) * 3 for row in rows]
    mean, low, high = style.in_units(metric, values).T
    axes.vlines(x, low, high, pen["color"], linewidth=0.8, alpha=0.6)
    axes.plot(x, mean, **pen)
    return list(mean)


def _keep_to(axes: Axes, means: Array) -> None:
    """The means set the range, so that one wide interval does not flatten every line."""
    known = means[~np.isnan(means)]
    if not known.size or known.min() == known.max():
        return
    scale = axes.yaxis.get_transform()
    low, high = scale.transform(np.array([known.min(), known.max()]))
    room = 0.15 * (high - low)
    bottom, top = scale.inverted().transform(np.array([low - room, high + room]))
    axes.set_ylim(max(bottom, axes.get_ylim()[0]), min(top, axes.get_ylim()[1]))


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
    figure, panels = style.panels(f"{sweep.title}: cost by {sweep.letter}", len(costs))
    for axes, cost in zip(panels, costs, strict=True):
        _draw_cost(axes, view, sweep, cost)
        unit = "MB" if cost == MEMORY else "ms"
        axes.set(xlabel=sweep.letter, ylabel=f"{COST_NAMES[cost]} ({unit})")
    style.add_legend(figure, {label: style.line(view, label) for label in sweep.regressors})
    size = "training rows" if sweep.axis == "n" else "features"
    caption = (
        f"{sweep.title}: cost against the number of {size}, {sweep.letter}: medians, without "
        "any wait for a core. A thick line is a fitted law, and a dotted one marks the size at "
        "which a limit was hit."
    )
    yield Drawing(f"scaling-{sweep.dataset}-{sweep.axis}", caption, figure)


def _draw_cost(axes: Axes, view: View, sweep: Sweep, cost: str) -> None:
    table = sweep.measured(cost)
    table = table[table["cost"] > (0.1 if cost == MEMORY else 0)]
    table = table.assign(cost=style.in_units(cost, table["cost"]))
    for regressor, own in table.groupby("regressor", sort=False):
        axes.plot(own["size"], own["cost"], linewidth=0.4, **style.line(view, str(regressor)))
    for law in (law for law in sweep.laws if law.quantity == cost):
        colour = view.palette[law.regressor].colour
        if not math.isnan(law.exponent):
            sizes = np.geomspace(law.size_min, law.size_max, 20)
            fitted = law.overhead + law.coefficient * sizes**law.exponent
            axes.plot(sizes, style.in_units(cost, fitted), color=colour, linewidth=1.6)
        if law.limit:
            axes.axvline(law.limit_size, color=colour, linestyle=":")
    _scale_steps(axes, list(sweep.points))
    style.scale_to(axes, "y", table["cost"], span=5)
    _keep_to(axes, table["cost"].to_numpy(dtype=float))
