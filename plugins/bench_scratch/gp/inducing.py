"""First positions for the inducing points: k-means, with distance measured in lengthscales."""

from __future__ import annotations

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp.kernels import exponents, lifted
from bench_scratch.inputs import Floats

ROWS_PER_POINT = 20
"""More rows than this barely move a cluster's centre."""
LLOYD_ROUNDS = 8


def cluster_centres(X: Floats, w: Floats, count: int, rng: np.random.RandomState) -> Floats:
    """At most `count` distinct points among rows that are in random order."""
    X, inverse_lengthscales = X[: ROWS_PER_POINT * count], np.sqrt(w)
    points = X * inverse_lengthscales
    Z, rows = X[_spread_out_rows(points, count, rng)], lifted(points)
    for _ in range(LLOYD_ROUNDS):
        centres, sums, members = (
            lifted(Z * inverse_lengthscales),
            np.zeros_like(Z),
            np.zeros(len(Z)),
        )
        for block in linalg.row_blocks(len(X), len(Z)):
            nearest = exponents(rows[block], centres).argmax(axis=1)
            np.add.at(sums, nearest, X[block])
            np.add.at(members, nearest, 1)
        np.divide(sums, members[:, None], out=Z, where=members[:, None] > 0)
    return Z


def _spread_out_rows(points: Floats, count: int, rng: np.random.RandomState) -> list[int]:
    """k-means++: each row is drawn in proportion to its squared distance from those before it."""
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, linalg.squared_row_norms(points - points[chosen[-1]]))
        cumulative = distances.cumsum()
        if cumulative[-1] == 0:
            break
        chosen.append(int(cumulative.searchsorted(rng.random_sample() * cumulative[-1], "right")))
    return chosen
