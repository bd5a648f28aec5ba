"""Cells as text: one at a time, and a column at a time in PyArrow."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.contracts import Array

Texts: TypeAlias = Any
"""A PyArrow array of strings, whole or in chunks."""
INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\ufeff\u200b]")


def cell_text(value: object) -> str:
    """A typed cell as text. A fraction gets an exponent, so its point cannot pass for thousands."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, Decimal) and value.is_finite():
        value = int(value) if value == int(value) else float(value)
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        text = repr(float(value)).removesuffix(".0")
        return f"{text}e0" if "." in text and "e" not in text else text
    return "" if value is None else str(value)


def tidy(text: str) -> str:
    """Text without the differences that a reader cannot see, and without leftover quotes."""
    text = " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return text[1:-1].strip()
    return text.removesuffix("e0") if re.fullmatch(r"-?\d+\.\d+e0", text) else text


def as_texts(cells: Iterable[str | bytes]) -> Texts:
    return pa.array(cells, pa.string())


def distinct(texts: Texts) -> tuple[Texts, Array]:
    """The distinct texts, and each row's index among them."""
    encoded = texts.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary, to_numpy(encoded.indices)


def is_blank(texts: Texts) -> Array:
    return to_numpy(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)))


def is_marked(texts: Texts, marks: Sequence[str]) -> Array:
    """Which cells are one of `marks`, whatever their case and surrounding spaces."""
    return is_in(pc.utf8_lower(pc.utf8_trim_whitespace(texts)), [m.strip().lower() for m in marks])


def is_in(texts: Texts, values: Sequence[str]) -> Array:
    return to_numpy(pc.is_in(texts, as_texts(values)))


def matches(texts: Texts, pattern: str) -> Array:
    return to_numpy(pc.match_substring_regex(texts, pattern))


def to_numpy(values: Any) -> Array:
    return np.asarray(values.to_numpy(zero_copy_only=False))
