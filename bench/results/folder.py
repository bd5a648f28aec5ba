"""A run, as its folder holds it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd
from pydantic import TypeAdapter

from bench.analysis.columns import CELL
from bench.analysis.league import League, leagues
from bench.analysis.ranking import ranking_of
from bench.analysis.relevance import feature_summary
from bench.analysis.rows import TestRows
from bench.analysis.signal import signal
from bench.analysis.standings import recommended, standings
from bench.contracts import InputError
from bench.protocol.details import Details
from bench.results import predictions
from bench.results.columns import CELL_COLUMNS, RELEVANCE_COLUMNS, RESULT_COLUMNS
from bench.results.frames import read_frame
from bench.results.info import RunInfo, read_info


@dataclass(frozen=True, kw_only=True)
class DetailsLine(Details):
    cell: int


@dataclass(frozen=True, eq=False)
class RunFolder:
    """Each table is read or computed when first used. `docs/run-folder.md` lists their columns."""

    folder: Path
    info: RunInfo

    @classmethod
    def open(cls, folder: Path) -> Self:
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
        results = read_frame(path := self.folder / "results.csv", RESULT_COLUMNS | metrics)
        strange = {
            "an unknown dataset": ~results["dataset"].isin(self.info.datasets),
            "an unknown regressor": ~results["regressor"].isin(self.info.regressors),
            "a cell that stands twice": results.duplicated("cell") | results.duplicated(CELL),
        }
        for what, rows in strange.items():
            if rows.any():
                raise InputError(
                    f"{path}: row {rows.argmax() + 2} has {what}. This file is not to be edited: "
                    "add other results with `merge`"
                )
        return results

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every test row of every cell. It has no rows in a folder of format 1."""
        return predictions.read(self.folder)

    @cached_property
    def test_rows(self) -> TestRows:
        """The same, read cell by cell, as the functions of `bench.analysis` take them."""
        splits = {label: about.split for label, about in self.info.datasets.items()}
        return predictions.Reader(self.folder, splits)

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
        metrics, baseline = self.info.metrics, self.info.suite.baseline
        return ranking_of(self.leagues, self.results, metrics, baseline, self.test_rows)

    @cached_property
    def standings(self) -> pd.DataFrame:
        return standings(self.results, self.info.metrics, self.test_rows)

    @cached_property
    def recommended(self) -> pd.DataFrame:
        return recommended(self.standings, self.info.metrics)

    @cached_property
    def signal(self) -> pd.DataFrame:
        return signal(self.results, self.test_rows)

    @cached_property
    def features(self) -> pd.DataFrame:
        if self.info.format == 1 and (path := self.folder / "features.csv").exists():
            # Its verdicts came from added decoys, by a rule that only its own release has.
            texts = dict.fromkeys(["feature", "group", "verdict"], "text")
            return read_frame(path, texts).assign(p=math.nan, group_p=math.nan)
        designs = {
            (label, factor): p
            for label, about in self.info.datasets.items()
            for factor, p in (about.design.p if about.design else {}).items()
        }
        # The largest table of a run is not kept, nor read where it repeats `results`.
        repeated = set(CELL_COLUMNS) - {"cell"}
        relevance = read_frame(self.folder / "relevance.csv", RELEVANCE_COLUMNS, without=repeated)
        return feature_summary(relevance, self.results, designs, self.signal)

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
