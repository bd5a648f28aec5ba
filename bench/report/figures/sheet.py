"""Grids of panels with a key beneath.

Positions are worked out here, in inches. Matplotlib's own layout engines and legends measure
every label by drawing it, which would triple the time that a report takes.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bench.report.figures.style import FONT_SIZE
from bench.report.palette import Style
from bench.report.text import clip, width

WIDTH = 8.4
ROW = 0.17
"""The height of a line of text."""
_CHARACTER = FONT_SIZE / 72 * 0.6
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


def inches(labels: Sequence[str]) -> float:
    return max(map(width, labels), default=0) * _CHARACTER


def fitted(label: str, room: float) -> str:
    return clip(label, max(int(room / _CHARACTER + 1e-6), 4))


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
        gap: float = 0.7,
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
        self._count, self._panel_height, self._below = count, height, below
        self._left, self._gap = left, gap
        for place, (label, (_, line)) in enumerate(zip(labels, key, strict=True)):
            row, column = divmod(place, across)
            self.explain(2 * _EDGE + column * step, foot - 0.06 - (row + 0.5) * ROW, label, line)

    def corner(self, place: int) -> tuple[float, float]:
        """A panel's lower left one."""
        row, column = divmod(place, self.columns)
        pitch = _ABOVE + self._panel_height + self._below
        x = self._left + column * (self.panel_width + self._gap)
        return x, self.height - (row + 1) * pitch + self._below

    def panels(self) -> Iterator[Axes]:
        for place in range(self._count):
            x, y = self.corner(place)
            size = (self.panel_width / self.width, self._panel_height / self.height)
            yield self.figure.add_axes((x / self.width, y / self.height, *size))

    def describe(self, panel: Axes, title: str = "", x: str = "", y: str = "") -> None:
        """Fixed places for the labels, so that no tick need be measured to find them."""
        panel.set_title(_title(title, self.panel_width + min(self._gap - 0.1, _EDGE) - 0.05))
        panel.set_xlabel(fitted(x, self.panel_width + 0.2))
        panel.set_ylabel(fitted(y, self._panel_height + 0.4))
        ticks = inches(getattr(panel.yaxis.get_major_formatter(), "seq", ())) * 0.85
        panel.xaxis.set_label_coords(0.5, -0.24 / self._panel_height)
        panel.yaxis.set_label_coords(-min(ticks + 0.13, 0.55) / self.panel_width, 0.5)

    def write(self, x: float, y: float, label: str, **properties: Any) -> None:
        self.figure.text(x / self.width, y / self.height, label, va="center", **properties)

    def explain(self, x: float, y: float, label: str, line: Pen) -> None:
        ends = [(x + part * (_SAMPLE - 0.08)) / self.width for part in (0, 0.5, 1)]
        self.figure.add_artist(Line2D(ends, [y / self.height] * 3, markevery=[1], **line))
        self.write(x + _SAMPLE, y, label)
