"""Numbering the repeats, so that two cells have the same one only if they saw the same rows.

A draw is one repeat of a dataset at one point: the training and test rows that its cells share.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from bench.analysis.columns import PROBLEM
from bench.contracts import InputError
from bench.results.merging import clashes
from bench.results.merging.sources import Source, place_name, some

_DRAW = [*PROBLEM, "repeat"]


class _Draw(NamedTuple):
    point: str
    repeat: int
    digest: str
    """Empty if all its cells failed."""


class _Numbering:
    """One dataset's draws, in the runs so far."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._digests: dict[str, dict[int, str]] = defaultdict(dict)
        """By point and repeat."""
        self._first: dict[str, Source] = {}
        """By point, the first run that has it."""

    def add(self, source: Source, draws: Sequence[_Draw]) -> dict[_Draw, int]:
        """Each draw's repeat. Its own, unless those rows or that number are there already."""
        counts_alike = self._counts_alike(source, draws)
        repeats: dict[_Draw, int] = {}
        points: dict[str, list[_Draw]] = defaultdict(list)
        for draw in draws:
            points[draw.point].append(draw)
        for point, own in points.items():
            self._first.setdefault(point, source)
            repeats |= _placed(own, self._digests[point], counts_alike)
        return repeats

    def _counts_alike(self, source: Source, draws: Sequence[_Draw]) -> bool:
        """Whether its repeats mean what the earlier runs' do. If no rows are shared, it clashes."""
        if not self._first:
            return True
        known = {point: set(own.values()) - {""} for point, own in self._digests.items()}
        telling = [draw for draw in draws if draw.digest and known.get(draw.point)]
        shared = {draw.point for draw in telling if draw.digest in known[draw.point]}
        for draw in telling:
            if draw.point not in shared:
                raise self._clash(self._first[draw.point], source)
        first = next(iter(self._first.values()))
        if not telling and clashes.why_other_rows(self._label, first, source):
            raise self._clash(first, source)
        return all(self._digests[d.point].get(d.repeat, "") in ("", d.digest) for d in telling)

    def _clash(self, one: Source, other: Source) -> InputError:
        cause = clashes.why_other_rows(self._label, one, other) or (
            "nothing that run.json records, so in a file of test rows, in what the dataset's "
            "plugin reads, or in how the installed libraries draw"
        )
        return InputError(
            f"the dataset {self._label} has no training and test rows in common in {one.name} and "
            f"{other.name}, so their cells cannot be paired. They differ in {cause}. Run one again "
            f"as the other was run or, to keep both, {clashes.RELABEL}"
        )


def _placed(draws: Sequence[_Draw], known: dict[int, str], counts_alike: bool) -> dict[_Draw, int]:
    """Of one point. `known` has the digest of each repeat, and gains those that are new.

    A fixed design has the same rows in every repeat. Those stay apart, and pair off one by one.
    """
    repeats = {d: d.repeat for d in draws if d.digest and known.get(d.repeat) == d.digest}
    used = set(repeats.values())
    unpaired: dict[str, deque[int]] = defaultdict(deque)
    for repeat, digest in known.items():
        if digest and repeat not in used:
            unpaired[digest].append(repeat)
    for draw in draws:
        if draw not in repeats and unpaired.get(draw.digest):
            repeats[draw] = unpaired[draw.digest].popleft()
    used, last = set(repeats.values()), max([*known, *(draw.repeat for draw in draws)])
    for draw in (draw for draw in draws if draw not in repeats):
        repeat = draw.repeat
        # Where one of the two has only failures, nothing but the number says which rows it had.
        fits = repeat not in known or (counts_alike and not (draw.digest and known[repeat]))
        if repeat in used or not fits:
            repeat = last = last + 1
        repeats[draw], known[repeat] = repeat, draw.digest or known.get(repeat, "")
        used.add(repeat)
    return repeats


def paired(sources: Sequence[Source]) -> Iterator[pd.DataFrame]:
    """Each run's cells, with `repeat` renumbered. A failed one takes its draw's `rows_digest`."""
    numberings: dict[str, _Numbering] = {}
    for source in sources:
        cells = with_digests(source.cells)
        measured = cells[~cells["published"]]
        labels = measured["dataset"].tolist()
        columns = (measured[name].tolist() for name in ("point", "repeat", "rows_digest"))
        draws = list(map(_Draw, *columns))
        by_dataset: dict[str, dict[_Draw, None]] = defaultdict(dict)
        for label, draw in zip(labels, draws, strict=True):
            by_dataset[label][draw] = None
        repeats = {
            label: numberings.setdefault(label, _Numbering(label)).add(source, list(own))
            for label, own in by_dataset.items()
        }
        renumbered = [repeats[label][draw] for label, draw in zip(labels, draws, strict=True)]
        cells.loc[measured.index, "repeat"] = renumbered
        yield cells


def with_digests(cells: pd.DataFrame) -> pd.DataFrame:
    """A cell without one takes that of the others of its draw."""
    known = cells["rows_digest"].where(cells["rows_digest"] != "")
    of_draw = known.groupby([cells[name] for name in _DRAW], sort=False).transform("first")
    return cells.assign(rows_digest=known.where(known.notna(), of_draw.where(of_draw.notna(), "")))


class _Place(NamedTuple):
    dataset: str
    point: str
    threads: int

    def __str__(self) -> str:
        return place_name(self.dataset, self.point)


def twice_named(sources: Sequence[Source]) -> list[str]:
    """A note on rows that two runs name differently, and also prepare differently.

    If they are prepared alike, they were most likely meant to be paired, but under which name only
    the user can say. Names that one run has side by side are different on purpose.
    """
    holders: dict[_Place, list[Source]] = defaultdict(list)
    places: dict[str, dict[_Place, None]] = defaultdict(dict)
    for source in sources:
        draws = source.cells[["rows_digest", *_Place._fields]].drop_duplicates()
        for digest, *place in draws[draws["rows_digest"] != ""].to_numpy().tolist():
            places[digest][_Place(*place)] = None
        for place in draws[list(_Place._fields)].drop_duplicates().to_numpy().tolist():
            holders[_Place(*place)].append(source)
    apart = []
    for alike in dict.fromkeys(tuple(own) for own in places.values() if len(own) > 1):
        for one, other in combinations(alike, 2):
            if one[:2] == other[:2] or set(holders[one]) & set(holders[other]):
                continue
            ours, theirs = holders[one][0], holders[other][0]
            prepared = clashes.preparation(ours, one.dataset), one.threads
            if prepared == (clashes.preparation(theirs, other.dataset), other.threads):
                remedy = "`label`" if one.point == other.point else "`label`, `sweep` and `threads`"
                raise InputError(
                    f"the datasets {one} in {ours.name} and {other} in {theirs.name} have the same "
                    f"rows, and would not be compared. Give both the same {remedy}, and run that "
                    "suite again: the store spares the fits"
                )
            apart.append(f"{one} and {other}")
    note = f"These have the same rows, but other settings, and are not paired: {some(apart, 2)}."
    return [note] if apart else []
