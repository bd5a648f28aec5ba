"""The outline in the terminal: a summary that fits one screen, or all of it."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import rich.table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from bench.report import outline, text
from bench.report.blocks import Block, Code, Column, Entry, Figures, Sentences, Table
from bench.report.files import PAGE
from bench.report.view import View
from bench.results.folder import RunFolder
from bench.support.messages import counted

COLUMNS = 80
LINES = 58
"""Of the summary. With the command and the next prompt, it fills a screen of 60."""
_OVERVIEW_ROWS, _OVERVIEW_COLUMNS = 12, 8
_LABEL, _HEADER, _BAR = 28, 9, 8
_IN_ASCII = str.maketrans(
    {"±": "+/-", "–": "-", "…": "~", "†": "+", "→": "to", "≥": ">=", "∞": "inf", "█": "#"}
    | {"‡": "#", "χ": "chi", "²": "2", "§": "$"}
)


def print_summary(run: RunFolder, full: bool = False) -> None:
    """Print the overview table, the findings and the folder; with `full`, every table first."""
    view, printer = View(run), Printer()
    opening = outline.opening(view, _OVERVIEW_ROWS, _OVERVIEW_COLUMNS)
    start = [
        printer.heading(f"{opening.title}: {_extent(run)}"),
        *printer.render(opening.introduction),
    ]
    if full:
        for section in outline.sections(view):
            if shown := printer.render([b for b in section.blocks if not _is_for_the_page(b)]):
                start += ["", printer.heading(f"== {section.title} =="), *shown]
    if opening.overview:
        start += ["", *printer.table(opening.overview, whole=full)]

    end = printer.render([*opening.commands, Code("Folder", view.folder)])
    hints = [] if full else ["--full prints every table."]
    if (run.folder / PAGE).exists():
        hints.insert(0, f"Open {PAGE} there for the figures.")
    topics = [opening.answer, *opening.findings]
    if not full:
        # Two lines are kept for the hints.
        room = LINES - printer.height([*start, *end]) - 3
        topics, cut = _shortened(topics, opening.tabulated, room, printer)
        if cut:
            hints[-1] = f"--full prints every table, and {counted(cut, 'more finding')}."
    findings = [line for topic in topics for line in printer.sentences(topic)]
    for part in (*start, "", *findings, *end, *printer.wrapped(" ".join(hints), "  ")):
        # Everything is wrapped already, but for commands and paths, which must stay whole.
        printer.console.print(part, soft_wrap=isinstance(part, Text))


def _extent(run: RunFolder) -> str:
    cached = int(run.results["cached"].sum()) if run.has_results else 0
    return counted(run.info.cells, "cell") + (f", {cached:,} of them cached" if cached else "")


def _is_for_the_page(block: Block) -> bool:
    return isinstance(block, Figures) or (isinstance(block, Code) and block.folded)


def _shortened(
    topics: Sequence[Sentences], spare: Sentences | None, lines: int, printer: "Printer"
) -> tuple[list[Sentences], int]:
    """Drop the last sentence of the fullest topic until the rest fit, and count those dropped.

    The `spare` one goes first. The first is the answer, which is cut only once no other is left.
    """
    kept, cut = list(topics), 0
    while sum(len(printer.sentences(topic)) for topic in kept) > max(lines, 0):
        places = [place for place in reversed(range(1, len(kept))) if kept[place].items] or [0]
        fullest = max(places, key=lambda place: (topics[place] is spare, len(kept[place].items)))
        kept[fullest] = replace(kept[fullest], items=kept[fullest].items[:-1])
        cut += 1
    return kept, cut


class Printer:
    """Turns blocks into what Rich prints. Users' text is never read as markup."""

    def __init__(self) -> None:
        self.console = Console(width=COLUMNS, markup=False, emoji=False, highlight=False)

    def render(self, blocks: Sequence[Block]) -> list[RenderableType]:
        parts: list[RenderableType] = []
        for block in blocks:
            match block:
                case str():
                    parts += self.wrapped(block)
                case Sentences():
                    parts += ["", *self.sentences(block)] if block.items else []
                case Table():
                    parts += ["", *self.table(block)]
                case Code():
                    parts += ["", self.heading(block.title), Text(f"  {self._plain(block.text)}")]
        return parts

    def height(self, parts: Sequence[RenderableType]) -> int:
        return sum(max(len(self.console.render_lines(part)), 1) for part in parts)

    def heading(self, title: str) -> Text:
        return Text("\n", "bold").join(self.wrapped(title))

    def wrapped(self, sentence: str, first: str = "") -> list[Text]:
        """`first` starts the first line, and the others are indented as far."""
        if not sentence:
            return []
        lines = Text(self._plain(sentence)).wrap(self.console, COLUMNS - len(first))
        indent = " " * len(first)
        return [
            Text((indent if i else first) + each.plain.rstrip()) for i, each in enumerate(lines)
        ]

    def sentences(self, block: Sentences) -> list[Text]:
        lines = [line for item in block.items for line in self.wrapped(item, "- ")]
        return [self.heading(block.title), *lines] if lines else []

    def table(self, table: Table, whole: bool = True) -> Iterator[RenderableType]:
        """A wide table comes in parts, of which the summary has only the first."""
        labels, *others = map(self._stacked if table.wraps else self._column, table.columns)
        parts = [[labels]]
        for column in others:
            if not table.wraps and len(parts[-1]) > 1 and _width([*parts[-1], column]) > COLUMNS:
                parts.append([labels])
            parts[-1].append(column)
        notes = list(table.notes)
        if not whole:
            notes += text.left_out(len(parts[0]) - 1, len(others), "columns", "--full")
            del parts[1:]
        yield self.heading(table.title)
        for number, part in enumerate(parts):
            if number:
                yield ""
            yield _grid(part)
        yield from self.wrapped(" ".join(notes))

    def _stacked(self, column: Column) -> list[Text]:
        """The header, then the cells, each with its interval on a second line."""
        header, entries = column
        lines = (map(self._plain, filter(None, [each.text, each.interval])) for each in entries)
        styles = ("bold" if each.strong else "" for each in entries)
        return [Text(header), *map(Text, map("\n".join, lines), styles)]

    def _column(self, column: Column) -> list[Text]:
        """The header, then the cells, with their numbers, intervals and marks in line."""
        header, entries = column
        numeric = any(entry.value is not None for entry in entries)
        pieces = [[self._plain(piece) for piece in _pieces(entry)] for entry in entries]
        widths = [max(map(cell_len, each)) for each in zip(*pieces, strict=True)]
        cells = []
        for entry, (value, *rest) in zip(entries, pieces, strict=True):
            cell = Text(style="bold" if entry.strong else "")
            cell.append(value.rjust(widths[0]) if numeric else value)
            for piece, width in zip(rest, widths[1:], strict=True):
                cell.append(f" {piece.ljust(width)}" if width else "")
            cells.append(cell)
        room = max(_HEADER, *(cell.cell_len for cell in cells))
        words = self._plain(text.clip(header, 2 * _LABEL))
        if cell_len(words) > room and "[" in words:
            words = words.replace("[", " [").replace("=", "= ").strip()
        lines = textwrap.wrap(words, room, break_long_words=False)
        heading = (self._plain(text.clip(line.replace("= ", "="), _LABEL)) for line in lines)
        return [Text("\n".join(heading)), *cells]

    def _plain(self, words: str) -> str:
        """In the characters that the stream can take."""
        if self.console.options.ascii_only:
            words = words.translate(_IN_ASCII)
        encoding = self.console.encoding
        return text.printable(words).encode(encoding, "replace").decode(encoding)


def _pieces(entry: Entry) -> list[str]:
    bar = "█" * round(_BAR * (entry.bar or 0))
    return [text.clip(entry.text, _LABEL), entry.interval, entry.marks, bar]


def _width(columns: Sequence[Sequence[Text]]) -> int:
    lines = ([line for cell in column for line in cell.plain.split("\n")] for column in columns)
    return sum(max(map(cell_len, each)) + 1 for each in lines) - 1


def _grid(columns: Sequence[Sequence[Text]]) -> rich.table.Table:
    gap = 2 if _width(columns) + len(columns) - 1 <= COLUMNS else 1
    grid = rich.table.Table(box=None, padding=(0, gap, 0, 0), pad_edge=False, header_style="dim")
    headers, *rows = zip(*columns, strict=True)
    for header in headers:
        grid.add_column(header, overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid
