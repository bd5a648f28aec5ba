"""The members' covariances, each learned from some of the sites."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench_scratch.ard import ARDRegressor
from bench_scratch.auto.covariance import (
    Basis,
    Covariance,
    Curves,
    Rough,
    Slopes,
    Smooth,
    Stationary,
)
from bench_scratch.auto.mistakes import Mask
from bench_scratch.auto.screening import Screen
from bench_scratch.auto.variances import LEAST_NOISE, learn_variances
from bench_scratch.auto.views import LOGGED
from bench_scratch.gp import GPRegressor
from bench_scratch.gp.kernels import rbf
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

MOST_LEARNING_SITES = 500
"""From which a covariance is learned. It is then conditioned on all of them."""
ISOTROPIC_REACH, ROUGH_REACH = 0.3, 3.0
"""The sums of those kernels' weights."""
UNRELATED = 1e4
"""A weight at which distinct sites are uncorrelated."""
MISFIT_FREEDOM = 10
"""The misfit of the sites' means counts for this many replicates in the estimate of the noise."""


@dataclass(frozen=True)
class Pilot:
    """What a plain process makes of the features."""

    screen: Screen
    weights: Floats
    """1/l² for each feature."""

    @classmethod
    def of(cls, sites: Sites) -> Pilot:
        screen = Screen.of(sites)
        X = sites.X[:, LOGGED, screen.shortlist]
        process = GPRegressor(kernel="matern32").fit(X, sites.y)
        return cls(screen, _inverse_squares(process, screen.shortlist))


def blended(sites: Sites, view: int, pilot: Pilot, is_graded: Mask) -> Covariance:
    """Slopes, curves and three kernels, in the proportions that the evidence prefers."""
    shortlist, every = pilot.screen.shortlist, pilot.screen.sloped.astype(float)
    cuts = _shares(_shares(np.sqrt(pilot.weights)) + _shares(shortlist.astype(float)))
    bases: list[Basis] = [Slopes(view, every), Curves((shortlist & is_graded).astype(float))]
    kernels: list[Stationary] = [
        Smooth(view, pilot.weights),
        Smooth(view, ISOTROPIC_REACH * _shares(every)),
        Rough(ROUGH_REACH * cuts),
    ]
    return learn_variances(
        [basis for basis in bases if basis.weights.any()],
        [kernel for kernel in kernels if kernel.weights.any()],
        sites,
    )


def smooth(sites: Sites, view: int, columns: Mask) -> Covariance:
    """One infinitely smooth process, as suits a formula or a simulation."""
    process = GPRegressor(kernel="rbf").fit(sites.X[:, view, columns], sites.y)
    kernel = Smooth(view, _inverse_squares(process, columns), process.signal_variance_, rbf)
    return _with_replicates(Covariance((), (kernel,), process.noise_variance_), sites)


def sparse_linear(sites: Sites, view: int) -> Covariance:
    """The prior that linear ARD learns."""
    line = ARDRegressor().fit(sites.X[:, view], sites.y)
    slopes, misfit = Slopes(view, 1 / line.weight_precisions_), 1 / line.noise_precision_
    return _with_replicates(Covariance((slopes,), (), max(misfit, LEAST_NOISE)), sites)


def _with_replicates(of_means: Covariance, sites: Sites) -> Covariance:
    """Corrects a covariance that was learned from the sites' means alone.

    Where replicates agree better than it fits, the rest is an effect of each site's own.
    """
    if sites.rows == len(sites):
        return of_means
    misfit, freedom = of_means.noise, sites.replicates + MISFIT_FREEDOM
    noise = max((sites.scatter.sum() + MISFIT_FREEDOM * misfit) / freedom, LEAST_NOISE)
    own = misfit - noise * float(np.mean(1 / sites.counts))
    effects = (Rough(np.full(sites.X.shape[2], UNRELATED), own),) if own > 0 else ()
    return Covariance(of_means.bases, of_means.kernels + effects, noise)


def _inverse_squares(process: GPRegressor, columns: Mask) -> Floats:
    """1/l² for every feature, of a process that was fitted to some."""
    weights = np.zeros(len(columns))
    weights[columns] = np.where(process.relevance_ > 0, process.lengthscales_**-2.0, 0.0)
    return weights


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum() if weights.any() else weights
