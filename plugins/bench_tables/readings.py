"""A column of text read as numbers: its values, the cells that stray, and what it took."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.contracts import Array
from bench_tables import numerals
from bench_tables.texts import Texts, distinct, is_marked, matches

INFINITE = r"(?i)^\s*[-+]?(inf|infinity|∞)\s*$"
CODE = r"^\s*\d+ ?\(\d+\)\s*$"
FEW = 10
MANY = 20
"""Distinct cells: a category has few, while measurements and codes have many."""


@dataclass(frozen=True)
class Strays:
    """The cells that are neither numbers like the others nor missing."""

    first_row: int
    cells: int
    different: int
    measured: int
    """How many are numbers too, in another unit or notation."""


@dataclass(frozen=True)
class Reading:
    values: Array
    """NaN where missing, and at each stray."""
    unit: str = ""
    remarks: tuple[str, ...] = ()
    strays: Strays | None = None
    is_coded: bool = False
    """Whether it is a few recurring codes such as 1(2), which only look like numbers."""
    ambiguous_row: int | None = None
    """A row whose value depends on a decimal mark that nothing shows."""

    @property
    def is_text(self) -> bool:
        """Whether the column is words or codes, as opposed to numbers with some stray cells."""
        if self.unit.isalpha() and np.fmin.reduce(self.values) == np.fmax.reduce(self.values):
            return True  # one name that starts with a digit, such as 1Fam
        if (strays := self.strays) is None:
            return self.is_coded
        numbers = self.values[~np.isnan(self.values)]
        different = len(np.unique(numbers))
        fractions = bool((numbers != np.round(numbers)).any())
        repeat = 2 * (different + strays.different) <= len(numbers) + strays.cells
        if self.unit.isalpha() and different <= FEW and repeat:
            return True  # a few such names, as 1Story and 2Story are
        if len(numbers) < strays.cells:
            mostly_gaps = different > max(strays.different, 0 if fractions else FEW)
            mixed_units = strays.measured > 0.9 * strays.cells and strays.different > MANY
            return not (mostly_gaps or mixed_units)
        # Ticket numbers and the like: whole numbers among many different codes.
        many_codes = 4 * strays.cells >= len(numbers) and strays.different > MANY
        return many_codes and 2 * strays.measured < strays.cells and not fractions


def read_numbers(cells: Texts, mark: str, missing: Sequence[str], unit: str = "") -> Reading:
    if (plain := numerals.plain_numbers(cells, mark)) is not None:
        has_commas = mark == "," and bool((np.floor(plain) < plain).any())
        return Reading(plain, remarks=("decimal commas",) if has_commas else ())
    texts, rows = distinct(cells)
    absent = is_marked(texts, [*numerals.MISSING, *missing])
    parsed = numerals.parse(texts)
    values = np.where(absent, np.nan, parsed.under(mark))
    found, cells_of_text = ~np.isnan(values), np.bincount(rows)
    if not (unit and unit in parsed.units[found]):
        unit = _commonest(parsed.units[found], cells_of_text[found])
    bare_is_fine = (values == 0) | parsed.priced[parsed.units == unit].any()
    values[(parsed.units != unit) & ~((parsed.units == "") & bare_is_fine)] = np.nan
    values[matches(texts, INFINITE) & ~absent] = np.inf
    if (stray := np.isnan(values) & ~absent).any():
        strays = Strays(
            first_row=int(stray[rows].argmax()),
            cells=int(cells_of_text[stray].sum()),
            different=int(stray.sum()),
            measured=int(cells_of_text[stray & parsed.found].sum()),
        )
        return Reading(values[rows], unit, strays=strays)
    grouping = numerals.other(mark)
    remarks = {
        "decimal commas": mark == "," and matches(texts, ",").any(),
        f"{grouping!r} as a thousands separator": matches(
            texts, rf"\d[{grouping}]\d{{3}}($|[^\deE])"
        ).any(),
        "the values without their uncertainties": matches(
            texts, rf"\d.*{numerals.UNCERTAINTY}"
        ).any(),
        "(12) and 12- as -12": ((values < 0) & matches(texts, r"^[^-−–‐]*\d[^-−–‐]*-?\s*$")).any(),
        "true and false as 1 and 0": unit == numerals.TRUTH,
        f"the numbers without their {unit!r}": unit not in ("", numerals.TRUTH),
    }
    said = tuple(remark for remark, true in remarks.items() if true)
    is_coded = len(texts) <= min(MANY, len(rows) / 2) and matches(texts, CODE)[found].all()
    return Reading(values[rows], unit, said, is_coded=bool(is_coded and found.any()))


def _commonest(units: Array, cells: Array) -> str:
    votes: Counter[str] = Counter({"": 0})
    for unit, number in zip(units.tolist(), cells.tolist(), strict=True):
        votes[unit] += number
    return votes.most_common(1)[0][0]
