"""Finding columns that nearly equal one another, or one another's negative, in M log M time.

A target can follow the small difference between two such columns, while neither alone says anything
of it. Each column gets a signature: the side of some random planes that it lies on. Columns at a
small angle θ differ in a share θ/π of those bits, so sorting by them makes the two neighbours.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from bench_scratch import linalg
from bench_scratch.ard.design import Design
from bench_scratch.inputs import Floats
from bench_scratch.sites import Indices

PLANES, ORDERS, BITS = 48, 8, 24
"""The columns are sorted ORDERS times, each time by BITS of the PLANES."""
FEWEST_ROWS_PER_PLANE = 4
LEAST_AGREEMENT = 0.8
"""The share of equal bits at a correlation of 0.8. Below that, a column shows a tenth or more of
what the difference explains, and is found alone."""


@dataclass(frozen=True)
class Pairs:
    first: Indices
    second: Indices
    correlations: Floats


def similar_pairs(design: Design) -> Pairs:
    """Most columns that have a close neighbour appear here with it."""
    planes, place_values = _signature_scheme(len(design.problem.y))
    sides = np.sign(design.combined_rows(planes)).T
    # A column's negative has the opposite key, so the absolute value puts the two together.
    orders = np.abs(linalg.matmul(sides, place_values)).T.argsort(axis=1)
    first, second = orders[:, :-1].ravel(), orders[:, 1:].ravel()
    small = np.ascontiguousarray(sides, dtype=np.int8)
    agreement = np.einsum("ij,ij->i", small.take(first, axis=0), small.take(second, axis=0))
    close = np.abs(agreement) >= (2 * LEAST_AGREEMENT - 1) * PLANES
    ends = np.sort([first[close], second[close]], axis=0)
    first, second = np.divmod(np.unique(ends[0] * design.features + ends[1]), design.features)
    correlations = design.correlations(first, second)
    return Pairs(first, second, correlations)


@lru_cache(maxsize=4)
def _signature_scheme(rows: int) -> tuple[csr_array, Floats]:
    """The planes' normals, and for each order the power of two that each bit stands for."""
    rng = np.random.default_rng(0)
    values = np.append(2.0 ** np.arange(BITS), np.zeros(PLANES - BITS))
    place_values = np.column_stack([rng.permutation(values) for _ in range(ORDERS)])
    # Each row of X enters one plane, or a few if rows are few, so the cost is one pass over X.
    entries = np.arange(max(rows, FEWEST_ROWS_PER_PLANE * PLANES))
    places = (rng.permutation(entries) % PLANES, entries % rows)
    return csr_array((rng.standard_normal(len(entries)), places), (PLANES, rows)), place_values
