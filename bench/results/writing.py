"""Records -> results.csv, relevance.csv and details/, one cell at a time."""

import csv
import json
import shutil
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path

from bench.folder.layout import CELL_COLUMNS, RELEVANCE_COLUMNS, RESULT_COLUMNS, replacing, shield
from bench.jobs import Record, decoy_name
from bench.plan import Cell, Plan
from bench.plan.blocks import spell_value

_DETAIL_BYTES = 20_000_000
_LOGS = 1000


def axis_columns(plan: Plan) -> dict[str, dict[str, str]]:
    """For datasets and for regressors, the column that holds each varied parameter."""
    taken = {*RESULT_COLUMNS, *(metric.name for metric in plan.metrics)}
    columns: dict[str, dict[str, str]] = {"dataset": {}, "regressor": {}}
    for side, owners in (("dataset", plan.variants), ("regressor", plan.runners)):
        for name in dict.fromkeys(name for owner in owners for name in owner.varied):
            is_size = side == "dataset" and name in ("n", "n_test", "m")
            columns[side][name] = f"{side}_{name}" if name in taken and not is_size else name
            taken.add(columns[side][name])
    return columns


def write_cells(folder: Path, plan: Plan, records: Iterable[tuple[Cell, Record]]) -> None:
    axes = axis_columns(plan)
    varied = [c for side in axes.values() for c in side.values() if c not in RESULT_COLUMNS]
    header = list(RESULT_COLUMNS)
    at = header.index("dataset_block")
    header[at:at] = [*(metric.name for metric in plan.metrics), *varied]
    logs = _Logs(folder / "details" / "logs")
    with (
        replacing(folder / "results.csv") as results_file,
        replacing(folder / "relevance.csv") as relevance_file,
        replacing(folder / "details" / "cells.jsonl") as details_file,
    ):
        results, relevance = csv.writer(results_file), csv.writer(relevance_file)
        results.writerow(map(shield, header))
        relevance.writerow(RELEVANCE_COLUMNS)
        room = _DETAIL_BYTES
        for cell, record in records:
            row = _result(cell, record, axes, len(plan.threads) > 1)
            results.writerow(map(row.get, header))
            if record["status"] == "ok" and "relevance" in record:
                relevance.writerows(_features(cell, row, record["relevance"]))
            if record.get("details") and room > 0:
                line = json.dumps({"cell": cell.number, **record["details"]}, separators=(",", ":"))
                room -= details_file.write(line + "\n")
            logs.add(cell, record)
    logs.close()


def _result(
    cell: Cell, record: Record, axes: dict[str, dict[str, str]], by_threads: bool
) -> Record:
    variant, runner = cell.variant, cell.runner
    described = variant.description
    n, n_test = (record.get(size, described.get(size)) for size in ("n", "n_test"))
    point = [variant.point, f"threads={cell.threads}" if by_threads else ""]
    text = {
        "dataset": variant.label,
        "point": ", ".join(filter(None, point)),
        "regressor": runner.label,
        "reason": record.get("reason", ""),
        "tuned": json.dumps(record["tuned"]) if "tuned" in record else "",
        "dataset_block": variant.block,
        "regressor_block": runner.block,
        "family": described.get("family", variant.source.plugin.name),
    }
    varied = {
        axes[side][name]: value if type(value) in (int, float) else shield(spell_value(value))
        for side, owner in (("dataset", variant), ("regressor", runner))
        for name, value in owner.varied.items()
    }
    return {
        **{name: record[name] for name in record.keys() & RESULT_COLUMNS.keys()},
        **record.get("metrics", {}),
        **varied,
        **{name: shield(value) for name, value in text.items()},
        "cell": cell.number,
        "repeat": cell.repeat,
        "n": n,
        "n_test": n_test,
        "m": described.get("m"),
        "decoys": variant.source.decoys,
        "threads": cell.threads,
        "cached": record.get("cached", False),
        "timed": variant.timed,
        "noisy": record.get("noisy", False),
        "sweep": " ".join(variant.sweep),
        "overlap": n_test / n if variant.source.table and n and n_test else 0,
    }


def _features(cell: Cell, result: Record, values: Record) -> Iterator[tuple[object, ...]]:
    own = cell.variant.description["features"]
    names = [*own, *map(decoy_name, range(cell.variant.source.decoys))]
    groups: list[tuple[str, float | None]] = [("", None)] * len(names)
    for index, members in enumerate(cell.variant.description.get("related", ())):
        effect = values["group_effect"][index] if "group_effect" in values else None
        group = shield(_group_name([names[j] for j in members])), effect
        for j in members:
            groups[j] = group
    levels = dict(enumerate(cell.variant.description.get("levels", ())))
    start = [result[name] for name in CELL_COLUMNS]
    columns = (values.get(name, repeat(None)) for name in ("native", "effect", "truth", "selected"))
    for j, (name, *measured) in enumerate(zip(names, *columns, strict=False)):
        yield *start, shield(name), j >= len(own), *measured, *groups[j], levels.get(j)


def _group_name(members: list[str]) -> str:
    return " + ".join(members if len(members) <= 8 else [*members[:4], f"{len(members) - 4} more"])


class _Logs:
    """A bounded number of cells' output, those that failed being first in line."""

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)  # those of the run that this one continues
        folder.mkdir(parents=True)
        self._folder, self._written = folder, 0
        self._if_room: list[tuple[int, str]] = []

    def add(self, cell: Cell, record: Record) -> None:
        if "log" in record and record["status"] != "ok":
            self._write(cell.number, record["log"])
        elif "log" in record and len(self._if_room) < _LOGS:
            self._if_room.append((cell.number, record["log"]))

    def close(self) -> None:
        for number, log in self._if_room:
            self._write(number, log)

    def _write(self, number: int, log: str) -> None:
        if self._written < _LOGS:
            (self._folder / f"{number}.txt").write_text(log, "utf-8")
            self._written += 1
