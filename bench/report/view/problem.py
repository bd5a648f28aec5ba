"""One dataset, at one point of its sweep."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from bench.analysis.columns import TIMES, is_ok, is_published, numbers
from bench.analysis.relevance import bands
from bench.analysis.standings import is_of_means
from bench.protocol.details import Details
from bench.report import text
from bench.report.view.records import Band, FeatureSummary, Signal, Standing, records
from bench.results.columns import floor_column
from bench.results.folder import RunFolder
from bench.results.info import DatasetInfo
from bench.suite.schema import DatasetBlock

MOST_TABULATED = 50
"""Regressors in a table of scores."""
MOST_DRAWN = 20
"""Regressors in a figure, and in anything about features."""
_DECIMALS = 12


def without_threads(point: str) -> str:
    return re.sub(r"(^|, )threads=\d+$", "", point)


def problem_title(dataset: str, point: str) -> str:
    place = without_threads(point)
    return text.name(dataset) + (f" at {text.name(place)}" if place else "")


@dataclass(frozen=True, eq=False)
class Problem:
    run: RunFolder
    dataset: str
    point: str
    cells: pd.DataFrame
    """Its rows of the results."""
    standing_rows: pd.DataFrame
    ordered_by: str | None
    """The metric by which its regressors are listed."""

    @property
    def title(self) -> str:
        return problem_title(self.dataset, self.point)

    @property
    def about(self) -> DatasetInfo:
        return self.run.info.datasets[self.dataset]

    @property
    def block(self) -> DatasetBlock:
        return self.run.info.suite.datasets[self.about.block]

    @cached_property
    def block_label(self) -> str:
        return str(self.cells["dataset_block"].iloc[0])

    @cached_property
    def is_swept(self) -> bool:
        return bool(self.cells["sweep"].iloc[0])

    @cached_property
    def decoys(self) -> int:
        return int(self.cells["decoys"].max())

    @property
    def is_judged(self) -> bool:
        """Whether its features get verdicts."""
        return self.block.judges_features

    @cached_property
    def repeats(self) -> int:
        return self.cells["repeat"][~is_published(self.cells)].nunique()

    @cached_property
    def weights_caution(self) -> list[str]:
        """A sentence, if the first repeat's weights are not those of the target itself."""
        first = self.cells["target_scale"][self.cells["repeat"] == 0]
        curves = [text.CURVES[kind] for kind in first.unique() if kind in text.CURVES]
        return [f"The weights are those of the target's {curve}." for curve in curves]

    @cached_property
    def entered(self) -> list[str]:
        return list(self.cells["regressor"].unique())

    @cached_property
    def regressors(self) -> list[str]:
        """Those that are shown, the best first."""
        ranked = [row.regressor for row in self.standings(self.ordered_by)]
        return list(dict.fromkeys([*ranked, *self.entered]))[:MOST_TABULATED]

    @property
    def best(self) -> str:
        """The most accurate that was run. Its columns are the ones to read."""
        return next((label for label in self.regressors if label not in self.published), "")

    @cached_property
    def published(self) -> set[str]:
        return set(self.cells["regressor"][is_published(self.cells)])

    def standings(self, metric: str | None) -> list[Standing]:
        """The best first. Of a cost, those on the hardware that most regressors share."""
        return max(self.by_hardware(metric).values(), key=len, default=[])

    def by_hardware(self, metric: str | None) -> dict[str, list[Standing]]:
        return self._standings.get(metric or "", {})

    def standing(self, metric: str | None, regressor: str) -> Standing | None:
        """None without a value."""
        own = (row for row in self.standings(metric) if row.regressor == regressor and row.count)
        return next(own, None)

    def floor(self, metric: str) -> float | None:
        """The true distribution's mean score, if the suite asked for it and it is known."""
        if floor_column(metric) not in self.cells:
            return None
        scores = numbers(self.cells, floor_column(metric)).groupby(self.cells["repeat"]).mean()
        return self.factor(metric) * float(scores.mean()) if scores.notna().any() else None

    def quickest_first(self) -> list[Standing]:
        """The fit times, whoever failed more often, of those that do more than guess the mean."""
        rows = [row for row in self.standings(TIMES[0]) if row.mean > 0 and not row.guesses]
        return sorted(rows, key=lambda row: row.mean)

    @cached_property
    def _standings(self) -> dict[str, dict[str, list[Standing]]]:
        found: dict[str, dict[str, list[Standing]]] = {}
        for row in map(self._as_shown, records(self.standing_rows, Standing)):
            found.setdefault(row.metric, {}).setdefault(row.hardware, []).append(row)
        return found

    def _as_shown(self, row: Standing) -> Standing:
        about, values = self.run.info.metrics.get(row.metric), (row.mean, row.low, row.high)
        if about and about["best"] != "low":
            # A score such as R² is a difference, whose 0 comes out as 1e-17.
            mean, low, high = (round(value, _DECIMALS) for value in values)
        else:
            mean, low, high = (value * self.factor(row.metric) for value in values)
        return replace(row, mean=mean, low=low, high=high)

    def factor(self, metric: str) -> float:
        """What this metric is multiplied by, wherever it is shown."""
        about = self.run.info.metrics.get(metric)
        is_error = about and about["best"] == "low" and about["ranked"] and is_of_means(about)
        return (self.block.scale or 1.0) if is_error else 1.0

    @cached_property
    def _finished(self) -> pd.DataFrame:
        return self.cells[is_ok(self.cells)]

    @cached_property
    def fits(self) -> Counter[str]:
        """Each regressor's cells that ended ok."""
        return Counter(self._finished["regressor"].tolist())

    @cached_property
    def statuses(self) -> dict[str, str]:
        """How each regressor's first cell ended. Later ones may be skipped for its sake."""
        cells = self.cells.drop_duplicates("regressor")
        return dict(zip(cells["regressor"], cells["status"], strict=True))

    @cached_property
    def unconverged(self) -> Counter[str]:
        converged = self._finished["converged"].to_numpy(dtype=bool, na_value=True)
        return Counter(self._finished["regressor"][~converged].tolist())

    def flagged(self, column: str) -> set[str]:
        """The regressors for which this column of the results is true in some repeat."""
        return set(self._finished["regressor"][self._finished[column]].tolist())

    @cached_property
    def signals(self) -> dict[str, Signal]:
        return {row.regressor: row for row in records(self._own(self.run.signal), Signal)}

    @cached_property
    def features(self) -> dict[str, list[FeatureSummary]]:
        """For each regressor that has any, the best first."""
        table = self._own(self.run.features)
        own = {r: table[table["regressor"] == r] for r in self.regressors[:MOST_DRAWN]}
        return {r: records(rows, FeatureSummary) for r, rows in own.items() if len(rows)}

    @cached_property
    def bands(self) -> dict[str, Band]:
        """By group, for the best regressor."""
        table = self._own(self.run.features)
        return {
            row.group: row for row in records(bands(table[table["regressor"] == self.best]), Band)
        }

    @cached_property
    def details(self) -> dict[str, Details]:
        """What the first repeat recorded, by regressor, the best first."""
        first = self.cells[self.cells["repeat"] == 0]
        cells = dict(zip(first["regressor"], first["cell"], strict=True))
        found = {r: self.run.details.get(cells.get(r, -1)) for r in self.regressors[:MOST_DRAWN]}
        return {regressor: details for regressor, details in found.items() if details}

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["dataset"] == self.dataset) & (table["point"] == self.point)]
