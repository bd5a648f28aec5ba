"""Finding a run's table again, where it was or where it has moved, and only if it is the same."""

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Self

from bench.contracts import InputError
from bench.execute.survey import Survey
from bench.plan.blocks import locate_block
from bench.plan.datasets import Dataset
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import SIZES, Params, Plugin
from bench.results.folder import RunFolder
from bench.results.info import INFO_FILE, DatasetInfo
from bench.suite.readers import PATH
from bench.suite.registry import Registry
from bench.suite.schema import Suite
from bench.tabular.inspection import InspectedTable


class TableError(InputError):
    """The run's table is not where it was looked for."""


@dataclass(frozen=True)
class Move:
    """What lay in the folder `old` now lies in `new`."""

    old: Path
    new: Path

    def of(self, path: Path) -> Path:
        return self.new / path.relative_to(self.old) if path.is_relative_to(self.old) else path


@dataclass(frozen=True)
class RecordedTable:
    """One of a run's tables, with the parameters by which it is to be read."""

    run: RunFolder
    label: str
    params: Params
    move: Move | None = None

    @classmethod
    def of(cls, run: RunFolder, label: str) -> Self:
        return cls(run, label, run.info.datasets[label].params)

    @property
    def about(self) -> DatasetInfo:
        return self.run.info.datasets[self.label]

    def places(self) -> Iterator[Self]:
        """As it was recorded, and then as it would be had it been moved with the run's folder."""
        if not isinstance(path := self.params.get(PATH), str):
            yield self
            return
        file = Path(os.path.normpath(self.run.info.base / Path(path).expanduser()))
        moves = list(_possible_moves(file, self.run.folder.resolve()))
        if file.exists() or not moves:
            yield self
        for move in moves:
            yield replace(self, params={**self.params, PATH: str(move.of(file))}, move=move)

    def read(self, survey: Survey, base: Path) -> tuple[Dataset, InspectedTable]:
        """All its rows, if they have the digest that the run recorded."""
        info = self.run.info
        params = {name: value for name, value in self.params.items() if name not in SIZES}
        whole = {"params": params, "grid": {}, "sweep": {}, "split": None, "repeats": 1}
        block = info.suite.datasets[self.about.block].model_copy(update=whole)
        suite = Suite(info.name, INFO_FILE, base, info.suite)
        source = locate_block(suite, Registry(), self.about.block, block)
        try:
            [[dataset]] = survey.sweeps(source, [(source.label, {})])
        except InputError as error:
            raise TableError(error) from None
        if isinstance(table := dataset.description, Failure):
            raise TableError(f"{self.label}: {table.reason}")
        assert isinstance(table, InspectedTable)
        if Path(table.file).stem != self.about.content:
            if not self._only_its_reading_changed(dataset, table):
                raise TableError("the table has changed since this run; run it again")
            warnings.warn("this ard-bench reads the table otherwise than the run did", stacklevel=1)
        return dataset, table

    def _only_its_reading_changed(self, dataset: Dataset, table: InspectedTable) -> bool:
        """The reader is another, the files are older than the run, and the target is the same."""
        run, started = self.run, datetime.fromisoformat(self.run.info.started).timestamp()
        return (
            has_changed(dataset.recipe.plugin, run)
            and all(Path(file).stat().st_mtime <= started for file in table.sources)
            and table.family in set(run.results["family"][run.results["dataset"] == self.label])
        )


def has_changed(plugin: Plugin, run: RunFolder) -> bool:
    return plugin.code is None or plugin.code.digest not in run.info.code.get(plugin.name, "")


def with_moved_tables(suite: Suite, survey: Survey) -> Suite:
    """The suite that a run saves names its table in full, and may have been moved with it."""
    blocks = list(suite.settings.datasets)
    for index, block in enumerate(blocks):
        if isinstance(path := block.params.get(PATH), str) and not (suite.base / path).exists():
            params = {**block.params, PATH: _present_path(path, suite.base, survey)}
            blocks[index] = block.model_copy(update={"params": params})
    return replace(suite, settings=suite.settings.model_copy(update={"datasets": blocks}))


def _present_path(path: str, folder: Path, survey: Survey) -> str:
    """Unchanged, unless the very table is found elsewhere."""
    run = RunFolder.open(folder)
    labels = [label for label, own in run.info.datasets.items() if own.params.get(PATH) == path]
    for place in RecordedTable.of(run, labels[0]).places() if labels else ():
        with suppress(TableError):
            place.read(survey, folder)
            return str(place.params[PATH])
    return path


def _possible_moves(file: Path, folder: Path) -> Iterator[Move]:
    """Those after which `file` exists, in `folder` or one around it. The nearest come first."""
    found = {file}
    for new in (folder, *folder.parents):
        for old in reversed(file.parents):
            move = Move(old, new)
            if move.of(file) not in found and move.of(file).is_file():
                found.add(move.of(file))
                yield move
