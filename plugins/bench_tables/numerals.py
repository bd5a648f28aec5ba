"""Numbers as people write them: decimal commas, thousands, brackets, currencies and units."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.contracts import Array
from bench_tables.texts import Texts, is_in, matches, to_numpy

NIL = ("None", "-", "--", "---", "–", "—")
"""The marks of a gap that some people write for 0."""
MISSING = (
    *("", "NA", "N/A", "n.a.", "NaN", "-NaN", "NULL", "?", "<NA>", "\\N", "NaT", "missing"),
    *(".", "..", "...", *NIL),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!"),
)
"""Among numbers, in any letter case. Among text, each may well be a level of its own."""
TRUTH = "true/false"
"""The unit that true and false carry, so that one of them among numbers stands out."""
PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# These patterns spell out ranges, since Unicode's classes are slow to compile.
CURRENCY = r"[A-Z]{0,3}[$¢-¥฿₠-₿]|USD|EUR|GBP|JPY|CHF"
NUMBER = (
    rf"^(?P<open>[-+(]?) ?(?P<currency>(?:{CURRENCY})?) ?(?P<sign>[-(]?)"
    r"(?P<digits>[.,]\d+|\d+(?:[.,' ]\d+)*\.?)(?:[eEdD](?P<exponent>[-+]?\d+))? ?"
    r"(?P<unit>(?:[a-zA-Z$%\x{a1}-\x{ffff}][a-zA-Z\d/^.\x{a1}-\x{ffff}]{0,11})?)"
    r"(?P<close>[-)]?)$"
)
MAY_BE_NUMBER = rf"^\s*([^a-zA-Z\s]|{CURRENCY}|(?i:true|false))"
BEFORE_DIGITS = rf"^[^\w.,]*(?:{CURRENCY})?[^\w.,]*"
PLUS_MINUS = r"\s*(?:±|\+ ?/? ?[-−]|\+ ?[\d.,]+ ?/? ?[-−])\s*[$€£¥]?[\d.,]*\d"
LAST_DIGITS = r"\s*\([\d.,]*\d\)"
UNCERTAINTY = f"(?:{PLUS_MINUS}|{LAST_DIGITS})"
"""What follows the value in 33.7 ± 0.4, 33.7 +0.4/-0.3 and 5.43(2)."""
AFTER_DIGITS = rf"(?:[^\d.,eE]\D*\d?|[eE]\D+|\D*{UNCERTAINTY}.*)?$"
AMBIGUOUS = rf"{BEFORE_DIGITS}[1-9]\d?\d?[.,]\d{{3}}{AFTER_DIGITS}"
"""Such as 1,250 or 1.250, which is a number under either decimal mark."""
ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
RESPELLINGS = {
    "[−–‐]": "-",
    "’": "'",
    '^"(.*)"$': r"\1",
    "(?i)^true$": f"1 {TRUTH}",
    "(?i)^false$": f"0 {TRUTH}",
}
WITHOUT_UNCERTAINTY = {
    rf"^\(([^()]*\d){PLUS_MINUS}\)": r"\1",  # these brackets are no minus sign
    rf"(\d ?[^\d\s.,]\S*){PLUS_MINUS}.*": r"\1",  # the value has its own unit or exponent
    rf"(\d){PLUS_MINUS}[eE][-+]?\d+": r"\1 ±?",  # no number: is the exponent the value's too?
    rf"(\d){UNCERTAINTY}(\D|$)": r"\1\2",
}
FIRST_CELLS = 200
"""A look at these often spares a pass over a whole column."""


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

    def under(self, mark: str) -> Array:
        return self.point if mark == "." else self.comma

    def bare(self, mark: str) -> Array:
        """The values that have no unit: under `mark` if they can be, else under the other."""
        values = np.where(np.isnan(self.under(mark)), self.under(other(mark)), self.under(mark))
        return np.where(self.units == "", values, np.nan)


def other(mark: str) -> str:
    return "," if mark == "." else "."


def parse(texts: Texts) -> Numerals:
    size = len(texts)
    result = Numerals(
        np.full(size, np.nan),
        np.full(size, np.nan),
        np.full(size, "", object),
        np.zeros(size, bool),
    )
    if not (chosen := matches(texts, MAY_BE_NUMBER)).any():
        return result
    texts = texts.filter(pa.array(chosen))
    texts = pc.replace_substring_regex(texts, "[²³]", "^")  # or 10² would be normalised to 102
    texts = pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC"))
    for pattern, replacement in RESPELLINGS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    if matches(texts, rf"\d.*{UNCERTAINTY}").any():
        for pattern, replacement in WITHOUT_UNCERTAINTY.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    parts = pc.extract_regex(texts, NUMBER)

    def part(*names: str) -> Texts:
        pieces = (pc.struct_field(parts, name).fill_null("") for name in names)
        return pc.binary_join_element_wise(*pieces, "")

    signs, units = part("open", "sign", "close"), part("currency", "unit")
    factor = np.where(is_in(signs, ["", "+"]), 1.0, np.nan)
    factor[is_in(signs, ["-", "()"])] = -1.0
    factor[is_in(units, ORDINAL_ENDINGS)] = np.nan
    for mark in ".,":
        result.under(mark)[chosen] = factor * _magnitudes(part("digits"), part("exponent"), mark)
    result.units[chosen] = to_numpy(units)
    result.priced[chosen] = ~is_in(part("currency"), [""])
    return result


def _magnitudes(digits: Texts, exponents: Texts, mark: str) -> Array:
    # Nobody groups the digits of scientific notation, so there either mark is the decimal one.
    scientific = pc.not_equal(exponents, "")
    digits = pc.if_else(scientific, pc.replace_substring(digits, other(mark), mark), digits)
    grouped = rf"[1-9]\d{{0,2}}(?:[{other(mark)}' ]\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    valid = pc.match_substring_regex(
        digits, rf"^(?:\d+|{grouped}{lakhs})(?:[{mark}]\d*)?$|^[{mark}]\d+$"
    )
    plain = pc.replace_substring_regex(digits, f"[{other(mark)}' ]", "")
    plain = pc.replace_substring(plain, ",", ".")
    written = pc.if_else(scientific, pc.binary_join_element_wise(plain, exponents, "e"), plain)
    return to_numpy(pc.if_else(valid, written, None).cast(pa.float64()))


def plain_numbers(texts: Texts, mark: str) -> Array | None:
    """The values, if every cell is a bare number or a usual gap. `parse` gives the same, slowly."""
    if len(texts) > FIRST_CELLS and plain_numbers(texts[:FIRST_CELLS], mark) is None:
        return None
    if mark == ",":
        texts = _with_marks_swapped(texts)
    if (values := _cast(texts)) is not None:
        return values
    texts = pc.ascii_trim_whitespace(texts)
    return _cast(pc.if_else(is_in(texts, MISSING), None, texts))


def _with_marks_swapped(texts: Texts) -> Texts:
    """Points for commas, and commas for points. `replace_substring` takes longer than parsing."""
    if isinstance(texts, pa.ChunkedArray):
        return pa.chunked_array(map(_with_marks_swapped, texts.chunks), texts.type)
    nulls, offsets, characters = texts.buffers()
    swapped = pa.py_buffer(characters.to_pybytes().translate(bytes.maketrans(b".,", b",.")))
    return pa.Array.from_buffers(
        texts.type, len(texts), [nulls, offsets, swapped], -1, texts.offset
    )


def _cast(texts: Texts) -> Array | None:
    try:
        texts[:FIRST_CELLS].cast(pa.float64())  # a cast that fails still visits every cell, slowly
        return to_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def shown_mark(texts: Texts) -> str | None:
    """The decimal mark that a column's cells prove, as 2,5 and 1.234,5 do and 1,250 does not."""
    for cells in (texts[:FIRST_CELLS], texts):
        if not _has_marks(cells):
            continue
        points, commas = (int(matches(cells, _proof_of(mark)).sum()) for mark in ".,")
        if points or commas:
            return "." if points >= commas else ","
    return None


def _proof_of(mark: str) -> str:
    forms = (
        rf"(0\d*|\d{{4,}})?[{mark}]\d+",
        rf"\d+[{mark}](\d\d?|\d{{4,}})",
        rf"\d+([^\d{mark}]\d{{3}})+[{mark}]\d+",
        rf"[1-9]\d?\d?([{other(mark)}]\d{{2,3}})+[{other(mark)}]\d{{3}}",
    )
    return rf"{BEFORE_DIGITS}({'|'.join(forms)}){AFTER_DIGITS}"


def first_ambiguous(texts: Texts) -> int | None:
    if not _has_marks(texts) or not (found := matches(texts, AMBIGUOUS)).any():
        return None
    return int(found.argmax())


def _has_marks(texts: Texts) -> bool:
    return not pc.all(pc.ascii_is_decimal(texts)).as_py() and bool(matches(texts, "[.,]").any())
