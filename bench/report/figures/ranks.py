"""Critical-difference diagrams."""

import math
from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.analysis.ranking import cliques
from bench.analysis.verdicts import BEST
from bench.report import text
from bench.report.figures import style
from bench.report.figures.style import INK, Drawing
from bench.report.view import MOST_DRAWN, View
from bench.report.view.records import MeanRank

_BAR_PITCH = 0.4
"""In lines of text."""


def critical_differences(view: View) -> Iterator[Drawing]:
    """For the overview's metric, and for any other that tells regressors apart."""
    for metric in view.scored_metrics:
        ranked = view.ranking(metric)
        tells_apart = not all(row.tied_with_best for row in ranked)
        if not ranked or not (tells_apart or metric == view.leading_metric):
            continue
        bars = cliques(view.run.results, {metric: view.metrics[metric]}, MOST_DRAWN)
        datasets = max(row.datasets for row in ranked)
        title = f"Mean rank by {text.name(metric)} over {datasets:,} datasets"
        caption = f"{title}. A bar joins regressors of which no two can be told apart."
        if ranked[0].verdict != BEST:
            caption += " The datasets are too few to tell any apart by rank."
        if len(ranked) > MOST_DRAWN:
            caption += f" Only the best {MOST_DRAWN} are drawn."
        ends = list(zip(bars["low"], bars["high"], strict=True))
        yield Drawing(f"ranks-{metric}", caption, _diagram(view, title, ranked[:MOST_DRAWN], ends))


def _diagram(
    view: View, title: str, ranked: Sequence[MeanRank], bars: Sequence[tuple[float, float]]
) -> Figure:
    half, top = math.ceil(len(ranked) / 2), 1.2 + _BAR_PITCH * len(bars)
    last = max(len(ranked), math.ceil(ranked[-1].mean_rank))
    figure, (axes,) = style.panels(title, height=0.3 + 0.21 * (top + half))
    for place, row in enumerate(ranked):
        on_left = place < half
        edge, y = (1, top + place) if on_left else (last, top + len(ranked) - 1 - place)
        pen = style.line(view, row.regressor)
        axes.plot(
            [row.mean_rank, row.mean_rank, edge], [0, y, y], markevery=[0], clip_on=False, **pen
        )
        axes.annotate(
            text.clip(row.regressor, 20),
            (edge, y),
            (-4 if on_left else 4, 0),
            textcoords="offset points",
            ha="right" if on_left else "left",
            va="center",
        )
    for place, ends in enumerate(bars):
        axes.plot(ends, [0.7 + _BAR_PITCH * place] * 2, color=INK, linewidth=2.5)
    axes.set(xlim=(1, last), ylim=(top + half - 0.5, 0), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure
