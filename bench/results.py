"""A run, as its folder holds it."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bench.contracts import InputError
from bench.folder.frames import read_frame
from bench.folder.layout import RELEVANCE_COLUMNS, RESULT_COLUMNS
from bench.jobs import Record

if TYPE_CHECKING:
    from bench.pipeline import Pipeline


class Run:
    """Each table is read when it is first used. `docs/run-folder.md` lists their columns."""

    def __init__(
        self, folder: Path, info: Record, objects: Mapping[str, bytes] | None = None
    ) -> None:
        self.folder = folder.absolute()
        self.info = info
        """The content of run.json."""
        self.objects = objects or {}
        """The estimator objects that took part, which no folder holds."""

    def __repr__(self) -> str:
        return f"<Run of {self.info['name']} in {self.folder}>"

    @cached_property
    def results(self) -> pd.DataFrame:
        if not (self.info["finished"] or (self.folder / "results.csv").exists()):
            raise InputError(f"{self.folder}: this run has no results yet; its command resumes it")
        metrics = dict.fromkeys(self.info["metrics"], "float64")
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
    def details(self) -> dict[int, Record]:
        """What there is to draw, by cell."""
        path = self.folder / "details" / "cells.jsonl"
        try:
            return {
                entry["cell"]: entry for entry in map(json.loads, path.read_bytes().splitlines())
            }
        except (ValueError, KeyError, FileNotFoundError) as error:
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

    @property
    def deciding_metric(self) -> str | None:
        """The first ranked metric of plain predictions, which every regressor has."""
        for name, metric in self.info["metrics"].items():
            if metric["ranked"] and set(metric["needs"]) == {"y", "mean"}:
                return str(name)
        return None

    def fit_best(self, regressor: str | None = None, dataset: str | None = None) -> "Pipeline":
        """The winner, or the regressor with this label, fitted on all of the run's table."""
        from bench.pipeline import fit_pipeline

        return fit_pipeline(self, regressor, dataset)
