"""A fitted local process, in standardised units."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench_scratch.gp.kernels import Kernel
from bench_scratch.gp.local.conditionals import Conditionals, point_blocks
from bench_scratch.gp.local.evidence import LocalEvidence
from bench_scratch.gp.local.neighbours import NeighbourIndex, query_blocks
from bench_scratch.gp.local.threads import borrowed_threads
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites


@dataclass(frozen=True)
class LocalPosterior:
    """At each new point, the exact process on the sites that are nearest to it."""

    kernel: Kernel
    theta: Floats
    """(w₁, ..., w_M, g)."""
    signal_variance: float
    sites: Sites
    index: NeighbourIndex
    n_neighbours: int
    n_predict_neighbours: int

    def predict(self, X: Floats, with_deviation: bool) -> tuple[Floats, Floats]:
        """Means, and the deviations of new observations, which cost nothing more."""
        mean, variance = np.empty(len(X)), np.empty(len(X))

        def fill(rows: slice) -> None:
            points = X[rows]
            near = self.index.nearest(points, self.n_predict_neighbours)
            for some in point_blocks(len(points), self.n_predict_neighbours, X.shape[1]):
                f = Conditionals(points[some], near[some], self.sites, self.kernel, self.theta)
                mean[rows][some], variance[rows][some] = f.mean, f.variance

        with borrowed_threads() as threads:
            threads.map(fill, query_blocks(len(X)))
        return mean, np.sqrt(self.signal_variance * (variance + self.theta[-1]))

    @cached_property
    def log_evidence(self) -> float:
        """Over every site, where the search covered only a sample."""
        with borrowed_threads() as threads:
            every = np.arange(len(self.sites))
            neighbours = self.index.earlier(every, self.n_neighbours, threads)
            evidence = LocalEvidence(self.sites, every, neighbours, self.kernel, threads)
            return evidence.log_density(self.theta, self.signal_variance)
