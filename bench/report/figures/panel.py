"""One plot on a figure, made of Matplotlib's lines and texts.

An `Axes` spends several times longer on its spines and ticks than a small plot does on its data,
and a report has a hundred of them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import ArrayLike

from bench.contracts import Array
from bench.report.figures.scales import Scale
from bench.report.figures.style import FONT_SIZE, GREY, inches

_TICK, _TICK_SIZE = 0.035, FONT_SIZE - 1
"""In inches and in points."""
_INTERVAL: dict[str, Any] = {"linewidth": 0.8, "solid_capstyle": "butt"}


def write(figure: Figure, x: float, y: float, label: str, **properties: Any) -> None:
    """At a place in inches, and vertically centred on it unless told otherwise."""
    properties = {"va": "center", "rotation_mode": "anchor"} | properties
    if label:
        figure.text(x, y, label, transform=figure.dpi_scale_trans, **properties)


def stroke(figure: Figure, x: ArrayLike, y: ArrayLike, **pen: Any) -> Artist:
    """A line through places in inches."""
    return figure.add_artist(Line2D(x, y, transform=figure.dpi_scale_trans, **pen))


def _apart(starts: ArrayLike, ends: ArrayLike) -> Array:
    """One coordinate of separate segments, as that of one line with gaps."""
    return np.column_stack(np.broadcast_arrays(starts, ends, np.nan)).ravel()


@dataclass(frozen=True)
class Panel:
    figure: Figure
    box: Bbox
    """In inches."""
    xs: Scale
    ys: Scale

    def x(self, values: ArrayLike) -> Array:
        return np.asarray(self.box.x0 + self.box.width * self.xs.place(values))

    def y(self, values: ArrayLike) -> Array:
        return np.asarray(self.box.y0 + self.box.height * self.ys.place(values))

    def shifted(self, by: float) -> "Panel":
        return replace(self, box=self.box.translated(by, 0))

    def plot(self, x: ArrayLike, y: ArrayLike, **pen: Any) -> None:
        across, up = self.x(np.atleast_1d(x)), self.y(np.atleast_1d(y))
        if not np.isnan(across + up).all():
            stroke(self.figure, across, up, **pen).set_clip_box(self._window)

    def rows(self, y: ArrayLike, low: ArrayLike, high: ArrayLike, **pen: Any) -> None:
        """Horizontal intervals."""
        y, low, high = np.broadcast_arrays(y, low, high)
        self.plot(_apart(low, high), _apart(y, y), **_INTERVAL | pen)

    def columns(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, **pen: Any) -> None:
        """Vertical intervals."""
        x, low, high = np.broadcast_arrays(x, low, high)
        self.plot(_apart(x, x), _apart(low, high), **_INTERVAL | pen)

    def band(self, x: Array, low: Array, high: Array, **paint: Any) -> None:
        outline = np.column_stack([self.x([*x, *x[::-1]]), self.y([*low, *high[::-1]])])
        polygon = Polygon(outline, transform=self.figure.dpi_scale_trans, linewidth=0, **paint)
        self.figure.add_artist(polygon).set_clip_box(self._window)

    def frame(self, title: str, x_label: str, y_label: str, y_ticks: bool) -> None:
        figure, (left, bottom, right, top) = self.figure, self.box.extents
        across = self.x(list(self.xs.ticks))
        up = self.y(list(self.ys.ticks) * y_ticks)
        x = [
            left,
            left,
            right,
            np.nan,
            *_apart(across, across),
            *_apart(left + 0 * up, left - _TICK),
        ]
        y = [
            top,
            bottom,
            bottom,
            np.nan,
            *_apart(bottom + 0 * across, bottom - _TICK),
            *_apart(up, up),
        ]
        stroke(figure, x, y, color=GREY, linewidth=0.6)
        crowded = self.xs.named and inches([*self.xs.ticks.values()]) * len(across) > right - left
        slant = {"rotation": 90, "ha": "right"} if crowded else {"ha": "center"}
        below = bottom - (0.06 if crowded else 0.12)
        for at, label in zip(across, self.xs.ticks.values(), strict=True):
            write(figure, at, below, label, size=_TICK_SIZE, **slant)
        size = FONT_SIZE if self.ys.named else _TICK_SIZE
        for at, label in zip(up, self.ys.ticks.values(), strict=False):
            write(figure, left - 2 * _TICK, at, label, ha="right", size=size)
        write(figure, left, top + 0.05, title, va="bottom", size=FONT_SIZE + 0.5)
        write(figure, (left + right) / 2, bottom - 0.3, x_label, ha="center")
        if y_ticks:
            beside = left - min(0.85 * inches(list(self.ys.ticks.values())) + 0.2, 0.62)
            write(figure, beside, (bottom + top) / 2, y_label, ha="center", rotation=90)

    @cached_property
    def _window(self) -> TransformedBbox:
        return TransformedBbox(self.box, self.figure.dpi_scale_trans)
