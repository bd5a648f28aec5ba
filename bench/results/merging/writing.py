"""A merged run's files, from its sources'. The large ones pass through in pieces."""

import csv
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from bench.analysis.columns import Metrics, is_ok
from bench.contracts import Array, InputError
from bench.execute.lane import Lane
from bench.plan.draft import settle_limits
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME, Plugin
from bench.protocol.requests import DescribeMetric
from bench.results import predictions
from bench.results.columns import (
    LATER_COLUMNS,
    PREDICTION_COLUMNS,
    RELEVANCE_COLUMNS,
    RESULT_COLUMNS,
)
from bench.results.frames import write_frame
from bench.results.info import RunInfo, write_info
from bench.results.merging import rescoring
from bench.results.merging.clashes import metric_traits
from bench.results.merging.describing import finished_info
from bench.results.merging.joining import Joined
from bench.results.merging.sources import some
from bench.scoring.metrics import OF_PREDICTIONS
from bench.suite.registry import Registry
from bench.suite.schema import LimitsSection
from bench.support.files import writing_text
from bench.support.messages import counted

Rows: TypeAlias = dict[str, Array]
"""Some of predictions.parquet, by column."""

_ROWS_AT_ONCE = 100_000


def write_merged(folder: Path, joined: Joined) -> RunInfo:
    """Gives the finished run's `info`. What it writes in run.json is still unfinished."""
    write_info(folder, joined.info)
    with closing(Lane(Path.cwd(), local_code=False)) as lane:
        scorer = _Scorer(joined, lane)
        has_predictions = _write_predictions(folder, joined, scorer)
    cells = joined.cells.assign(**scorer.scores)
    unscored = pd.DataFrame(scorer.unscored, cells.index)
    info = finished_info(joined.info, joined.runs, cells, unscored)
    _write_results(folder, cells, unscored, info)
    _write_relevance(folder, joined)
    _write_details(folder, joined)

    notes = list(info.notes)
    if computed := [m for m in info.metrics if (joined.unscored[m] != unscored[m]).any()]:
        notes.append(f"Where a run lacked {some(computed)}, it was scored from its predictions.")
    if len(bare := cells["merged_from"][is_ok(cells) & ~cells["published"] & ~has_predictions]):
        notes.append(f"There are no predictions for {counted(len(bare), 'cell')} of {some(bare)}.")
    return info.model_copy(update={"notes": notes})


def _kept(joined: Joined) -> Iterator[tuple[Path, pd.DataFrame]]:
    """Each run's folder, with the new `cell` and `repeat` of its cells by their numbers there."""
    places = joined.cells.index.get_level_values(0)
    for place, run in enumerate(joined.runs):
        yield run.folder, joined.cells.loc[places == place, ["cell", "repeat"]].droplevel(0)


