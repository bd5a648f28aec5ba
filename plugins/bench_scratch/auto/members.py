"""The models that are averaged, each with its predictions for rows that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bench_scratch.auto.covariance import Covariance
from bench_scratch.auto.exact import condition
from bench_scratch.auto.mistakes import MARGIN
from bench_scratch.auto.priors import Pilot, blended, sparse_linear
from bench_scratch.auto.projected import ProjectedPosterior
from bench_scratch.auto.views import LOGGED, PLAIN, Views
from bench_scratch.auto.warps import Logarithm, TargetWarp, ridge_log_likelihood
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

FOLDS = 3
FEWEST_SITES_TO_FOLD = 6
MOST_EXACT_SITES = 1200
MOST_LEARNING_SITES = 500
"""From which a covariance is learned. It is then conditioned on all of them."""
MOST_HELD_OUT = 3000
CENTRES = 400


class Posterior(Protocol):
    @property
    def covariance(self) -> Covariance: ...
    def mean(self, Z: Floats) -> Floats: ...
    def moments(self, Z: Floats) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class Member:
    """One kind of model, as the mean of the posteriors that its folds gave."""

    name: str
    warp: TargetWarp
    posteriors: tuple[Posterior, ...]

    def mean(self, Z: Floats) -> Floats:
        if self.warp.is_curved:
            return self.moments(Z)[0]
        mean = np.mean([posterior.mean(Z) for posterior in self.posteriors], axis=0)
        return self.warp.moments(mean, np.zeros(len(Z)))[0]

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of a new y."""
        mean, variance = np.mean([posterior.moments(Z) for posterior in self.posteriors], axis=0)
        return self.warp.moments(mean, variance)

    def variances(self) -> Floats:
        each = [posterior.covariance.variances() for posterior in self.posteriors]
        variances: Floats = np.mean(each, axis=0)
        return variances


@dataclass(frozen=True)
class Candidate:
    """A member, and its moments of y at the last few sites, none of which informed its own."""

    member: Member
    mean: Floats
    variance: Floats


@dataclass(frozen=True)
class _Framing:
    """The sites with y on one scale, and the view of the features that goes with it."""

    name: str
    view: int
    warp: TargetWarp
    sites: Sites


def candidates(X: Floats, y: Floats, views: Views) -> list[Candidate]:
    """For standardised rows in random order."""
    plain, warped = _framings(X, y, views)
    if len(plain.sites) <= MOST_EXACT_SITES:
        return _exact(plain, warped, views)
    return _projected(plain, warped, views)


def _framings(X: Floats, y: Floats, views: Views) -> tuple[_Framing, _Framing]:
    sample = np.union1d(np.arange(min(len(y), MOST_LEARNING_SITES)), [y.argmin(), y.argmax()])
    likelihood = ridge_log_likelihood(views.apply(X[sample])[:, LOGGED])
    logarithm = Logarithm.best(y[sample, None], likelihood)
    straight, curved = (
        TargetWarp.of(y, Logarithm.straight(), MARGIN),
        TargetWarp.of(y, logarithm, MARGIN),
    )
    plain, warped = Sites.of(X, straight.apply(y)), Sites.of(X, curved.apply(y))
    Z = views.apply(plain.X)
    return (
        _Framing("plain", PLAIN, straight, replace(plain, X=Z)),
        _Framing("warped", LOGGED, curved, replace(warped, X=Z)),
    )


def _exact(plain: _Framing, warped: _Framing, views: Views) -> list[Candidate]:
    n = len(plain.sites)
    fold, subsets = np.zeros(n, dtype=int), [np.arange(n)]
    if n >= FEWEST_SITES_TO_FOLD:
        fold = np.arange(n) % FOLDS
        subsets = [np.flatnonzero(fold != k)[:MOST_LEARNING_SITES] for k in range(FOLDS)]
    pilots = [Pilot.of(warped.sites[rows]) for rows in subsets]

    def cross_fitted(kind: str, framing: _Framing, covariances: list[Covariance]) -> Candidate:
        posteriors, means, variances = zip(
            *(condition(covariance, framing.sites) for covariance in covariances), strict=True
        )
        held_out = framing.warp.moments(fold.choose(means), fold.choose(variances))
        return Candidate(Member(f"{framing.name} {kind}", framing.warp, posteriors), *held_out)

    found = []
    for framing in (plain, warped):
        sites, view = framing.sites, framing.view
        blends = [
            blended(sites[rows], view, pilot, views.is_graded)
            for rows, pilot in zip(subsets, pilots, strict=True)
        ]
        lines = [sparse_linear(sites[rows], view) for rows in subsets]
        found += [cross_fitted("blend", framing, blends), cross_fitted("linear", framing, lines)]
    return found


def _projected(plain: _Framing, warped: _Framing, views: Views) -> list[Candidate]:
    pilot = Pilot.of(warped.sites[:MOST_LEARNING_SITES])
    found = []
    for framing in (plain, warped):
        sites = framing.sites
        covariance = blended(sites[:MOST_LEARNING_SITES], framing.view, pilot, views.is_graded)
        posterior = ProjectedPosterior.of(covariance, sites, sites.X[:CENTRES].copy())
        held_out = posterior.leave_one_out(sites[MOST_LEARNING_SITES:][-MOST_HELD_OUT:])
        member = Member(f"{framing.name} blend", framing.warp, (posterior,))
        found.append(Candidate(member, *framing.warp.moments(*held_out)))
    return found
