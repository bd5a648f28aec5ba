"""Finding columns that nearly equal one another, or one another's negative, in M log M time.

A target can follow the small difference between two such columns, while neither alone says anything
of it. Each column gets a signature: the side of some random planes that it lies on. Columns at a
small angle θ differ in a share θ/π of those bits, so sorting by them makes the two neighbours.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bench_scratch.ard.design import Design
from bench_scratch.inputs import Floats, Indices

PLANES, ORDERS, BITS = 48, 8, 24
"""The columns are sorted ORDERS times, each time by BITS of the PLANES."""
ROWS_PER_PLANE = 4, 10
"""The fewest and the most."""
LEAST_AGREEMENT = 0.8
"""The share of equal bits at a correlation of 0.8. Below that, a column shows a tenth or more of
what the difference explains, and is found alone."""
_BITS_SET = np.array([byte.bit_count() for byte in range(256)], dtype=np.uint8)


@dataclass(frozen=True)
class Pairs:
    first: Indices
    second: Indices
    correlations: Floats


def similar_pairs(design: Design) -> Pairs:
    """Most columns that have a close neighbour appear here with it."""
    planes, place_values = _signature_scheme(len(design.problem.y))
    sides = design.sides(planes)
    # A column's negative has the opposite key, so the absolute value puts the two together.
    orders = np.abs(place_values @ (sides - np.float32(0.5))).argsort(axis=1)
    first, second = orders[:, :-1].ravel(), orders[:, 1:].ravel()
    signatures = np.packbits(sides, axis=0)
    bytes_ = signatures.take(first, axis=1) ^ signatures.take(second, axis=1)
    differing = _BITS_SET.take(bytes_).sum(axis=0, dtype=np.uint8)
    close = np.maximum(differing, PLANES - differing) >= LEAST_AGREEMENT * PLANES
    close &= design.varies[first]
    ends = np.sort([first[close], second[close]], axis=0)
    first, second = np.divmod(np.unique(ends[0] * design.features + ends[1]), design.features)
    correlations = design.correlations(first, second)
    return Pairs(first, second, correlations)


@lru_cache(maxsize=4)
def _signature_scheme(rows: int) -> tuple[csr_array, NDArray[np.float32]]:
    """The planes' normals, and for each order the power of two that each bit stands for."""
    rng = np.random.default_rng(0)
    values = np.append(2.0 ** np.arange(BITS), np.zeros(PLANES - BITS))
    place_values = np.array([rng.permutation(values) for _ in range(ORDERS)], dtype=np.float32)
    # A row of X enters at most one plane, unless rows are few, so the cost is under one pass.
    entries = np.arange(np.clip(rows, *PLANES * np.array(ROWS_PER_PLANE)))
    of_X = entries * max(rows, len(entries)) // len(entries) % rows
    places = rng.permutation(entries) % PLANES, of_X
    return csr_array((rng.standard_normal(len(entries)), places), (PLANES, rows)), place_values
