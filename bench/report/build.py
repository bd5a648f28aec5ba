"""A run's page, figures and tables, from its folder alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from bench.contracts import InputError
from bench.report import figures, latex, markdown, outline, page
from bench.report.blocks import Block, Figures, Table
from bench.report.figures.saving import saver
from bench.report.figures.style import drawing_style
from bench.report.files import PAGE, file_stem, replace_files, written_before
from bench.report.page import Picture
from bench.report.view import MOST_TABULATED, View
from bench.results.folder import RunFolder
from bench.support.messages import unknown

FORMATS = ("svg", "pdf", "png")
_IN_THE_PAGE = {"svg", "pdf"}
_OVERVIEW_COLUMNS = 12


def build_report(run: RunFolder, formats: Sequence[str] = ()) -> Path:
    """Write report.html, tables.md, tables.tex and figures/, and return the page's path.

    Figures are saved as SVG, in each of `formats`, and in any format that an earlier build saved.
    """
    if strange := set(formats) - set(FORMATS):
        raise InputError(unknown("format", min(strange), FORMATS))
    before = written_before(run.folder)
    wanted = {"svg", *formats, *(name.rpartition(".")[2] for name in before)} & set(FORMATS)

    view = View(run)
    opening = outline.opening(view, MOST_TABULATED, _OVERVIEW_COLUMNS)
    first = outline.first_figure(view)
    sections = [
        replace(section, blocks=[block for block in section.blocks if block != first])
        for section in outline.sections(view)
    ]
    blocks = [opening.overview, first, *(block for each in sections for block in each.blocks)]
    pictures = _pictures(view, blocks, wanted)

    texts = {PAGE: page.render(view, opening, first, sections, pictures)}
    if tables := [block for block in blocks if isinstance(block, Table)]:
        texts["tables.md"] = "\n".join(map(markdown.table, tables))
        texts["tables.tex"] = latex.document(tables)
    files = {
        f"figures/{picture.stem}.{extension}": picture.content[extension]
        for own in pictures.values()
        for picture in own
        for extension in wanted
    }
    files |= {name: content.encode(errors="replace") for name, content in texts.items()}
    replace_files(run.folder, files, before)
    return run.folder / PAGE


def _pictures(
    view: View, blocks: Iterable[Block | None], wanted: set[str]
) -> dict[Figures, list[Picture]]:
    """Each figure is saved and let go before the next is drawn."""
    pictures: dict[Figures, list[Picture]] = {b: [] for b in blocks if isinstance(b, Figures)}
    stems: set[str] = set()
    with drawing_style(), saver(wanted | _IN_THE_PAGE) as saved:
        for place, own in pictures.items():
            for drawing in figures.draw(view, place):
                stems.add(stem := file_stem(drawing.name, stems))
                own.append(Picture(stem, drawing.caption, saved(drawing.figure)))
    return pictures
