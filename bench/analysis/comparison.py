"""Runs against a base run: what got worse, what got better, and what differs between them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from bench.analysis.changes import NOT_COMPARED, REGRESSION, Matched, changes
from bench.analysis.columns import CELL, COSTS, ENTRANT, Metrics, combined, is_ok
from bench.analysis.rows import TestRows
from bench.analysis.verdicts import CANNOT_TELL
from bench.contracts import InputError, MetricInfo
from bench.support.messages import unknown

Aspect = Literal["accuracy", "cost"]
LOST_COLUMNS = ("run", *ENTRANT, "now", "cells")


@dataclass(frozen=True)
class ComparedRun:
    """What a comparison reads of a run."""

    folder: Path
    results: pd.DataFrame
    metrics: Metrics
    jobs: int | None
    settings: Mapping[str, object]
    """JSON, whose differences are listed: the environment, the entrants' versions, the suite."""
    digests: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By kind and name: the "code" of a plugin, or the "data" of a table."""
    rows: TestRows | None = None


@dataclass(frozen=True)
class Comparison:
    """The tables of a comparison. Their column `run` names one of the other runs."""

    base: Path
    runs: pd.DataFrame
    """`run folder matched`: the other runs, and how many of their cells the base has too."""
    changes: pd.DataFrame
    """`run dataset point regressor quantity`; `base other` (means); `change low high` (percent of
    the base, with a simultaneous 95% interval; only of errors and costs); `difference
    difference_low difference_high` (the same in the quantity's units; of a metric that is best at
    some value, the change of its distance from that); `count` (paired repeats); `verdict`
    ("regression", "improvement", "no change", "cannot tell" or "not compared"); `note`."""
    lost: pd.DataFrame
    """`run dataset point regressor now cells`: cells that were `ok`, and their status now."""
    differences: pd.DataFrame
    """`run setting base other`: where environment, an entrant's versions or suite differ."""
    edits: pd.DataFrame
    """`run kind name`: each plugin whose "code" changed, and each table whose "data" did."""

    @property
    def regressed(self) -> bool:
        return len(self.lost) > 0 or bool((self.changes["verdict"] == REGRESSION).any())

    @property
    def unjudged(self) -> bool:
        """Nothing was compared, or a metric changed and has too few repeats for any interval."""
        table = self.changes
        is_open = (table["verdict"] == CANNOT_TELL) & table["difference_low"].isna()
        is_metric = ~table["quantity"].isin(COSTS)
        verdicts = table["verdict"][~is_open]
        return bool((verdicts == NOT_COMPARED).all() or (is_open & is_metric).any())


def compare_runs(
    base: ComparedRun,
    others: Sequence[ComparedRun],
    tolerances: Mapping[str, float] | None = None,
    only: Aspect | None = None,
) -> Comparison:
    """Compare each of `others` with `base`. `tolerances` gives a metric or a cost a percent.

    `only` leaves out the costs or the metrics. A lost cell counts either way.
    """
    if only is not None and only not in get_args(Aspect):
        raise InputError(f"only must be 'accuracy' or 'cost', not {only!r}")
    if not others:
        raise InputError("give at least one run to compare with the base")
    tolerances = dict(tolerances or {})
    _check_tolerances(tolerances, base.metrics)

    matches, lost, differences, edits, runs = [], [], [], [], []
    for name, other in zip(_names([run.folder for run in others]), others, strict=True):
        partners = _partners(base.results, other.results)
        if partners.empty:
            raise InputError(
                f"{base.folder} and {other.folder} have no matching cells: no dataset, point,"
                " regressor and repeat is in both"
            )
        matches.append(_both_ok(name, base, other, partners, tolerances, only))
        lost.append(_lost(base.results, other.results).assign(run=name))
        differences += [(name, *row) for row in _differences(base.settings, other.settings)]
        edits += [
            (name, *key) for key, old in base.digests.items() if other.digests.get(key, old) != old
        ]
        runs.append((name, str(other.folder), len(partners)))
    return Comparison(
        base.folder,
        pd.DataFrame(runs, columns=["run", "folder", "matched"]),
        changes(matches, tolerances),
        combined(lost, LOST_COLUMNS),
        pd.DataFrame(differences, columns=["run", "setting", "base", "other"]),
        pd.DataFrame(edits, columns=["run", "kind", "name"]),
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


def _partners(base: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """The positions, in `base` and in `other`, of each cell that both have."""
    positions = base[CELL].assign(base=range(len(base)))
    return positions.merge(other[CELL].assign(other=range(len(other))))[["base", "other"]]


def _both_ok(
    name: str,
    base: ComparedRun,
    other: ComparedRun,
    partners: pd.DataFrame,
    tolerances: Mapping[str, float],
    only: Aspect | None,
) -> Matched:
    before = base.results.iloc[partners["base"]].reset_index(drop=True)
    after = other.results.iloc[partners["other"]].reset_index(drop=True)
    ok = is_ok(before) & is_ok(after)
    metrics = {
        metric: about
        for metric, about in base.metrics.items()
        if only != "cost"
        and metric in other.metrics
        and (_is_watched(about) or metric in tolerances)
    }
    return Matched(
        name,
        before[ok],
        after[ok],
        metrics,
        only != "accuracy",
        base.jobs == other.jobs,
        (base.rows, other.rows),
    )


def _is_watched(metric: MetricInfo) -> bool:
    """A metric with a right value, such as a coverage, is unranked but can still go wrong."""
    return metric["ranked"] or not isinstance(metric["best"], str)


def _lost(base: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    cells = base.loc[is_ok(base), CELL].merge(other[[*CELL, "status"]], how="left")
    cells["now"] = cells["status"].astype("string").fillna("absent").astype(str)
    lost = cells[cells["now"] != "ok"].groupby([*ENTRANT, "now"], sort=False, observed=True)
    return lost.size().reset_index(name="cells")


def _differences(
    base: Mapping[str, object], other: Mapping[str, object]
) -> list[tuple[str, str, str]]:
    before, after = (
        dict(leaf for key, value in settings.items() for leaf in _leaves(key, value))
        for settings in (base, other)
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
