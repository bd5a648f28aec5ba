"""Grids of panels with a key beneath. Lengths are in inches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from bench.report.figures.panel import Panel, stroke, write
from bench.report.figures.scales import Scale
from bench.report.figures.style import fitted, inches
from bench.report.palette import Style

WIDTH = 8.4
ROW = 0.17
"""The height of a line of text."""
_EDGE, _ABOVE, _SAMPLE = 0.12, 0.38, 0.3

Pen = dict[str, Any]
"""The properties of a line."""
Key = Sequence[tuple[str, Pen]]


@dataclass(frozen=True)
class Drawing:
    name: str
    """For its file."""
    caption: str
    figure: Figure


def _title(label: str, room: float) -> str:
    """A grid's label that is too long breaks before its bracket."""
    start, bracket, end = label.partition("[")
    lines = [start, bracket + end] if inches([label]) > room and start and end else [label]
    return "\n".join(fitted(line, room) for line in lines)


def pen(style: Style) -> Pen:
    return {"color": style.colour, "marker": style.marker}


class Sheet:
    """`left` is the room before the first column, and `gap` that before each of the others."""

    def __init__(
        self,
        count: int,
        *,
        columns: int = 4,
        height: float = 1.6,
        left: float = 0.7,
        gap: float = 0.72,
        below: float = 0.44,
        key: Key = (),
        widest: float = 4.2,
    ) -> None:
        rows = math.ceil(count / columns)
        self.columns = math.ceil(count / rows)
        room = WIDTH - left - _EDGE - gap * (self.columns - 1)
        self.panel_width = min(room / self.columns, widest)
        self.width = left + self.columns * (self.panel_width + gap) - gap + _EDGE
        labels = [fitted(label, self.width - 1) for label, _ in key]
        step = inches(labels) + _SAMPLE + 0.2
        across = max(int((self.width - _EDGE) / step), 1)
        foot = math.ceil(len(key) / across) * ROW + 0.12 if key else 0
        self.height = rows * (_ABOVE + height + below) + foot
        self.figure = Figure(figsize=(self.width, self.height))
        self._panel_height, self._below = height, below
        self._left, self._gap = left, gap
        for place, (label, (_, line)) in enumerate(zip(labels, key, strict=True)):
            row, column = divmod(place, across)
            self.explain(2 * _EDGE + column * step, foot - 0.06 - (row + 0.5) * ROW, label, line)

    def box(self, place: int) -> Bbox:
        row, column = divmod(place, self.columns)
        x = self._left + column * (self.panel_width + self._gap)
        y = self.height - (row + 1) * (_ABOVE + self._panel_height + self._below) + self._below
        return Bbox.from_bounds(x, y, self.panel_width, self._panel_height)

    def panel(
        self, place: int, xs: Scale, ys: Scale, title: str = "", x: str = "", y: str = ""
    ) -> Panel:
        """Where the gaps have no room for ticks, only a row's first panel shows those of `ys`."""
        panel = Panel(self.figure, self.box(place), xs, ys)
        panel.frame(
            _title(title, self.panel_width + min(self._gap - 0.1, _EDGE) - 0.05),
            fitted(x, self.panel_width + 0.2),
            fitted(y, self._panel_height + 0.4),
            y_ticks=self._gap > 0.5 or place % self.columns == 0,
        )
        return panel

    def explain(self, x: float, y: float, label: str, line: Pen) -> None:
        sample = [x + part * (_SAMPLE - 0.08) for part in (0, 0.5, 1)]
        stroke(self.figure, sample, [y] * 3, markevery=[1], **line)
        write(self.figure, x + _SAMPLE, y, label)
