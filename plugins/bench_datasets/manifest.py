"""What corpus.toml says of each table, and which tables a suite's block asks for."""

from __future__ import annotations

import difflib
import hashlib
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bench.contracts import InputError

MANIFEST = Path(__file__).with_name("corpus.toml")

Part = Literal["tuning", "reported"]

_SEEN_IN_TUNING = ("auto-mpg", "cpus")
"""The method of `scratch-auto` was first tried on copies of these."""


@dataclass(frozen=True)
class Listing:
    """One table of the manifest, whose header explains the fields."""

    name: str
    about: str
    item: str
    source: str
    terms: str
    checksum: str
    target: str
    group: Sequence[str] = ()
    time: str | None = None
    categorical: Sequence[str] = ()
    dropped: Mapping[str, str] = field(default_factory=dict)

    @property
    def part(self) -> Part:
        """By the name alone, so that nobody chooses, and a new table moves no other."""
        number = int(hashlib.sha256(self.name.encode()).hexdigest(), 16)
        return "tuning" if number % 3 == 0 or self.name in _SEEN_IN_TUNING else "reported"


def listings(name: str | Sequence[str] | None = None, part: Part | None = None) -> list[Listing]:
    """The named tables, or else all; of those, only the ones in `part` if that is given."""
    manifest = tomllib.loads(MANIFEST.read_text("utf-8"))
    known = {key: Listing(key, **fields) for key, fields in manifest.items()}
    if part not in (None, "tuning", "reported"):
        raise InputError(f'`part` must be "tuning" or "reported", not {part!r}')
    names = [name] if isinstance(name, str) else list(known if name is None else name)
    if not names:
        raise InputError("`name` is an empty list; leave it out for every table")
    for each in names:
        if each not in known:
            nearest = difflib.get_close_matches(str(each).lower(), known, n=1)
            advice = f"did you mean {nearest[0]!r}?" if nearest else f"it has {', '.join(known)}"
            raise InputError(f"the corpus has no table {each!r}; {advice}")
    chosen = [known[each] for each in names if part in (None, known[each].part)]
    if not chosen:
        raise InputError(f"the part {part!r} has none of these tables: {', '.join(names)}")
    return chosen
