"""Runs against a base run: what got worse, what got better, and what differs between them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets
from bench.analysis.changes import REGRESSION, Matched, changes
from bench.analysis.columns import COSTS, ENTRANT, Metrics, is_ok, labels, repeated, stack
from bench.contracts import Array, InputError
from bench.support.messages import unknown

LOST_COLUMNS = ("run", *ENTRANT, "now", "cells")
SETTINGS = ("environment", "jobs", "code", "suite")


class Run(Protocol):
    """What a comparison reads of a run."""

    @property
    def folder(self) -> Path: ...

    @property
    def results(self) -> pd.DataFrame: ...

    @property
    def info(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class Comparison:
    """The tables of a comparison. Their column `run` names one of the other runs."""

    base: Path
    runs: pd.DataFrame
    """`run folder matched`: the other runs, and how many of their cells the base has too."""
    changes: pd.DataFrame
    """`run dataset point regressor quantity`; `base other` (means); `change low high` (percent of
    the base, with a simultaneous 95% interval); `count` (paired repeats); `verdict` ("regression",
    "improvement", "no change", "cannot tell" or "not compared"); `note` (why not compared)."""
    lost: pd.DataFrame
    """`run dataset point regressor now cells`: cells that were `ok`, and their status now."""
    differences: pd.DataFrame
    """`run setting base other`: where environment, code or suite differ."""

    @property
    def regressed(self) -> bool:
        return len(self.lost) > 0 or bool((self.changes["verdict"] == REGRESSION).any())


def compare_runs(
    base: Run, others: Sequence[Run], tolerances: Mapping[str, float] | None = None
) -> Comparison:
    """Compare each of `others` with `base`. `tolerances` gives a metric or a cost a percent."""
    if not others:
        raise InputError("give at least one run to compare with the base")
    tolerances = dict(tolerances or {})
    _check_tolerances(tolerances, base.info["metrics"])

    matches, lost, differences, runs = [], [], [], []
    for name, other in zip(_names([run.folder for run in others]), others, strict=True):
        partner = _partners(base.results, other.results)
        if not (partner >= 0).any():
            raise InputError(
                f"{base.folder} and {other.folder} have no matching cells: no dataset, point,"
                " regressor and repeat is in both"
            )
        matches.append(_both_ok(name, base, other, partner, tolerances))
        lost.append(_lost(name, base.results, other.results, partner))
        differences += [(name, *row) for row in _differences(base.info, other.info)]
        runs.append((name, str(other.folder), int((partner >= 0).sum())))
    return Comparison(
        base.folder,
        pd.DataFrame(runs, columns=["run", "folder", "matched"]),
        changes(matches, tolerances),
        stack(lost, LOST_COLUMNS),
        pd.DataFrame(differences, columns=["run", "setting", "base", "other"]),
    )


def _check_tolerances(tolerances: Mapping[str, float], metrics: Metrics) -> None:
    for name, percent in tolerances.items():
        if name not in (*metrics, *COSTS):
            raise InputError(unknown("tolerance", name, [*metrics, *COSTS]))
        if not percent >= 0:
            raise InputError(f"the tolerance of {name} must be 0 percent or more, not {percent}")


def _names(folders: Sequence[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    for depth in range(1, max(len(folder.parts) for folder in folders) + 1):
        names = [str(Path(*folder.parts[-depth:])) for folder in folders]
        if len(set(names)) == len(names):
            return names
    return [f"{folder.name} ({number})" for number, folder in enumerate(folders, 1)]


def _partners(base: pd.DataFrame, other: pd.DataFrame) -> Array:
    """For each of the base's cells, its row in `other`, or -1."""
    keys = (np.append(base[name], other[name]) for name in (*ENTRANT, "repeat"))
    cells = Buckets.by(*keys)
    row = np.full(cells.size, -1)
    row[cells.codes[len(base) :]] = np.arange(len(other))
    return np.asarray(row[cells.codes[: len(base)]])


def _both_ok(
    name: str, base: Run, other: Run, partner: Array, tolerances: Mapping[str, float]
) -> Matched:
    rows = np.flatnonzero(is_ok(base.results) & (partner >= 0) & is_ok(other.results)[partner])
    metrics = {
        metric: declared["best"]
        for metric, declared in base.info["metrics"].items()
        if metric in other.info["metrics"] and (declared["ranked"] or metric in tolerances)
    }
    return Matched(
        name,
        base.results.iloc[rows],
        other.results.iloc[partner[rows]],
        metrics,
        same_jobs=base.info.get("jobs") == other.info.get("jobs"),
    )


def _lost(name: str, base: pd.DataFrame, other: pd.DataFrame, partner: Array) -> dict[str, Array]:
    now = np.where(partner >= 0, other["status"].to_numpy()[partner], "absent")
    rows = np.flatnonzero(is_ok(base) & (now != "ok"))
    cases = Buckets.by(*labels(base, ENTRANT, rows).values(), now[rows])
    first = rows[cases.first]
    counts = {"run": repeated(name, cases.size), "now": now[first], "cells": cases.count()}
    return labels(base, ENTRANT, first) | counts


def _differences(base: Mapping[str, Any], other: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    before, after = (
        dict(leaf for key in SETTINGS for leaf in _leaves(key, info.get(key)))
        for info in (base, other)
    )
    rows = ((key, before.get(key, ""), after.get(key, "")) for key in before | after)
    return [(key.removeprefix("environment."), old, new) for key, old, new in rows if old != new]


def _leaves(path: str, value: object) -> Iterator[tuple[str, str]]:
    """Each plain value of a JSON document, as text, under its dotted path."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{path}.{key}", item)
    elif value is not None:
        yield path, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
