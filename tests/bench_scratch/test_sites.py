"""Rows with equal inputs, as copies and as replicates."""

import numpy as np

from bench_scratch.sites import Sites, first_copies


def test_sites_hold_each_inputs_mean_count_and_scatter():
    targets = {(0, 1): [1, 2, 6], (1, 0): [7, 7], (2, 2): [3, 5, 3, 5], (3, 0): [8, 8, 11]}
    targets |= {(i, 9): [20 + i] for i in range(30)}
    rows = np.array([[*x, y] for x, values in targets.items() for y in values], dtype=float)
    rows = rows[first_copies(rows[:, :2], rows[:, 2])]
    sites = Sites.of(rows[:, :2], rows[:, 2])
    np.testing.assert_array_equal(sites.X, list(targets))
    np.testing.assert_allclose(sites.y[:5], [3, 7, 4, 9, 20])
    # 7, 7 is two copies of one row, and 3, 5, 3, 5 is two copies of two.
    np.testing.assert_array_equal(sites.weights[:5], [3, 1, 2, 3, 1])
    np.testing.assert_allclose(sites.scatter[:5], [14, 0, 2, 6, 0])


def test_coarse_targets_that_agree_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    X, y = rng.integers(20, size=(2000, 2)).astype(float), rng.binomial(1, 0.1, 2000).astype(float)
    assert first_copies(X, y).sum() == 2000
    assert first_copies(np.tile(rng.random((2000, 2)), (2, 1)), np.tile(y, 2)).sum() == 2000
