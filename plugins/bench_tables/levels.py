"""Which spellings in a category are one level, and what that level is called."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from bench_tables import numerals
from bench_tables.texts import as_texts

WHOLE = re.compile(r"([-+]?)0*(\d+?)([.,]00?)?", re.ASCII)
SPACE_BESIDE_A_LETTER = re.compile(r"(?<!\d) | (?!\d)")
"""Between digits a space does tell levels apart: "1 12" is not "11 2"."""
SHORT_WORDS = "no|ok|on|up|of|de|n/a"
WORD = re.compile(rf"(?<![^\W_])(?:([^\W\d_])(?!\1)[^\W\d_]{{2,}}|{SHORT_WORDS})(?![^\W_])", re.I)
"""Case is all that tells some symbols apart: Co and CO, mM and mm, AABB and aabb, c1ccccc1 and
C1CCCCC1. A word has three letters or more, no digit, and no doubled letter at its start."""
CLOCK = re.compile(r"(\d\d?):(\d\d)(?::00)?([ap]m)?", re.I)

Likeness: TypeAlias = Callable[[str], str]
"""Gives the same for the spellings of one level."""


def as_written(spelling: str) -> str:
    return spelling


def as_words(spelling: str) -> str:
    """Without the case of words, spaces, Unicode form, and the zeros of 01, 1.0 and 09:00:00."""

    def folded(word: re.Match[str]) -> str:
        is_plain = word[0].isupper() or word[0].istitle() or word[0].islower()
        return word[0].casefold() if is_plain else word[0]  # unlike mPa and MPa

    text = SPACE_BESIDE_A_LETTER.sub("", WORD.sub(folded, unicodedata.normalize("NFKC", spelling)))
    if clock := CLOCK.fullmatch(text):
        hour, half = int(clock[1]), (clock[3] or "").lower()
        return f"{hour % 12 + 12 * (half == 'pm') if half else hour}:{clock[2]}"
    return whole[1] + whole[2] if (whole := WHOLE.fullmatch(text)) else text


def in_any_case(spelling: str) -> str:
    return as_words(spelling.casefold())


def level_names(
    cells: Mapping[str, int], mark: str, likeness: Likeness, declared: bool
) -> dict[str, str]:
    """The level of each spelling, given how many cells have it.

    A level goes by its commonest spelling. Unless the file has `declared` them to be text, numbers
    and truths go by a standard one, the same in every format, if that joins no two levels, as it
    would 1.1 and 1.10.
    """
    if declared:
        return {spelling: spelling for spelling in cells}
    alike = _grouped(sorted(cells), likeness)
    commonest = [max(spellings, key=cells.__getitem__) for spellings in alike.values()]
    standard = _standard(commonest, mark)
    uses = Counter(standard.values())
    return {
        spelling: standard[name] if uses[standard[name]] == 1 else name
        for name, spellings in zip(commonest, alike.values(), strict=True)
        for spelling in spellings
    }


def known_names(
    spellings: Sequence[str], levels: Sequence[str], mark: str, likeness: Likeness
) -> dict[str, str]:
    """The level of each spelling: the one among `levels` that it can be, else a new one."""
    standard = _standard(spellings, mark)
    by_standard = _grouped(levels, _standard(levels, mark).__getitem__)
    by_likeness, known = _grouped(levels, likeness), set(levels)

    def level(spelling: str) -> str:
        found = by_standard.get(standard[spelling]) or by_likeness.get(likeness(spelling), [])
        return found[0] if len(found) == 1 and spelling not in known else spelling

    return {spelling: level(spelling) for spelling in spellings}


def _grouped(spellings: Iterable[str], key: Likeness) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for spelling in spellings:
        groups[key(spelling)].append(spelling)
    return groups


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
