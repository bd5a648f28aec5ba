"""Recognising dates, and putting rows in their order. A column is read in one format throughout."""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.contracts import Array
from bench_tables.texts import Texts, distinct, is_in, is_marked, matches, to_numpy

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|jun[ei]?|jul[yi]?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
DAY = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)",
        r"\d{4}[-/](?:0[1-9]|1[0-2])|\d\d?/\d{4}|\d{4}[- ]?[qw]\d\d?|q[1-4][- ]\d{4}",
        rf"\d{{1,4}}(?:st|nd|rd|th|\.)?[-/ ]?{MONTH}(?:[-/ ,]*\d{{2,4}})?",
        rf"{MONTH}[-/ ]\d{{1,4}}(?:st|nd|rd|th)?(?:(?:, ?|[-/ ])(?:\d{{4}}|\d\d))?",
        r"\d{1,4}[年년] ?\d\d?[月월](?: ?\d\d?[日일])?",
    ]
)
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
COMPACT = r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)"
DATE = (
    rf"(?i)^\s*(?:(?:[a-z]{{3,9}},? )?(?:{DAY})(?:[t ,]+\d.*|z)?|{CLOCK}|\d{{8}}t\d{{4,6}}z?)\s*$"
)
PARTS = (
    rf"^{WEEKDAY}(?P<day>{DAY}|)(?:(?:^|[t ,]+)(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m|))? ?(?P<zone>[a-z]{0,4})"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d|))?$"
)
DURATION = r"^\s*(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)\s*$"
ORDERS = {
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
    "my": "as month and year",
    "ym": "as year and month",
    "md": "as month and day",
    "dm": "as day and month",
    "": "as times of day",
}
LEAP_YEAR = 2000
"""For dates that have no year."""
EPOCH = date(1970, 1, 1)
SECONDS_A_DAY = 86_400
WRITE_IN_FULL = "write the dates as 2024-01-31"
FEW_TIMES = 24


@dataclass(frozen=True)
class Times:
    seconds: Array
    """NaN where missing."""
    remark: str | None = None
    """How they were read, if there was a choice."""
    strays: Sequence[int] = ()
    """The rows whose cell is no date in any format, such as TBD. They count as missing."""


@dataclass(frozen=True)
class Unclear:
    row: int
    cause: str


def are_dates(texts: Texts, gaps: list[str]) -> bool:
    """Dates or times of day, allowing for a few other cells, or a few other words in many."""
    sample = _sample(texts, gaps)
    if not len(sample) or (share := matches(sample, DATE).mean()) <= 0.5:
        return False
    return bool(max(share, matches(sample.unique(), DATE).mean()) >= 0.8)


def are_few_clock_times(texts: Texts, gaps: list[str]) -> bool:
    """Times of day that recur, as the levels of a factor do."""
    sample = _sample(texts, gaps)
    has_days = matches(sample, DATE) & ~matches(sample, rf"(?i)^\s*{CLOCK}\s*$")
    return not has_days.any() and len(sample.unique()) <= min(FEW_TIMES, len(sample) / 2)


def _sample(texts: Texts, gaps: list[str]) -> Texts:
    sample = texts.take(np.linspace(0, len(texts) - 1, min(len(texts), 5000), dtype=int))
    return sample.filter(pa.array(~is_marked(sample, gaps)))


def durations(texts: Texts, gaps: list[str]) -> Array | None:
    """Seconds, if every cell is written as 1:30:00."""
    if not (matches(texts, DURATION) | is_marked(texts, gaps)).all():
        return None
    parts = pc.extract_regex(texts, DURATION)
    hours, minutes, seconds = (to_numpy(pc.struct_field(parts, at).cast("f8")) for at in range(3))
    return np.asarray(3600 * hours + 60 * minutes + seconds)


def as_seconds(cells: Texts, gaps: list[str]) -> Times | Unclear:
    texts, rows = distinct(cells)
    absent = is_marked(texts, gaps)
    with suppress(pa.ArrowInvalid):  # ISO 8601 needs no search for its format
        stamps = pc.if_else(absent, None, texts).cast(pa.timestamp("us"))
        return Times(to_numpy(stamps.cast(pa.int64()))[rows] / 1e6)
    texts = pc.replace_substring_regex(pc.utf8_lower(texts), r"[\s\x{a0}\x{202f}]+", " ")
    texts = pc.replace_substring_regex(pc.utf8_trim(texts, " "), COMPACT, r"\1-\2-\3 \4:\5")
    # A bare word, such as TBD, would pass for the name of a zone.
    parts = pc.extract_regex(pc.if_else(matches(texts, r"\d"), texts, "?"), PARTS)
    days, day_of_text = distinct(pc.struct_field(parts, "day").fill_null("?"))
    written, clock = days.to_pylist(), _clock(parts, absent)
    readings = {
        order: _day_numbers(written, order)[day_of_text] * SECONDS_A_DAY + clock for order in ORDERS
    }
    stray = np.isnan(list(readings.values())).all(axis=0) & ~absent
    if 2 * stray[rows].sum() < (~absent)[rows].sum():
        absent = absent | stray
    unread = {order: ~np.isfinite(readings[order]) & ~absent for order in ORDERS}
    possible = {
        order: np.where(absent, np.nan, readings[order])[rows]
        for order in ORDERS
        if not unread[order].any()
    }
    if not possible:
        row = int(min((each[rows] for each in unread.values()), key=np.count_nonzero).argmax())
        return Unclear(row, f"is not a date in one clear format with the others; {WRITE_IN_FULL}")
    if "dmy" in possible and any("." in day for day in written):
        possible.pop("mdy", None)  # nobody writes the month first with points
    times = _chosen(possible)
    strays = np.flatnonzero(stray[rows]).tolist()
    return replace(times, strays=strays) if isinstance(times, Times) else times


