"""Which cells a merged run has. Every clash is found here, before anything is written."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bench.analysis.columns import CELL, PROBLEM, ROUNDING, TIMES, Metrics, is_ok, numbered
from bench.contracts import InputError
from bench.results import predictions
from bench.results.columns import RESULT_COLUMNS, floor_column, se_column
from bench.results.info import Axes, RunInfo
from bench.results.merging import clashes, pairing
from bench.results.merging.describing import merged_info
from bench.results.merging.published import read_published
from bench.results.merging.sources import Source, is_object, open_runs, some
from bench.support.messages import counted

_THREADS = re.compile(r", \d+ threads$")


@dataclass(frozen=True)
class Joined:
    runs: Sequence[Source]
    info: RunInfo
    """Unfinished, and with only the notes that joining gave."""
    cells: pd.DataFrame
    """The rows of results.csv, by their source's place among the runs and their number there."""
    unscored: pd.DataFrame
    """For each of those and each metric, whether its source did not measure it."""


def join(paths: Sequence[Path]) -> Joined:
    paths = [path.expanduser() for path in paths]
    for path in paths:
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path}: there is no such run or file")
    if not (runs := open_runs([path for path in paths if path.is_dir()])):
        raise InputError("name at least one run's folder: published scores are only set beside one")
    metrics = {name: metric for run in runs for name, metric in run.info.metrics.items()}
    parts = list(pairing.paired(runs))
    for check in (clashes.of_preparation, clashes.of_regressors, clashes.of_metrics):
        clashes.refuse(check(runs))
    notes = pairing.twice_named(runs)

    axes, renamed = _axes(runs, metrics)
    parts = [part.rename(columns=names) for part, names in zip(parts, renamed, strict=True)]
    measured = pd.concat([part[~part["published"]] for part in parts])
    files = [read_published(p, measured, metrics, axes.dataset) for p in paths if p.is_file()]
    parts += [file.cells for file in files]
    cells, unscored = _stacked(parts), _stacked([_unscored(part, metrics) for part in parts])
    cells = _with_threads_apart(_with_one_description(pairing.with_digests(cells)))

    clashes.refuse(_published_twice(cells, metrics))
    clashes.refuse(_unknown_objects(cells, runs))
    is_kept = _once(cells, unscored, runs)
    notes += _on_repeated(cells, is_kept)
    cells = cells[is_kept].assign(cell=range(is_kept.sum()))
    info = merged_info(paths, runs, files, cells, metrics, axes, notes)
    return Joined(runs, info, cells, unscored[is_kept])


def _stacked(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, keys=range(len(parts)), names=[None, None])


def _axes(runs: Sequence[Source], metrics: Metrics) -> tuple[Axes, list[dict[str, str]]]:
    """With each run's new names for those of its columns that another run uses otherwise."""
    taken = {*metrics, *map(floor_column, metrics), *map(se_column, metrics)}
    sides: dict[str, list[str]] = {}
    renamed: list[dict[str, str]] = [{} for _ in runs]
    for side in ("dataset", "regressor"):
        columns = []
        for run, names in zip(runs, renamed, strict=True):
            for name in getattr(run.info.axes, side):
                names[name] = f"{side}_{name}" if name in taken else name
                columns.append(names[name])
        sides[side] = list(dict.fromkeys(columns))
        taken |= set(columns) - set(RESULT_COLUMNS)
    return Axes(**sides), renamed


def _unscored(cells: pd.DataFrame, metrics: Metrics) -> pd.DataFrame:
    texts, found = cells["unscored"], {}
    for name in metrics:
        listed = texts.isin([text for text in texts.unique() if name in text.split()])
        lacks = listed | (cells["published"] & cells[name].isna()) if name in cells else True
        found[name] = is_ok(cells) & lacks
    return pd.DataFrame(found, cells.index, dtype=bool)


def _with_one_description(cells: pd.DataFrame) -> pd.DataFrame:
    """A generator's family is its `use`, which two suites may spell differently."""
    problem = numbered(cells, PROBLEM).to_numpy()
    best_first = np.argsort(~is_ok(cells).to_numpy(), kind="stable")
    first = best_first[np.unique(problem[best_first], return_index=True)[1]][problem]
    return cells.assign(**{c: cells[c].to_numpy()[first] for c in ("family", "dataset_block")})


