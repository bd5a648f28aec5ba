"""Tables as Markdown and as LaTeX, with every label staying text."""

from bench.report.blocks import Table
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
    | {"±": r"$\pm$", "∞": r"$\infty$", "→": r"$\to$", "≥": r"$\geq$", "·": r"$\cdot$"}
    | {"†": r"\dag{}", "×": r"$\times$"}
)


def markdown(table: Table) -> str:
    rule = ["---:" if numeric else ":---" for numeric in table.numeric]
    header, *body = _escaped_rows(table, _MARKDOWN)
    lines = [f"| {' | '.join(line)} |" for line in (header, rule, *body)]
    title, notes = (_escaped(each, _MARKDOWN) for each in (table.title, " ".join(table.notes)))
    return "\n\n".join(filter(None, [f"**{title}**", "\n".join(lines), notes])) + "\n"


def latex(table: Table) -> str:
    """It needs the booktabs package."""
    header, *body = (" & ".join(line) + r" \\" for line in _escaped_rows(table, _LATEX))
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    caption = _escaped(" ".join([f"{table.title}.", *table.notes]), _LATEX)
    start = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    start += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*start, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _escaped_rows(table: Table, escapes: dict[int, str]) -> list[list[str]]:
    return [[_escaped(str(cell), escapes) for cell in row] for row in (table.headers, *table.rows)]


def _escaped(text: str, escapes: dict[int, str]) -> str:
    return printable(text).translate(escapes)
