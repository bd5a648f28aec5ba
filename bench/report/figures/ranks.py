"""Across datasets: critical-difference diagrams, and relative error against fit time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.analysis.ranking import cliques_of
from bench.report import text
from bench.report.figures import marks, style
from bench.report.figures.scores import draw_front
from bench.report.figures.style import INK, Drawing, drawable
from bench.report.quantities import FIT_TIME
from bench.report.tables.across import on_counting, on_tests, on_variants
from bench.report.view import MOST_DRAWN, View
from bench.report.view.records import MeanRank, Relative
from bench.support.messages import counted

_BAR_PITCH, _BAR_OVERHANG = 0.4, 0.012
"""In lines of text, and as a share of the axis: a bar between equal ranks must still show."""
_CROWDED, _WIDE = 8, 6.5
"""With more regressors than this, the diagram is so many inches wide."""


def critical_differences(view: View, metric: str) -> Iterator[Drawing]:
    """For the overview's metric, and for any other that the datasets are enough to test."""
    ranked = view.ranking(metric)
    if not ranked:
        return
    league = view.run.leagues[metric]
    if not (league.is_testable or metric == view.leading_metric):
        return
    ranks = league.mean_ranks
    bars = [(ranks[bar[0]], ranks[bar[-1]]) for bar in cliques_of(league, MOST_DRAWN)]
    title = f"Mean rank by {text.name(metric)} over {counted(league.datasets, 'dataset')}"
    joined = "A bar joins regressors of which no two can be told apart at 5%. " if bars else ""
    caption = " ".join([f"{title}; 1 is best. {joined}{on_tests(league)}", *on_counting(league)])
    if len(ranked) > MOST_DRAWN:
        caption += f" Only the best {MOST_DRAWN} are drawn."
    yield Drawing(f"ranks-{metric}", caption, _diagram(view, title, ranked[:MOST_DRAWN], bars))


def _diagram(
    view: View, title: str, ranked: Sequence[MeanRank], bars: Sequence[tuple[float, float]]
) -> Figure:
    last = max(len(ranked), math.ceil(ranked[-1].mean_rank))
    overhang = _BAR_OVERHANG * (last - 1)
    tiers = _tiers(bars, 6 * overhang)
    half, top = math.ceil(len(ranked) / 2), 1.6 + _BAR_PITCH * max(tiers, default=0)
    labels = [style.wrapped(row.regressor, 1.9) for row in ranked]
    pitch = 1 + 0.7 * max(label.count("\n") for label in labels)
    figure, (axes,) = style.panels(title, height=0.2 + 0.19 * (top + pitch * half))
    if len(ranked) > _CROWDED:
        figure.set_figwidth(_WIDE)
    for place, (row, label) in enumerate(zip(ranked, labels, strict=True)):
        on_left = place < half
        edge, line = (1, place) if on_left else (last, len(ranked) - 1 - place)
        y = top + pitch * line
        pen: style.Pen = style.line(view, row.regressor) | {"linewidth": 1, "markersize": 4}
        # The marker is by the name, as those of equal ranks would coincide on the axis.
        axes.plot(
            [row.mean_rank, row.mean_rank, edge], [0, y, y], markevery=[2], clip_on=False, **pen
        )
        rank = f"{row.mean_rank:.2f}"
        axes.annotate(
            f"{label}  {rank}" if on_left else f"{rank}  {label}",
            (edge, y),
            (-5 if on_left else 5, 0),
            textcoords="offset points",
            ha="right" if on_left else "left",
            va="center",
            fontsize=8,
        )
    for tier, (low, high) in zip(tiers, bars, strict=True):
        ends, y = [low - overhang, high + overhang], 0.7 + _BAR_PITCH * tier
        axes.plot(ends, [y, y], color=INK, linewidth=2.5, clip_on=False)
    ticks = MaxNLocator(8, integer=True).tick_values(1, last)
    axes.set(xticks=sorted({1, *(tick for tick in ticks if 1 < tick <= last)}), yticks=[])
    axes.set_xticks(range(1, last + 1), minor=True)
    axes.set(xlim=(1, last), ylim=(top + pitch * (half - 0.5), 0))
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure


def _tiers(bars: Sequence[tuple[float, float]], clearance: float) -> list[int]:
    """For each bar, from the left, the first line on which it is clear of the others."""
    ends: dict[int, float] = {}
    tiers = []
    for low, high in bars:
        tiers.append(next((tier for tier in ends if ends[tier] + clearance < low), len(ends)))
        ends[tiers[-1]] = high
    return tiers


def relative_against_time(view: View, metric: str) -> Iterator[Drawing]:
    rows = list(view.relative(metric).values())
    drawn = [row for row in rows if np.isfinite(drawable([row.ratio, row.seconds])).all()]
    if len(drawn) < 2:
        return
    league = view.run.leagues[metric]
    figure, notes = _tradeoff(view, metric, drawn[:MOST_DRAWN])
    caption = [
        f"Each regressor's {text.name(metric)} over the best's on the same dataset, against its fit"
        f" time: geometric means over {counted(league.datasets, 'dataset')}.",
        *on_variants(league),
        *notes,
    ]
    if absent := list(league.forfeited.index[league.forfeited > 0]):
        caption.append(f"Not drawn, for failing on some datasets: {text.names(absent, 8)}.")
    if len(drawn) > MOST_DRAWN:
        caption.append(f"Only the best {MOST_DRAWN} are drawn.")
    yield Drawing(f"relative-{metric}-against-time", " ".join(caption), figure)


def _tradeoff(view: View, metric: str, rows: Sequence[Relative]) -> tuple[Figure, list[str]]:
    figure, (axes,) = style.panels(f"Relative {text.name(metric)} against fit time", height=2.8)
    times = style.in_units(FIT_TIME, [row.seconds for row in rows])
    ratios = drawable([row.ratio for row in rows])
    pens = [style.marker(view, row.regressor) for row in rows]
    key = {row.regressor: pen for row, pen in zip(rows, pens, strict=True)}
    style.scale_to(axes, "x", times, span=5)
    style.scale_to(axes, "y", [1, *ratios, *(row.high for row in rows)], span=5)
    values = [(row.ratio, row.low, row.high) for row in rows]
    notes = marks.error_bars(axes, "y", times, values, [pen["color"] for pen in pens])
    notes += ["They come from resampling the datasets."] if notes else []
    notes += draw_front(axes, times, ratios, ratios, key)
    axes.set(xlabel="fit time (ms)", ylabel="times the best's")
    style.add_legend(figure, key)
    points = [marks.Point(axes, *each) for each in zip(times, ratios, pens, strict=True)]
    return figure, notes + marks.draw_apart(figure, points)
