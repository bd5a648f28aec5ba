"""Correcting a process's variance by its errors on training rows that were held out in turn.

The textbook variance is right if the data came from the model and θ is known. On real tables its
95% intervals cover about 91%, and where it is smallest it is most wrong.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bench_scratch.gp.intervals.noise_levels import NoiseLevels
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

MOST_HELD_OUT = 5000
"""Rows. From so many normal errors, a deviation is known to 1%."""
TYPICAL_SHARE = 0.25
"""Of each variance, which is replaced by the mean squared error, so that none is far below it."""
MOST_PARAMETERS_PER_ROW = 0.6
"""Holds Akaike's factor to 4, which would otherwise be infinite with a parameter for each row."""


@dataclass(frozen=True)
class HeldOut:
    """Predictions of some sites' targets, each made without that site."""

    sites: Sites
    mean: Floats
    variance: Floats
    """Of a site's mean target, with its noise."""


@dataclass(frozen=True)
class Calibration:
    """A variance v becomes `slope` v + `offset`, and then follows the level of the noise."""

    slope: float
    offset: float
    typical: float
    """The mean of that over the held-out rows."""
    levels: NoiseLevels

    @classmethod
    def of(
        cls, held_out: HeldOut, noise_variance: float, parameters: int, rows: int
    ) -> Calibration:
        """`parameters` hyperparameters were fitted to `rows` rows."""
        counts = held_out.sites.counts
        variance, squared_error = _by_row(held_out, noise_variance)

        def mean_of(values: Floats) -> float:
            return float(counts @ values / counts.sum())

        # θ has seen the held-out rows, so small errors are no reason to narrow an interval.
        slope = (1 - TYPICAL_SHARE) * max(mean_of(squared_error / variance), 1.0)
        offset = TYPICAL_SHARE * mean_of(squared_error)
        variance = slope * variance + offset
        ratios = squared_error / variance
        ratios = ratios / mean_of(ratios) if ratios.any() else np.ones_like(ratios)

        # One standard error of the mean ratio, which is large where a few rows make most of it.
        factor = 1 + math.sqrt(mean_of((ratios - 1) ** 2) / counts.sum())
        factor *= _final_prediction_error(parameters, rows)
        levels = NoiseLevels.of(held_out.sites.X, _if_predictive(held_out), ratios, counts)
        return cls(factor * slope, factor * offset, factor * mean_of(variance), levels)

    def apply(self, X: Floats, mean: Floats, variance: Floats) -> Floats:
        """What exceeds the typical variance is doubt about the function, whatever the noise."""
        variance = self.slope * variance + self.offset
        if self.levels.curves:
            variance += (self.levels.at(X, mean) - 1) * np.minimum(variance, self.typical)
        return variance


def _by_row(held_out: HeldOut, noise_variance: float) -> tuple[Floats, Floats]:
    """The variance and the mean squared error of a row at each site.

    A site of n rows has one error of its mean and n - 1 of noise alone. Each counts by its ratio to
    its own variance. Another row there would have the replicates to go by, and little but noise.
    """
    sites = held_out.sites
    ratios = (sites.y - held_out.mean) ** 2 / held_out.variance + sites.scatter / noise_variance
    variance = np.where(sites.counts > 1, noise_variance, held_out.variance)
    return variance, variance * ratios / sites.counts


def _if_predictive(held_out: HeldOut) -> Floats:
    """The held-out means, or zeros if they do not rise with the targets.

    Without a signal they only mirror the target that was left out, so they foretell its error, as
    no prediction of a new row could.
    """
    mean, y = held_out.mean, held_out.sites.y
    return mean if mean @ (y - y.mean()) > 0 else np.zeros_like(mean)


def _final_prediction_error(parameters: int, rows: int) -> float:
    """Akaike's (N + p) / (N - p), which allows for the uncertainty of θ.

    Fitting p parameters shrinks the squared errors on the same N rows by p/N of themselves, and
    the parameters' own errors add as much on new rows.
    """
    share = min(parameters / rows, MOST_PARAMETERS_PER_ROW)
    return (1 + share) / (1 - share)
