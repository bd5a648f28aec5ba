"""Scores side by side, and against time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bench.analysis.columns import as_loss
from bench.contracts import Array, Best
from bench.report import quantities, text
from bench.report.figures import style
from bench.report.figures.style import GUIDE, Drawing, drawable, marker
from bench.report.quantities import FIT_TIME
from bench.report.view import MOST_DRAWN, Problem, View
from bench.report.view.records import Standing
from bench.report.view.run import FEW_DATASETS, MOST_DRAWN_DATASETS

_ROWS = 12
INTERVALS = "Lines are 95% intervals."


def standings(view: View) -> Iterator[Drawing]:
    """The overview table as a figure."""
    metric = view.leading_metric or next(iter(view.scored_metrics), None)
    problems = [problem for problem in view.compared if problem.standings(metric)][:_ROWS]
    if metric and len(problems) == 1:
        yield _of_one(view, problems[0], metric)
    elif metric and problems:
        yield _of_several(view, problems, metric)


def _of_one(view: View, problem: Problem, metric: str) -> Drawing:
    rows = [row for row in problem.standings(metric) if row.count][:_ROWS]
    title = f"{problem.title}: {text.name(metric)}"
    figure, (axes,) = style.panels(title, height=0.8 + 0.28 * len(rows))
    for place, row in enumerate(rows):
        pen = marker(view, row.regressor)
        axes.plot(drawable([row.low, row.high]), [place, place], color=pen["color"])
        axes.plot(drawable(row.mean), place, **pen)
    style.name_rows(axes, [row.regressor for row in rows])
    style.scale_to(axes, "x", [row.mean for row in rows])
    axes.set_xlabel(quantities.with_direction(view, metric))
    caption = f"Mean {text.name(metric)} on {problem.title}."
    return Drawing("overview", f"{caption} {INTERVALS}" if problem.repeats > 1 else caption, figure)


def _of_several(view: View, problems: Sequence[Problem], metric: str) -> Drawing:
    """Errors in the units of different targets compare only as ratios."""
    leaders = [problem.standings(metric)[0] for problem in problems]
    one_unit = any(problem.block.reference for problem in problems)
    as_ratios = not one_unit and all(math.isfinite(row.ratio) for row in leaders)
    regressors = list(dict.fromkeys(r for problem in problems for r in problem.regressors))[:_ROWS]
    title = f"{text.name(metric)} on each dataset"
    figure, (axes,) = style.panels(title, height=0.8 + 0.36 * len(problems))
    drawn = []
    for regressor, offset in zip(regressors, style.side_by_side(len(regressors)), strict=True):
        rows = (problem.standing(metric, regressor) for problem in problems)
        values = [(row.ratio if as_ratios else row.mean) if row else math.nan for row in rows]
        axes.plot(drawable(values), np.arange(len(problems)) + offset, **marker(view, regressor))
        drawn += values
    style.name_rows(axes, [problem.title for problem in problems])
    style.scale_to(axes, "x", drawn, span=8 if as_ratios else 30)
    axes.set_xlabel("times the best's" if as_ratios else quantities.with_direction(view, metric))
    style.add_legend(figure, {regressor: marker(view, regressor) for regressor in regressors})
    what = "typical ratio to the best" if as_ratios else "mean"
    return Drawing("overview", f"Each regressor's {what} {text.name(metric)}, by dataset.", figure)


def against_time(view: View) -> Iterator[Drawing]:
    """For the main metric, and for one that scores weights: a solver's digits."""
    problems = view.close_ups if len(view.compared) > FEW_DATASETS else view.compared
    for metric in filter(None, dict.fromkeys([view.main_metric, view.first_ranked("weights")])):
        points = {p: _points(p, metric) for p in problems[:MOST_DRAWN_DATASETS]}
        points = {problem: pairs for problem, pairs in points.items() if len(pairs) > 1}
        if not points:
            continue
        figure, panels = style.panels(f"{text.name(metric)} against fit time", len(points))
        for axes, (problem, pairs) in zip(panels, points.items(), strict=True):
            _draw_tradeoff(axes, view, problem, pairs, view.metrics[metric]["best"])
            style.name_panel(axes, problem.title)
            axes.set(xlabel="fit time (ms)")
        figure.supylabel(style.short(metric))
        drawn = {score.regressor for pairs in points.values() for _, score in pairs}
        key = {label: marker(view, label) for label in view.regressors if label in drawn}
        style.add_legend(figure, key | {"Pareto front": GUIDE})
        caption = (
            f"Mean {quantities.with_direction(view, metric)} against mean fit time. No regressor "
            "is both quicker and better than one on the Pareto front. A hollow marker failed in "
            "some repeats, or did not converge."
        )
        yield Drawing(f"{metric}-against-time", caption, figure)


def pareto_front(times: Array, loss: Array) -> list[int]:
    """Those that nothing else beats on both counts, the quickest first."""
    front, least = [], math.inf
    for place in np.lexsort((loss, times)):
        if loss[place] < least:
            front.append(int(place))
            least = loss[place]
    return front


def _points(problem: Problem, metric: str) -> list[tuple[Standing, Standing]]:
    """Times and scores."""
    shown = problem.regressors[:MOST_DRAWN]
    both = ((problem.standing(FIT_TIME, r), problem.standing(metric, r)) for r in shown)
    return [(t, s) for t, s in both if t and s and t.mean > 0 and np.isfinite(drawable(s.mean))]


def _draw_tradeoff(
    axes: Axes, view: View, problem: Problem, pairs: Sequence[tuple[Standing, Standing]], best: Best
) -> None:
    times = style.in_units(FIT_TIME, [time.mean for time, _ in pairs])
    means = drawable([score.mean for _, score in pairs])
    whole = np.flatnonzero([not score.failed for _, score in pairs])
    loss = as_loss(pd.Series(means[whole]), best).to_numpy()
    front = whole[pareto_front(times[whole], loss)]
    axes.plot(times[front], means[front], drawstyle="steps-post", **GUIDE)
    for time, (_, score) in zip(times, pairs, strict=True):
        pen = marker(view, score.regressor)
        if score.failed or problem.unconverged[score.regressor]:
            pen["markerfacecolor"] = "white"
        axes.plot(time, score.mean, **pen)
    style.scale_to(axes, "x", times, span=5)
    if best == "low":
        style.scale_to(axes, "y", means)
    axes.margins(0.08)
