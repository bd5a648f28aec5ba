"""Labels and numbers as people read them. Widths are in terminal columns."""

import math
import unicodedata
from collections.abc import Sequence
from functools import cache

EMPTY = "–"
_ROUNDING = 1e-14
"""Repeats that agree exactly still get an interval about this wide, relative to their mean."""
_UNPRINTABLE = ("Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp")


def printable(text: str) -> str:
    """One line, without the characters that would steer a terminal or break an SVG."""
    if text.isprintable():
        return text
    return "".join(
        " " if c.isspace() else "�" if unicodedata.category(c) in _UNPRINTABLE else c for c in text
    )


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_columns, text))


@cache
def _columns(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def start_of(text: str, columns: int) -> str:
    """The longest beginning that fits."""
    for position, character in enumerate(text):
        columns -= _columns(character)
        if columns < 0:
            return text[:position]
    return text


def clip(text: str, columns: int) -> str:
    """Shortened in the middle, since the labels of a grid differ at their ends."""
    text = printable(text)
    if width(text) <= columns:
        return text
    end = start_of(text[::-1], columns // 2)[::-1]
    return f"{start_of(text, columns - 1 - width(end))}…{end}"


def name(label: str) -> str:
    """A label, for a sentence or a title."""
    return clip(label.strip(), 64)


def listed(items: Sequence[str], most: int = 4) -> str:
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def capitalized(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def left_out(shown: int, total: int, what: str, where: str) -> list[str]:
    """A sentence on what a bound cut off, if it cut off anything."""
    return [f"Showing {shown:,} of {total:,} {what}; {where} has them all."] * (total > shown)


def number(value: float, digits: int = 3) -> str:
    """With `digits` significant digits, and all those before the point."""
    if not math.isfinite(value):
        return EMPTY if math.isnan(value) else "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    if 1e-3 <= abs(value) < 1e7:
        return f"{value:.{max(digits - 1 - _power(value), 0)}f}"
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(power)}"


def fixed(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}" if abs(value) < 1e6 else number(value)


def estimate(mean: float, high: float) -> str:
    """mean ± half the interval, with enough digits of the mean for the interval to bear on them."""
    half = high - mean
    if not math.isfinite(half):
        return number(mean)
    if half <= _ROUNDING * abs(mean):
        return f"{number(mean)} ± 0"
    if mean == 0:
        return f"{number(mean)} ± {number(half, 2)}"
    needed = _power(mean) - _power(half) + 1
    return f"{number(mean, min(max(needed, 3), 6))} ± {number(half, 1 if needed > 2 else 2)}"


def span(value: float, low: float, high: float, decimals: int) -> str:
    """A value with an interval that need not be centred on it."""
    if math.isnan(low):
        return fixed(value, decimals)
    return f"{fixed(value, decimals)} ({fixed(low, decimals)}–{fixed(high, decimals)})"


def size(value: float) -> str:
    return f"{value:,.0f}"


def _power(value: float) -> int:
    return math.floor(math.log10(abs(value)))
