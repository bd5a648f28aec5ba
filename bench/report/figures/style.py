"""What all figures share: their size, Matplotlib's settings, and how they are saved."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from numpy.typing import ArrayLike
from rich.cells import cell_len

from bench.analysis.columns import TIMES
from bench.contracts import Array
from bench.report import text
from bench.report.view import View

Pen = dict[str, Any]
"""The properties of a line."""

WIDTH = 4.8
"""In inches: a page's text, and still legible when a phone shrinks it."""
INK, GREY, PALE = "#1a1a1a", "#707070", "#d9d9d9"
GUIDE: Pen = {"color": GREY, "linestyle": "--", "linewidth": 0.8}
"""For a line that data is compared with."""
_LARGEST = 1e100
"""Matplotlib overflows on ranges near the largest float."""
_FONT = "DejaVu Sans"
_CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Source Han Sans JP", "Hiragino Sans", "Yu Gothic"),
    *("Meiryo", "IPAexGothic", "IPAGothic", "Arial Unicode MS"),
)
_SETTINGS: Any = {
    "font.size": 10,
    "font.sans-serif": [_FONT, "Verdana", "Arial"],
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
    "svg.fonttype": "none",  # text stays text, so it can be searched and edited
    "svg.hashsalt": "ard-bench",
    "savefig.dpi": 300,
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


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


def saved(figure: Figure, formats: Iterable[str], for_journals: bool) -> dict[str, bytes]:
    """Journals ask for Type 42 fonts in a PDF, which take longer to embed than all the drawing."""
    with_cjk = _add_cjk_font(figure)
    # Most CJK fonts have outlines that only Type 3 can hold.
    font_type = 42 if for_journals and not with_cjk else 3
    # Laid out once for all formats.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    content = {}
    for extension in formats:
        with mpl.rc_context({"pdf.fonttype": font_type}), BytesIO() as file:
            figure.savefig(file, format=extension, metadata=_UNDATED[extension])
            content[extension] = file.getvalue()
    return content


def _add_cjk_font(figure: Figure) -> bool:
    texts = [
        each for each in figure.findobj(Text) if cell_len(each.get_text()) > len(each.get_text())
    ]
    installed = font_manager.get_font_names() if texts else []
    fonts = [font for font in _CJK_FONTS if font in installed][:1]
    for each in texts:
        each.set_fontfamily(["sans-serif", *fonts])
    return bool(fonts)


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
    figure.suptitle(text.clip(title, 52))
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
        axes[count - 2].tick_params(labelbottom=True)
    for each in axes[:count]:
        each.locator_params(nbins=4, min_n_ticks=3)
    return figure, axes[:count]


def short(label: str) -> str:
    """For half a figure's width."""
    return text.clip(label, 25)


def name_panel(axes: Axes, label: str) -> None:
    """A grid's label that is too long breaks before its bracket."""
    start, bracket, end = label.partition("[")
    lines = [start, bracket + end] if short(label) != label and start and end else [label]
    axes.set_title("\n".join(map(short, lines)))


def add_legend(figure: Figure, entries: dict[str, Pen]) -> None:
    """Beneath the figure, which grows to make room."""
    if not entries:
        return
    # Matplotlib hides a label that starts with an underscore.
    labels = [f" {label}" if label.startswith("_") else label for label in map(short, entries)]
    columns = max(1, 62 // (max(map(cell_len, labels)) + 4))
    handles = [Line2D([], [], **pen) for pen in entries.values()]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.21 * math.ceil(len(labels) / columns))


def name_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Rows 0, 1, ... from the top."""
    axes.set_yticks(range(len(labels)), [text.clip(label, 22) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def side_by_side(count: int) -> Array:
    """Offsets that keep `count` marks apart within one row."""
    return np.linspace(-0.4, 0.4, count + 2)[1:-1]


def drawable(values: ArrayLike) -> Array:
    """With NaN, which Matplotlib leaves out, for what it cannot draw."""
    numbers = np.asarray(values, dtype=float)
    return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)


def scale_to(axes: Axes, side: str, values: ArrayLike, span: float = 30) -> bool:
    """Make the axis logarithmic if `values` are positive and span that factor. Says if it did."""
    known = drawable(values)
    known = known[~np.isnan(known)]
    if not known.size or known.min() <= 0 or known.max() < span * known.min():
        return False
    axes.set(**{f"{side}scale": "log"})
    axis: Axis = getattr(axes, f"{side}axis")
    steps = (1.0,) if known.max() > 30 * known.min() else (1.0, 2.0, 5.0)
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
