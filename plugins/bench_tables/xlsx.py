"""What an xlsx sheet shows beside its values, which Calamine does not report."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, reduce
from pathlib import Path
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile

BUILT_IN_PERCENT = {"9", "10"}
LITERAL = re.compile(r'"[^"]*"|\\.')
"""In a number format. A % there is only shown, and does not multiply."""
# Patterns go through a large sheet several times as fast as a parser does.
HIDDEN_ROW = re.compile(rb'row (?=[^>]*\bhidden="[1t])[^>]*?\br="(\d+)"')
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f[^<]*(?:</f>|/>)(?:<v ?/>|<v></v>)?</c>')
STYLED_NUMBER = rb'c r="([A-Z]+)(\d+)"[^>]* s="(?:%s)"[^>/]*>'


@dataclass(frozen=True)
class Looks:
    """Rows count from 1, and columns from 0."""

    hidden_rows: list[int] = field(default_factory=list)
    percent_rows: dict[int, list[int]] = field(default_factory=dict)
    """For each column, the rows whose cell is shown as a percentage."""
    uncalculated: list[str] = field(default_factory=list)
    """The cells, such as B2, that have a formula and no value."""


def read_looks(path: Path, sheet: str) -> Looks:
    try:
        with ZipFile(path) as archive:
            cells, styles = archive.read(_part(archive, sheet)), _percent_styles(archive)
    except (BadZipFile, KeyError, ParseError):  # a workbook in another format
        return Looks()
    percent_rows = defaultdict(list)
    if styles:
        for letters, row in re.findall(STYLED_NUMBER % "|".join(styles).encode(), cells):
            percent_rows[_position(letters)].append(int(row))
    return Looks(
        list(map(int, HIDDEN_ROW.findall(cells))) if b"hidden=" in cells else [],
        dict(percent_rows),
        [cell.decode() for cell in UNCALCULATED.findall(cells)] if b"<f" in cells else [],
    )


def _part(archive: ZipFile, sheet: str) -> str:
    """Where the archive has the sheet's cells."""
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    parts = {
        each.get("name"): targets[value]
        for each in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, value in each.items()
        if key.endswith("}id")
    }
    return "xl/" + parts[sheet].lstrip("/").removeprefix("xl/")


def _percent_styles(archive: ZipFile) -> list[str]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = fromstring(archive.read("xl/styles.xml"))
    formats = BUILT_IN_PERCENT | {
        each.get("numFmtId")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in LITERAL.sub("", each.get("formatCode", ""))
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return [str(number) for number, each in cell_styles if each.get("numFmtId") in formats]


@cache
def _position(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0) - 1
