"""Which spellings in a category are one level, and what that level is called."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from bench_tables import numerals
from bench_tables.texts import as_texts

WHOLE = re.compile(r"([-+]?)0*(\d+?)([.,]00?)?", re.ASCII)
SPACE_BESIDE_A_LETTER = re.compile(r"(?<!\d) | (?!\d)")
"""Between digits a space does tell levels apart: "1 12" is not "11 2"."""


def level_names(cells: Mapping[str, int], mark: str, exact: bool) -> dict[str, str]:
    """The level of each spelling, given how many cells have it.

    A level goes by its commonest spelling. Numbers and truths go by a standard one, the same in
    every format, unless that would join two levels, as it would 1.1 and 1.10.
    """
    alike = _grouped(sorted(cells), str if exact else _likeness)
    commonest = [max(spellings, key=cells.__getitem__) for spellings in alike.values()]
    standard = _standard(commonest, mark)
    uses = Counter(standard.values())
    return {
        spelling: standard[name] if uses[standard[name]] == 1 else name
        for name, spellings in zip(commonest, alike.values(), strict=True)
        for spelling in spellings
    }


def known_names(spellings: Sequence[str], levels: Sequence[str], mark: str) -> dict[str, str]:
    """The level of each spelling: the one among `levels` that it can be, else a new one."""
    standard = _standard(spellings, mark)
    by_standard = _grouped(levels, _standard(levels, mark).__getitem__)
    by_likeness, known = _grouped(levels, _likeness), set(levels)

    def level(spelling: str) -> str:
        found = by_standard.get(standard[spelling]) or by_likeness.get(_likeness(spelling), [])
        return found[0] if len(found) == 1 and spelling not in known else spelling

    return {spelling: level(spelling) for spelling in spellings}


def _grouped(spellings: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for spelling in spellings:
        groups[key(spelling)].append(spelling)
    return groups


def _likeness(spelling: str) -> str:
    """What is left without case, spaces, Unicode form, and the zeros of 01 and 1.0."""
    folded = SPACE_BESIDE_A_LETTER.sub("", unicodedata.normalize("NFKC", spelling).casefold())
    return whole[1] + whole[2] if (whole := WHOLE.fullmatch(folded)) else folded


def _standard(spellings: Sequence[str], mark: str) -> dict[str, str]:
    def standard(text: str, value: float) -> str:
        if text.lower() in ("true", "false"):
            return text.lower()
        if text.isascii() and text.isdecimal():
            return text.lstrip("0") or "0"  # exact, however long
        is_plain = abs(value) < float("inf") and numerals.PLAIN.fullmatch(text.replace(",", ".", 1))
        return repr(value + 0.0).removesuffix(".0") if is_plain else text

    values = numerals.parse(as_texts(spellings)).bare(mark).tolist()
    return dict(zip(spellings, map(standard, spellings, values), strict=True))
