"""Series of problems or regressors along a numeric axis, with everything else held still."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice

import pandas as pd

from bench.analysis.crossovers import crossovers
from bench.analysis.sweeps import SWEEP, is_swept, lies_on
from bench.report import text
from bench.report.view.problem import MOST_DRAWN, Problem, without_threads
from bench.report.view.records import Crossover, Law, records
from bench.results.folder import RunFolder

Lookup = Callable[[str, str], Problem]
"""Gives the problem of a dataset and a point."""

MOST_STEPS = 40
_TRENDS_OF_A_BLOCK = 3


@dataclass(frozen=True)
class Step:
    x: float
    problem: Problem
    regressor: str | None = None
    """On an axis of regressors, the one that stands here."""


@dataclass(frozen=True, eq=False)
class Trend:
    axis: str
    title: str
    block_label: str
    """That of its datasets."""
    steps: Sequence[Step]
    """By rising x."""
    thinned: bool


def dataset_trends(run: RunFolder, block_label: str, problem_at: Lookup) -> Iterator[Trend]:
    axes = run.info.axes.dataset
    if not axes:
        return
    cells = run.results[run.results["dataset_block"] == block_label]
    cells = cells[cells["threads"] == cells["threads"].min()].drop_duplicates(["dataset", "point"])
    for axis in axes:
        swept = cells[lies_on(cells, axis.removeprefix("dataset_"))]
        along = swept if len(swept) else cells
        trends = _trends(along, axis, axes, text.name(block_label), problem_at)
        yield from islice(trends, _TRENDS_OF_A_BLOCK)


def regressor_trends(problem: Problem) -> Iterator[Trend]:
    axes = problem.run.info.axes.regressor
    blocks = problem.cells.drop_duplicates("regressor").groupby("regressor_block", sort=False)
    for block, cells in islice(blocks, MOST_DRAWN if axes else 0):
        title = f"{text.name(str(block))} on {problem.title}"
        for axis in axes:
            trends = _trends(cells, axis, axes, title, lambda *_: problem, of_regressors=True)
            yield from islice(trends, _TRENDS_OF_A_BLOCK)


def thread_trends(problem: Problem, problem_at: Lookup) -> Iterator[Trend]:
    results = problem.run.results
    cells = results[results["dataset"] == problem.dataset].drop_duplicates("point")
    cells = cells[cells["point"].map(without_threads) == without_threads(problem.point)]
    yield from _trends(cells, "threads", [], problem.title, problem_at)


def _trends(
    cells: pd.DataFrame,
    axis: str,
    axes: Sequence[str],
    title: str,
    problem_at: Lookup,
    of_regressors: bool = False,
) -> Iterator[Trend]:
    """One for each combination of the other axes."""
    x = pd.to_numeric(cells[axis], errors="coerce")
    if x.nunique() < 2 or pd.api.types.is_bool_dtype(x):
        return
    cells = cells.assign(x=x.astype(float))
    cells = cells[cells["x"].abs() < math.inf].sort_values("x")
    # A column that only follows this axis, as a table's test rows follow n, is not another axis.
    others = [name for name in axes if cells.groupby("x")[name].nunique(dropna=False).max() > 1]
    parts = cells.groupby(others, sort=False, dropna=False) if others else [((), cells)]
    for values, part in parts:
        part = part.drop_duplicates("x")
        if len(part) < 2:
            continue
        held = "".join(f", {name}={_spelled(v)}" for name, v in zip(others, values, strict=True))
        stride = math.ceil(len(part) / MOST_STEPS)
        rows = part[["x", "dataset", "point", "regressor"]].to_numpy()[::stride]
        steps = [
            Step(x, problem_at(dataset, point), regressor if of_regressors else None)
            for x, dataset, point, regressor in rows
        ]
        yield Trend(axis, title + held, steps[0].problem.block_label, steps, stride > 1)


def _spelled(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else text.name(str(value))


class _Costs:
    """A dataset's cells and their crossovers, which its sweeps in N and in M share."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        self.crossovers = cache(partial(crossovers, cells))


@dataclass(frozen=True, eq=False)
class Sweep:
    """One dataset's scaling laws in N or M, at one thread count on one kind of machine."""

    dataset: str
    axis: str
    hardware: str
    title: str
    laws: Sequence[Law]
    costs: _Costs
    regressors: Sequence[str]
    total: int
    """How many regressors it has, shown or not."""
    problem_at: Lookup

    @property
    def letter(self) -> str:
        return self.axis.upper()

    @cached_property
    def cells(self) -> pd.DataFrame:
        return self.costs.cells[lies_on(self.costs.cells, self.axis)]

    @cached_property
    def points(self) -> dict[float, str]:
        """By rising size, which for M counts the decoys."""
        cells = self.cells
        size = cells["n"] if self.axis == "n" else cells["m"] + cells["decoys"]
        sizes = size.astype(float).groupby(cells["point"]).mean().dropna().sort_values()
        return dict(zip(sizes, sizes.index, strict=True))

    def at(self, size: float) -> Problem | None:
        return self.problem_at(self.dataset, self.points[size]) if size in self.points else None

    @cached_property
    def crossovers(self) -> list[Crossover]:
        """By rising size."""
        return records(self._own(self.costs.crossovers()).sort_values("size"), Crossover)

    def means(self, cost: str) -> dict[str, dict[float, float]]:
        """By regressor and size, as the tables have them. From a limit on, there are none."""
        limits = {law.regressor: law.limit_size for law in self.laws if law.limit}
        found: dict[str, dict[float, float]] = {label: {} for label in self.regressors}
        for size, point in self.points.items():
            for row in (
                self.problem_at(self.dataset, point).by_hardware(cost).get(self.hardware, [])
            ):
                if (
                    row.regressor in found
                    and row.count
                    and size < limits.get(row.regressor, math.inf)
                ):
                    found[row.regressor][size] = row.mean
        return found

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["axis"] == self.axis) & (table["hardware"] == self.hardware)]


def sweeps(run: RunFolder, most: int, problem_at: Lookup) -> tuple[list[Sweep], int]:
    """The first sweeps, and how many there are."""
    results = run.results
    if not is_swept(results):
        return [], 0
    scaling = run.scaling
    keys = scaling[SWEEP].drop_duplicates()
    order = {label: place for place, label in enumerate(results["dataset"].unique())}
    first = keys.sort_values("threads", kind="stable").head(most).to_numpy().tolist()
    found = []
    shared: dict[tuple[str, int], _Costs] = {}
    for key in sorted(first, key=lambda key: (order[key[0]], key[1] != "n")):
        dataset, axis, threads, hardware = key
        laws = scaling[(scaling[SWEEP] == key).all(axis=1)]
        labels = list(laws["regressor"].unique())
        shown = labels[:MOST_DRAWN]
        cells = results[(results["dataset"] == dataset) & (results["threads"] == threads)]
        costs = shared.setdefault((dataset, threads), _Costs(cells[cells["regressor"].isin(shown)]))
        apart = {"threads": f"threads={threads}", "hardware": hardware}
        title = ", ".join([text.name(dataset), *(apart[c] for c in apart if keys[c].nunique() > 1)])
        own = records(laws[laws["regressor"].isin(shown)], Law)
        found.append(
            Sweep(dataset, axis, hardware, title, own, costs, shown, len(labels), problem_at)
        )
    return found, len(keys)
