"""The parts of a run that get shown, each analysed once and only when something asks for it."""

from __future__ import annotations

import re
from collections import Counter, namedtuple
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets
from bench.analysis.columns import COSTS, Metrics, is_ok, numbers
from bench.analysis.intervals import summarize
from bench.analysis.ranking import paired_differences
from bench.analysis.relevance import feature_summary
from bench.jobs import Record
from bench.report.relevance_file import RelevanceFile
from bench.report.text import name
from bench.results import Run

Row: TypeAlias = Any
"""A row of one of the analysis's tables, with its columns as attributes."""

MOST_TABULATED = 50
"""Regressors in a table of the page."""
MOST_DRAWN = 20
"""Regressors in a figure, in the terminal, and in anything about features."""
_FEW_CELLS, _FEW_DATASETS = 5000, 8


def rows(frame: pd.DataFrame) -> list[Row]:
    """Several times faster than `itertuples` on the small tables that get shown."""
    make = _row_type(tuple(frame.columns))._make
    return list(map(make, frame.to_numpy(dtype=object).tolist()))


@cache
def _row_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names)


def problem_title(dataset: str, point: str) -> str:
    place = without_threads(point)
    return name(dataset) + (f" at {name(place)}" if place else "")


def without_threads(point: str) -> str:
    return re.sub(r"(^|, )threads=\d+$", "", point)


class Overview:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.results = run.results
        self.metrics: Metrics = run.info["metrics"]
        self.relevance = RelevanceFile(run)
        self._problems: dict[str, Problem] = {}

    @cached_property
    def regressors(self) -> list[str]:
        return list(self.results["regressor"].unique())

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(self.results["status"].tolist())

    def first_ranked(self, need: str | None = None) -> str | None:
        """The first ranked metric that has a value, among those with this need."""
        for metric, about in self.metrics.items():
            suits = about["ranked"] and (need is None or need in about["needs"])
            if suits and self._has_a_value(metric):
                return metric
        return None

    @cached_property
    def main_metric(self) -> str | None:
        """The one that orders the tables and names the winners."""
        deciding = self.run.deciding_metric
        return deciding if deciding and self._has_a_value(deciding) else self.first_ranked()

    def _has_a_value(self, metric: str) -> bool:
        return not np.isnan(numbers(self.results, metric)[is_ok(self.results)]).all()

    @cached_property
    def _families(self) -> int:
        return int(self.results["family"].nunique())

    def ranking(self, metric: str | None) -> list[Row]:
        """Across datasets, where there are several of them and rivals to rank."""
        if self._families < 2 or metric is None or not self.metrics[metric]["ranked"]:
            return []
        ranked = rows(self.run.ranking[self.run.ranking["metric"] == metric])
        return ranked if len(ranked) > 1 and max(row.datasets for row in ranked) > 1 else []

    @cached_property
    def headline(self) -> pd.DataFrame:
        """The cells that stand for each dataset: of a sweep, the largest by N and then by M."""
        results = self.results
        if not results["point"].any():
            return results
        datasets = Buckets.by(results["dataset"])
        points = Buckets.by(datasets.codes, results["point"])
        n, m = (np.nan_to_num(points.max(numbers(results, axis))) for axis in ("n", "m"))
        order = np.lexsort((-m, -n))
        largest = order[Buckets.by(datasets.codes[points.first][order]).first]
        return results[np.isin(points.codes, largest)]

    @cached_property
    def datasets(self) -> Buckets:
        """Of the `headline` cells."""
        return Buckets.by(self.headline["dataset"])

    @cached_property
    def shared_analysis(self) -> _Analysis | None:
        """For a small run, where the fixed cost of a call is most of what an analysis costs."""
        small = len(self.headline) <= _FEW_CELLS and self.datasets.size <= _FEW_DATASETS
        return (
            _Analysis(self, self.headline) if small and len(self.regressors) <= MOST_DRAWN else None
        )

    def problems(self, most: int) -> list[Problem]:
        """In the suite's order. Blocks take turns, so that one large grid hides no other block."""
        blocks = self.headline["dataset_block"].to_numpy()[self.datasets.first]
        seen: Counter[str] = Counter()
        turns = []
        for block in blocks:
            turns.append(seen[block])
            seen[block] += 1
        return [self._problem(code) for code in sorted(np.argsort(turns, kind="stable")[:most])]

    def _problem(self, code: int) -> Problem:
        label = self.headline["dataset"].iloc[self.datasets.first[code]]
        if label not in self._problems:
            self._problems[label] = Problem(self, self.headline[self.datasets.codes == code])
        return self._problems[label]


def unswept(problems: list[Problem]) -> list[Problem]:
    """Those worth a look at single fits. A sweep is there for its trend."""
    return [problem for problem in problems if not problem.swept] or problems[:1]


