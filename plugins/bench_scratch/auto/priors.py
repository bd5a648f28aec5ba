"""The members' covariances, each learned from some of the sites."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench_scratch.ard import ARDRegressor
from bench_scratch.auto.covariance import Covariance, Curves, Rough, Slopes, Smooth
from bench_scratch.auto.mistakes import Mask
from bench_scratch.auto.variances import LEAST_NOISE, learn_variances
from bench_scratch.auto.views import LOGGED, RANKED
from bench_scratch.gp import GPRegressor
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.sites import Sites

MOST_SHORTLISTED = 30
SELECTED_BONUS = 3.0
"""Multiplies the score of a feature that linear ARD keeps, since that allows for the others."""
ISOTROPIC_REACH, ROUGH_REACH = 0.3, 3.0
"""The sums of those kernels' weights."""
UNRELATED = 1e4
"""A weight at which distinct sites are uncorrelated."""
MISFIT_FREEDOM = 10
"""The line's misfit counts for this many replicates in the estimate of the noise."""


@dataclass(frozen=True)
class Pilot:
    """What a plain process makes of the features."""

    shortlist: Mask
    """The features that may have curves and lengthscales of their own."""
    weights: Floats
    """1/l² for each feature."""

    @classmethod
    def of(cls, sites: Sites) -> Pilot:
        shortlist = _shortlist(sites)
        process = GPRegressor(kernel="matern32").fit(sites.X[:, LOGGED, shortlist], sites.y)
        weights = np.zeros(len(shortlist))
        weights[shortlist] = np.where(process.relevance_ > 0, process.lengthscales_**-2.0, 0.0)
        return cls(shortlist, weights)


def blended(sites: Sites, view: int, pilot: Pilot, is_graded: Mask) -> Covariance:
    """Slopes, curves and three kernels, in the proportions that the evidence prefers."""
    every = np.ones(len(is_graded))
    cuts = _shares(_shares(np.sqrt(pilot.weights)) + _shares(pilot.shortlist.astype(float)))
    bases = [Slopes(view, every), Curves((pilot.shortlist & is_graded).astype(float))]
    kernels = [
        Smooth(view, pilot.weights),
        Smooth(view, ISOTROPIC_REACH * _shares(every)),
        Rough(ROUGH_REACH * cuts),
    ]
    return learn_variances(
        [basis for basis in bases if basis.weights.any()],
        [kernel for kernel in kernels if kernel.weights.any()],
        sites,
    )


def sparse_linear(sites: Sites, view: int) -> Covariance:
    """The prior that linear ARD learns from the sites' means.

    Where replicates agree better than the line fits, the rest is an effect of each site's own.
    """
    line = ARDRegressor().fit(sites.X[:, view], sites.y)
    slopes, misfit = Slopes(view, 1 / line.weight_precisions_), 1 / line.noise_precision_
    if sites.rows == len(sites):
        return Covariance((slopes,), (), max(misfit, LEAST_NOISE))
    freedom = sites.rows - len(sites) + MISFIT_FREEDOM
    noise = max((sites.scatter.sum() + MISFIT_FREEDOM * misfit) / freedom, LEAST_NOISE)
    own = misfit - noise * float(np.mean(1 / sites.counts))
    kernels = (Rough(np.full(sites.X.shape[2], UNRELATED), own),) if own > 0 else ()
    return Covariance((slopes,), kernels, noise)


def _shortlist(sites: Sites) -> Mask:
    """The features with the strongest trends or bends of their own."""
    m = sites.X.shape[2]
    if m <= MOST_SHORTLISTED:
        return np.ones(m, dtype=bool)
    trends, bends = sites.X[:, LOGGED], np.cos(2 * np.pi * sites.X[:, RANKED])
    scores = _explained(trends, sites.y) + 0.5 * _explained(bends, sites.y)
    scores[ARDRegressor().fit(trends, sites.y).support_] *= SELECTED_BONUS
    # Rounding keeps the units from choosing between features that are as good as each other.
    best = np.argsort(-scores.round(6), kind="stable")[:MOST_SHORTLISTED]
    return np.isin(np.arange(m), best)


def _explained(X: Floats, y: Floats) -> Floats:
    """The sum of squares that each column explains alone."""
    centred = X - X.mean(axis=0)
    squares: Floats = (y @ centred) ** 2 / ((centred**2).sum(axis=0) + EPSILON)
    return squares


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum() if weights.any() else weights
