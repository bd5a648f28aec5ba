"""A run, as its folder holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import get_args

import pandas as pd
from pydantic import TypeAdapter

from bench.analysis.columns import is_ok
from bench.analysis.league import League, leagues
from bench.analysis.ranking import ranking_of
from bench.analysis.relevance import feature_summary
from bench.analysis.signal import signal
from bench.analysis.standings import recommended, standings
from bench.contracts import InputError
from bench.predict.fitting import fit_pipeline
from bench.predict.pipeline import Pipeline
from bench.predict.refitting import Judged, JudgedTable
from bench.protocol.details import Details
from bench.protocol.target_scale import ScaleKind
from bench.results.columns import CELL_COLUMNS, RELEVANCE_COLUMNS, RESULT_COLUMNS
from bench.results.frames import read_frame
from bench.results.info import INFO_FILE, RunInfo, read_info
from bench.suite.schema import Suite
from bench.support.messages import unknown


@dataclass(frozen=True, kw_only=True)
class DetailsLine(Details):
    cell: int


@dataclass(frozen=True, eq=False)
class Run:
    """Each table is read or computed when first used. `docs/run-folder.md` lists their columns."""

    folder: Path
    info: RunInfo
    objects: Mapping[str, bytes] = field(default_factory=dict)
    """The estimator objects that took part, which no folder holds."""

    @classmethod
    def open(cls, folder: Path) -> "Run":
        return cls(folder.absolute(), read_info(folder))

    def __repr__(self) -> str:
        return f"<Run of {self.info.name} in {self.folder}>"

    @property
    def has_results(self) -> bool:
        return bool(self.info.finished) or (self.folder / "results.csv").exists()

    @cached_property
    def results(self) -> pd.DataFrame:
        if not self.has_results:
            raise InputError(f"{self.folder}: this run has no results yet; its command resumes it")
        metrics = dict.fromkeys(self.info.metrics, "float64")
        return read_frame(self.folder / "results.csv", RESULT_COLUMNS | metrics)

    @cached_property
    def relevance(self) -> pd.DataFrame:
        return read_frame(self.folder / "relevance.csv", RELEVANCE_COLUMNS)

    @cached_property
    def scaling(self) -> pd.DataFrame:
        return read_frame(self.folder / "scaling.csv", {"exponent": "float64"})

    @cached_property
    def ranking(self) -> pd.DataFrame:
        return read_frame(self.folder / "ranking.csv", {"mean_rank": "float64"})

    @cached_property
    def leagues(self) -> Mapping[str, League]:
        return leagues(self.results, self.standings, self.info.metrics)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """What `ranking` holds, by today's tests even in a folder that an older release wrote."""
        return ranking_of(self.leagues, self.results, self.info.metrics, self.info.suite.baseline)

    @cached_property
    def standings(self) -> pd.DataFrame:
        return standings(self.results, self.info.metrics)

    @cached_property
    def recommended(self) -> pd.DataFrame:
        return recommended(self.standings, self.info.metrics)

    @cached_property
    def signal(self) -> pd.DataFrame:
        return signal(self.results)

    @cached_property
    def features(self) -> pd.DataFrame:
        # The largest table of a run is not kept, nor read where it repeats `results`.
        repeated = set(CELL_COLUMNS) - {"cell"}
        relevance = read_frame(self.folder / "relevance.csv", RELEVANCE_COLUMNS, without=repeated)
        return feature_summary(relevance, self.results)

    @cached_property
    def details(self) -> Mapping[int, Details]:
        """What there is to draw, by cell."""
        path, adapter = self.folder / "details" / "cells.jsonl", TypeAdapter(DetailsLine)
        try:
            lines = map(adapter.validate_json, path.read_bytes().splitlines())
            return {line.cell: line for line in lines}
        except (ValueError, FileNotFoundError) as error:
            raise InputError(f"{path}: this file is missing or damaged ({error})") from None

    def log(self, cell: int) -> str:
        """What a cell printed, and its traceback."""
        path = self.folder / "details" / "logs" / f"{cell}.txt"
        return path.read_text("utf-8") if path.exists() else ""

    @property
    def failed(self) -> bool:
        """Whether a cell ended as `error` or `crashed`, or none ended `ok`."""
        statuses = set(self.results["status"])
        return bool(statuses & {"error", "crashed"}) or "ok" not in statuses

    def fit_best(self, regressor: str | None = None, dataset: str | None = None) -> Pipeline:
        """The recommended regressor, or the one with this label, fitted on all of the table."""
        return fit_pipeline(self.judged(regressor, dataset))

    def judged(self, regressor: str | None = None, dataset: str | None = None) -> Judged:
        """All that it takes to fit that regressor again."""
        dataset = self._table(dataset)
        label = regressor or self._recommended_for(dataset)
        if label not in self.info.regressors:
            raise InputError(unknown("regressor", label, self.info.regressors))
        info, table, entrant = self.info, self.info.datasets[dataset], self.info.regressors[label]
        cells = self.results[self.results["dataset"] == dataset]
        used = cells["target_scale"][is_ok(cells)].tolist()
        scale = max(get_args(ScaleKind), key=used.count)  # plain, if the run recorded none
        families = set(cells["family"])
        return Judged(
            folder=self.folder.resolve(),
            suite=Suite(info.name, INFO_FILE, Path(info.base), info.suite, self.objects),
            started=datetime.fromisoformat(info.started),
            code=info.code,
            table=JudgedTable(
                table.block, table.params, table.split, table.content, families, scale
            ),
            label=label,
            block=entrant.block,
            params=entrant.params,
            resolved=entrant.environment.resolved if entrant.environment else {},
        )

    def _table(self, label: str | None) -> str:
        tables = [name for name, about in self.info.datasets.items() if about.kind == "table"]
        if label is not None and label not in tables:
            raise InputError(unknown("table", label, tables))
        if not tables:
            raise InputError(
                f"{self.folder}: this run has only generated data, and no table to fit"
            )
        if label is None and len(tables) > 1:
            listed = ", ".join(tables)
            raise InputError(f"this run has several tables; choose with --dataset: {listed}")
        return label or tables[0]

    def _recommended_for(self, dataset: str) -> str:
        chosen = self.recommended["regressor"][self.recommended["dataset"] == dataset]
        if chosen.empty:
            raise InputError(
                f"no regressor's accuracy was measured on {dataset}; name one with --regressor"
            )
        return str(chosen.iloc[0])
