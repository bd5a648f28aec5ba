"""Critical-difference diagrams."""

import math
from collections.abc import Iterator

from bench.analysis.ranking import BEST, cliques
from bench.report import text
from bench.report.figures.panel import Panel, write
from bench.report.figures.scales import Scale
from bench.report.figures.sheet import ROW, WIDTH, Drawing, Sheet, pen
from bench.report.figures.style import GREY, INK, fitted, inches
from bench.report.overview import MOST_DRAWN, Overview, Row, rows
from bench.report.palette import Palette

_BAR_PITCH = 0.45
"""In lines of text."""


def critical_differences(overview: Overview, palette: Palette) -> Iterator[Drawing]:
    """For the metrics that the findings go by, and for any that tells regressors apart."""
    always = (overview.main_metric, overview.first_ranked("truth"))
    for metric in overview.metrics:
        ranked = overview.ranking(metric)
        if not ranked or (metric not in always and all(row.tied_with_best for row in ranked)):
            continue
        shown = ranked[:MOST_DRAWN]
        bars = rows(cliques(overview.results, {metric: overview.metrics[metric]}, MOST_DRAWN))
        datasets = max(row.datasets for row in ranked)
        caption = (
            f"Mean rank by {text.name(metric)} over {datasets:,} distinct datasets. A bar joins "
            "regressors of which no two can be told apart (sign tests, corrected for all pairs)."
        )
        if shown[0].verdict != BEST:
            caption += " The datasets are too few to tell any apart."
        if len(ranked) > len(shown):
            caption += f" Only the best {len(shown)} are drawn."
        yield Drawing(f"ranks-{metric}", caption, _diagram(metric, shown, bars, palette).figure)


def _diagram(metric: str, ranked: list[Row], bars: list[Row], palette: Palette) -> Sheet:
    labels = [f"{fitted(row.regressor, 2.2)} ({row.mean_rank:.2f})" for row in ranked]
    half, top = math.ceil(len(ranked) / 2), 1.2 + _BAR_PITCH * len(bars)
    depth, margin = top + half - 0.4, inches(labels) + 0.25
    sheet = Sheet(1, height=(depth + 1.2) * ROW, left=0.05, below=0.05, widest=WIDTH)
    last = max(len(ranked), math.ceil(ranked[-1].mean_rank))
    beside = margin / (sheet.panel_width - 2 * margin) * (last - 1)
    panel = Panel(sheet.figure, sheet.box(0), Scale(1 - beside, last + beside), Scale(depth, -1.2))

    def label_at(x: float, y: float, label: str, align: str = "center") -> None:
        write(sheet.figure, float(panel.x(x)), float(panel.y(y)), label, ha=align)

    label_at((1 + last) / 2, -2, f"mean rank by {text.name(metric)}")
    marks = range(1, last + 1, math.ceil(last / 10))
    panel.rows(0, 1, last, color=GREY, linewidth=0.6)
    panel.columns(marks, -0.3, 0, color=GREY, linewidth=0.6)
    for mark in marks:
        label_at(mark, -0.8, str(mark))
    overhang = beside * 0.08 / margin
    for place, (row, label) in enumerate(zip(ranked, labels, strict=True)):
        on_left = place < half
        y = top + (place if on_left else len(ranked) - 1 - place)
        edge, outward = (1, -overhang) if on_left else (last, overhang)
        corners = [row.mean_rank, row.mean_rank, edge + outward], [0, y, y]
        panel.plot(*corners, markevery=[0, 2], **pen(palette[row.regressor]))
        label_at(edge + 2 * outward, y, label, "right" if on_left else "left")
    for place, bar in enumerate(bars):
        y = 0.7 + _BAR_PITCH * place
        panel.rows(y, bar.low, bar.high, color=INK, linewidth=2.5, solid_capstyle="round")
    return sheet
