"""What all figures share: their size, Matplotlib's settings, their labels and their axes."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from bench.analysis.columns import TIMES
from bench.contracts import Array
from bench.report import text
from bench.report.view import Problem, View

Pen = dict[str, Any]
"""The properties of a line."""
_Numbers: TypeAlias = ArrayLike | Sequence[float | None]

WIDTH = 4.8
"""In inches: a page's text, and still legible when a phone shrinks it."""
INK, GREY, PALE = "#1a1a1a", "#707070", "#d9d9d9"
GUIDE: Pen = {"color": GREY, "linestyle": "--", "linewidth": 0.8}
"""For a line that data is compared with."""
SMALL = 4
"""In points: a marker among many."""
_LARGEST = 1e100
"""Matplotlib overflows on ranges near the largest float."""
FONT = "DejaVu Sans"
_LONGEST_LABEL = 120
_LINE, _HALF = 0.17, 1.9
"""In inches: the pitch of lines of text, and the room for one over half a figure."""
_SETTINGS: Any = {
    "font.size": 10,
    "font.sans-serif": [FONT, "Verdana", "Arial"],
    "text.parse_math": False,  # a label such as $x_$ is text
    "figure.titlesize": 11,
    "figure.labelsize": "medium",
    "axes.titlesize": "medium",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "lines.linewidth": 1.3,
    "lines.markersize": 5,
    "lines.solid_capstyle": "butt",
    "svg.fonttype": "none",  # text stays text, so it can be searched and edited
    "svg.hashsalt": "ard-bench",
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
}


@dataclass(frozen=True)
class Drawing:
    name: str
    """For its file."""
    caption: str
    figure: Figure


@contextmanager
def drawing_style() -> Iterator[None]:
    """The same whatever the user's own settings, which are put back afterwards."""
    defaults: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | _SETTINGS), warnings.catch_warnings():
        # A viewer of the SVG finds its own font for such a character.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield


def lay_out(figure: Figure) -> None:
    """Once and for all formats. Nothing that needs room may be added afterwards."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
        for axes in figure.axes:
            _thin_ticks(axes)


def _thin_ticks(axes: Axes) -> None:
    """Every other one goes where their labels would run together, which Matplotlib never checks."""
    limits = axes.get_xlim()
    ticks = np.array([at for at in axes.get_xticks() if limits[0] <= at <= limits[1]])
    if len(ticks) < 3 or axes.xaxis.majorTicks[0].label1.get_rotation():
        return
    labels = axes.xaxis.get_major_formatter().format_ticks(list(ticks))
    widths = np.array([max(map(_inches, label.split("\n"))) for label in labels])
    places = axes.get_xaxis_transform().transform([(at, 0) for at in ticks])[:, 0]
    if (np.diff(places) / axes.figure.dpi < (widths[1:] + widths[:-1]) / 2 + 0.04).any():
        axes.set_xticks(ticks[::2])


def line(view: View, regressor: str) -> Pen:
    own = view.palette[regressor]
    return {"color": own.colour, "marker": own.marker}


def marker(view: View, regressor: str) -> Pen:
    return line(view, regressor) | {"linestyle": ""}


def panels(
    title: str, count: int = 1, height: float = 1.9, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` axes, two to a row, each row `height` inches high."""
    columns, rows = min(count, 2), math.ceil(count / 2)
    figure = Figure(figsize=(WIDTH, 0.5 + rows * height), layout="constrained")
    grow(figure, figure.suptitle(wrapped(title, WIDTH - 0.6)).get_text().count("\n"))
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
        axes[count - 2].tick_params(labelbottom=True)
    for each in axes[:count]:
        each.locator_params(nbins=4, min_n_ticks=3)
    return figure, axes[:count]


def wrapped(label: str, inches: float = _HALF) -> str:
    """On as many lines as it needs. A grid's label breaks before its bracket first."""
    label = text.clip(label, _LONGEST_LABEL)
    parts = re.split(r"(?<=.)(?=\[)", label, maxsplit=1) if _inches(label) > inches else [label]
    return "\n".join(line for part in parts for line in text.broken(part, inches, _inches))


