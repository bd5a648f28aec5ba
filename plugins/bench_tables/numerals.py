"""Numbers as people write them: decimal commas, thousands, brackets, currencies and units."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.contracts import Array
from bench_tables.grid import TEXT, Texts

MISSING = ("", "na", "n/a", "n.a.", "nan", "null", "?", "#n/a", "<na>", "\\n", "nat")
MISSING_AMONG_NUMBERS = (
    *MISSING,
    *("none", "missing", "-nan", ".", "..", "...", "-", "--", "---", "–", "—"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)
"""Among text, "None" or "-" may well be a category of its own."""
TRUTH = "true/false"
"""The unit that true and false carry, so that one of them among numbers stands out."""
NUMBER = (
    r"^(?P<open>[-+(]?) ?"
    r"(?P<currency>(?:[A-Z]{0,3}[$¢-¥฿₠-₿]|[、-〿]|USD|EUR|GBP|JPY|CHF)?) ?"
    r"(?P<sign>[-(]?)"
    r"(?P<digits>[.,]\d+|\d+(?:[.,' ]\d+)*\.?)(?:[eEdD](?P<exponent>[-+]?\d+))? ?"
    r"(?P<unit>(?:[a-zA-Z$%\x{a1}-\x{ffff}][a-zA-Z\d/^.\x{a1}-\x{ffff}]{0,11})?)"
    r"(?P<close>[-)]?)$"
)
"""Spelt in ranges, since Unicode's classes are slow to compile. The Japanese punctuation is there
because a pound sign in cp1252 is also valid Shift-JIS, and may be decoded as such."""
ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Numerals:
    """Each cell's value under either decimal mark (NaN if it has none), and the unit beside it."""

    point: Array
    comma: Array
    units: Array
    priced: Array
    """Whether the unit stands before the number, as a currency does."""

    @property
    def found(self) -> Array:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def ambiguous(self) -> Array:
        return np.asarray((self.point < self.comma) | (self.point > self.comma))

    def under(self, mark: str) -> Array:
        return self.point if mark == "." else self.comma

    def evident_mark(self) -> str | None:
        """The decimal mark under which more of the cells are numbers, if there is one."""
        lead = int(np.isnan(self.comma).sum() - np.isnan(self.point).sum())
        return None if lead == 0 else "." if lead > 0 else ","


def parse(texts: Texts) -> Numerals:
    if not len(texts):  # spares compiling the patterns
        return Numerals(np.empty(0), np.empty(0), np.empty(0, object), np.empty(0, bool))
    for pattern, replacement in (("[²³]", "^"), ("(?i)^\\s*(true|false)\\s*$", f"\\1 {TRUTH}")):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    texts = pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC"))
    for pattern, replacement in (("[−–‐]", "-"), ("’", "'"), ("(?i)^true ", "1 ")):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    texts = pc.replace_substring_regex(texts, "(?i)^false ", "0 ")
    parts = pc.extract_regex(texts, NUMBER)

    def part(*names: str) -> Texts:
        return _join(*(pc.struct_field(parts, name).fill_null("") for name in names))

    signs, units = part("open", "sign", "close"), part("currency", "unit")
    factor = np.where(is_in(signs, ["", "+"]), 1.0, np.nan)
    factor[is_in(signs, ["-", "()"])] = -1.0
    factor[is_in(units, ORDINAL_ENDINGS)] = np.nan
    point, comma = (_magnitudes(part("digits"), part("exponent"), mark) * factor for mark in ".,")
    return Numerals(point, comma, _numpy(units), ~is_in(part("currency"), [""]))


def _magnitudes(digits: Texts, exponents: Texts, mark: str) -> Array:
    other = "," if mark == "." else "."
    # Nobody groups the digits of scientific notation, so there either mark is the decimal one.
    scientific = pc.not_equal(exponents, "")
    digits = pc.if_else(scientific, pc.replace_substring(digits, other, mark), digits)
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    valid = pc.match_substring_regex(
        digits, rf"^(?:\d+|{grouped}{lakhs})(?:[{mark}]\d*)?$|^[{mark}]\d+$"
    )
    plain = pc.replace_substring(pc.replace_substring_regex(digits, f"[{other}' ]", ""), ",", ".")
    written = pc.if_else(scientific, _join(plain, pa.scalar("e", TEXT), exponents), plain)
    return _numpy(pc.if_else(valid, written, pa.scalar(None, TEXT)).cast(pa.float64()))


def plain_numbers(texts: Texts, mark: str) -> Array | None:
    """The quick way, for cells that are all bare numbers or null; None if any is more than that."""
    if mark == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    try:
        texts[:50].cast(pa.float64())  # a cast that fails still visits every cell, slowly
        return _numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def is_plain(texts: Texts) -> Array:
    return matches(texts, f"^({PLAIN.pattern})$")


def is_marked(texts: Texts, marks: Sequence[str]) -> Array:
    """Which cells are one of `marks`, whatever their case and surrounding spaces."""
    return is_in(pc.utf8_lower(pc.utf8_trim_whitespace(texts)), [m.strip().lower() for m in marks])


def is_in(texts: Texts, values: Sequence[str]) -> Array:
    return _numpy(pc.is_in(texts, pa.array(values, TEXT)))


def matches(texts: Texts, pattern: str) -> Array:
    return _numpy(pc.match_substring_regex(texts, pattern))


def _join(*texts: Texts) -> Texts:
    return pc.binary_join_element_wise(*texts, pa.scalar("", TEXT))


def _numpy(values: Texts) -> Array:
    return np.asarray(values.to_numpy(zero_copy_only=False, writable=True))
