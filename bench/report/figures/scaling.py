"""Cost against N and M on logarithmic axes, with the fitted laws and the limits that were hit."""

import math
from collections.abc import Iterator

import numpy as np

from bench.analysis.columns import COSTS, MEMORY
from bench.report import growth
from bench.report.figures.panel import Panel, write
from bench.report.figures.scales import scale
from bench.report.figures.sheet import ROW, Drawing, Sheet, pen
from bench.report.figures.style import fitted
from bench.report.growth import COST_NAMES, Sweep
from bench.report.overview import Row
from bench.report.palette import Palette

_SMALLEST_MB = 0.1
_MOST_TICKS = 5


def scaling_figure(sweep: Sweep, palette: Palette) -> Iterator[Drawing]:
    costs = {quantity: points for quantity in COSTS if (points := _measured(sweep, quantity))}
    if not costs:
        return
    laws = {quantity: [law for law in sweep.laws if law.quantity == quantity] for quantity in costs}
    given = {q: [law for law in own if not math.isnan(law.exponent)] for q, own in laws.items()}
    regressors = list(dict.fromkeys(law.regressor for law in sweep.laws))
    lines = max(map(len, given.values()))
    key = [(regressor, pen(palette[regressor])) for regressor in regressors]
    sheet = Sheet(
        len(costs), columns=3, height=2.1, below=0.52 + ROW * (lines + bool(lines)), key=key
    )
    limits = {law.regressor: law.limit_size for law in sweep.laws if law.limit}
    sizes = sorted({*(row.size for own in costs.values() for row in own), *limits.values()})
    ticks = sizes[:: math.ceil(len(sizes) / _MOST_TICKS)] if len(sizes) < 3 * _MOST_TICKS else []
    for place, (quantity, points) in enumerate(costs.items()):
        xs, ys = (
            scale(sizes, log=True, ticks=ticks),
            scale([p.cost for p in points], log=True, bins=5),
        )
        label = f"{COST_NAMES[quantity]} ({'MB' if quantity == MEMORY else 's'})"
        panel = sheet.panel(place, xs, ys, x=sweep.letter, y=label)
        _draw(panel, points, given[quantity], palette)
        _mark_limits(panel, limits, palette)
        x, y = panel.box.p0
        write(sheet.figure, x, y - 0.56, "exponent (95%)" * bool(given[quantity]))
        for line, law in enumerate(given[quantity], 1):
            label = fitted(f"{growth.exponent(law)} {growth.regime(law)}", sheet.panel_width)
            sheet.explain(x, y - 0.56 - line * ROW, label, pen(palette[law.regressor]))
    caption = (
        f"{sweep.place}: median cost against {sweep.letter}. A solid line is the fitted law, "
        "overhead included; a dotted one only joins the points."
    )
    if limits:
        caption += " An arrow marks the size at which a regressor hit a limit."
    if MEMORY in costs:
        caption += f" Memory under {_SMALLEST_MB} MB is not drawn."
    yield Drawing(f"scaling-{sweep.place}-{sweep.axis}", caption, sheet.figure)


def _measured(sweep: Sweep, quantity: str) -> list[Row]:
    least = _SMALLEST_MB if quantity == MEMORY else 0.0
    return [row for row in sweep.measured(quantity) if row.cost > least]


def _draw(panel: Panel, points: list[Row], laws: list[Row], palette: Palette) -> None:
    for regressor in dict.fromkeys(row.regressor for row in points):
        own = np.array([(row.size, row.cost) for row in points if row.regressor == regressor])
        panel.plot(*own.T, linestyle=":", linewidth=0.8, **pen(palette[regressor]))
    for law in laws:
        x = np.geomspace(law.size_min, law.size_max, 30)
        y = law.overhead + law.coefficient * x**law.exponent
        panel.plot(x, np.where(y > 0, y, np.nan), color=palette[law.regressor].colour)


def _mark_limits(panel: Panel, limits: dict[str, float], palette: Palette) -> None:
    for place, (regressor, size) in enumerate(limits.items()):
        x = float(panel.x(size)) - 0.09 * list(limits.values())[:place].count(size)
        colour = palette[regressor].colour
        write(panel.figure, x, panel.box.y1 + 0.06, "↑", color=colour, ha="center", size=11)
