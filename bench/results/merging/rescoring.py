"""Metrics that a run lacks, from its predictions.parquet, wherever that gives them exactly.

A metric is a plugin, so a worker computes it. Only installed ones are: a merge runs no file that a
run's folder names.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bench.contracts import Array, Metric
from bench.protocol.recipes import Plugin
from bench.scoring.metrics import evaluate
from bench.worker.session import Session, Task

COLUMNS = ("y", "mean", "std", "low", "high")
"""Those of predictions.parquet that a metric may be given."""


@dataclass(frozen=True)
class _KeptInterval:
    """All that the file holds of a distribution. A metric that asks for more fails."""

    low: Array
    high: Array

    def interval(self, level: float) -> tuple[Array, Array]:
        return {0.95: (self.low.copy(), self.high.copy())}[level]


@dataclass(frozen=True)
class Rescored:
    """By one metric."""

    is_known: Array
    scores: Array
    """For each cell. A known one is NaN where the metric does not apply."""
    losses: Array
    """For each row, if the metric gives them."""


@dataclass(frozen=True)
class ScoreRows(Task[dict[str, Rescored]]):
    metrics: Sequence[Plugin]
    rows: Mapping[str, Array]
    edges: Array
    """Where each cell's rows start, and where the last one's end."""

    def perform(self, session: Session) -> dict[str, Rescored]:
        metrics = {plugin.name: session.load(plugin) for plugin in self.metrics}
        session.begin("being scored", "seconds")
        return {name: self._scored(metric) for name, metric in metrics.items()}

    def _scored(self, metric: Metric) -> Rescored:
        cells, rows = len(self.edges) - 1, self.edges[-1]
        found = Rescored(np.zeros(cells, bool), np.full(cells, np.nan), np.full(rows, np.nan))
        for cell, (start, end) in enumerate(pairwise(self.edges)):
            y, mean, std, low, high = (self.rows[name][start:end] for name in COLUMNS)
            needs: dict[str, object] = {"y": y, "mean": mean}
            if not math.isnan(low[0]):
                needs |= {"std": std, "distribution": _KeptInterval(low, high)}
            with suppress(Exception):  # it stays unknown, and the merged run says so
                values = evaluate(metric, needs.get)
                if (score := metric.reduced(values)) is not None:
                    if isinstance(values, np.ndarray) and values.ndim:
                        found.losses[start:end] = values.reshape(len(y))
                    found.scores[cell] = score
                found.is_known[cell] = True
        return found
