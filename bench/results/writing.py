"""From finished cells to results.csv, relevance.csv, the predictions and details/, in one pass."""

import csv
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

from pydantic_core import to_json

from bench.execute.schedule import FinishedCell
from bench.plan.blocks import spell, spell_value
from bench.plan.cells import Cell, Plan
from bench.plan.datasets import Dataset
from bench.protocol.descriptions import GeneratorDescription, TableDescription
from bench.protocol.details import Details, Gains
from bench.protocol.outcomes import CellResult, Relevance
from bench.protocol.recipes import SIZES, decoy_name
from bench.results import predictions
from bench.results.columns import (
    CELL_COLUMNS,
    RELEVANCE_COLUMNS,
    RESULT_COLUMNS,
    floor_column,
    shield,
)
from bench.support.files import writing_text

_DETAIL_BYTES = 20_000_000
_LOGS = 1000


@dataclass(frozen=True)
class AxisColumns:
    """The column of results.csv that holds each varied parameter."""

    dataset: Mapping[str, str]
    regressor: Mapping[str, str]


def axis_columns(plan: Plan) -> AxisColumns:
    taken = {*RESULT_COLUMNS, *(metric.plugin.name for metric in plan.metrics)}
    columns: dict[str, dict[str, str]] = {"dataset": {}, "regressor": {}}
    for side, owners in (("dataset", plan.datasets), ("regressor", plan.entrants)):
        for name in dict.fromkeys(name for owner in owners for name in owner.varied):
            is_size = side == "dataset" and name in ("n", "n_test", "m")
            columns[side][name] = f"{side}_{name}" if name in taken and not is_size else name
            taken.add(columns[side][name])
    return AxisColumns(**columns)


def write_cells(folder: Path, plan: Plan, cells: Iterable[FinishedCell]) -> None:
    axes, header = axis_columns(plan), list(RESULT_COLUMNS)
    varied = [c for c in (*axes.dataset.values(), *axes.regressor.values()) if c not in header]
    at = header.index("dataset_block")
    metrics = [metric.plugin.name for metric in plan.metrics]
    header[at:at] = [*metrics, *(map(floor_column, metrics) if plan.floor else ()), *varied]
    has_tables = any(dataset.recipe.table for dataset in plan.datasets)
    logs, room = _Logs(folder / "details" / "logs"), _DETAIL_BYTES
    with (
        writing_text(folder / "results.csv") as results_file,
        writing_text(folder / "relevance.csv") as relevance_file,
        writing_text(folder / "details" / "cells.jsonl") as details_file,
        predictions.writing(folder, metrics if has_tables else ()) as add_predictions,
    ):
        results, relevance = csv.writer(results_file), csv.writer(relevance_file)
        results.writerow(map(shield, header))
        relevance.writerow(RELEVANCE_COLUMNS)
        for finished in cells:
            cell, result = finished.cell, finished.result
            row = _result_row(finished, axes, by_threads=len(plan.threads) > 1)
            results.writerow(map(row.get, header))
            if result.status == "ok" and result.relevance:
                start = [row[name] for name in CELL_COLUMNS]
                features = _feature_rows(cell.dataset, result.relevance)
                relevance.writerows((*start, *feature) for feature in features)
            if result.status == "ok" and result.record:
                add_predictions(
                    predictions.columns_of(cell.number, result.record, result.scores.losses)
                )
            if result.details and room > 0:
                room -= details_file.write(_details_line(cell.number, result.details))
            logs.add(cell.number, result)
    logs.close()


