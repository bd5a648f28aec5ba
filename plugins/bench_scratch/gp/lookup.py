"""A table whose inputs keep recurring, each always with the same target.

With copies counted once, a process cannot tell such a target from noise, and smooths it away. It
remains the best guess at new inputs. At a recurring input, the answer is known.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

MOST_SINGLE_ROWS = 0.2
"""As a share of all rows, it is the chance that the next input is new (Good, 1953). A bootstrap
sample of noisy rows, which is no lookup table, has 0.37."""


@dataclass(frozen=True)
class Lookup:
    sites: Sites
    surprise: float
    """After r repeats that all agreed, the next differs with the chance 1 / (r + 2) (Laplace)."""

    @classmethod
    def of(cls, X: Floats, y: Floats) -> Lookup | None:
        """None unless the rows are such a table. One entered k times over is as with one copy."""
        sites = Sites.of(X, y)
        counts = sites.counts.astype(int)
        recurring = (counts == 1).sum() <= MOST_SINGLE_ROWS * len(y) and np.gcd.reduce(counts) == 1
        if sites.scatter.any() or not recurring:
            return None
        return cls(sites, 1 / (len(y) - len(sites) + 2))

    def apply(self, X: Floats, mean: Floats, deviation: Floats) -> None:
        """Overwrite the predictions at known inputs. The deviations may be empty."""
        site = self.sites.find(X)
        known = site >= 0
        mean[known] = self.sites.y[site[known]]
        if len(deviation):
            # A target that does differ has its own noise, and the recorded one's.
            deviation[known] *= np.sqrt(2 * self.surprise)
