"""The reader's settings, from a suite's values or the command line's text to one form."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.contracts import InputError

BLANKS = " "
"""As a separator: any run of spaces and tabs."""
NO_HEADER = 0
SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": BLANKS,
    "blank": BLANKS,
    "blanks": BLANKS,
    "whitespace": BLANKS,
    "\\s+": BLANKS,
}
DECIMAL_NAMES = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}


@dataclass(frozen=True)
class Settings:
    target: str | None
    drop: tuple[str, ...]
    sheet: str | None
    group: str | None
    time: str | None
    missing: tuple[str, ...]
    categorical: tuple[str, ...]
    encoding: str | None
    separator: str | None
    decimal: str | None
    header: int | None
    """The header's line, counted from 1, or `NO_HEADER`."""
    like: Mapping[str, str] | None

    @property
    def predicting(self) -> bool:
        return self.like is not None

    @property
    def mentioned(self) -> list[str]:
        """Every column that the user has named, which helps to find the header and the sheet."""
        single = [name for name in (self.target, self.group, self.time) if name is not None]
        return [*single, *self.drop, *self.categorical, *(self.like or ())]


def one_text(value: object) -> str | None:
    return None if value is None else str(value)


def many_texts(values: object) -> tuple[str, ...]:
    if isinstance(values, Sequence | set) and not isinstance(values, str):
        return tuple(map(str, values))
    return () if values is None else (str(values),)


def checked_encoding(encoding: str | None) -> str | None:
    try:
        if encoding is not None:
            io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"`encoding` {encoding!r} is not known; try utf-8, utf-16, cp1252 or cp932"
        ) from None
    return encoding


def checked_separator(separator: str | None) -> str | None:
    if separator is None:
        return None
    character = SEPARATOR_NAMES.get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n\0':
        raise InputError(f"`separator` must be one character, tab or space, not {separator!r}")
    return character


def checked_decimal(decimal: str | None) -> str | None:
    if decimal is not None and decimal.lower() not in DECIMAL_NAMES:
        raise InputError(f"`decimal` must be '.' or ',', not {decimal!r}")
    return None if decimal is None else DECIMAL_NAMES[decimal.lower()]


def checked_header(header: str | int | None) -> int | None:
    if header is None:
        return None
    text = str(header).strip().lower()
    if text == "none":
        return NO_HEADER
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"`header` must be none or a line number from 1, not {header!r}")
    return int(text)