def _with_threads_apart(cells: pd.DataFrame) -> pd.DataFrame:
    """Cells with other threads are paired for their scores, but their costs must not be."""
    if cells[~cells["published"]].groupby(PROBLEM)["threads"].nunique().max() < 2:
        return cells
    machines = cells["hardware"].str.replace(_THREADS, "", regex=True)
    has_several = (cells["threads"] > 1) & (machines != "") & ~cells["published"]
    spelled = machines + ", " + cells["threads"].astype(str) + " threads"
    return cells.assign(hardware=machines.mask(has_several, spelled))


def _published_twice(cells: pd.DataFrame, metrics: Metrics) -> Iterator[str]:
    names = cells[["regressor", "published", "merged_from"]].drop_duplicates()
    names["file"] = names["merged_from"].map(lambda n: Path(n).name).where(names["published"], "")
    names = names.drop_duplicates(["regressor", "file"])
    for label, own in names[names.duplicated("regressor", keep=False)].groupby("regressor"):
        yield f"the regressor {label} is in {some(own['merged_from'])}; rename it in one file"
    numbers = [name for name in (*metrics, *map(se_column, metrics), *TIMES) if name in cells]
    differ = cells[cells["published"]].groupby(["dataset", "regressor"])[numbers].nunique() > 1
    for dataset, label in differ.index[differ.any(axis=1)]:
        yield (
            f"{label} has two published scores on {dataset}, in two versions of its file; merge "
            "the runs themselves with the right one"
        )


def _repeated(cells: pd.DataFrame) -> pd.DataFrame:
    """Measured cells that several sources have: `regressor source`, and whether they `agree`."""
    twice = cells[is_ok(cells) & ~cells["published"]]
    twice = twice[twice.duplicated(CELL, keep=False)]
    first = twice.groupby(CELL)["squared_error"].transform("first")
    agree = np.isclose(twice["squared_error"], first, rtol=ROUNDING, atol=0, equal_nan=True)
    return twice[["regressor"]].assign(source=twice.index.get_level_values(0), agree=agree)


def _unknown_objects(cells: pd.DataFrame, runs: Sequence[Source]) -> Iterator[str]:
    """run.json has no parameters of an estimator object, so only its errors can show it again."""
    holders = defaultdict(set)
    for place, run in enumerate(runs):
        for label, about in run.info.regressors.items():
            if is_object(run.info.suite.regressors[about.block]):
                holders[label].add(place)
    for label, places in holders.items():
        if len(places) > 1:
            twice = _repeated(cells[cells["regressor"] == label])
            if set(twice["source"]) != places or not twice["agree"].all():
                yield (
                    f"the regressor {label} was an object in {some(runs[k].name for k in places)}, "
                    "whose parameters no run records, and its errors do not show it to be the "
                    "same. Name it by its import path with `params`, or give each its own label, "
                    "as in regressors={'mine': model}"
                )


def _once(cells: pd.DataFrame, unscored: pd.DataFrame, runs: Sequence[Source]) -> "pd.Series[bool]":
    """Of a cell that several sources have, the first of the fullest. Its scores have no say."""
    whole = [place for place, run in enumerate(runs) if (run.folder / predictions.FILE).exists()]
    is_bare = ~cells.index.get_level_values(0).isin(whole)
    order = np.lexsort((is_bare, unscored.sum(axis=1), ~is_ok(cells)))
    is_kept = np.empty(len(cells), bool)
    is_kept[order] = ~cells[CELL].iloc[order].duplicated()
    return pd.Series(is_kept, cells.index, bool)


def _on_repeated(cells: pd.DataFrame, is_kept: "pd.Series[bool]") -> Iterator[str]:
    dropped = cells[~is_kept & ~cells["published"]]
    if dropped.empty:
        return
    yield f"Left out {counted(len(dropped), 'cell')} that another source has too."
    twice = _repeated(cells)
    if len(differing := twice["regressor"][~twice["agree"]]):
        yield (
            f"In two runs, the errors of {some(differing)} differ on the same rows, as with "
            "another seed or a changed file. Each cell is from the first run with the most metrics."
        )
    ended_well = is_ok(cells).groupby(numbered(cells, CELL)).transform("any")
    if len(mended := cells["regressor"][ended_well & ~is_ok(cells)]):
        yield (
            f"{counted(len(mended), 'cell')} of {some(mended)} failed in one run and ended ok in "
            "another, whose result is kept."
        )
