"""Each metric against each numeric grid or sweep axis."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from bench.analysis.columns import ENTRANT, TIMES
from bench.analysis.intervals import summarize
from bench.analysis.sweeps import AXES
from bench.contracts import Array
from bench.report import text
from bench.report.axes import MOST_VALUES, Slice, dataset_slices, regressor_slices, thread_slices
from bench.report.figures.panel import Panel
from bench.report.figures.scales import Scale, drawable, scale, spans_decades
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
        caption = f"{part.title}: means against {text.name(part.axis)}."
        caption += f" At most {MOST_VALUES} of its values are drawn." * part.thinned
        if len(shown) > _MOST_SLICES and part is shown[-2]:
            caption += " Further axes are left out; results.csv has them all."
        yield from _drawing(f"{part.title}-by-{part.axis}", caption, panels, palette)
    panels = [
        (part.title, part.axis, _FIT_TIME, lines)
        for part in thread_slices(overview, problems)
        for lines in _lines(part, [TIMES[0]]).values()
    ]
    caption = "Mean fit time against the number of BLAS threads."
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
    columns, height = 4 if len(panels) in (4, 7, 8) else 3, 1.6 if len(panels) > 2 else 2.3
    sheet = Sheet(len(panels), columns=columns, height=height, key=key)
    for place, (title, x, y, lines) in enumerate(panels):
        every = drawable([(r.x, r.mean, r.low, r.high) for own in lines.values() for r in own]).T
        xs, positions = _x_scale(np.unique(every[0]))
        ys = scale(every[1:], log=spans_decades(every[1], 8 if y == _FIT_TIME else 1000))
        _draw(sheet.panel(place, xs, ys, title, x, y), lines, positions, palette if named else None)
    caption += " Vertical lines are 95% intervals." * any(row.count > 1 for row in points)
    evenly = _needs_even_spacing(np.unique([row.x for row in points]))
    caption += " The axis's values are spaced evenly." * evenly
    caption += " Regressors are set slightly apart." * any(len(lines) > 1 for *_, lines in panels)
    caption += f" {HOLLOW}" * any(row.count < row.cells for row in points)
    yield Drawing(name, caption, sheet.figure)


def _draw(
    whole: Panel, lines: Lines, positions: dict[float, float], palette: Palette | None
) -> None:
    # Side by side, or regressors that agree would hide one another.
    shifts = (np.arange(len(lines)) - (len(lines) - 1) / 2) * min(0.02, 0.14 / len(lines))
    for shift, ((regressor, _), line) in zip(shifts, lines.items(), strict=True):
        panel, x = whole.shifted(shift), [positions[row.x] for row in line]
        mean, low, high = drawable([(row.mean, row.low, row.high) for row in line]).T
        own = pen(palette[regressor]) if palette and regressor else {"color": GREY, "marker": "."}
        panel.columns(x, low, high, color=own["color"], alpha=0.5)
        panel.plot(x, mean, markersize=3.5, linewidth=1, **own)
        for at, row in zip(x, line, strict=True):
            partial = row.count < row.cells
            if partial or (palette and not regressor):
                point = pen(palette[row.regressor]) if palette else own | {"marker": "o"}
                face = "white" if partial else point["color"]
                panel.plot(at, row.mean, markersize=5, markerfacecolor=face, **point)


def _needs_even_spacing(values: Array) -> bool:
    """They call for a logarithmic axis, which has no place for the 0 among them."""
    return bool(values[0] == 0) and spans_decades(values[1:])


def _x_scale(values: Array) -> tuple[Scale, dict[float, float]]:
    """With where each value lies on it."""
    if _needs_even_spacing(values):
        places = range(len(values))
        labels = {
            float(at): f"{values[at]:.3g}" for at in places[:: -(-len(places) // _MOST_TICKS)]
        }
        even = Scale(-0.1 * places[-1], 1.1 * places[-1], labels)
        return even, dict(zip(values, places, strict=True))
    log, few = spans_decades(values, 4), len(values) <= _MOST_TICKS
    steps = np.diff(np.log(values) if log else values)
    ticks = values.tolist() if few and steps.min(initial=np.inf) > steps.sum() / 6 else []
    return scale(values, log=log, ticks=ticks, margin=0.1), dict(zip(values, values, strict=True))
