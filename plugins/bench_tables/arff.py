"""Weka's ARFF: declarations, then comma-separated rows. SciPy's reader refuses string columns."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import islice

from bench.contracts import InputError
from bench_tables.delimited import read_body
from bench_tables.grid import Grid, tidy
from bench_tables.layout import Layout
from bench_tables.settings import BLANKS, Settings
from bench_tables.text import Dialect, TextFile

ATTRIBUTE = re.compile(
    r"""@attribute\s+(?P<name>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s{]+)\s*(?P<kind>\S.*)""",
    re.IGNORECASE,
)


def is_arff(lines: list[str]) -> bool:
    return any(line.lstrip().lower().startswith(("@relation", "@attribute")) for line in lines)


def read_arff(file: TextFile, settings: Settings) -> Grid:
    names, nominal = [], []
    lines = enumerate(map(str.strip, file.lines()), start=1)
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@attribute"):
            declared = ATTRIBUTE.fullmatch(line)
            if declared is None or declared["kind"].lower().startswith("relational"):
                raise InputError(f"{file.path}, line {number}: {line[:60]!r} is not a plain column")
            names.append(re.sub(r"\\(['\"\\])", r"\1", tidy(declared["name"])))
            nominal.append(declared["kind"].startswith("{"))
    rows = list(islice(((at, line) for at, line in lines if line and line[0] != "%"), 1000))
    if not names or not rows:
        raise InputError(f"{file.path} needs @attribute lines, then @data and its rows")
    first_line, first_row = rows[0]
    if first_row.startswith("{"):
        raise InputError(f"{file.path}, line {first_line}: sparse ARFF is not read; save it dense")
    sample = "".join(line for _, line in rows)
    dialect = Dialect(
        settings.separator or ("," if "," in first_row or len(names) == 1 else BLANKS),
        quote='"' if sample.count('"') > sample.count("'") else "'",
        escape="\\" if "\\" in sample else None,
    )
    grid = read_body(file, dialect, Layout(names, True, first_line, len(names), []), settings)
    columns = zip(grid.columns, nominal, strict=True)
    return replace(grid, columns=[replace(column, nominal=flag) for column, flag in columns])
