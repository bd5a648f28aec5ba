"""The page's HTML: one file that asks nothing of any other."""

import base64
import hashlib
import math
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2

from bench.report import exports, text
from bench.report.table import Table

_LABEL_COLUMNS = 80


@dataclass(frozen=True)
class Picture:
    stem: str
    caption: str
    svg: bytes
    extensions: list[str]


@dataclass(frozen=True)
class Listing:
    table: Table
    folded: bool


Block = Picture | Listing | str


def render(**content: Any) -> str:
    """`content` is what template/page.html.j2 names."""
    template, style, script = (
        files("bench.report").joinpath("template", name).read_text("utf-8")
        for name in ("page.html.j2", "page.css", "page.js")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "base64": _base64,
        "label": lambda label: text.clip(label, _LABEL_COLUMNS),
        "printable": text.printable,
        "lines": lambda log: "\n".join(map(text.printable, log.splitlines())),
        "markdown": exports.markdown,
        "latex": exports.latex,
        "remarks": exports.remarks,
    }
    environment.tests |= {
        "picture": lambda block: isinstance(block, Picture),
        "listing": lambda block: isinstance(block, Listing),
        "known": lambda value: value is not None and not math.isnan(value),
    }
    script_digest = _base64(hashlib.sha256(script.encode()).digest())
    return environment.from_string(template).render(
        **content, style=style, script=script, script_digest=script_digest
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