def full_years(years: Array) -> Array | None:
    """Years of two digits, in the centuries that keep them closest together: 98, 99, 00, 01.

    None if they go round the century without one clear gap.
    """
    present = np.unique(years)
    gaps = np.diff(present, append=present[0] + 100)
    if (1.5 * gaps > gaps.max()).sum() > 1:
        return None
    last = present[gaps.argmax()]
    return np.asarray(last + (1900 if last >= 69 else 2000) - (last - years) % 100)


def _chosen(possible: dict[str, Array]) -> Times | Unclear:
    """The one order of rows that the possible formats give, or the one that the rows are in."""
    (order, first), *others = possible.items()
    present = np.flatnonzero(~np.isnan(first))

    def ranks(seconds: Array) -> Array:
        return np.unique(seconds[present], return_inverse=True)[1]

    if differing := [each for each, seconds in others if (ranks(seconds) != ranks(first)).any()]:
        steps_of = {each: np.diff(seconds[present]) for each, seconds in possible.items()}
        rising = [each for each, steps in steps_of.items() if (steps >= 0).all()]
        falling = [each for each, steps in steps_of.items() if (steps <= 0).all()]
        if bool(rising) != bool(falling):
            order = (rising or falling)[0]
            return Times(possible[order], f"{ORDERS[order]}, which puts the rows in order")
        row = present[(ranks(possible[differing[0]]) != ranks(first)).argmax()]
        choice = f"could be read {ORDERS[order]} or {ORDERS[differing[0]]}"
        return Unclear(int(row), f"{choice}; {WRITE_IN_FULL}")
    steps = np.diff(first[present])
    if "y" not in order and 0 < 3 * (steps < 0).sum() < (steps > 0).sum():
        cause = "starts a new day or year that the column does not name"
        return Unclear(int(present[1 + (steps < 0).argmax()]), f"{cause}; {WRITE_IN_FULL} 10:30")
    return Times(first)


def _clock(parts: Texts, absent: Array) -> Array:
    """Seconds since midnight, in UTC where there is an offset.

    NaN for an impossible time, and infinite for one that cannot be compared with the rest.
    """

    def text(name: str) -> Texts:
        return pc.struct_field(parts, name).fill_null("")

    def number(name: str) -> Array:
        padded = pc.utf8_lpad(pc.replace_substring(text(name), ",", "."), 1, "0")
        return to_numpy(padded.cast(pa.float64()))

    hour, minute, second = number("hour"), number("minute"), number("second")
    hour = np.where(is_in(text("half"), [""]), hour, hour % 12 + 12 * is_in(text("half"), ["pm"]))
    offset = 3600 * number("zone_hours") + 60 * number("zone_minutes")
    offset = np.where(is_in(text("sign"), ["-"]), -offset, offset)
    # A zone's name gives no offset, so all the cells must have the same one.
    zones = distinct(pc.replace_substring_regex(text("zone"), "^(z|utc|gmt)$", ""))[1]
    offset[zones != np.bincount(zones, to_numpy(parts.is_valid()) & ~absent).argmax()] = -np.inf
    valid = (hour <= 24) & (minute < 60) & (second < 62)
    return np.where(valid, 3600 * hour + 60 * minute + second - offset, np.nan)


def _day_numbers(days: list[str], order: str) -> Array:
    """Days since 1970; NaN for what is no day in this order, infinite if the century is unclear."""
    fields = [_fields(day, order) for day in days]
    numbers = np.full(len(days), np.nan)
    if short := [each for each in fields if each and each["y"] < 100]:
        if (years := full_years(np.array([each["y"] for each in short]))) is None:
            return np.array([np.inf if each else np.nan for each in fields])
        for shortened, year in zip(short, years.tolist(), strict=True):
            shortened["y"] = year
    for at, each in enumerate(fields):
        if each and each["d"] <= calendar.monthrange(each["y"], each["m"])[1]:
            numbers[at] = (date(each["y"], each["m"], each["d"]) - EPOCH).days
    return numbers


def _fields(day: str, order: str) -> dict[str, int] | None:
    """A day's year, month and day of the month, if its pieces can stand in this order."""
    if week := re.fullmatch(r"(\d{4})[- ]?w(\d+)", day):
        with suppress(ValueError):
            day = date.fromisocalendar(int(week[1]), int(week[2]), 1).isoformat()
    day = re.sub(r"q([1-4])\b", lambda quarter: MONTHS[3 * int(quarter[1]) - 3], day)
    pieces = re.findall(r"\d+|[a-z]{3,}|[?qw]", day)
    if len(pieces) != len(order):
        return None
    fields = {"y": LEAP_YEAR, "m": 1, "d": 1}
    for field, piece in zip(order, pieces, strict=True):
        if field == "m" and piece[:3] in MONTHS:
            fields[field] = 1 + MONTHS.index(piece[:3])
        elif piece.isdecimal() and len(piece) in ((2, 4) if field == "y" else (1, 2)):
            fields[field] = int(piece)
        else:
            return None
    return fields if 1 <= fields["m"] <= 12 and 1 <= fields["d"] <= 31 else None
