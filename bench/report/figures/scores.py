"""Scores side by side, and against time."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bench.analysis.columns import as_loss
from bench.contracts import Array
from bench.report import quantities, text
from bench.report.figures import marks, style
from bench.report.figures.style import GUIDE, Drawing, Pen, drawable, marker
from bench.report.quantities import FIT_TIME
from bench.report.tables.scores import rescaled
from bench.report.view import MOST_DRAWN, Problem, View
from bench.report.view.records import Standing
from bench.report.view.run import FEW_DATASETS, MOST_DRAWN_DATASETS

_ROWS = 12
Pair = tuple[Standing, Standing]
"""A regressor's fit time and score."""


def standings(view: View) -> Iterator[Drawing]:
    """The overview table as a figure."""
    metric = view.leading_metric or next(iter(view.scored_metrics), None)
    problems = [problem for problem in view.compared if problem.standings(metric)][:_ROWS]
    if metric and len(problems) == 1:
        yield _of_one(view, problems[0], metric)
    elif metric and problems:
        yield _of_several(view, problems, metric)


def _of_one(view: View, problem: Problem, metric: str) -> Drawing:
    scored = [row for row in problem.standings(metric) if row.count]
    rows = scored[:_ROWS]
    figure, (axes,) = style.panels(f"{problem.title}: {text.name(metric)}", height=0.7)
    pens = [marker(view, row.regressor) for row in rows]
    for place, (row, pen) in enumerate(zip(rows, pens, strict=True)):
        axes.plot(drawable(row.mean), place, **pen)
    style.scale_to(axes, "x", [problem.floor(metric), *(row.mean for row in rows)])
    values, colours = list(map(marks.mean_and_ends, rows)), [pen["color"] for pen in pens]
    caption = [f"Mean {text.name(metric)} on {problem.title}."]
    caption += marks.error_bars(axes, "x", range(len(rows)), values, colours)
    if (floor := problem.floor(metric)) is not None:
        axes.axvline(floor, **marks.FLOOR)
        style.add_legend(figure, {marks.FLOOR_NAME: marks.FLOOR})
        caption.append(marks.ON_THE_FLOOR)
    style.name_rows([axes], [row.regressor for row in rows])
    axes.set_xlabel(style.wrapped(quantities.with_direction(view, metric), 2.8))
    caption += text.left_out(len(rows), len(scored), "regressors", "standings.csv")
    return Drawing("overview", " ".join(caption), figure)


def _of_several(view: View, problems: Sequence[Problem], metric: str) -> Drawing:
    """Errors in the units of different targets compare only as ratios."""
    leaders = [problem.standings(metric)[0] for problem in problems]
    one_unit = any(problem.block.reference for problem in problems)
    as_ratios = not one_unit and all(math.isfinite(row.ratio) and row.mean for row in leaders)
    units = drawable([row.mean if as_ratios else 1 for row in leaders])
    entered = list(dict.fromkeys(row.regressor for p in problems for row in p.standings(metric)))
    key = {regressor: marker(view, regressor) for regressor in entered[:_ROWS]}
    figure, (axes,) = style.panels(f"{text.name(metric)} on each dataset", height=0.6)
    places, drawn = np.arange(len(problems)), []
    for (regressor, pen), offset in zip(key.items(), style.side_by_side(len(key)), strict=True):
        rows = (problem.standing(metric, regressor) for problem in problems)
        drawn.append(drawable([row.mean if row else None for row in rows]) / units)
        axes.plot(drawn[-1], places + offset, markersize=style.SMALL, **pen)
    over = ", over the best's" if as_ratios else ""
    caption = [f"Each regressor's mean {text.name(metric)} on each dataset{over}."]
    caption += text.left_out(len(key), len(entered), "regressors", "standings.csv")
    style.name_rows([axes], [problem.title for problem in problems], len(key))
    if not np.isnan(floors := drawable([p.floor(metric) for p in problems]) / units).all():
        axes.vlines(floors, places - 0.45, places + 0.45, **marks.FLOOR)
        key[marks.FLOOR_NAME] = marks.FLOOR
        caption.append(marks.ON_THE_FLOOR)
    style.scale_to(axes, "x", [*drawn, floors], span=8 if as_ratios else 30)
    label = "times the best's" if as_ratios else quantities.with_direction(view, metric)
    axes.set_xlabel(style.wrapped(label, 2.8))
    style.add_legend(figure, key)
    caption += [] if as_ratios else rescaled(problems, metric)
    scored = sum(bool(problem.standings(metric)) for problem in view.compared)
    caption += text.left_out(len(problems), scored, "datasets", "standings.csv")
    return Drawing("overview", " ".join(caption), figure)


