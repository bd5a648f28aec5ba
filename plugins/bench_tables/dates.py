"""Recognising dates, and ordering rows by them."""

from __future__ import annotations

import re
import warnings

import numpy as np
import pandas as pd

from bench.contracts import Array
from bench_tables import numerals
from bench_tables.grid import Cells, Grid, Texts, tidy

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?"
DAY = "|".join(
    [
        r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
        r"\d{1,2}[-/.]\d{1,2}[-/.](\d\d|\d{4})",
        r"\d{4}[-/](0[1-9]|1[0-2])|\d\d?/\d{4}|\d{4}[- ]?[qw]\d\d?|q[1-4][- ]\d{4}|\d{8}t\d{4,6}",
        rf"\d{{1,4}}[-/ ]?{MONTH}([-/ ,]*\d{{2,4}})?",
        rf"{MONTH}[-/ ]\d{{1,4}}(,? \d{{4}})?",
        r"\d{1,4}[年년] ?\d{1,2}[月월]( ?\d{1,2}[日일])?",
    ]
)
DATE = rf"(?i)^\s*(([a-z]{{3,9}},? )?({DAY})([t ,]+\d.*|z)?|{CLOCK})\s*$"
DAY_AND_MONTH = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2\d{2,4}\b")


def are_dates(texts: Texts) -> bool:
    """Dates or times of day, allowing for a few cells that are something else."""
    return len(texts) > 0 and bool(numerals.matches(texts[:2000], DATE).mean() >= 0.8)


def as_seconds(grid: Grid, column: Cells, absent: Array) -> tuple[Array, list[str]]:
    """Each row's time, NaN where `absent`, and a note if day and month had to be told apart."""
    encoded = column.texts().dictionary_encode()
    written = [_westernised(tidy(text)) for text in encoded.dictionary.to_pylist()]
    codes = encoded.indices.to_numpy()

    def seconds(day_first: bool) -> Array:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about unknown names of time zones
            times = pd.to_datetime(
                written, format="mixed", dayfirst=day_first, errors="coerce", utc=True
            )
        values = (times - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()[codes]
        if (unread := np.isnan(values) & ~absent).any():
            cause = "is not a date or a number, which `time` needs; write dates as 2024-01-31"
            raise grid.refuse(int(unread.argmax()), column, cause)
        return np.where(absent, np.nan, values)

    found = [match for text in written if (match := DAY_AND_MONTH.match(text))]
    if not found or any(int(match[3]) > 12 for match in found):
        return seconds(day_first=False), []
    if any(int(match[1]) > 12 or match[2] == "." for match in found):
        return seconds(day_first=True), []
    readings = {"day first": seconds(True), "month first": seconds(False)}
    orders = [np.argsort(values, kind="stable") for values in readings.values()]
    if np.array_equal(orders[0], orders[1]):
        return readings["day first"], []
    for style, values in readings.items():
        steps = np.diff(values[~absent])
        if (steps >= 0).all() or (steps <= 0).all():
            return values, [f"Read {column.name!r} {style}, which puts the rows in order."]
    differing = readings["day first"] != readings["month first"]
    cause = "could be day first or month first; write the dates as 2024-01-31, or sort the rows"
    raise grid.refuse(int((differing & ~absent).argmax()), column, cause)


def _westernised(text: str) -> str:
    return re.sub(r"^(\d{4})[年년] ?(\d+)[月월] ?(\d+)[日일]", r"\1-\2-\3", text)
