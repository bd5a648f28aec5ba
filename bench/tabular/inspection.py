"""Reading a dataset in a worker, and looking over its rows if it is a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.contracts import Array, Bounds, Generator, Table
from bench.data.tables import rows_with_a_target, to_arrays
from bench.protocol.descriptions import GeneratorDescription, TableDescription
from bench.protocol.recipes import DataRecipe, SuspectSetting
from bench.support.files import stamp
from bench.support.messages import counted
from bench.tabular.designs import recognise
from bench.tabular.split_advice import SplitAdvice, advise_split
from bench.tabular.suspects import find_suspects, listed
from bench.worker import datasets
from bench.worker.session import Session, Task


@dataclass(frozen=True, kw_only=True)
class InspectedTable(TableDescription):
    advice: SplitAdvice | None
    """None if it has groups or times of its own."""
    evident_bounds: Bounds
    left_out: str
    """A sentence on the rows that were set aside, if any were."""


@dataclass(frozen=True)
class _Screening:
    aside: Sequence[int] = ()
    """Places in the table as read."""
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Inspect(Task[GeneratorDescription | InspectedTable]):
    """A table's arrays are saved in the folder `tables`."""

    tables: str
    data: DataRecipe

    def perform(self, session: Session) -> GeneratorDescription | InspectedTable:
        table = datasets.read_dataset(session, self.data)
        if isinstance(table, Generator):
            return datasets.describe_generator(table)
        screening = _screen(table, self.data.suspects) if self.data.suspects else _Screening()
        arrays, notes = to_arrays(table, screening.aside)
        found = datasets.describe_table(
            table, arrays, [*screening.notes, *notes], Path(self.tables)
        )
        found = replace(found, warnings=screening.warnings)
        advice = None if found.has_groups or found.has_times else advise_split(table, arrays)
        if advice and advice.kind != "random":
            found = replace(found, dependence=advice.cause)
        elif advice:
            found = replace(found, design=recognise(arrays))
        if found.stamps is not None:
            own_code = {str(path): stamp(path) for path in Path(__file__).parent.glob("*.py")}
            found = replace(found, stamps={**found.stamps, **own_code})
        return InspectedTable(
            **vars(found),
            advice=advice,
            evident_bounds=evident_bounds(arrays.y),
            left_out=screening.warnings[0] if screening.aside else "",
        )


def evident_bounds(y: Array) -> Bounds:
    """0, 1 or 100, where the targets end exactly there, in several rows.

    Rounded amounts may end at 100 by chance, so the rows must also pile up at the top.
    """
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 2:
        return None, None
    is_piled = len(values) == 2 or counts[-1] > 2 * counts[-2]
    is_share = values[0] >= 0 and values[-1] in (1, 100) and is_piled
    return (
        0.0 if values[0] == 0 and counts[0] > 1 else None,
        float(values[-1]) if (values[-1] == 0 or is_share) and counts[-1] > 1 else None,
    )


def _screen(table: Table, setting: SuspectSetting) -> _Screening:
    features, X, y, numbers = rows_with_a_target(table)
    suspects, notes = find_suspects(features, X, y), []
    odd = [suspect for suspect in suspects if not suspect.is_explained]
    shares = {suspect.row: suspect.share for suspect in odd}
    if real := [suspect for suspect in suspects if suspect.row not in shares]:
        count, where = counted(len(real), "extreme value"), listed(table, numbers, real)
        notes.append(f"Kept {count} that other columns bear out: {where}.")
    if not odd:
        return _Screening(notes=notes)
    rows, where = counted(len(shares), "row"), listed(table, numbers, odd)
    if setting == "keep":
        warning = (
            f"{where[0].upper()}{where[1:]}. Every row was kept, and {rows} of {len(y):,} brought "
            f"about {sum(shares.values()):.0%} of the squared error. If that is a mistake in the "
            "table, correct it, or run again with `--suspects set-aside`."
        )
        return _Screening((), [warning], notes)
    warning = (
        f"Set aside {rows} of {len(y):,}, as asked: {where}. The errors and intervals are those of "
        "the other rows, and do not allow for such values."
    )
    return _Screening(numbers[list(shares)].tolist(), [warning], notes)
