"""The parts of an outline, before they become terminal text, HTML, Markdown or LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from bench.report.view import Problem, Sweep, Trend


@dataclass(frozen=True)
class Entry:
    """One cell of a table."""

    text: str
    value: float | None = None
    """What a number sorts by; None for words."""
    interval: str = ""
    marks: str = ""
    strong: bool = False
    bar: float | None = None
    """A length from 0 to 1."""
    regressor: str | None = None
    """The regressor that it names, and whose colour it takes."""
    ends: tuple[float, float] | None = None
    """Of the interval: unrounded, and in the unit of `value`."""
    std: float | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, [self.text, self.interval, self.marks]))


Column = tuple[str, Sequence[Entry]]


@dataclass(frozen=True)
class Table:
    """Its first column names the rows."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    notes: Sequence[str] = ()
    terms: Sequence[str] = ()
    """What its headings mean. The terminal's summary has no room for these."""
    folded: bool = False
    footers: int = 0
    """How many of the last rows sum up the others."""
    key: str = ""
    """What a paper refers to it by, if not by its title."""
    topic: str = ""
    """What it holds, in a few words, for the title of its fold."""
    wraps: bool = False
    """A terminal keeps its columns side by side, and wraps their text."""

    @classmethod
    def of(
        cls,
        title: str,
        columns: Sequence[Column],
        notes: Sequence[str] = (),
        terms: Sequence[str] = (),
        folded: bool = False,
    ) -> Self:
        headers, entries = zip(*columns, strict=True)
        return cls(title, headers, list(zip(*entries, strict=True)), notes, terms, folded)

    @property
    def columns(self) -> list[Column]:
        return list(zip(self.headers, zip(*self.rows, strict=True), strict=True))

    @property
    def numeric(self) -> list[bool]:
        return [any(entry.value is not None for entry in column) for _, column in self.columns]


@dataclass(frozen=True)
class Sentences:
    title: str
    items: Sequence[str]
    terms: Sequence[str] = ()
    """What its words mean, for the page."""


@dataclass(frozen=True)
class Code:
    """Text to be copied as it stands: a command, a log, a suite."""

    title: str
    text: str
    folded: bool = False


FigureKind = Literal[
    "standings", "against time", "calibration", "threads",  # of the whole run
    "ranks", "relative",  # of a metric
    "columns", "relevance", "responses", "weights", "curves", "predictions",  # of a Problem
    "turn", "trend",  # of a Trend
    "scaling",  # of a Sweep
]  # fmt: skip


@dataclass(frozen=True)
class Figures:
    """A place for figures of one kind. Only the page draws them, so the terminal stays quick."""

    kind: FigureKind
    subject: Problem | Trend | Sweep | str | None = None


Block = str | Sentences | Table | Code | Figures
"""A string is a paragraph."""


@dataclass(frozen=True)
class Section:
    """On the page it is folded away, under its title, its gist and a list of what it holds."""

    title: str
    gist: str
    blocks: Sequence[Block]