def against_time(view: View) -> Iterator[Drawing]:
    """For the main metric, and for one that scores weights: a solver's digits."""
    problems = view.close_ups if len(view.compared) > FEW_DATASETS else view.compared
    for metric in filter(None, dict.fromkeys([view.main_metric, view.first_ranked("weights")])):
        scores = {p: _points(p, metric) for p in problems[:MOST_DRAWN_DATASETS]}
        if scores := {problem: pairs for problem, pairs in scores.items() if len(pairs) > 1}:
            yield _tradeoffs(view, metric, scores)


def _tradeoffs(view: View, metric: str, scores: Mapping[Problem, Sequence[Pair]]) -> Drawing:
    height = 1.9 if len(scores) > 1 else 2.6
    figure, panels = style.panels(f"{text.name(metric)} against fit time", len(scores), height)
    drawn = {score.regressor for pairs in scores.values() for _, score in pairs}
    key = {label: marker(view, label) for label in view.regressors if label in drawn}
    caption = [f"Mean {quantities.with_direction(view, metric)} against mean fit time."]
    points = []
    for axes, (problem, pairs) in zip(panels, scores.items(), strict=True):
        times = style.in_units(FIT_TIME, [time.mean for time, _ in pairs])
        means = drawable([score.mean for _, score in pairs])
        whole = np.flatnonzero([not score.failed for _, score in pairs])
        loss = as_loss(pd.Series(means[whole]), view.metrics[metric]["best"]).to_numpy()
        caption += draw_front(axes, times[whole], means[whole], loss, key)
        for time, (_, score) in zip(times, pairs, strict=True):
            pen = marker(view, score.regressor)
            if score.failed or problem.unconverged[score.regressor]:
                pen["markerfacecolor"] = "white"
                caption.append("A hollow marker failed in some repeats, or did not converge.")
            points.append(marks.Point(axes, time, score.mean, pen))
        if (floor := problem.floor(metric)) is not None:
            axes.axhline(floor, **key.setdefault(marks.FLOOR_NAME, marks.FLOOR))
            axes.update_datalim([(times[0], floor)])
            caption.append(marks.ON_THE_FLOOR)
        style.scale_to(axes, "x", times, span=5)
        if view.metrics[metric]["best"] == "low":
            style.scale_to(axes, "y", [floor, *means])
        axes.margins(0.08)
        style.name_panel(axes, problem.title)
    for axes in panels[-2:]:
        axes.set_xlabel("fit time (ms)")
    figure.supylabel(style.wrapped(metric))
    style.add_legend(figure, key)
    caption += rescaled(scores, metric) + marks.draw_apart(figure, points)
    return Drawing(f"{metric}-against-time", " ".join(dict.fromkeys(caption)), figure)


def draw_front(
    axes: Axes, times: Array, scores: Array, loss: Array, key: dict[str, Pen]
) -> list[str]:
    """Gives the caption's sentence, and adds to the legend's `key`. One point makes no line."""
    if len(front := pareto_front(times, loss)) < 2:
        return []
    pen = key.setdefault("Pareto front", GUIDE)
    axes.plot(times[front], scores[front], drawstyle="steps-post", **pen)
    return ["No regressor is both quicker and better than one on the Pareto front."]


def pareto_front(times: Array, loss: Array) -> list[int]:
    """Those that nothing else beats on both counts, the quickest first."""
    front, least = [], math.inf
    for place in np.lexsort((loss, times)):
        if loss[place] < least:
            front.append(int(place))
            least = loss[place]
    return front


def _points(problem: Problem, metric: str) -> list[Pair]:
    shown = problem.regressors[:MOST_DRAWN]
    both = ((problem.standing(FIT_TIME, r), problem.standing(metric, r)) for r in shown)
    return [(t, s) for t, s in both if t and s and t.mean > 0 and np.isfinite(drawable(s.mean))]
