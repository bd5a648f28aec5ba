"""The local Gaussian process as a member, which alone sees every row of a large table."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bench_scratch.ard import ARDRegressor
from bench_scratch.auto.covariance import Smooth
from bench_scratch.auto.framings import Framing
from bench_scratch.auto.mistakes import Mask
from bench_scratch.auto.views import LOGGED
from bench_scratch.gp import LocalGPRegressor
from bench_scratch.gp.local.conditionals import Conditionals, point_blocks
from bench_scratch.gp.local.posterior import LocalPosterior
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

CONDITIONALS = 1500, 10_000
"""The least and the most, of a quarter of the sites. Other members make up for some imprecision."""
PREDICT_NEIGHBOURS = 48


@dataclass(frozen=True)
class Nearby:
    """A line, and a local process on some features for what the line leaves.

    Without the line it would fall back to the mean where new rows follow a trend out of the data.
    """

    slopes: Floats
    intercept: float
    columns: Mask
    process: LocalPosterior

    @classmethod
    def of(cls, framing: Framing, columns: Mask, line_sites: Sites) -> Nearby:
        line = ARDRegressor().fit(line_sites.X[:, LOGGED], line_sites.y)
        X = framing.views.logged(framing.sites.X)
        rest, X = framing.sites.y - line.predict(X), X.compress(columns, axis=1)
        local = LocalGPRegressor(
            n_predict_neighbours=PREDICT_NEIGHBOURS,
            n_conditionals=int(np.clip(len(X) // 4, *CONDITIONALS)),
        )
        fit = local.search(replace(framing.sites, X=X, y=rest), np.random.RandomState(0))
        return cls(line.coef_, float(line.intercept_), columns, fit.posterior)

    @property
    def weights(self) -> Floats:
        """1/l² for each feature."""
        weights = np.zeros(len(self.columns))
        weights[self.columns] = self.process.theta[:-1]
        return weights

    def mean(self, Z: Floats) -> Floats:
        return self.moments(Z)[0]

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        mean, deviation = self.process.predict(Z[:, LOGGED, self.columns], True)
        return mean + self._line(Z), deviation**2

    def effects(self) -> Floats:
        process = self.process
        kernel = Smooth(LOGGED, self.weights, process.signal_variance, process.kernel)
        return self.slopes**2 + kernel.effects()

    def leave_one_out(self, last: Sites) -> tuple[Floats, Floats]:
        """The moments at the last few sites, each given the nearest of the others."""
        process, sites, count = self.process, self.process.sites, len(last)
        own, size = np.arange(len(sites) - count, len(sites)), process.n_predict_neighbours
        near = process.index.nearest(sites.X[own], size + 1)
        others_first = (near == own[:, None]).argsort(axis=1, kind="stable")
        near = np.take_along_axis(near, others_first[:, :size], axis=1)
        mean, variance = np.empty(count), np.empty(count)
        for some in point_blocks(count, size, sites.X.shape[1]):
            f = Conditionals(sites.X[own[some]], near[some], sites, process.kernel, process.theta)
            mean[some], variance[some] = f.mean, f.variance
        return mean + self._line(last.X), process.signal_variance * (variance + process.theta[-1])

    def _line(self, Z: Floats) -> Floats:
        return Z[:, LOGGED] @ self.slopes + self.intercept
