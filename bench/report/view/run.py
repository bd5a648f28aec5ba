"""The metrics, datasets and regressors of a run that get shown."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bench.analysis.columns import PROBLEM
from bench.analysis.relative import relative_errors
from bench.analysis.standings import deciding_metric
from bench.report.palette import Palette
from bench.report.view import trends
from bench.report.view.problem import MOST_DRAWN, Problem
from bench.report.view.records import MeanRank, Recommendation, Relative, records
from bench.report.view.trends import Sweep, Trend
from bench.results.folder import RunFolder

MOST_DATASETS, MOST_DRAWN_DATASETS, MOST_SWEEPS = 50, 10, 8
FEW_DATASETS = 4
"""With more datasets than this, a grid's variants are drawn only along their axis."""
_PAIRS_CLOSE_UP = 80
"""Datasets times regressors whose single fits are drawn."""
_PANELS_OF_A_KIND = 10
"""Of predictions, say, which the datasets share out."""


class View:
    def __init__(self, run: RunFolder) -> None:
        self.run, self.info, self.metrics = run, run.info, run.info.metrics
        self._problems: dict[tuple[str, str], Problem] = {}
        self._relative: dict[str, dict[str, Relative]] = {}

    @property
    def folder(self) -> str:
        """Relative to the working folder, if it lies within."""
        path, here = self.run.folder, Path.cwd()
        spelled = str(path.relative_to(here) if path.is_relative_to(here) else path)
        return f"./{spelled}" if spelled.startswith("-") else spelled

    @cached_property
    def regressors(self) -> list[str]:
        return list(self.run.results["regressor"].unique()) if self.run.has_results else []

    @cached_property
    def palette(self) -> Palette:
        return Palette(self.regressors)

    @cached_property
    def families(self) -> dict[str, str]:
        """By regressor, for those that the suite puts in one."""
        blocks = self.info.suite.regressors
        named = {label: blocks[about.block].family for label, about in self.info.regressors.items()}
        return {label: family for label, family in named.items() if family}

    @cached_property
    def scored_metrics(self) -> list[str]:
        """Those that have a value."""
        standings = self.run.standings
        scored = set(standings["metric"][standings["count"] > 0].unique())
        return [metric for metric in self.metrics if metric in scored]

    def first_ranked(self, need: str | None = None) -> str | None:
        """The first ranked metric that has a value, among those with this need."""
        for metric in self.scored_metrics:
            about = self.metrics[metric]
            if about["ranked"] and (need is None or need in about["needs"]):
                return metric
        return None

    @cached_property
    def main_metric(self) -> str | None:
        """The one that orders the tables and names the winners."""
        deciding = deciding_metric(self.metrics)
        return deciding if deciding in self.scored_metrics else self.first_ranked()

    @property
    def recovery_metric(self) -> str | None:
        """The one that says who finds the features that matter."""
        return self.first_ranked("truth")

    @property
    def leading_metric(self) -> str | None:
        """That of the overview and the answer: the first that is listed and ranks anybody."""
        return self.first_ranked()

    @cached_property
    def recommended(self) -> dict[str, Recommendation]:
        return {row.dataset: row for row in records(self.run.recommended, Recommendation)}

    def ranking(self, metric: str | None) -> list[MeanRank]:
        """Across datasets, where there are several of them and rivals to rank."""
        league = self.run.leagues.get(metric or "") if self.dataset_count > 1 else None
        if league is None or league.datasets < 2 or len(league.regressors) < 2:
            return []
        return records(self.run.ranks[self.run.ranks["metric"] == metric], MeanRank)

    def relative(self, metric: str) -> dict[str, Relative]:
        """By regressor, where the metric is an error and has a ranking."""
        if not (self.ranking(metric) and self.run.leagues[metric].is_error):
            return {}
        if metric not in self._relative:
            table = relative_errors(self.run.results, self.run.leagues[metric])
            self._relative[metric] = {row.regressor: row for row in records(table, Relative)}
        return self._relative[metric]

    def problem_at(self, dataset: str, point: str) -> Problem:
        key = dataset, point
        if key not in self._problems:
            cells = self.run.results.take(self._cells[key])
            standings = self.run.standings.take(self._standings.get(key, []))
            self._problems[key] = Problem(self.run, *key, cells, standings, self.main_metric)
        return self._problems[key]

    @cached_property
    def _cells(self) -> dict[Any, Any]:
        return dict(self.run.results.groupby(PROBLEM, sort=False).indices)

    @cached_property
    def _standings(self) -> dict[Any, Any]:
        return dict(self.run.standings.groupby(PROBLEM, sort=False).indices)

    @cached_property
    def _points(self) -> dict[str, str]:
        """The point that stands for each dataset: of a sweep, the largest by N and then by M."""
        cells: pd.DataFrame = self.run.results[[*PROBLEM, "n", "m"]].drop_duplicates()
        largest = cells.sort_values(["n", "m"], ascending=False).drop_duplicates("dataset")
        points = dict(zip(largest["dataset"], largest["point"], strict=True))
        points |= {dataset: advice.point for dataset, advice in self.recommended.items()}
        return {dataset: points[dataset] for dataset in cells["dataset"].unique()}

    @property
    def dataset_count(self) -> int:
        return len(self._points)

    @cached_property
    def problems(self) -> list[Problem]:
        return self.first_problems(MOST_DATASETS)

    def first_problems(self, count: int) -> list[Problem]:
        """One for each of the first datasets."""
        return [self.problem_at(*key) for key in list(self._points.items())[:count]]

    @cached_property
    def compared(self) -> list[Problem]:
        """Those of the overview. A sweep is there for its trend, unless there is nothing else."""
        scored = [problem for problem in self.problems if problem.fits]
        return [problem for problem in scored if not problem.is_swept] or scored

    @property
    def is_all_swept(self) -> bool:
        return all(problem.is_swept for problem in self.compared)

    @cached_property
    def close_ups(self) -> list[Problem]:
        """Those whose single fits are drawn."""
        problems = [p for p in self.compared if not p.is_swept] or self.compared[:1]
        if len(problems) > FEW_DATASETS:
            on_an_axis = {step.problem for trend in self.trends for step in trend.steps}
            problems = [p for p in problems if p not in on_an_axis] or problems[-1:]
        rivals = min(len(self.regressors), MOST_DRAWN) or 1
        return problems[: min(_PAIRS_CLOSE_UP // rivals, MOST_DRAWN_DATASETS)]

    @property
    def panels(self) -> int:
        """The most that one figure of a dataset has, in whole rows of two."""
        return 2 * max(_PANELS_OF_A_KIND // (len(self.close_ups) or 1) // 2, 1)

    @cached_property
    def trends(self) -> list[Trend]:
        """Along the datasets' axes."""
        blocks = list(dict.fromkeys(problem.block_label for problem in self.problems))
        return [
            trend
            for block in blocks[:MOST_DRAWN_DATASETS]
            for trend in trends.dataset_trends(self.run, block, self.problem_at)
        ]

    @property
    def sweeps(self) -> list[Sweep]:
        return self._sweeps[0]

    @property
    def sweep_count(self) -> int:
        return self._sweeps[1]

    @cached_property
    def _sweeps(self) -> tuple[list[Sweep], int]:
        return trends.sweeps(self.run, MOST_SWEEPS, self.problem_at)
