"""A run's page, figures and tables, from its folder alone."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from bench.contracts import InputError
from bench.support.messages import unknown
from bench.report import exports, troubles
from bench.report.figures.sheet import Drawing
from bench.report.figures.style import drawing_style, encoded
from bench.report.files import PAGE, file_stem, replace_files, written_before
from bench.report.findings import findings, next_command
from bench.report.overview import Overview
from bench.report.page import Block, Listing, Picture, render
from bench.report.palette import Palette
from bench.report.provenance import provenance, suite_text
from bench.report.sections import Folded, Item, sections
from bench.report.table import Table
from bench.results import Run

FORMATS = ("svg", "pdf", "png")
_FAILURES, _NOTES, _LOG_CHARACTERS = 40, 100, 6000


def build_report(run: Run, formats: Sequence[str] = ()) -> Path:
    """Write report.html, tables.md, tables.tex and figures/, and return the page's path.

    Figures are saved as SVG, in each of `formats`, and in any format that an earlier build saved.
    """
    if strange := set(formats) - set(FORMATS):
        raise InputError(unknown("format", min(strange), FORMATS))
    before = written_before(run.folder)
    wanted = {"svg", *formats, *(name.rpartition(".")[2] for name in before)}
    files = _Files([extension for extension in FORMATS if extension in wanted])
    with drawing_style():
        content = _content(run, files)
    page = render(info=run.info, suite=suite_text(run.info), **content)
    replace_files(run.folder, files.with_page(page), before)
    return run.folder / PAGE


class _Files:
    """Gathers what goes beside the page, while turning items into the page's blocks."""

    def __init__(self, extensions: list[str]) -> None:
        self._extensions = extensions
        self._figures: dict[str, dict[str, bytes]] = {}
        self._tables: list[Table] = []

    def blocks(self, items: Iterable[Item]) -> Iterator[Block]:
        for item in items:
            if isinstance(item, Drawing):
                stem = file_stem(item.name, self._figures)
                self._figures[stem] = {
                    each: encoded(item.figure, each) for each in self._extensions
                }
                yield Picture(stem, item.caption, self._figures[stem]["svg"], self._extensions)
            elif isinstance(item, str):
                yield item
            elif table := (item.table if isinstance(item, Folded) else item):
                self._tables.append(table)
                yield Listing(table, folded=isinstance(item, Folded))

    def with_page(self, page: str) -> dict[str, bytes]:
        texts = {
            name: "\n".join(map(spell, self._tables))
            for name, spell in (("tables.md", exports.markdown), ("tables.tex", exports.latex))
            if self._tables
        }
        return {
            f"figures/{stem}.{extension}": content
            for stem, saved in self._figures.items()
            for extension, content in saved.items()
        } | {name: text.encode(errors="replace") for name, text in (texts | {PAGE: page}).items()}


def _content(run: Run, files: _Files) -> dict[str, Any]:
    if not (run.info["finished"] or (run.folder / "results.csv").exists()):
        return {
            "findings": ["This run has no results yet. Its command resumes it."],
            "provenance": provenance(run.info, []),
            **dict.fromkeys(("command", "sections", "failures", "more_failures", "notes"), ()),
        }
    overview = Overview(run)
    palette = Palette(overview.regressors)
    blocks = {
        title: list(files.blocks(items)) for title, items in sections(overview, palette).items()
    }
    failures, more_failures = troubles.failures(overview, _FAILURES)
    logs = ("" if f.logged_cell is None else run.log(f.logged_cell) for f in failures)
    return {
        "findings": findings(overview),
        "command": next_command(overview),
        "palette": palette,
        "sections": [(title, own) for title, own in blocks.items() if own],
        "failures": [(f, log[-_LOG_CHARACTERS:]) for f, log in zip(failures, logs, strict=True)],
        "more_failures": more_failures,
        "notes": troubles.unconverged(overview) + troubles.data_notes(overview, _NOTES),
        "provenance": provenance(run.info, list(filter(None, run.results["hardware"].unique()))),
    }
