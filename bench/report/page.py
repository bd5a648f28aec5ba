"""The outline as HTML: one file that asks nothing of any other."""

import base64
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2

from bench.report import latex, markdown, text
from bench.report.blocks import Figures, Section
from bench.report.outline import Opening
from bench.report.palette import Palette

_LABEL_COLUMNS = 80


@dataclass(frozen=True)
class Picture:
    """A figure, saved."""

    stem: str
    caption: str
    content: Mapping[str, bytes]
    """By format."""


def render(
    opening: Opening,
    first_figure: Figures | None,
    sections: Sequence[Section],
    pictures: Mapping[Figures, Sequence[Picture]],
    palette: Palette,
) -> str:
    template, style, script = (
        files("bench.report").joinpath("template", name).read_text("utf-8")
        for name in ("page.html.j2", "page.css", "page.js")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "base64": _base64,
        "kind": lambda block: type(block).__name__,
        "label": lambda label: text.clip(label, _LABEL_COLUMNS),
        "printable": text.printable,
        "lines": lambda log: "\n".join(map(text.printable, log.splitlines())),
        "markdown": markdown.table,
        "latex": latex.table,
    }
    environment.tests["known"] = lambda value: value is not None and not math.isnan(value)
    return environment.from_string(template).render(
        opening=opening,
        first_figure=first_figure,
        sections=sections,
        pictures=pictures,
        palette=palette,
        style=style,
        script=script,
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
