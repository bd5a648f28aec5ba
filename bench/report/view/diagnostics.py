"""A problem's test rows, and how many of them each regressor's intervals hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bench.analysis.columns import is_ok
from bench.analysis.intervals import summarize
from bench.contracts import Array, MetricInfo
from bench.protocol.details import TestPredictions
from bench.report.view.problem import MOST_DRAWN, Problem

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""Of the central intervals. Folders of format 1 have their coverages at these."""
_SCORES = ndtri((1 + np.array(LEVELS)) / 2)
_COVERAGE: MetricInfo = {"best": "high", "ranked": False, "needs": ["y"], "bounds": (0, 1)}


@dataclass(frozen=True)
class Predicted:
    """Test rows. The ends of their 95% intervals are NaN where there are none."""

    y: Array
    mean: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Calibration:
    """The coverage at each of `LEVELS`, with its 95% interval."""

    mean: Array
    low: Array
    high: Array


def is_sampled(problem: Problem) -> bool:
    """Whether all there is are some rows of the first repeat, as earlier releases kept them."""
    return bool(_samples(problem))


def _samples(problem: Problem) -> dict[str, TestPredictions]:
    return {r: own.predictions for r, own in problem.details.items() if own.predictions}


def _cells(problem: Problem) -> pd.DataFrame:
    cells = problem.cells[is_ok(problem.cells)]
    return cells[cells["regressor"].isin(problem.regressors[:MOST_DRAWN])]


def predictors(problem: Problem) -> list[str]:
    """Those whose test rows were kept, the best first."""
    firsts = _cells(problem).drop_duplicates("regressor")[["regressor", "cell"]].to_numpy()
    kept = {r for r, cell in firsts if problem.run.test_rows.column(cell, "y") is not None}
    return list(_samples(problem)) or [label for label in problem.regressors if label in kept]


def predicted(problem: Problem, regressor: str) -> Predicted:
    if sample := _samples(problem).get(regressor):
        y, mean = np.array(sample.y), np.array(sample.mean)
        if sample.band:
            return Predicted(y, mean, np.array(sample.band.low), np.array(sample.band.high))
        half = ndtri(0.975) * np.array(sample.std or np.nan)
        return Predicted(y, mean, mean - half, mean + half)
    cells, read = _cells(problem), problem.run.test_rows.column
    parts = []
    for cell in cells["cell"][cells["regressor"] == regressor]:
        if (observed := read(cell, "y")) is not None:
            others = (read(cell, name) for name in ("mean", "low", "high"))
            parts.append([observed, *(np.nan * observed if c is None else c for c in others)])
    return Predicted(*map(np.concatenate, zip(*parts, strict=True)))


def calibrations(problem: Problem) -> dict[str, Calibration]:
    """By regressor. Cells are summed up as a metric's are, so the 95% level is `coverage95`."""
    cells = _cells(problem)
    if samples := _samples(problem):
        cells = cells[cells["repeat"] == 0]
        shares = [_of_sample(samples.get(label)) for label in cells["regressor"]]
    else:
        shares = [_coverages(problem.run.test_rows.column(cell, "z")) for cell in cells["cell"]]
    names = [f"coverage at {level}" for level in LEVELS]
    table = pd.DataFrame(shares, cells.index, names)
    if table.isna().all(axis=None):
        return {}
    summary = summarize(cells.join(table), names, dict.fromkeys(names, _COVERAGE))
    found = {
        label: Calibration(*own[["mean", "low", "high"]].to_numpy(dtype=float).T)
        for label, own in summary[summary["count"] > 0].groupby("regressor")
    }
    return {label: found[label] for label in problem.regressors if label in found}


def _coverages(z: Array | None) -> Sequence[float]:
    if z is None:
        return [np.nan] * len(LEVELS)
    return list(np.searchsorted(np.sort(np.abs(z)), _SCORES, side="right") / len(z))


@np.errstate(all="ignore")  # a standard deviation may be 0
def _of_sample(sample: TestPredictions | None) -> Sequence[float]:
    if sample is None or sample.std is None:
        return _coverages(None)
    return sample.coverages or _coverages(np.subtract(sample.y, sample.mean) / np.array(sample.std))
