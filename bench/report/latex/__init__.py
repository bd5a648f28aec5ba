"""Tables as LaTeX floats that fit a page of `article`, and need no package but booktabs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from bench.report import text
from bench.report.blocks import Table
from bench.report.files import file_stem
from bench.report.latex.characters import escaped, prose
from bench.report.latex.layout import GAP, NOTES, Line, Part, parts_of, pitch

_NOTE_CHARACTERS = 900
_FLOATS_AT_ONCE = 16
"""LaTeX stops when too many floats wait for a page; older versions, at 18."""


def document(tables: Iterable[Table]) -> str:
    """For \\input. Every float has a label of its own."""
    taken: set[str] = set()
    pieces = ["% These tables need \\usepackage{booktabs}.\n"]
    floats = (each for table in tables for each in _floats(table, taken))
    for count, each in enumerate(floats):
        if count and count % _FLOATS_AT_ONCE == 0:
            pieces.append("\\clearpage\n")
        pieces.append(each)
    return "\n".join(pieces)


def _floats(table: Table, taken: set[str]) -> Iterator[str]:
    """One, or several where the table is too wide or too long for one.

    The first note, which says what the numbers are, is in the caption, and the rest beneath.
    """
    first, rest = (
        text.clip(" ".join(notes), _NOTE_CHARACTERS) for notes in (table.notes[:1], table.notes[1:])
    )
    parts = parts_of(table, f"{table.title}, part 10 of 10. {first}", rest)
    key = re.sub(r"[^a-zA-Z0-9]+", "-", table.key or table.title).strip("-") or "table"
    for number, part in enumerate(parts, 1):
        taken.add(label := file_stem(key, taken))
        which = f", part {number} of {len(parts)}" if len(parts) > 1 else ""
        yield _float(part, f"{table.title}{which}. {first}".rstrip(), rest, label)


def _float(part: Part, caption: str, notes: str, label: str) -> str:
    columns = "".join("r" if numeric else "l" for numeric in part.numeric)
    lines = [
        r"\begin{table}[tbp]",
        r"\centering",
        rf"\caption{{{prose(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip",
        _font(part.size),
        rf"\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}",
        rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        r"\toprule",
        *_row(part.header, from_the_bottom=True),
    ]
    for group in filter(None, [part.body, part.footers]):
        lines += [r"\midrule", *(line for row in group for line in _row(row))]
    lines += [r"\bottomrule", r"\end{tabular}"]
    if notes:
        lines += [rf"\par\smallskip{_font(NOTES)}", rf"\parbox{{\linewidth}}{{{prose(notes)}}}"]
    return "\n".join([*lines, r"\end{table}", ""])


def _font(size: int) -> str:
    """In points, so that a table is as wide whatever the document's own size."""
    return rf"\fontsize{{{size}}}{{{pitch(size)}}}\selectfont"


def _row(cells: Sequence[Sequence[Line]], from_the_bottom: bool = False) -> list[str]:
    """A cell of several lines takes as many rows of the tabular."""
    step = -1 if from_the_bottom else 1
    rows = zip_longest(*(map(_line, cell[::step]) for cell in cells), fillvalue="")
    return [" & ".join(row) + r" \\" for row in rows][::step]


def _line(line: Line) -> str:
    value, interval = escaped(line.text), escaped(line.interval)
    if line.is_number:
        value, interval = (re.sub(r"(?<![\de-])-(?!-)", "$-$", each) for each in (value, interval))
    if line.strong:
        value = rf"\textbf{{{value}}}"
    if line.marks:
        marks = escaped(line.marks).replace("{*}", r"$\ast$")  # the text's own star is raised
        value += rf"\smash{{\textsuperscript{{{marks}}}}}"
    return r"\,".join(filter(None, [value, interval.replace(r"$\pm$ ", r"$\pm$\,")]))
