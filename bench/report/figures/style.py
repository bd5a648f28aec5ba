"""Matplotlib's settings while the report is drawn, and figures as the bytes of files."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from bench.report.text import clip, width

FONT_SIZE = 8
INK, GREY, PALE = "#1a1a1a", "#707070", "#e6e6e6"
_CHARACTER = FONT_SIZE / 72 * 0.6
"""The width of a typical one, in inches."""
_FONT = "DejaVu Sans"
_CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Source Han Sans JP", "Hiragino Sans", "Yu Gothic"),
    *("Meiryo", "IPAexGothic", "IPAGothic", "Arial Unicode MS"),
)
_SETTINGS: Any = {
    "font.size": FONT_SIZE,
    "font.family": "sans-serif",
    "font.sans-serif": [_FONT, "Verdana", "Arial"],
    "text.parse_math": False,  # a label such as $x_$ is text
    "text.color": INK,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "svg.fonttype": "none",  # text stays text, so it can be searched and edited
    "svg.hashsalt": "ard-bench",
    "savefig.dpi": 300,
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def inches(labels: Sequence[str]) -> float:
    """About the width of the widest. To measure it, Matplotlib would have to set each."""
    return max(map(width, labels), default=0) * _CHARACTER


def fitted(label: str, room: float) -> str:
    return clip(label, max(int(room / _CHARACTER + 1e-6), 4))


@contextmanager
def drawing_style() -> Iterator[None]:
    """The same whatever the user's own settings, which are put back afterwards."""
    defaults: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | _SETTINGS), warnings.catch_warnings():
        # A viewer of the SVG finds its own font for such a character.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield


def encoded(figure: Figure, extension: str) -> bytes:
    with_cjk = extension != "svg" and _add_cjk_font(figure)
    # Journals ask for Type 42 fonts, but most CJK fonts have outlines that only Type 3 can hold.
    with mpl.rc_context({"pdf.fonttype": 3 if with_cjk else 42}), BytesIO() as file:
        figure.savefig(file, format=extension, metadata=_UNDATED[extension])
        return file.getvalue()


def _add_cjk_font(figure: Figure) -> bool:
    texts = [t for t in figure.findobj(Text) if width(t.get_text()) > len(t.get_text())]
    installed = {font.name for font in font_manager.fontManager.ttflist} if texts else set()
    fonts = [font for font in _CJK_FONTS if font in installed][:1]
    for text in texts:
        text.set_fontfamily([_FONT, *fonts])
    return bool(fonts)
