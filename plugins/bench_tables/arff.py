"""Weka's ARFF: declarations, then rows. SciPy's reader refuses string columns."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import numpy as np

from bench.contracts import InputError
from bench_tables import numerals
from bench_tables.dates import full_years
from bench_tables.grid import Cells, Grid
from bench_tables.layout import Layout
from bench_tables.messages import count
from bench_tables.parsing import Utf8, parse_body
from bench_tables.settings import Settings
from bench_tables.texts import as_texts, distinct, tidy

QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
UNCOMMENTED = re.compile(rf"(?:{QUOTED}|[^%])*")
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
WEIGHT = re.compile(r",?\s*\{[^{}]*\}$")
UNLIKE_CSV = re.compile(r"""['"%?{]""")
DEFAULT_DATE = "yyyy-MM-dd'T'HH:mm:ss"
DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "EEEE": "%A", "E": "%a"},
    **{"y": "%Y", "M": "%m", "d": "%d", "D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S"},
    **{"S": "%f", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z"},
}
"""Java's letters, in which a date attribute gives its format, as `strptime` has them."""


def is_arff(text: Utf8) -> bool:
    return bool(re.search(rb"(?im)^[ \t]*@(relation|attribute)\s", text[: 2**16]))


def read_arff(text: Utf8, source: str, settings: Settings) -> Grid:
    lines = enumerate((line.decode().strip() for line in text[:].splitlines()), start=1)
    names, kinds, data_line = _declarations(lines, source)
    body = list(lines)
    rows = [_as_csv(line, f"{source}, line {at}", settings.separator) for at, line in body]
    if not names or not any(rows):
        raise InputError(f"{source} needs @attribute lines, then @data and its rows")
    layout = Layout(names, True, data_line + 1, len(names), [])
    grid = parse_body("\n".join(rows).encode(), 0, source, ",", layout)
    if grid.uneven:
        line, cells = min(grid.uneven.items())
        raise InputError(
            f"{source}, line {line} has {count(cells, 'value')} where "
            f"{count(len(names), 'attribute')} are declared"
        )
    columns = [_declared(grid, *pair) for pair in zip(grid.columns, kinds, strict=True)]
    if any(WEIGHT.search(line) for _, line in body if "{" in line):
        grid = grid.noting("Ignored the rows' weights: each row counts once.")
    return replace(grid, columns=columns)


def _declarations(
    lines: Iterator[tuple[int, str]], source: str
) -> tuple[list[str], list[str], int]:
    """Each attribute's name and kind, and the line of @data."""
    names, kinds, number = [], [], 0
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@attribute"):
            declared = ATTRIBUTE.fullmatch(_uncommented(line))
            if declared is None or declared[2].lower().startswith("relational"):
                raise InputError(f"{source}, line {number}: {line[:60]!r} is not a plain column")
            names.append(tidy(_unquoted(declared[1])))
            kinds.append(declared[2])
    return names, kinds, number


def _as_csv(line: str, place: str, separator: str | None) -> str:
    """A row without its comment and weight, in CSV's quotes, and blank where it has a bare ?."""
    if "," in line and separator is None and not UNLIKE_CSV.search(line):
        return line
    if line.startswith("{"):
        raise InputError(f"{place}: sparse ARFF is not read; save it dense")
    line = WEIGHT.sub("", _uncommented(line))
    if separator is None:
        separator = "," if "," in re.sub(QUOTED, "", line) else " "
    if separator.isspace():
        values = re.findall(rf"{QUOTED}|\S+", line)
    else:
        mark = re.escape(separator)
        values = re.findall(rf"\s*({QUOTED}|[^{mark}]*?)\s*{mark}", line + separator)
    cells = ("" if value == "?" else _unquoted(value).replace('"', '""') for value in values)
    return ",".join(f'"{cell}"' for cell in cells) if line else ""


def _uncommented(line: str) -> str:
    found = UNCOMMENTED.match(line)
    return found[0].strip() if found else line


def _unquoted(value: str) -> str:
    if not re.fullmatch(QUOTED, value):
        return value
    return re.sub(r"\\(.)", lambda found: " " if found[1] in "nrt" else found[1], value[1:-1])


def _declared(grid: Grid, cells: Cells, kind: str) -> Cells:
    if kind.lower().startswith("date"):
        return _iso_dates(grid, cells, _unquoted(kind[len("date") :].strip()) or DEFAULT_DATE)
    # A string that holds words or dates needs no declaration to be read as such.
    is_code = kind.lower() == "string" and numerals.parse(cells.texts().unique()).found.any()
    return replace(cells, nominal=kind.startswith("{") or bool(is_code))


def _iso_dates(grid: Grid, cells: Cells, java_format: str) -> Cells:
    def translated(field: re.Match[str]) -> str:
        literal, letter = field.groups()
        return literal or DATE_FIELDS.get(field[0]) or DATE_FIELDS.get(letter, field[0])

    pattern = re.sub(r"'([^']+)'|([a-zA-Z])\2*", translated, java_format)
    texts, rows = distinct(cells.values)
    times = {}
    for at, text in enumerate(map(str.strip, texts.to_pylist())):
        try:
            if text and java_format == DEFAULT_DATE:
                times[at] = datetime.fromisoformat(text)
            elif text:
                times[at] = datetime.strptime(text, pattern)
        except (ValueError, re.error):
            raise InputError(
                f"{grid.source}, {grid.place(int((rows == at).argmax()))}, column {cells.name!r}: "
                f"{text[:60]!r} is not a date in the declared format, {java_format}"
            ) from None
    short = np.array([time.year % 100 for time in times.values()])
    if "%y" in pattern and times and (years := full_years(short)) is not None:
        times = {
            at: times[at].replace(year=year) for at, year in zip(times, years.tolist(), strict=True)
        }
    written = as_texts(times[at].isoformat() if at in times else "" for at in range(len(texts)))
    return replace(cells, values=written.take(rows))
