"""Telling the user which values are suspect, where they stand, and what became of their rows."""

from collections.abc import Sequence

from bench.contracts import Array, Table
from bench.support.messages import counted
from bench.worker.data.suspects import Suspect

_IN_FULL = 5


def suspect_notes(table: Table, numbers: Array, suspects: Sequence[Suspect]) -> list[str]:
    """`numbers` has the place in the table of each row that was searched."""
    lines = numbers + 1 if table.lines is None else table.lines[numbers]

    def spelt(suspect: Suspect) -> str:
        is_target = suspect.feature is None
        column = table.target if suspect.feature is None else table.features[suspect.feature]
        assert column is not None
        against = "its features suggest" if is_target else "the median is"
        rounded = float(f"{suspect.expected:.3g}")  # so that 418000 is not spelt 4.18e+05
        return (
            f"{table.line_word} {lines[suspect.row]} has {column.name!r} = "
            f"{column.values[numbers[suspect.row]]:.10g}, where {against} {rounded:.10g}"
        )

    def note(opening: str, some: Sequence[Suspect], closing: str) -> str:
        text = f"{opening}: {'; '.join(map(spelt, some[:_IN_FULL]))}. {closing}"
        if others := dict.fromkeys(str(lines[suspect.row]) for suspect in some[_IN_FULL:]):
            text += f" The others are in {table.line_word} {', '.join(others)}."
        return text

    aside = [suspect for suspect in suspects if not suspect.is_explained]
    rows = {suspect.row for suspect in aside}
    notes = []
    if aside:
        opening = f"Set aside {counted(len(rows), 'row')} with a value that looks mistyped"
        closing = (
            "Models are fitted and scored on the other rows only. Correct the table or, if it is "
            'right, set `suspects = "keep"` in the suite and run that.'
        )
        notes.append(note(opening, aside, closing))
    if kept := [suspect for suspect in suspects if suspect.row not in rows]:
        opening = f"Kept {counted(len(kept), 'extreme value')} that other columns bear out"
        notes.append(note(opening, kept, "So few rows can weigh heavily in the errors."))
    return notes
