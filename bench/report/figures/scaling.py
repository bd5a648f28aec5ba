"""Cost against N and M on logarithmic axes, with the fitted laws and the limits that were hit."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from bench.analysis.columns import COSTS, MEMORY
from bench.report import growth
from bench.report.figures.scales import scale
from bench.report.figures.sheet import ROW, Drawing, Pen, Sheet, fitted, pen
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
    for place, (panel, quantity) in enumerate(zip(sheet.panels(), costs, strict=True)):
        _draw(panel, costs[quantity], laws[quantity], palette)
        unit = "MB" if quantity == MEMORY else "s"
        sheet.describe(panel, "", sweep.letter, f"{COST_NAMES[quantity]} ({unit})")
        x, y = sheet.corner(place)
        if given[quantity]:
            sheet.write(x, y - 0.56, "exponent (95%)")
        for line, law in enumerate(given[quantity], 1):
            label = fitted(f"{growth.exponent(law)} {growth.regime(law)}", sheet.panel_width)
            sheet.explain(x, y - 0.56 - line * ROW, label, pen(palette[law.regressor]))
    caption = (
        f"{sweep.place}: median cost against {sweep.letter}. A solid line is the fitted law, "
        "overhead included; a dotted one only joins the points."
    )
    if any(law.limit for law in sweep.laws):
        caption += " An arrow marks the size at which a regressor hit a limit."
    if MEMORY in costs:
        caption += f" Memory under {_SMALLEST_MB} MB is not drawn."
    yield Drawing(f"scaling-{sweep.place}-{sweep.axis}", caption, sheet.figure)


def _measured(sweep: Sweep, quantity: str) -> list[Row]:
    least = _SMALLEST_MB if quantity == MEMORY else 0.0
    return [row for row in sweep.measured(quantity) if row.cost > least]


def _draw(panel: Axes, points: list[Row], laws: list[Row], palette: Palette) -> None:
    limits = {law.regressor: law.limit_size for law in laws if law.limit}
    sizes = sorted({*(row.size for row in points), *limits.values()})
    ticks = sizes[:: math.ceil(len(sizes) / _MOST_TICKS)] if len(sizes) < 3 * _MOST_TICKS else []
    scale(panel, "x", sizes, log=True, ticks=ticks)
    bottom, _ = scale(panel, "y", [row.cost for row in points], log=True, margin=0.1, bins=5)
    for regressor in dict.fromkeys(row.regressor for row in points):
        own = np.array([(row.size, row.cost) for row in points if row.regressor == regressor])
        panel.plot(*own.T, linestyle=":", linewidth=0.8, **pen(palette[regressor]))
    for law in laws:
        if not math.isnan(law.exponent):
            x = np.geomspace(law.size_min, law.size_max, 30)
            y = law.overhead + law.coefficient * x**law.exponent
            panel.plot(x, np.where(y > bottom, y, np.nan), color=palette[law.regressor].colour)
    for place, (regressor, size) in enumerate(limits.items()):
        beside = list(limits.values())[:place].count(size)
        arrow: Pen = {
            "color": palette[regressor].colour,
            "ha": "center",
            "va": "center",
            "size": 11,
        }
        panel.annotate(
            "↑", (size, 1), (-7 * beside, 0), panel.get_xaxis_transform(), "offset points", **arrow
        )
