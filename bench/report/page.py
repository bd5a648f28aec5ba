"""The outline as HTML: one file that asks nothing of any other."""

import base64
import hashlib
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2

from bench.report import latex, markdown, spreadsheet, text
from bench.report.blocks import FigureKind, Figures, Section, Table
from bench.report.files import file_stem
from bench.report.outline import Opening
from bench.report.view import View

_LABEL_COLUMNS = 80
_TOPICS: dict[FigureKind, str] = {
    "against time": "scores against time",
    "ranks": "mean ranks",
    "relative": "scores against time",
    "threads": "time by threads",
    "responses": "response curves",
    "curves": "fitted curves",
    "trend": "trends",
    "scaling": "scaling laws",
}
"""Any other kind of figure is called by its own name."""
_CODE = r"(?<![^\s(])`([^`]+)`(?![^\s.,;:)])"


@dataclass(frozen=True)
class Picture:
    """A figure, saved."""

    stem: str
    caption: str
    content: Mapping[str, bytes]
    """By format."""


def render(
    view: View,
    opening: Opening,
    first_figure: Figures | None,
    sections: Sequence[Section],
    pictures: Mapping[Figures, Sequence[Picture]],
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
        "words_and_code": _code_finder(view),
        "lines": lambda log: "\n".join(map(text.printable, log.splitlines())),
        "downloads": _downloads,
        "contents": lambda section: _contents(section, pictures),
    }
    environment.tests["known"] = lambda value: value is not None and not math.isnan(value)
    return environment.from_string(template).render(
        opening=opening,
        first_figure=first_figure,
        sections=sections,
        pictures=pictures,
        palette=view.palette,
        folder=view.folder,
        style=style,
        script=script,
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _downloads(table: Table) -> Iterator[tuple[str, str, str]]:
    """Each format's name, its file's name, and an address that holds the whole file."""
    stem = file_stem(table.key or table.title, ())
    for name, extension, kind, content in (
        ("CSV", "csv", "text/csv", spreadsheet.table(table)),
        ("Markdown", "md", "text/markdown", markdown.table(table)),
        ("LaTeX", "tex", "application/x-tex", latex.document([table])),
    ):
        encoded = _base64(content.encode(errors="replace"))
        yield name, f"{stem}.{extension}", f"data:{kind};charset=utf-8;base64,{encoded}"


def _contents(section: Section, pictures: Mapping[Figures, Sequence[Picture]]) -> str:
    """What its fold hides. A place for figures may have stayed empty."""
    topics: dict[str, None] = {}
    for block in section.blocks:
        if isinstance(block, Table):
            topics[block.topic] = None
        elif isinstance(block, Figures) and pictures[block]:
            topics[_TOPICS.get(block.kind, block.kind)] = None
    return f"Inside: {text.listed(topics, len(topics))}." if topics else ""


def _code_finder(view: View) -> Callable[[str], Iterator[tuple[str, str]]]:
    """Gives a call that cuts a sentence into pairs: some words, and the `code` after them.

    Backticks that the user wrote, as R does around a column's name, stay as they are.
    """
    written = {each for each in _users_texts(view) if "`" in each}
    own = {*map(text.name, written), *map(text.printable, written)}
    pattern = re.compile("|".join([*map(re.escape, sorted(own, key=len, reverse=True)), _CODE]))

    def pairs(sentence: str) -> Iterator[tuple[str, str]]:
        sentence, start = text.printable(sentence), 0
        for found in pattern.finditer(sentence):
            if found[1]:
                yield sentence[start : found.start()], found[1]
                start = found.end()
        yield sentence[start:], ""

    return pairs


def _users_texts(view: View) -> Iterator[str]:
    info, suite = view.info, view.info.suite
    yield from (info.name, *info.datasets, *info.regressors, *view.families.values())
    yield from (about.target for about in info.datasets.values())
    yield suite.description or ""
    yield from (block.description or "" for block in (*suite.datasets, *suite.regressors))
    if view.run.has_results:
        yield from view.run.features["feature"].unique()
        for details in view.run.details.values():
            for curve in (details.responses or {}).values():
                yield from (level for level in curve.x if isinstance(level, str))
