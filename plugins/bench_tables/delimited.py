"""CSV, TSV and blank-separated text: finding the separator and the layout from the first lines."""

import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from bench_tables.grid import Grid
from bench_tables.head import HEAD_ROWS, classify, is_numeric, take_head, usual_width
from bench_tables.layout import Layout, find_layout
from bench_tables.names import as_position, fold
from bench_tables.parsing import Utf8, parse_body, split
from bench_tables.settings import BLANKS, Settings

SEPARATORS = ("\t", ";", ",", "|", BLANKS)
UNSPLIT = "\t"
"""The separator of a single column, where a comma could be the decimal mark."""
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
"""The first line by which a file tells Excel its separator."""


def read_delimited(text: Utf8, source: str, settings: Settings) -> Grid:
    separator, layout = find_shape(text, source, settings)
    above = sum(len(line.encode()) for line in islice(_lines(text), layout.first_line - 1))
    return parse_body(text, above, source, separator, layout)


def find_shape(text: Utf8, source: str, settings: Settings) -> tuple[str, Layout]:
    """The separator and the layout, which the first lines decide."""
    declared = SEPARATOR_LINE.fullmatch(next(_lines(text), ""))
    separator = settings.separator or (declared[1] if declared else _find_separator(text, settings))
    records = islice(split(_lines(text), separator), 1 if declared else 0, None)
    return separator, find_layout(take_head(records), source, separator, settings)


def _lines(text: Utf8) -> Iterator[str]:
    return io.TextIOWrapper(pa.BufferReader(pa.py_buffer(text)), "utf-8", newline="")


def _find_separator(text: Utf8, settings: Settings) -> str:
    if [fold(next(_lines(text), ""))] == [fold(name) for name in settings.trained]:
        return UNSPLIT
    title_lines = 0 if settings.predicting else max(0, (settings.header or 1) - 1)
    uncommented = (line for line in islice(_lines(text), title_lines, None) if line[:2] != "# ")
    lines = list(islice(uncommented, HEAD_ROWS)) or list(islice(_lines(text), HEAD_ROWS))
    sample = "".join(lines)
    present = [each for each in SEPARATORS if each in sample or (each == BLANKS and "\t" in sample)]
    mentioned = {fold(name) for name in settings.mentioned if as_position(name) is None}
    scores = {each: _score(lines, each, mentioned) for each in present}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else UNSPLIT


def _score(lines: list[str], separator: str, mentioned: set[str]) -> float:
    """The right separator gives rows of one width, whose cells are numbers or names in use."""
    rows = [record.cells for record in take_head(split(lines, separator))]
    if not rows:
        return 1.0  # nothing but this separator: an empty table
    kinds = classify(rows)
    width = usual_width(rows, kinds)
    if width < 2:
        return 0.0
    fits = np.array([len(row) == width for row in rows])
    numeric = is_numeric(kinds[fits]).sum() / max(1, np.count_nonzero(kinds[fits]))
    unbroken = np.trim_zeros(fits).all()
    # Blanks also stand inside names, dates and text, so they must win clearly.
    handicap = 0.7 if separator == BLANKS else 1.0
    named = any(mentioned & set(map(fold, rows[at])) for at in np.flatnonzero(fits)[:3])
    evidence = numeric + (0.5 if named else 0.05)
    return float(fits.mean() * evidence * (1.0 if unbroken else 0.6) * handicap)
