"""Figures as files. A PDF embeds TrueType fonts, since journals refuse those of Type 3."""

import string
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from matplotlib import font_manager, patheffects
from matplotlib.figure import Figure
from matplotlib.text import Text
from rich.cells import cell_len

from bench.report.figures import style

_UNDATED = {"svg": {"Date": None}, "png": {}, "pdf": {"CreationDate": None}}
_COMMON = frozenset(string.printable + "−×±–…²³µ°")
_CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Source Han Sans JP", "Hiragino Sans", "Yu Gothic"),
    *("Meiryo", "IPAexGothic", "IPAGothic", "Arial Unicode MS"),
)


@contextmanager
def saver(formats: Collection[str]) -> Iterator[Callable[[Figure], dict[str, bytes]]]:
    """Yields a call that gives a figure's content in each format."""
    with TemporaryDirectory() as folder:
        _write_common_font(font := Path(folder, "common.ttf"))
        yield lambda figure: _saved(figure, formats, font)


def _write_common_font(path: Path) -> None:
    """To cut each PDF's letters from the whole font would take longer than all the drawing."""
    options = subset.Options(hinting=False, legacy_kern=True, layout_features=[], name_IDs=["*"])
    options.drop_tables += ["FFTM", "MATH", "GDEF", "GPOS", "GSUB"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(_COMMON))
    with subset.load_font(font_manager.findfont(style.FONT), options, dontLoadGlyphNames=True) as f:
        subsetter.subset(f)
        f.save(path)


def _saved(figure: Figure, formats: Collection[str], common_font: Path) -> dict[str, bytes]:
    style.lay_out(figure)
    texts = [each for each in figure.findobj(Text) if each.get_text()]
    wide = [each for each in texts if cell_len(each.get_text()) > len(each.get_text())]
    installed = font_manager.get_font_names() if wide else []
    for each in wide:
        each.set_fontfamily(["sans-serif", *[f for f in _CJK_FONTS if f in installed][:1]])
    content = {}
    for extension in (each for each in _UNDATED if each in formats):
        if extension == "pdf":  # which comes last, as the others need the texts as they are
            for each in wide:  # Most CJK fonts are not TrueType, so their letters become shapes.
                each.set_path_effects([patheffects.Normal()])
            if all(_COMMON.issuperset(each.get_text()) for each in texts):
                for each in texts:
                    each.get_fontproperties().set_file(common_font)
        with BytesIO() as file:
            figure.savefig(file, format=extension, metadata=_UNDATED[extension])
            content[extension] = file.getvalue()
    return content
