"""How each quantity is compared: its bounds, whether as a ratio, and what counts as close."""

from __future__ import annotations

import math
from dataclasses import dataclass

import pandas as pd

from bench.analysis.columns import MEMORY, MEMORY_NOISE, TIMES, Metrics
from bench.contracts import Best, Bounds, MetricInfo

CLOSE = 0.02
"""Within this share of the best, a regressor is as good."""
R2 = "r2"


@dataclass(frozen=True)
class Scale:
    best: Best = "low"
    ranked: bool = True
    least: float = -math.inf
    greatest: float = math.inf
    margin: float | None = None
    """The difference that is still close; None for `CLOSE` times the best's score."""

    @property
    def is_ratio(self) -> bool:
        """Errors and times: only their ratios mean the same on an easy draw and a hard one."""
        return (self.best, self.least, self.greatest, self.margin) == ("low", 0, math.inf, None)


def scale_of(name: str, values: pd.Series[float], metrics: Metrics) -> Scale:
    """The scale of a cost, of a metric, or of any other column, which has no bounds."""
    if name in TIMES:
        return Scale(least=0)
    if name == MEMORY:
        return Scale(least=0, margin=MEMORY_NOISE)
    if name not in metrics:
        return Scale(ranked=False)
    metric = metrics[name]
    declared = metric.get("bounds")
    low, high = declared or _apparent_bounds(metric, values)
    least, greatest = -math.inf if low is None else low, math.inf if high is None else high
    margin = metric.get("margin")
    if margin is None and declared and math.isfinite(greatest - least):
        margin = CLOSE * (greatest - least)
    return Scale(metric["best"], metric["ranked"], least, greatest, margin)


def _apparent_bounds(metric: MetricInfo, values: pd.Series[float]) -> Bounds:
    """For a metric that declares none: 0 and 1, on the side where its values stay within them."""
    if metric["best"] == "low":
        # A score of deviations may be a log density, whose sign depends on the target's units.
        is_error = values.min() >= 0 and not {"std", "distribution"} & {*metric.get("needs", ())}
        return (0 if is_error else None, None)
    is_share = values.min() >= 0 and values.max() <= 1
    return (0 if is_share else None, 1 if values.max() <= 1 else None)