def _result_row(finished: FinishedCell, axes: AxisColumns, by_threads: bool) -> dict[str, object]:
    cell, result = finished.cell, finished.result
    dataset, entrant = cell.dataset, cell.entrant
    n, n_test = result.n or dataset.n, result.n_test or dataset.n_test
    point = [spell(dataset.point.values), f"threads={cell.threads}" if by_threads else ""]
    text = {
        "dataset": dataset.label,
        "point": ", ".join(filter(None, point)),
        "regressor": entrant.label,
        "reason": result.reason,
        "tuned": json.dumps(result.tuned) if result.tuned else "",
        "dataset_block": dataset.source.label,
        "regressor_block": entrant.source.label,
        "family": dataset.family,
    }
    varied = {
        columns[name]: value if type(value) in (int, float) else shield(spell_value(value))
        for columns, owner in ((axes.dataset, dataset), (axes.regressor, entrant))
        for name, value in owner.varied.items()
    }
    return {
        **{name: value for name, value in vars(result).items() if name in RESULT_COLUMNS},
        **result.scores.metrics,
        **{floor_column(name): value for name, value in result.scores.floors.items()},
        **varied,
        **{name: shield(value) for name, value in text.items()},
        "cell": cell.number,
        "repeat": cell.repeat,
        "n": n,
        "n_test": n_test,
        "m": dataset.m,
        "decoys": dataset.recipe.decoys,
        "threads": cell.threads,
        "cached": finished.cached,
        "timed": dataset.timed,
        "published": False,
        "sweep": " ".join(dataset.point.axes),
        "overlap": _overlap(cell, n, n_test) if n and n_test else 0,
    }


def _overlap(cell: Cell, n: int, n_test: int) -> float:
    """Test rows over training rows of a table's split, before `n` or `n_test` thins one side.

    Thinning does not change how much of the table two repeats have in common. With the thinned
    sizes, 100 training rows beside 1000 test rows would get 40 times the correction.
    """
    dataset, split = cell.dataset, cell.dataset.recipe.split
    if not isinstance(dataset.description, TableDescription):
        return 0
    if not dataset.recipe.params.keys() & SIZES and n_test != split.max_test_rows:
        return n_test / n
    if dataset.test_rows:
        tested = len(dataset.test_rows[cell.repeat])
        return tested / max(dataset.description.rows_read - tested, 1)
    if split.in_order:  # few times give fewer blocks than were asked for
        split = replace(split, folds=dataset.repeats)
    training_share, test_share = split.shares(cell.repeat)
    return test_share / training_share


def _feature_rows(dataset: Dataset, relevance: Relevance) -> Iterator[tuple[object, ...]]:
    """The columns of relevance.csv from `feature` on."""
    described = dataset.description
    assert isinstance(described, GeneratorDescription | TableDescription)
    names = [*described.features, *map(decoy_name, range(dataset.recipe.decoys))]
    levels: dict[int, int | None] = {}
    groups: dict[int, tuple[object, ...]] = {}
    if isinstance(described, TableDescription):
        levels = dict(enumerate(described.levels))
        of_groups = _by_row(relevance.group_effect, *_parts(relevance.group_gains))
        for members, values in zip(described.related, of_groups, strict=False):
            groups |= dict.fromkeys(members, (_group_name([names[j] for j in members]), *values))
    measured = _by_row(
        *(relevance.native, relevance.effect, relevance.truth, relevance.selected),
        *_parts(relevance.gains),
    )
    for j, (name, values) in enumerate(zip(names, measured, strict=False)):
        is_decoy = j >= len(described.features)
        yield shield(name), is_decoy, *values, *groups.get(j, ("", *[None] * 4)), levels.get(j)


def _parts(gains: Gains | None) -> tuple[Sequence[float] | None, ...]:
    return (gains.gain, gains.variance, gains.claim) if gains else (None,) * 3


def _by_row(*columns: Sequence[float] | None) -> Iterator[tuple[float | None, ...]]:
    return zip(*(values or repeat(None) for values in columns), strict=False)


def _group_name(members: list[str]) -> str:
    shown = members if len(members) <= 8 else [*members[:4], f"{len(members) - 4} more"]
    return shield(" + ".join(shown))


def _details_line(cell: int, details: Details) -> str:
    present = {name: part for name, part in vars(details).items() if part is not None}
    return to_json({"cell": cell, **present}).decode() + "\n"


class _Logs:
    """A bounded number of cells' output, those that failed being first in line."""

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)  # those of the run that this one continues
        folder.mkdir(parents=True)
        self._folder, self._written = folder, 0
        self._if_room: list[tuple[int, str]] = []

    def add(self, cell: int, result: CellResult) -> None:
        if result.log and result.status != "ok":
            self._write(cell, result.log)
        elif result.log and len(self._if_room) < _LOGS:
            self._if_room.append((cell, result.log))

    def close(self) -> None:
        for cell, log in self._if_room:
            self._write(cell, log)

    def _write(self, cell: int, log: str) -> None:
        if self._written < _LOGS:
            (self._folder / f"{cell}.txt").write_text(log, "utf-8")
            self._written += 1
