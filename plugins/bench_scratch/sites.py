"""Rows with equal inputs: copies, which count once, and replicates, which merge into one site.

Copies agree exactly, which would pass for proof that there is no noise. Replicates differ. Their
weighted mean says all that they say about the function, and their scatter about it speaks only of
the noise, so merging them loses nothing.
"""

from __future__ import annotations

import numpy as np

from bench_scratch.inputs import Floats, Indices, Mask, Scaling
from bench_scratch.state import Part, part

COPYING_ODDS = 4.0
"""Equal targets at a site are copies if their odds are this many times those between any two rows.
Replicates of a coarse target, such as a rating, agree somewhat more often than any two rows do."""
MOST_SINGLE_ROWS = 0.2
"""As a share of all rows, it is the chance that the next input is new (Good, 1953). A bootstrap
sample of noisy rows has 0.37."""


@part("sites")
class Sites(Part):
    """Distinct inputs. With noise σ² for a row of weight 1, a site has σ²/weight + extra noise."""

    X: Floats
    y: Floats
    """The weighted mean of each site's targets."""
    weights: Floats
    """The sum of its rows' weights."""
    replicates: Floats
    """Its rows beyond the first, which are the degrees of freedom of the scatter."""
    scatter: Floats
    """Σ weight × (y - mean)²."""
    extra_noise: Floats

    @classmethod
    def of(cls, X: Floats, y: Floats, weights: Floats | None = None) -> Sites:
        """The sites, in the order of their last rows."""
        site, rows = site_labels(X), cls.unmerged(X, y, weights)
        if site.max() + 1 == len(y):
            return rows
        totals = np.bincount(site, rows.weights).astype(float)
        last = np.zeros(len(totals), dtype=np.intp)
        np.maximum.at(last, site, np.arange(len(y)))
        means = y[last] + np.bincount(site, rows.weights * (y - y[last][site])) / totals
        scatter = np.bincount(site, rows.weights * (y - means[site]) ** 2).astype(float)
        replicates, extra = np.bincount(site).astype(float) - 1, np.zeros(len(totals))
        return cls(X[last], means, totals, replicates, scatter, extra)[last.argsort()]

    @classmethod
    def unmerged(cls, X: Floats, y: Floats, weights: Floats | None = None) -> Sites:
        """A site for each row."""
        zeros = np.zeros(len(y))
        return cls(X, y, np.ones(len(y)) if weights is None else weights, zeros, zeros, zeros)

    @property
    def rows(self) -> int:
        """How many rows they stand for."""
        return len(self) + round(float(self.replicates.sum()))

    def find(self, X: Floats) -> Indices:
        """The number of the site at each row of X, or -1 if there is none."""
        labels = site_labels(np.vstack([self.X, X]))
        by_label = np.full(len(labels), -1)
        by_label[labels[: len(self)]] = np.arange(len(self))
        return by_label[labels[len(self) :]]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, some: slice | Indices) -> Sites:
        return Sites(
            *(v[some] if isinstance(some, slice) else v.take(some, 0) for v in vars(self).values())
        )


def shuffled(X: Floats, y: Floats, rng: np.random.RandomState) -> tuple[Floats, Floats]:
    """The rows that count, in an order that owes nothing to their given order or their units."""
    key = Scaling.of(y).apply(y)
    for j in range(X.shape[1]):
        missing = np.isnan(column := X[:, j].copy())
        column[missing] = 0.0 if missing.all() else np.nanmin(column)
        key += np.cos(j + 1) * (Scaling.of(column).apply(column) - np.pi * missing)
    distinct = first_copies(X, y)
    kept = np.flatnonzero(distinct | (not distinct.all() and recur_exactly(X, y)))
    order = rng.permutation(kept[key[kept].argsort()])
    return X.take(order, axis=0), y[order]


def first_copies(X: Floats, y: Floats, weights: Floats | None = None) -> Mask:
    """Which rows remain, once those that were entered again are left out.

    At one input, the targets a, b, a, b are taken as two copies of a, b, and a, a, b as they stand,
    so a site's mean never changes. Rows of unequal weight are not copies of each other.
    """
    site = site_labels(X if weights is None else np.column_stack([X, weights]))
    if site.max() + 1 == len(y):
        return np.ones(len(y), dtype=bool)
    value = np.unique(y, return_inverse=True)[1]
    pairs, pair, repeats = np.unique(site * len(y) + value, return_inverse=True, return_counts=True)
    owner = pairs // len(y)
    if _agree_by_chance(repeats, np.bincount(site)[owner], value):
        return np.ones(len(y), dtype=bool)
    copies = np.gcd.reduceat(repeats, owner.searchsorted(np.arange(site.max() + 1)))
    earlier_equals = np.empty_like(pair)
    first_of_pair = np.repeat(repeats.cumsum() - repeats, repeats)
    earlier_equals[pair.argsort(kind="stable")] = np.arange(len(y)) - first_of_pair
    kept: Mask = earlier_equals < repeats[pair] // copies[site]
    return kept


def recur_exactly(X: Floats, y: Floats) -> bool:
    """Whether most inputs keep recurring, each always with one target, as in a price list.

    New rows will repeat them too, so these repeats do show that there is no noise. A whole table
    that was entered several times over does not.
    """
    sites = Sites.of(X, y)
    counts = sites.replicates.astype(int) + 1
    recurring = (counts == 1).sum() <= MOST_SINGLE_ROWS * len(y) and np.gcd.reduce(counts) == 1
    return bool(recurring and not sites.scatter.any())


def site_labels(X: Floats) -> Indices:
    """Numbers from 0, equal for equal rows. Most tables need only one column to be sorted."""
    if (np.diff(np.sort(X[:, 0])) > 0).all():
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
