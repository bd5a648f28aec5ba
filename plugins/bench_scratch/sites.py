"""Rows with equal inputs: copies, which count once, and replicates, which merge into one site.

Copies agree exactly, which would pass for proof that there is no noise. Replicates differ. The mean
of n of them has noise σ²/n and says all that they say about the function, and their scatter about
it speaks only of σ², so merging them loses nothing.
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
        site = site_labels(X)
        if site.max() + 1 == len(y):
            return cls.unmerged(X, y)
        counts = np.bincount(site)
        last = np.zeros_like(counts)
        np.maximum.at(last, site, np.arange(len(y)))
        means = y[last] + np.bincount(site, y - y[last][site]) / counts
        scatter = np.bincount(site, (y - means[site]) ** 2).astype(float)
        return cls(X[last], means, counts.astype(float), scatter)[last.argsort()]

    @classmethod
    def unmerged(cls, X: Floats, y: Floats) -> Sites:
        """A site for each row."""
        return cls(X, y, np.ones(len(y)), np.zeros(len(y)))

    @property
    def rows(self) -> int:
        """How many rows they stand for."""
        return round(float(self.counts.sum()))

    @property
    def replicates(self) -> int:
        """The rows beyond each site's first, which are the degrees of freedom of the scatter."""
        return self.rows - len(self)

    def find(self, X: Floats) -> Indices:
        """The number of the site at each row of X, or -1 if there is none."""
        labels = site_labels(np.vstack([self.X, X]))
        by_label = np.full(len(labels), -1)
        by_label[labels[: len(self)]] = np.arange(len(self))
        return by_label[labels[len(self) :]]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, some: slice | Indices) -> Sites:
        return Sites(self.X[some], self.y[some], self.counts[some], self.scatter[some])


def without_copies(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The rows in their order, less those that were entered again. Without any, X and y themselves.

    At one input, the targets a, b, a, b are taken as two copies of a, b, and a, a, b as they stand,
    so a site's mean never changes.
    """
    site = site_labels(X)
    if site.max() + 1 == len(y):
        return X, y
    value = np.unique(y, return_inverse=True)[1]
    pairs, pair, repeats = np.unique(site * len(y) + value, return_inverse=True, return_counts=True)
    owner = pairs // len(y)
    if _agree_by_chance(repeats, np.bincount(site)[owner], value):
        return X, y
    copies = np.gcd.reduceat(repeats, owner.searchsorted(np.arange(site.max() + 1)))
    earlier_equals = np.empty_like(pair)
    first_of_pair = np.repeat(repeats.cumsum() - repeats, repeats)
    earlier_equals[pair.argsort(kind="stable")] = np.arange(len(y)) - first_of_pair
    kept = earlier_equals < repeats[pair] // copies[site]
    return X[kept], y[kept]


def site_labels(X: Floats) -> Indices:
    """Numbers from 0, equal for equal rows. Most tables need only one column to be sorted."""
    if np.diff(np.sort(X[:, 0])).all():
        return np.arange(len(X))
    rows = np.add(X, 0.0, order="C")  # Adding 0 gives -0.0 the bytes of 0.0.
    return np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)[1]


def _agree_by_chance(repeats: Indices, rows_at_site: Indices, value: Indices) -> bool:
    """Each row is compared with the others at its site, and has one vote in all.

    `repeats` and `rows_at_site` have an entry for each distinct target at each site.
    """
    others = np.maximum(rows_at_site - 1, 1)
    agreeing = (repeats * (repeats - 1) / others).sum()
    differing = (repeats * (rows_at_site - repeats) / others).sum()
    chance = ((np.bincount(value) / len(value)) ** 2).sum()
    return bool(agreeing * (1 - chance) < COPYING_ODDS * differing * chance)