def _best_first(standings: list[Row], entered: Iterable[str], most: int) -> list[str]:
    return list(dict.fromkeys([*(row.regressor for row in standings), *entered]))[:most]


def _by_dataset(tables: Iterable[pd.DataFrame]) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for row in (row for table in tables for row in rows(table)):
        found.setdefault(row.dataset, []).append(row)
    return found


class _Analysis:
    """Of one dataset's cells, or of several with so few regressors that all are shown."""

    def __init__(self, overview: Overview, cells: pd.DataFrame) -> None:
        self._overview, self._cells = overview, cells
        self._entered = list(cells["regressor"].unique())
        self._standings: dict[str, dict[str, list[Row]]] = {}

    def standings(self, metric: str) -> dict[str, list[Row]]:
        """All for the main metric; for another, the leader and those that are shown."""
        if metric not in self._standings:
            table = paired_differences(self._cells, {metric: self._overview.metrics[metric]})
            if len(self._entered) > MOST_TABULATED and metric != self._overview.main_metric:
                shown = table["regressor"].isin(self._best(MOST_TABULATED))
                table = table[(table.index == 0) | shown]
            self._standings[metric] = _by_dataset([table])
        return self._standings[metric]

    @cached_property
    def means(self) -> dict[str, list[Row]]:
        quantities = [*self._overview.metrics, *COSTS]
        return _by_dataset([summarize(self._cells_of(MOST_TABULATED), quantities)])

    @cached_property
    def features(self) -> dict[str, list[Row]]:
        cells = self._cells_of(MOST_DRAWN)
        parts = self._overview.relevance.parts(cells)
        return _by_dataset(feature_summary(part, cells) for part in parts)

    def _best(self, most: int) -> list[str]:
        metric = self._overview.main_metric
        ranked = next(iter(self.standings(metric).values()), []) if metric else []
        return _best_first(ranked, self._entered, most)

    def _cells_of(self, most: int) -> pd.DataFrame:
        if len(self._entered) <= most:
            return self._cells
        return self._cells[self._cells["regressor"].isin(self._best(most))]


class Problem:
    """One dataset, at one point of its sweep."""

    def __init__(self, overview: Overview, cells: pd.DataFrame) -> None:
        self.overview, self.cells = overview, cells
        first = cells.iloc[0]
        self.dataset, self.point = str(first["dataset"]), str(first["point"])
        self.title = problem_title(self.dataset, self.point)
        self.swept, self.decoys = bool(first["sweep"]), int(first["decoys"])
        self.about: Record = overview.run.info["datasets"][self.dataset]
        self._analysis = overview.shared_analysis or _Analysis(overview, cells)

    @cached_property
    def entered(self) -> list[str]:
        return list(self.cells["regressor"].unique())

    @cached_property
    def is_about_relevance(self) -> bool:
        """False where time is the subject, and nothing scores or judges the features."""
        scored = any("truth" in about["needs"] for about in self.overview.metrics.values())
        return scored or bool(self.decoys) or not self.cells["timed"].any()

    def standings(self, metric: str | None) -> list[Row]:
        """The rows of `paired_differences`, the leader first."""
        return self._analysis.standings(metric).get(self.dataset, []) if metric else []

    @cached_property
    def regressors(self) -> list[str]:
        """The best by the main metric, in that order; without one, in the suite's."""
        return _best_first(self.standings(self.overview.main_metric), self.entered, MOST_TABULATED)

    @cached_property
    def means(self) -> dict[tuple[str, str], dict[str, Row]]:
        """The rows of `summarize` with a value: by quantity and hardware, then by regressor."""
        means: dict[tuple[str, str], dict[str, Row]] = {}
        for row in self._analysis.means[self.dataset]:
            if row.count:
                means.setdefault((row.quantity, row.hardware), {})[row.regressor] = row
        return means

    @cached_property
    def features(self) -> dict[str, list[Row]]:
        """The rows of `feature_summary` for each regressor that has any, the best first."""
        features: dict[str, list[Row]] = {regressor: [] for regressor in self.regressors}
        for row in self._analysis.features.get(self.dataset, []):
            features[row.regressor].append(row)
        return {regressor: found for regressor, found in features.items() if found}

    def details(self, key: str) -> dict[str, Record]:
        """What the first repeat recorded under `key`, by regressor, the best first."""
        recorded = self.overview.run.details
        found = {
            regressor: recorded.get(cell, {}).get(key)
            for regressor, cell in self._first_repeat.items()
        }
        return {r: kept for r in self.regressors[:MOST_DRAWN] if (kept := found.get(r))}

    @cached_property
    def _first_repeat(self) -> dict[str, int]:
        cells = self.cells[self.cells["repeat"] == 0]
        return dict(zip(cells["regressor"], cells["cell"], strict=True))
