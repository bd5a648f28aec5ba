"""Tables as Markdown and as LaTeX, with every label staying text."""

from collections.abc import Callable, Iterable

from bench.report.scores import legend
from bench.report.table import Entry, Table
from bench.report.text import printable

_MARKDOWN = str.maketrans(
    {character: f"\\{character}" for character in "\\`*_[]|$~#!"}
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, the \\ before it would take these for its own arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--", "…": r"\ldots{}"}
    | {
        "±": r"$\pm$",
        "∞": r"$\infty$",
        "→": r"$\to$",
        "≥": r"$\geq$",
        "·": r"$\cdot$",
        "†": r"\dag{}",
    }
)


def remarks(table: Table) -> list[str]:
    marks = legend([table])
    return [f"{marks}."] * bool(marks) + [note.rstrip(".") + "." for note in table.notes]


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return printable(text).translate(_MARKDOWN)

    rule = ["---:" if numeric else ":---" for numeric in table.numeric]
    body = [_spelled(row, escaped) for row in table.rows]
    lines = [f"| {' | '.join(line)} |" for line in (map(escaped, table.headers), rule, *body)]
    parts = [f"**{escaped(table.title)}**", "\n".join(lines), escaped(" ".join(remarks(table)))]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(table: Table) -> str:
    """It needs the booktabs package."""

    def escaped(text: str) -> str:
        return printable(text).translate(_LATEX)

    header, *body = (
        " & ".join(line) + r" \\"
        for line in (map(escaped, table.headers), *(_spelled(row, escaped) for row in table.rows))
    )
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    caption = escaped(" ".join([f"{table.title}.", *remarks(table)]))
    start = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    start += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*start, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _spelled(row: Iterable[Entry], escaped: Callable[[str], str]) -> list[str]:
    return [escaped(f"{entry.text} {entry.mark}".strip()) for entry in row]
