"""The local Gaussian process as a member, which alone sees every row of a large table."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bench_scratch.auto.covariance import Smooth
from bench_scratch.auto.framings import Framing
from bench_scratch.auto.mistakes import Mask
from bench_scratch.gp import LocalGPRegressor
from bench_scratch.gp.local.conditionals import Conditionals, point_blocks
from bench_scratch.gp.local.posterior import LocalPosterior
from bench_scratch.inputs import Floats


@dataclass(frozen=True)
class Nearby:
    """A local process on some features, in one view."""

    process: LocalPosterior
    view: int
    columns: Mask

    @classmethod
    def of(cls, framing: Framing, columns: Mask) -> Nearby:
        X = framing.views.logged(framing.sites.X).compress(columns, axis=1)
        fit = LocalGPRegressor().search(replace(framing.sites, X=X), np.random.RandomState(0))
        return cls(fit.posterior, framing.view, columns)

    @property
    def weights(self) -> Floats:
        """1/l² for each feature."""
        weights = np.zeros(len(self.columns))
        weights[self.columns] = self.process.theta[:-1]
        return weights

    def mean(self, Z: Floats) -> Floats:
        return self.moments(Z)[0]

    def effects(self) -> Floats:
        process = self.process
        return Smooth(self.view, self.weights, process.signal_variance, process.kernel).effects()

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        mean, deviation = self.process.predict(Z[:, self.view, self.columns], True)
        return mean, deviation**2

    def leave_one_out(self, count: int) -> tuple[Floats, Floats]:
        """The same at the last `count` sites, each given the nearest of the others."""
        process, sites = self.process, self.process.sites
        own, size = np.arange(len(sites) - count, len(sites)), process.n_predict_neighbours
        near = process.index.nearest(sites.X[own], size + 1)
        others_first = (near == own[:, None]).argsort(axis=1, kind="stable")
        near = np.take_along_axis(near, others_first[:, :size], axis=1)
        mean, variance = np.empty(count), np.empty(count)
        for some in point_blocks(count, size, sites.X.shape[1]):
            f = Conditionals(sites.X[own[some]], near[some], sites, process.kernel, process.theta)
            mean[some], variance[some] = f.mean, f.variance
        return mean, process.signal_variance * (variance + process.theta[-1])
