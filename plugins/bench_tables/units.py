"""A feature's unit, and whether the numbers of rows to predict are in it."""

import re
import unicodedata

import numpy as np

from bench.contracts import Array, Feature
from bench_tables.numerals import CURRENCY

PERCENT = "percent"
"""Of bare numbers under a % in a row of units. "%" itself is the unit of cells such as 43%."""
FRACTION = "fraction"
"""Of a workbook's cells that show 43% and hold 0.43. They are read as they are held."""
IN_PERCENT = {"%": 1.0, PERCENT: 1.0, FRACTION: 100.0}
LARGEST_FRACTION = 10
"""That is 1000%."""
ALIASES = {
    **{"usd": "$", "eur": "€", "gbp": "£", "jpy": "¥", "°c": "C", "°f": "F", "c": "C", "f": "F"},
    **{"kg": "kg", "cm": "cm", "km": "km", "um": "μm", "ug": "μg", "ml": "mL", "l": "L"},
}
"""From a unit in lower case to its usual spelling."""
COMMON = re.compile(r"[nμmck]?m\^?|[μmk]?g|m?[Ls]|in|ft|yd|mi|oz|lb|min|h|[CF$€£¥]")
"""The units that are known for such wherever a name ends with one."""


class UnitError(Exception):
    """Its text follows the quoted cell in a message."""


def stated(unit: str) -> str:
    """What a feature records of the unit that stands above its bare numbers."""
    return PERCENT if _spelt(unit) == "%" else _spelt(unit)


def are_percentages(values: Array) -> bool:
    """Whether some of these bare numbers are too large to be fractions."""
    return bool((np.abs(values) > LARGEST_FRACTION).any())


def factor(feature: Feature, beside: str, above: str, is_large: bool) -> float:
    """What brings new numbers to the feature's unit. Theirs may stand `beside` or `above` them."""
    trained, given = _spelt(feature.unit), _spelt(beside or above)
    if trained in IN_PERCENT and given in IN_PERCENT:
        return IN_PERCENT[given] / IN_PERCENT[trained]
    if not given and trained == (FRACTION if is_large else "%"):
        like = "fractions, such as 0.43 for 43%" if is_large else "cells such as 43%"
        raise UnitError(
            f"could be a percentage or a fraction, and the model was trained on {like}. Write "
            "these with a %, as 43%."
        )
    if given and trained and given != trained:
        raise UnitError(
            f"is in {beside or above!r}, and the model was trained on {feature.unit!r}. Convert it."
        )
    # An earlier release recorded no unit for a workbook's percentages, but their range tells.
    holds_fractions = above == FRACTION and are_percentages(np.array(feature.seen or ()))
    if not trained and (beside == "%" or holds_fractions):
        raise UnitError(
            "is a percentage, and the model was trained on bare numbers, where 43% could be 43 or "
            "0.43. Write it as those were; for 43, set `flags` to '%'."
        )
    if not trained and (named := other_in_name(feature.name, given, is_sure=bool(beside))):
        raise UnitError(
            f"is in {beside or above!r}, and the column's name says {named!r}. Convert it, or if "
            "that is the same, give the bare numbers."
        )
    return 1.0


def other_in_name(name: str, unit: str, is_sure: bool) -> str | None:
    """The unit that a name gives, as `Length (cm)` and `length_cm` do, if it is not this one.

    Unless `unit` is surely one, only a common unit in brackets can contradict a common unit.
    """
    named = re.findall(r"[(\[]([^()\[\]]+)[)\]]", name)
    if not is_sure:
        named = [each for each in named if _is_common(each) and _is_common(unit)]
    elif not named and (last := re.search(r"[\s_,]([^\s_,]+)$", name)) and _is_common(last[1]):
        named = [last[1]]
    return named[-1] if named and _spelt(unit) not in map(_spelt, named) else None


def go_together(unit: str, other: str) -> bool:
    """As within one grid, where a price may lack its currency."""
    return unit == other or ("" in (unit, other) and bool(re.fullmatch(CURRENCY, unit + other)))


def _is_common(unit: str) -> bool:
    return bool(COMMON.fullmatch(_spelt(unit)))


def _spelt(unit: str) -> str:
    """Without brackets around it, and as `numerals.parse` gives it."""
    bare = re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit).replace(" ", "")
    bare = unicodedata.normalize("NFKC", re.sub("[²³]", "^", bare))
    return ALIASES.get(bare.lower(), bare)
