"""Naming columns, and finding the one that a setting means."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from bench.contracts import InputError
from bench_tables.messages import listing
from bench_tables.texts import tidy

UNNAMED = re.compile(r"column (\d+)")


def fold(name: str) -> str:
    """A name without its case, its spaces, and the mark of a header written as a comment."""
    folded = "".join(unicodedata.normalize("NFKC", tidy(name)).casefold().split())
    return folded.removeprefix("#") or folded


def distinct_names(written: Sequence[str]) -> list[str]:
    """A blank name becomes `column <position>`, and a repeated one `<name> (2)`."""
    names: dict[str, None] = {}
    taken = set(written)
    for position, name in enumerate(written):
        stem = candidate = name or f"column {position}"
        copy = 1
        while candidate in names or (candidate != name and candidate in taken):
            copy += 1
            candidate = f"{stem} ({copy})"
        names[candidate] = None
    return list(names)


def as_position(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\s*[-+]?\d{1,9}\s*", text) else None


class Names:
    """Finds a column or sheet by exact name, then ignoring case and spaces, then by position."""

    def __init__(self, source: str, names: Sequence[str], noun: str = "column") -> None:
        self.source, self.names, self.noun = source, names, noun
        self.folded: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self.folded.setdefault(fold(name), []).append(position)

    def named(self, wanted: str) -> int | None:
        alike = self.folded.get(fold(wanted), [])
        found = [each for each in alike if self.names[each] == tidy(wanted)] or alike
        if len(found) > 1:
            raise InputError(
                f"{self.source}: {wanted!r} could be any of "
                f"{listing([self.names[each] for each in found])}; spell it exactly"
            )
        return found[0] if found else None

    def find(self, wanted: str, setting: str, advice: str = "") -> int:
        if (found := self.named(wanted)) is not None:
            return found
        size, position = len(self.names), as_position(wanted)
        if position is not None and -size <= position < size:
            return position % size
        cause = f"has no {self.noun} {wanted!r}, which `{setting}` names"
        if position is not None:
            cause += f" (positions run from 0 to {size - 1})"
        nearest = difflib.get_close_matches(fold(wanted), self.folded, 1)
        guess = f" Did you mean {self.names[self.folded[nearest[0]][0]]!r}?" if nearest else ""
        raise InputError(
            f"{self.source} {cause}.{guess} Its {self.noun}s are {listing(self.names, 20)}.{advice}"
        )
