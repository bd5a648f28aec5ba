"""The search for neighbours, against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bench_scratch.gp import neighbours
from bench_scratch.gp.neighbours import ABSENT, NeighbourIndex


@pytest.mark.parametrize("m", [3, 60], ids=["tree", "scan"])
def test_neighbours_are_the_nearest(monkeypatch, m):
    monkeypatch.setattr(neighbours, "SLACK", 0)
    monkeypatch.setattr(neighbours, "SCANNED_AT_ONCE", 99)
    rng = np.random.default_rng(m)
    X, w = rng.normal(size=(400, m)), np.append(0.0, rng.uniform(0.2, 2, m - 1))
    index, distances = NeighbourIndex(X, w, tie_break=0), cdist(X, X, w=w)
    assert (index._tree is None) == (m == 60)
    np.testing.assert_array_equal(index.nearest(X, 9), distances.argsort(axis=1)[:, :9])
    for i, found in enumerate(index.earlier(np.arange(400), 9)):
        assert list(found) == [*distances[i, :i].argsort(), *[ABSENT] * 9][:9]
