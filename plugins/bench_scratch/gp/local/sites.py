"""Rows with equal inputs, merged into one site.

Under the model, the mean of a site's n targets has noise σ²/n and says all that they say about the
function. Their scatter about it speaks only of σ². So merging loses nothing, and a neighbourhood
reaches as far in a table of replicates as in any other.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bench_scratch.inputs import Floats

Indices: TypeAlias = NDArray[np.intp]

COPYING_ODDS = 4.0
"""Equal targets at a site are copies if their odds are this many times those between any two rows.
Replicates of a coarse target, such as a rating, agree somewhat more often than any two rows do."""


@dataclass(frozen=True)
class Sites:
    X: Floats
    y: Floats
    """The mean of each site's targets."""
    counts: Floats
    scatter: Floats
    """Σ (y - mean)² at each site."""

    @classmethod
    def of(cls, X: Floats, y: Floats) -> Sites:
        """The sites, in the order of their last rows."""
        site = _labels(X)
        if site.max() + 1 == len(y):
            return cls(X, y, np.ones(len(y)), np.zeros(len(y)))
        rows = np.bincount(site)
        last = np.zeros_like(rows)
        np.maximum.at(last, site, np.arange(len(y)))
        means = y[last] + np.bincount(site, y - y[last][site]) / rows
        scatter = np.bincount(site, (y - means[site]) ** 2)
        copies, order = _copies(site, y), last.argsort()
        return cls(X[last[order]], means[order], (rows / copies)[order], (scatter / copies)[order])

    @property
    def rows(self) -> int:
        """How many rows they stand for, with copies counted once."""
        return round(float(self.counts.sum()))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, some: slice | Indices) -> Sites:
        return Sites(self.X[some], self.y[some], self.counts[some], self.scatter[some])


def _labels(X: Floats) -> Indices:
    """Numbers from 0, equal for equal rows. Most tables need only one column to be sorted."""
    labels = _ranks(X[:, 0])
    for column in X.T[1:]:
        if labels.max() + 1 == len(X):
            break
        labels = _ranks(labels * len(X) + _ranks(column))
    return labels


def _ranks(values: Floats | Indices) -> Indices:
    return np.unique(values, return_inverse=True)[1]


def _copies(site: Indices, y: Floats) -> Indices:
    """How many times over each site's rows have been entered.

    Copies agree exactly, which would pass for proof that there is no noise. Targets a, a, b, b are
    taken as two copies of a, b, and a, a, b as they stand, so a site's mean never changes.
    """
    rows, value = np.bincount(site), _ranks(y)
    pairs, repeats = np.unique(site * len(y) + value, return_counts=True)
    owner = pairs // len(y)
    # Each row is compared with the others at its site, and has one vote in all.
    others = np.maximum(rows[owner] - 1, 1)
    agreeing = (repeats * (repeats - 1) / others).sum()
    differing = (repeats * (rows[owner] - repeats) / others).sum()
    chance = ((np.bincount(value) / len(y)) ** 2).sum()
    if agreeing * (1 - chance) < COPYING_ODDS * differing * chance:
        return np.ones_like(rows)
    copies: Indices = np.gcd.reduceat(repeats, owner.searchsorted(np.arange(len(rows))))
    return copies
