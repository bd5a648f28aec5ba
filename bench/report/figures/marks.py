"""Error bars that are never cut off in silence, and markers that never hide one another.

A function that draws something unusual gives the caption's sentence on it, and none otherwise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from bench.contracts import Array
from bench.report.figures import style
from bench.report.figures.style import INK, Pen, drawable
from bench.report.view.records import Standing

FLOOR: Pen = {"color": INK, "linestyle": ":", "linewidth": 1.1}
FLOOR_NAME = "the truth"
ON_THE_FLOOR = "The truth is the score of the distribution that the data was drawn from."
_MOVED = "A marker that would hide another is moved aside, and a tick keeps its place."
_ARROWS = {"x": (8, 9), "y": (11, 10)}  # Matplotlib's carets, with their bases on the point
_THREAD: Pen = {"linewidth": 0.6, "marker": "|", "markersize": 3, "markevery": [0], "zorder": 3}
_CLEARANCE = 6.0
"""Points between the middles of two markers."""


def mean_and_ends(row: Standing | None) -> tuple[float, float, float]:
    return (row.mean, row.low, row.high) if row else (np.nan, np.nan, np.nan)


def error_bars(
    axes: Axes, side: Literal["x", "y"], at: ArrayLike, values: ArrayLike, colours: Sequence[str]
) -> list[str]:
    """For each place, `values` has the mean, low and high. Set the axis's scale before this.

    The axis grows to hold every end that it can. A logarithmic one cannot hold 0.
    """
    at, (mean, low, high) = np.asarray(at), np.asarray(values, dtype=float).T
    kept = np.flatnonzero(~np.isnan(drawable(mean)) & (low < high))
    if not kept.size:
        return []
    ends = drawable([low, high])[:, kept]
    if getattr(axes, f"get_{side}scale")() == "log":
        ends[ends <= 0] = np.nan
    is_open, shades = np.isnan(ends), [colours[k] for k in kept.tolist()]
    if is_open.any():
        known = np.append(ends[~is_open], mean[kept])
        scale = getattr(axes, f"{side}axis").get_transform()
        least, most = scale.transform(np.array([known.min(), known.max()]))
        room = 0.08 * (most - least or 1)
        edges = scale.inverted().transform(np.array([least - room, most + room]))
        ends = np.where(is_open, edges[:, None], ends)
    tips = np.stack(np.broadcast_arrays(ends, at[kept]), axis=-1)[..., :: 1 if side == "x" else -1]
    # Not by `vlines`, whose limits Matplotlib 3.8 gets wrong on a logarithmic axis.
    bars = LineCollection(list(tips.swapaxes(0, 1)), colors=shades, linewidth=0.9)
    axes.add_collection(bars, autolim=False)
    axes.update_datalim(tips.reshape(-1, 2))
    axes.autoscale_view()
    for end, k in np.argwhere(is_open):
        axes.plot(*tips[end, k], marker=_ARROWS[side][end], markersize=3, color=shades[k])
    arrow = ["One that ends in an arrow goes on beyond the axis."] if is_open.any() else []
    return [f"{'Horizontal' if side == 'x' else 'Vertical'} lines are 95% intervals.", *arrow]


@dataclass(frozen=True)
class Point:
    axes: Axes
    x: float
    y: float
    pen: Pen


def draw_apart(figure: Figure, points: Sequence[Point]) -> list[str]:
    """One that would cover another moves sideways, on a thread. This finishes the figure."""
    for point in points:
        point.axes.update_datalim([(point.x, point.y)])
    for axes in figure.axes:
        axes.autoscale_view()
        axes.set_autoscale_on(False)
    style.lay_out(figure)
    taken, moved = np.empty((0, 2)), False
    for point in points:
        axes, pen = point.axes, point.pen
        true = axes.transData.transform((point.x, point.y))
        if not np.isfinite(true).all():
            continue
        place = _nearest_free(true, taken, _CLEARANCE * figure.dpi / 72, axes)
        taken = np.vstack([taken, place])
        x = point.x
        if place[0] != true[0]:
            x, moved = axes.transData.inverted().transform(place)[0], True
            axes.plot([point.x, x], [point.y] * 2, color=pen["color"], **_THREAD)
        axes.plot(x, point.y, clip_on=False, **pen)
    return [_MOVED] if moved else []


def _nearest_free(true: Array, taken: Array, clearance: float, axes: Axes) -> Array:
    """In pixels, and at the same height. In a row that is full, it stays where it is."""
    steps = np.arange(200)
    x = true[0] + clearance / 3 * np.ceil(steps / 2) * np.where(steps % 2, 1, -1)
    is_free = (np.hypot(x[:, None] - taken[:, 0], true[1] - taken[:, 1]) >= clearance).all(axis=1)
    is_free &= (axes.bbox.x0 <= x) & (x <= axes.bbox.x1)
    return np.array([x[is_free.argmax()], true[1]])


def dodged(axes: Axes, x: Sequence[float], count: int) -> Array:
    """A row for each of `count` series: its x, shifted so that all stand side by side."""
    scale = axes.xaxis.get_transform()
    places = scale.transform(np.asarray(x, dtype=float))
    inches = style.WIDTH / min(len(axes.figure.axes), 2) - 0.7
    span = np.ptp(places) or 1.0
    pitch = 1.1 * style.SMALL / 72 / inches * 1.3 * span
    pitch = min(pitch, np.diff(places).min(initial=span) / (count + 1))
    shifted = places + pitch * (np.arange(count) - (count - 1) / 2)[:, None]
    return np.asarray(scale.inverted().transform(shifted.ravel())).reshape(shifted.shape)