@contextmanager
def _reading(path: Path, *errors: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (ValueError, LookupError, TypeError, csv.Error, *errors)
    try:
        yield
    except damage as error:
        raise InputError(f"{path}: this file is damaged ({error})") from None


def _write_results(
    folder: Path, cells: pd.DataFrame, unscored: pd.DataFrame, info: RunInfo
) -> None:
    names = np.full(len(cells), "", object)
    for name in info.metrics:
        names[unscored[name]] += f" {name}"
    header = list(RESULT_COLUMNS)
    at = header.index("dataset_block")
    header[at:at] = dict.fromkeys((*info.metrics, *(c for c in cells.columns if c not in header)))
    whole = {name: "Int64" for name, kind in RESULT_COLUMNS.items() if kind == "number"}
    table = cells.assign(unscored=[each.lstrip() for each in names]).astype(whole)
    write_frame(folder / "results.csv", table[header].reset_index(drop=True))


class _Scorer:
    """Every cell's scores, with those filled in that its run lacked and its predictions give."""

    def __init__(self, joined: Joined, lane: Lane) -> None:
        cells, metrics = joined.cells, joined.info.metrics
        self.scores = {name: cells[name].to_numpy(float, copy=True) for name in metrics}
        self.unscored = {name: joined.unscored[name].to_numpy(copy=True) for name in metrics}
        tables = [label for label, about in joined.info.datasets.items() if about.kind == "table"]
        self._is_of_table = cells["dataset"].isin(tables).to_numpy()
        self._lane, self._limits = lane, settle_limits(LimitsSection())
        lacking = joined.unscored[~cells["published"]].any()
        self._plugins = list(self._installed({m: metrics[m] for m in metrics if lacking[m]}))

    def _installed(self, metrics: Metrics) -> Iterator[Plugin]:
        """Those that need only predictions, and are installed just as the runs had them."""
        registry = Registry()
        for name, metric in metrics.items():
            if OF_PREDICTIONS.issuperset(metric["needs"]) and name in registry.names("metric"):
                plugin = registry.find("metric", name)
                found = self._lane.ask(DescribeMetric(plugin), HOME, self._limits)
                traits = None if isinstance(found, Failure) else metric_traits(found.info)
                if traits == metric_traits(metric):
                    yield plugin

    def with_losses(self, rows: Rows) -> Rows:
        """Scores these whole cells. A table's rows gain their own values of the new metrics."""
        edges = np.flatnonzero(np.diff(rows["cell"], prepend=-1, append=-1))
        cells = rows["cell"][edges[:-1]]
        if not (plugins := [p for p in self._plugins if self.unscored[p.name][cells].any()]):
            return rows
        task = rescoring.ScoreRows(plugins, {name: rows[name] for name in rescoring.COLUMNS}, edges)
        answer = self._lane.ask(task, HOME, self._limits)
        for name, found in () if isinstance(answer, Failure) else answer.items():
            is_new = found.is_known & self.unscored[name][cells]
            self.scores[name][cells[is_new]] = found.scores[is_new]
            self.unscored[name][cells[is_new]] = False
            has_losses = np.repeat(is_new & self._is_of_table[cells], np.diff(edges))
            rows = rows | {name: np.where(has_losses, found.losses, rows.get(name, np.nan))}
        return rows


def _write_predictions(folder: Path, joined: Joined, scorer: _Scorer) -> Array:
    """Gives, for each cell, whether it has any."""
    info, has_predictions = joined.info, np.zeros(len(joined.cells), bool)
    has_tables = any(about.kind == "table" for about in info.datasets.values())
    with predictions.writing(folder, list(info.metrics) if has_tables else ()) as add:
        for source, kept in _kept(joined):
            for rows in _whole_cells(source / predictions.FILE):
                places = kept.index.get_indexer(pd.Index(rows["cell"]))
                if (is_kept := places >= 0).any():
                    own = {name: column[is_kept] for name, column in rows.items()}
                    own["cell"] = kept["cell"].to_numpy(np.int32)[places[is_kept]]
                    has_predictions[own["cell"]] = True
                    add(scorer.with_losses(own))
    return has_predictions


def _whole_cells(path: Path) -> Iterator[Rows]:
    """The file in pieces, none of which parts a cell's rows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not path.exists():
        return
    with _reading(path, pa.ArrowException, OSError), pq.ParquetFile(path, pre_buffer=False) as file:
        names = dict.fromkeys((*PREDICTION_COLUMNS, *file.schema_arrow.names))
        rest = file.schema_arrow.empty_table()
        for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            rest = pa.concat_tables([rest, pa.Table.from_batches([batch])])
            if len(ends := np.flatnonzero(np.diff(rest["cell"].to_numpy()))):
                whole, rest = rest[: ends[-1] + 1], rest[ends[-1] + 1 :]
                yield {name: whole[name].to_numpy() for name in names}
        yield {name: rest[name].to_numpy() for name in names}


def _write_relevance(folder: Path, joined: Joined) -> None:
    """As text, which is quicker than parsing its numbers, and keeps their every digit."""
    with writing_text(folder / "relevance.csv") as file:
        writer = csv.writer(file)
        writer.writerow(RELEVANCE_COLUMNS)
        for source, kept in _kept(joined):
            if (path := source / "relevance.csv").exists():
                numbers = {str(old): (cell, repeat) for old, cell, repeat in kept.itertuples()}
                writer.writerows(_relevance_rows(path, numbers))


def _relevance_rows(path: Path, numbers: Mapping[str, tuple[int, int]]) -> Iterator[list[object]]:
    with _reading(path), path.open(encoding="utf-8", newline="") as file:
        reader = csv.reader(file)
        header = next(reader, [])
        header += sorted(LATER_COLUMNS - set(header))
        places = [header.index(name) for name in RELEVANCE_COLUMNS]
        cell, repeat = header.index("cell"), header.index("repeat")
        blanks = [""] * len(LATER_COLUMNS)
        for written in reader:
            if new := numbers.get(written[cell]):
                row: list[object] = [*written, *blanks]
                row[cell], row[repeat] = new
                yield [row[place] for place in places]


def _write_details(folder: Path, joined: Joined) -> None:
    logs = folder / "details" / "logs"
    shutil.rmtree(logs, ignore_errors=True)  # those of the merge that this one takes up
    logs.mkdir(parents=True)
    with writing_text(folder / "details" / "cells.jsonl") as file:
        for source, kept in _kept(joined):
            numbers = dict(zip(kept.index, kept["cell"].tolist(), strict=True))
            path = source / "details" / "cells.jsonl"
            with _reading(path):
                for line in map(
                    json.loads, path.read_bytes().splitlines() if path.exists() else ()
                ):
                    if line["cell"] in numbers:
                        line["cell"] = numbers[line["cell"]]
                        file.write(json.dumps(line, separators=(",", ":")) + "\n")
            for log in (source / "details" / "logs").glob("*.txt"):
                # A link could lead to any file, which the merged folder would then give away.
                if log.stem.isdecimal() and int(log.stem) in numbers and not log.is_symlink():
                    shutil.copyfile(log, logs / f"{numbers[int(log.stem)]}.txt")
