"""Accuracy against time, with the Pareto front."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bench.analysis.columns import TIMES, as_loss
from bench.contracts import Array, Best
from bench.report import text
from bench.report.figures.panel import Panel
from bench.report.figures.scales import drawable, scale, spans_decades
from bench.report.figures.sheet import Drawing, Pen, Sheet, pen
from bench.report.figures.style import GREY
from bench.report.overview import MOST_DRAWN, Overview, Problem, Row
from bench.report.palette import Palette

HOLLOW = "A hollow marker is the mean of only those repeats that ended ok."
_FRONT: Pen = {"color": GREY, "linewidth": 0.8, "linestyle": "--"}


def pareto_front(seconds: Array, loss: Array) -> list[int]:
    """Those that nothing else beats on both counts, the quickest first."""
    front, least = [], math.inf
    for place in np.lexsort((loss, seconds)):
        if loss[place] < least:
            front.append(int(place))
            least = loss[place]
    return front


def against_time(
    overview: Overview, problems: Sequence[Problem], palette: Palette
) -> Iterator[Drawing]:
    """For the main metric, and for one that scores weights: a solver's digits."""
    metrics = dict.fromkeys([overview.main_metric, overview.first_ranked("weights")])
    for metric in filter(None, metrics):
        points = {p.title: pairs for p in problems if len(pairs := _points(p, metric)) > 1}
        if not points:
            continue
        scores = [score for pairs in points.values() for _, score in pairs]
        drawn = {score.regressor for score in scores}
        key = [(r, pen(palette[r]) | {"linestyle": ""}) for r in overview.regressors if r in drawn]
        sheet = Sheet(len(points), columns=3, height=1.9, key=[*key, ("Pareto front", _FRONT)])
        best = overview.metrics[metric]["best"]
        for place, (title, pairs) in enumerate(points.items()):
            scored = drawable([(s.mean, s.low, s.high) for _, s in pairs])
            ys = scale(scored, log=best == "low" and spans_decades(scored[:, 0]))
            xs = scale([time.mean for time, _ in pairs], log=True)
            _draw(sheet.panel(place, xs, ys, title, "fit time (s)", metric), pairs, best, palette)
        caption = (
            f"Mean {text.name(metric)} ({better(best)}) against mean fit time. By those means, no "
            "regressor is both quicker and better than one on the front."
        )
        caption += " Vertical lines are 95% intervals." * any(score.count > 1 for score in scores)
        if len(threads := overview.run.info["threads"]) > 1:
            caption += f" Times are for threads={threads[0]}."
        caption += f" {HOLLOW}" * any(score.count < score.cells for score in scores)
        yield Drawing(f"{metric}-against-time", caption, sheet.figure)


def better(best: Best) -> str:
    return f"{best}er is better" if isinstance(best, str) else f"best at {best:g}"


def _points(problem: Problem, metric: str) -> list[tuple[Row, Row]]:
    """Times and scores. Times are those of one kind of machine, since no others compare."""
    machines = (own for (quantity, _), own in problem.means.items() if quantity == TIMES[0])
    times = max(machines, key=len, default={})
    scores = problem.means.get((metric, ""), {})
    both = [(times[r], scores[r]) for r in problem.regressors if r in times and r in scores]
    return [(t, s) for t, s in both[:MOST_DRAWN] if t.mean > 0 and np.isfinite(drawable(s.mean))]


def _draw(panel: Panel, pairs: list[tuple[Row, Row]], best: Best, palette: Palette) -> None:
    seconds = np.array([time.mean for time, _ in pairs])
    mean, low, high = drawable([(s.mean, s.low, s.high) for _, s in pairs]).T
    whole = np.flatnonzero([score.count == score.cells for _, score in pairs])
    if front := whole[pareto_front(seconds[whole], as_loss(mean[whole], best))].tolist():
        steps = [*seconds[front], panel.xs.high], mean[[*front, front[-1]]]
        panel.plot(*steps, drawstyle="steps-post", **_FRONT)
    for i, (_, score) in enumerate(pairs):
        style = palette[score.regressor]
        panel.columns(seconds[i], low[i], high[i], color=style.colour)
        face = style.colour if i in whole else "white"
        panel.plot(seconds[i], mean[i], markersize=5, markerfacecolor=face, zorder=3, **pen(style))
