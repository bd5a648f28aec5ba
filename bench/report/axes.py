"""The cells along each numeric grid or sweep axis, with everything else held still."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from bench.report import text
from bench.report.overview import MOST_DRAWN, Overview, Problem, without_threads

MOST_VALUES = 40
_SLICES_OF_A_BLOCK = 3


@dataclass(frozen=True)
class Slice:
    """`cells` has the columns `x`, the place on the axis, and `line`, whose cells are joined."""

    axis: str
    title: str
    cells: pd.DataFrame
    thinned: bool


def dataset_slices(overview: Overview, problems: Sequence[Problem]) -> Iterator[Slice]:
    results = overview.results
    axes = overview.run.info.get("axes", {}).get("dataset", [])
    for block in dict.fromkeys(p.cells["dataset_block"].iloc[0] for p in problems if axes):
        cells = results[results["dataset_block"] == block]
        cells = cells[cells["threads"] == cells["threads"].min()]
        cells = cells[cells["regressor"].isin(cells["regressor"].unique()[:MOST_DRAWN])]
        sweeps = {sweep: sweep.split() for sweep in cells["sweep"].unique()}
        for axis in axes:
            on_axis = [s for s, names in sweeps.items() if axis.removeprefix("dataset_") in names]
            along = cells[cells["sweep"].isin(on_axis)] if on_axis else cells
            slices = _slices(along.assign(line=along["regressor"]), axis, axes, text.name(block))
            yield from islice(slices, _SLICES_OF_A_BLOCK)


def regressor_slices(overview: Overview, problems: Sequence[Problem]) -> Iterator[Slice]:
    axes = overview.run.info.get("axes", {}).get("regressor", [])
    for problem in problems if axes else ():
        for block, cells in islice(
            problem.cells.groupby("regressor_block", sort=False), MOST_DRAWN
        ):
            title = f"{text.name(str(block))} on {problem.title}"
            for axis in axes:
                slices = _slices(cells.assign(line=""), axis, axes, title)
                yield from islice(slices, _SLICES_OF_A_BLOCK)


def thread_slices(overview: Overview, problems: Sequence[Problem]) -> Iterator[Slice]:
    results = overview.results
    for problem in problems if results["threads"].nunique() > 1 else ():
        cells = results[results["dataset"] == problem.dataset]
        place = without_threads(problem.point)
        points = [p for p in cells["point"].unique() if without_threads(p) == place]
        cells = cells[cells["point"].isin(points)]
        cells = cells[cells["regressor"].isin(problem.regressors[:MOST_DRAWN])]
        yield from _slices(cells.assign(line=cells["regressor"]), "threads", [], problem.title)


def _slices(cells: pd.DataFrame, axis: str, axes: Sequence[str], title: str) -> Iterator[Slice]:
    """One for each combination of the other axes."""
    cells = cells.assign(x=pd.to_numeric(cells[axis], errors="coerce"))
    cells = cells[cells["x"].abs() < float("inf")]
    if cells["x"].nunique() < 2 or cells["x"].dtype == bool:
        return
    # A column that only follows this axis, as a table's test rows follow n, is not another axis.
    others = [name for name in axes if cells.groupby("x")[name].nunique(dropna=False).max() > 1]
    parts = cells.groupby(others, sort=False, dropna=False) if others else [((), cells)]
    for values, part in parts:
        places = part["x"].drop_duplicates().sort_values()
        if len(places) > 1:
            held = "".join(
                f", {name}={_spelled(v)}" for name, v in zip(others, values, strict=True)
            )
            step = -(-len(places) // MOST_VALUES)
            yield Slice(axis, title + held, part[part["x"].isin(places.iloc[::step])], step > 1)


def _spelled(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else text.name(str(value))
