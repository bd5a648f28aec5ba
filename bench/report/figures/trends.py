"""Each metric against each numeric grid or sweep axis."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
from matplotlib.axes import Axes

from bench.analysis.columns import ENTRANT, TIMES
from bench.analysis.intervals import summarize
from bench.analysis.sweeps import AXES
from bench.contracts import Array
from bench.report import text
from bench.report.axes import MOST_VALUES, Slice, dataset_slices, regressor_slices, thread_slices
from bench.report.figures.scales import drawable, scale, spans_decades, whiskers
from bench.report.figures.sheet import Drawing, Sheet, pen
from bench.report.figures.style import GREY
from bench.report.figures.tradeoffs import HOLLOW
from bench.report.overview import MOST_DRAWN, Overview, Problem, Row, rows
from bench.report.palette import Palette

_MOST_SLICES, _MOST_TICKS = 8, 5
_FIT_TIME = "fit time (s)"
Lines = dict[tuple[str, str], list[Row]]
"""By line and hardware: the rows of `summarize`, each with its `x`, from left to right."""


def along_axes(
    overview: Overview, problems: Sequence[Problem], palette: Palette
) -> Iterator[Drawing]:
    slices = chain(dataset_slices(overview, problems), regressor_slices(overview, problems))
    shown = list(islice(slices, _MOST_SLICES + 1))
    for part in shown[:_MOST_SLICES]:
        # Time against N and M has figures of its own.
        scaled = part.axis in AXES and part.cells["sweep"].any()
        quantities = [*overview.metrics, *[TIMES[0]] * (not scaled)]
        panels = [
            ("", part.axis, _FIT_TIME if quantity in TIMES else quantity, lines)
            for quantity, lines in _lines(part, quantities).items()
        ]
        caption = f"{part.title}: means and 95% intervals against {text.name(part.axis)}."
        caption += f" At most {MOST_VALUES} of its values are drawn." * part.thinned
        if len(shown) > _MOST_SLICES and part is shown[-2]:
            caption += " Further axes are left out; results.csv has them all."
        yield from _drawing(f"{part.title}-by-{part.axis}", caption, panels, palette)
    panels = [
        (part.title, part.axis, _FIT_TIME, lines)
        for part in thread_slices(overview, problems)
        for lines in _lines(part, [TIMES[0]]).values()
    ]
    caption = "Mean fit time and its 95% interval against the number of BLAS threads."
    yield from _drawing("time-by-threads", caption, panels, palette)


def _lines(part: Slice, quantities: list[str]) -> dict[str, Lines]:
    places = part.cells.drop_duplicates(list(ENTRANT))[[*ENTRANT, "x", "line"]]
    means = summarize(part.cells, quantities).merge(places, on=list(ENTRANT))
    by_quantity: dict[str, Lines] = {quantity: {} for quantity in quantities}
    for row in sorted(rows(means), key=lambda row: row.x):
        if np.isfinite(drawable(row.mean)):
            by_quantity[row.quantity].setdefault((row.line, row.hardware), []).append(row)
    return {quantity: lines for quantity, lines in by_quantity.items() if lines}


def _drawing(
    name: str, caption: str, panels: list[tuple[str, str, str, Lines]], palette: Palette
) -> Iterator[Drawing]:
    points = [row for *_, lines in panels for line in lines.values() for row in line]
    if not points:
        return
    regressors = list(dict.fromkeys(row.regressor for row in points))
    named = len(regressors) <= MOST_DRAWN or all(row.line for row in points)
    key = [(regressor, pen(palette[regressor])) for regressor in regressors if named]
    sheet = Sheet(len(panels), columns=4 if len(panels) in (4, 7, 8) else 3, key=key)
    for panel, (title, x, y, lines) in zip(sheet.panels(), panels, strict=True):
        _draw(panel, lines, palette if named else None, log=y == _FIT_TIME)
        sheet.describe(panel, title, x, y)
    caption += f" {HOLLOW}" * any(row.count < row.cells for row in points)
    yield Drawing(name, caption, sheet.figure)


def _draw(panel: Axes, lines: Lines, palette: Palette | None, log: bool) -> None:
    every = drawable([(r.x, r.mean, r.low, r.high) for line in lines.values() for r in line]).T
    _scale_x(panel, np.unique(every[0]))
    log = log or spans_decades(every[1], 1000)
    bottom, _ = scale(panel, "y", every[1:], log=log)
    for (regressor, _), line in lines.items():
        x, mean, low, high = drawable([(r.x, r.mean, r.low, r.high) for r in line]).T
        own = pen(palette[regressor]) if palette and regressor else {"color": GREY, "marker": "."}
        whiskers(panel, "y", x, np.maximum(low, bottom), high, color=own["color"], alpha=0.55)
        panel.plot(x, mean, markersize=3.5, linewidth=1, **own)
        for row in line:
            partial = row.count < row.cells
            if partial or (palette and not regressor):
                point = pen(palette[row.regressor]) if palette else own | {"marker": "o"}
                face = "white" if partial else point["color"]
                panel.plot(row.x, row.mean, markersize=5, markerfacecolor=face, **point)


def _scale_x(panel: Axes, places: Array) -> None:
    ticks = places.tolist() if len(places) <= _MOST_TICKS else []
    if places[0] == 0 and spans_decades(places[1:]):
        # A logarithmic axis with a place for 0, such as a penalty's.
        panel.set_xscale("symlog", linthresh=places[1], linscale=1.5)
        panel.minorticks_off()
        ticks = ticks or places[:: -(-len(places) // _MOST_TICKS)].tolist()
        scale(panel, "x", places, ticks=ticks)
        panel.set_xlim(-0.25 * places[1], 2 * places[-1])
    else:
        scale(panel, "x", places, log=spans_decades(places, 4), ticks=ticks)