def _inches(label: str) -> float:
    return sum(map(_ems, label)) * float(_SETTINGS["font.size"]) / 72


@cache
def _ems(character: str) -> float:
    font = font_manager.get_font(font_manager.findfont(FONT))
    if not font.get_char_index(ord(character)):
        return 1.0
    font.set_size(1, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 2**16


def grow(figure: Any, lines: float) -> None:
    figure.set_figheight(figure.get_figheight() + _LINE * lines)


def name_panel(axes: Axes, *labels: str, inches: float = _HALF) -> None:
    title = "\n".join(wrapped(label, inches) for label in labels if label)
    axes.set_title(title)
    grow(axes.figure, title.count("\n") / 2)


def add_legend(figure: Figure, entries: dict[str, Pen]) -> None:
    """Beneath the figure, which grows to make room."""
    if not entries:
        return
    # Matplotlib hides a label that starts with an underscore.
    labels = [" " * label.startswith("_") + wrapped(label, WIDTH - 0.6) for label in entries]
    widest = max(_inches(line) for label in labels for line in label.splitlines() or [""])
    rows = math.ceil(len(labels) / max(1, WIDTH // (widest + 0.4)))
    handles = [Line2D([], [], **pen) for pen in entries.values()]
    columns = math.ceil(len(labels) / rows)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)
    grow(figure, 1.25 * rows + "".join(labels).count("\n"))


def name_rows(panels: Sequence[Axes], labels: Sequence[str], marks: int = 1) -> None:
    """Rows 0, 1, ... from the top, which the panels share. The figure grows by what they need.

    Each row has room for its name, and for so many `marks` above one another.
    """
    names = [wrapped(label, 1.7) for label in labels]
    lines = max(name.count("\n") + 1.2 for name in names)
    pitch = max(lines, (marks + 1.5) * 1.15 * SMALL / 72 / _LINE)
    grow(panels[0].figure, pitch * len(names) * math.ceil(len(panels) / 2))
    panels[0].set_yticks(range(len(names)), names)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    for axes in panels:
        axes.tick_params(axis="y", length=0)
        if marks > 2:
            ends = np.arange(len(names) - 1) + 0.5
            axes.hlines(ends, 0, 1, PALE, linewidth=0.4, transform=axes.get_yaxis_transform())


def side_by_side(count: int) -> Array:
    """Offsets that keep `count` marks apart within one row."""
    return (np.arange(count) - (count - 1) / 2) / (count + 1.5)


def drawable(values: _Numbers) -> Array:
    """With NaN, which Matplotlib leaves out, for what it cannot draw."""
    numbers = np.asarray(values, dtype=float)
    return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)


def scale_to(axes: Axes, side: str, values: _Numbers, span: float = 30) -> bool:
    """Make the axis logarithmic if `values` are positive and span that factor. Says if it did."""
    known = drawable(values)
    known = known[~np.isnan(known)]
    if not known.size or known.min() <= 0 or known.max() < span * known.min():
        return False
    axes.set(**{f"{side}scale": "log"})
    axis: Axis = getattr(axes, f"{side}axis")
    factor = known.max() / known.min()
    steps = (1.0,) if factor > 100 else (1.0, 3.0) if factor > 15 else (1.0, 2.0, 5.0)
    axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=5))
    axis.set_major_formatter(lambda value, _: tick(value))
    axis.set_minor_locator(ticker.NullLocator())
    return True


def in_units(quantity: str, values: ArrayLike) -> Array:
    """Times are drawn in milliseconds, whose ticks are short."""
    return drawable(values) * (1000 if quantity in TIMES else 1)


def tick(value: float) -> str:
    if 1e3 <= value < 1e6 and value % 1000 == 0:
        return f"{value / 1000:g}k"
    return f"{value:.4g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def of_first_repeat(problem: Problem) -> str:
    """For a caption, where there are others."""
    return ", from the first repeat" if problem.repeats > 1 else ""
