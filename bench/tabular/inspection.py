"""Reading a dataset in a worker, and looking over its rows if it is a table."""

from dataclasses import dataclass, replace
from pathlib import Path

from bench.contracts import Generator
from bench.data.tables import rows_with_a_target, to_arrays
from bench.protocol.descriptions import GeneratorDescription, TableDescription
from bench.protocol.recipes import DataRecipe
from bench.support.files import stamp
from bench.tabular.split_advice import SplitAdvice, advise_split
from bench.tabular.suspects import find_suspects, suspect_notes
from bench.worker import datasets
from bench.worker.session import Session, Task


@dataclass(frozen=True, kw_only=True)
class InspectedTable(TableDescription):
    advice: SplitAdvice | None
    """None if it has groups or times of its own."""


@dataclass(frozen=True)
class Inspect(Task[GeneratorDescription | InspectedTable]):
    """A table's arrays are saved in the folder `tables`."""

    tables: str
    data: DataRecipe

    def perform(self, session: Session) -> GeneratorDescription | InspectedTable:
        table = datasets.read_dataset(session, self.data)
        if isinstance(table, Generator):
            return datasets.describe_generator(table)
        aside, said = [], []
        if self.data.screened:
            features, X, y, numbers = rows_with_a_target(table)
            suspects = find_suspects(features, X, y)
            said = suspect_notes(table, numbers, suspects)
            aside = [numbers[suspect.row] for suspect in suspects if not suspect.is_explained]
        arrays, notes = to_arrays(table, aside)
        found = datasets.describe_table(table, arrays, said + notes, Path(self.tables))
        advice = None if found.has_groups or found.has_times else advise_split(table, arrays)
        if advice and advice.kind != "random":
            found = replace(found, dependence=advice.cause)
        if found.stamps is not None:
            own_code = {str(path): stamp(path) for path in Path(__file__).parent.glob("*.py")}
            found = replace(found, stamps={**found.stamps, **own_code})
        return InspectedTable(**vars(found), advice=advice)
