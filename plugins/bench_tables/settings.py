"""The reader's settings, from a suite's values or the command line's text to one form."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from bench.contracts import Feature, InputError

BLANKS = " "
"""As a separator: any run of spaces and tabs."""
NO_LINE = 0
"""As `header` or `footer`: there is none."""
SEPARATOR_NAMES = {
    **{"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|"},
    **dict.fromkeys(["space", "blank", "blanks", "whitespace", "\\s+"], BLANKS),
}
DECIMAL_NAMES = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}
COLUMN_AND_MARK = re.compile(r"(.*\w.*?)=(.+)")


@dataclass(frozen=True)
class MissingMark:
    text: str
    column: str | None = None
    """None for every column."""

    def __str__(self) -> str:
        return self.text if self.column is None else f"{self.column}={self.text}"


@dataclass(frozen=True)
class Settings:
    target: str | None
    drop: tuple[str, ...]
    sheet: str | None
    group: str | None
    time: str | None
    missing: tuple[MissingMark, ...]
    categorical: tuple[str, ...]
    flags: tuple[str, ...]
    encoding: str | None
    separator: str | None
    decimal: str | None
    header: int | None
    """A line, counted from 1, or `NO_LINE`; None if it is to be found. So is `footer`."""
    footer: int | None
    trained: tuple[str, ...]
    """For rows to predict, the names of the training features."""

    @classmethod
    def checked(cls, given: Mapping[str, object], features: Sequence[Feature] = ()) -> Self:
        if unknown := given.keys() - (cls.__dataclass_fields__.keys() - {"trained"}):
            raise InputError(f"`{min(unknown)}` is not a setting of the reader")
        return cls(
            target=_one(given.get("target")),
            drop=_many(given.get("drop")),
            sheet=_one(given.get("sheet")),
            group=_one(given.get("group")),
            time=_one(given.get("time")),
            missing=tuple(_missing_marks(given.get("missing"))),
            categorical=_many(given.get("categorical")),
            flags=tuple(filter(None, _many(given.get("flags")))),
            encoding=_encoding(_one(given.get("encoding"))),
            separator=_separator(_one(given.get("separator"))),
            decimal=_decimal(_one(given.get("decimal"))),
            header=_line("header", given.get("header", "auto")),
            footer=_line("footer", given.get("footer", "auto")),
            trained=tuple(feature.name for feature in features),
        )

    @property
    def predicting(self) -> bool:
        return bool(self.trained)

    @property
    def mentioned(self) -> list[str]:
        """Every column that the user has named, which helps to find the header and the sheet."""
        single = [name for name in (self.target, self.group, self.time) if name is not None]
        return [*single, *self.drop, *self.categorical, *self.trained]


def _one(value: object) -> str | None:
    return None if value is None else str(value)


def _many(values: object) -> tuple[str, ...]:
    if isinstance(values, list | tuple | set):
        return tuple(map(str, values))
    return () if values is None else (str(values),)


def _missing_marks(given: object) -> Iterator[MissingMark]:
    if isinstance(given, Mapping):
        for column, marks in given.items():
            yield from (MissingMark(mark, str(column)) for mark in _many(marks))
    elif isinstance(given, list | tuple | set):
        for each in given:
            yield from _missing_marks(each)
    elif given is not None:
        pair = COLUMN_AND_MARK.fullmatch(str(given))
        yield MissingMark(pair[2], pair[1]) if pair else MissingMark(str(given))


def _encoding(encoding: str | None) -> str | None:
    try:
        if encoding is not None:
            io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"`encoding` {encoding!r} is not known; try utf-8, utf-16, cp1252 or cp932"
        ) from None
    return encoding


def _separator(separator: str | None) -> str | None:
    if separator is None:
        return None
    character = SEPARATOR_NAMES.get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n\0':
        raise InputError(f"`separator` must be one character, tab or space, not {separator!r}")
    return character


def _decimal(decimal: str | None) -> str | None:
    if decimal is not None and decimal.lower() not in DECIMAL_NAMES:
        raise InputError(f"`decimal` must be '.' or ',', not {decimal!r}")
    return None if decimal is None else DECIMAL_NAMES[decimal.lower()]


def _line(setting: str, given: object) -> int | None:
    """Python's None means that there is no such line, as it does to pandas."""
    text = str(given).strip().lower()
    if text in ("auto", "none"):
        return None if text == "auto" else NO_LINE
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"`{setting}` must be none or a line number from 1, not {given!r}")
    return int(text)
