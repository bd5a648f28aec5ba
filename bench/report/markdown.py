"""Tables and sentences as Markdown, with every label staying text."""

from bench.report.blocks import Entry, Table
from bench.report.text import printable

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "\\`*_[]|$~#!"}
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
)


def table(table: Table) -> str:
    rule = ["---:" if numeric else ":---" for numeric in table.numeric]
    rows = [map(escaped, table.headers), rule, *(map(_cell, row) for row in table.rows)]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    title, notes = f"**{escaped(table.title)}**", escaped(" ".join(table.notes))
    return "\n\n".join(filter(None, [title, lines, notes])) + "\n"


def _cell(entry: Entry) -> str:
    value = f"**{escaped(entry.text)}**" if entry.strong else escaped(entry.text)
    return " ".join(filter(None, [value, escaped(entry.interval), escaped(entry.marks)]))


def escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)
