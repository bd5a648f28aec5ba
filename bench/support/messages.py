"""Phrases that messages to the user share."""

import difflib
from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin


def unknown(kind: str, name: str, choices: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and give the nearest valid name."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {by_folded[nearest[0]]!r}?"
    listed = ", ".join(sorted(by_folded.values())[:30])
    return f"unknown {kind} {name!r}; " + (f"choose from {listed}" if listed else "there are none")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def literal_choices(annotation: object) -> list[Any]:
    """The values that a `Literal`, or a union with some, names."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    options = [option for option in get_args(annotation) if get_origin(option) is Literal]
    return [choice for option in options for choice in get_args(option)]
