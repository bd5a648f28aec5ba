"""The members for a table that is small enough for exact inference.

A covariance is learned without one fold, and then conditioned on every site. Leaving one site out
has a closed form, so that fold's sites are predicted by a model that knows nothing of their
targets, and yet has all the other rows. New rows get the mean of the folds' posteriors.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bench_scratch.auto.covariance import Covariance
from bench_scratch.auto.exact import condition
from bench_scratch.auto.framings import Framing
from bench_scratch.auto.members import Candidate
from bench_scratch.auto.priors import MOST_LEARNING_SITES, Pilot, blended, smooth, sparse_linear
from bench_scratch.sites import Indices

FOLDS = 3
WIDE_LINEAR_FOLDS = 9
"""With over half as many features as sites, finding the few that matter takes nearly every site."""
MOST_SITES_FOR_ALL_FOLDS = 500
"""With more, the folds agree so well that one posterior does as well, in a third of the time."""
MOST_NOISE_FOR_SMOOTH = 0.25
"""As a share of y's variance. More noise hides how smooth the function is."""


def exact_candidates(framings: list[Framing]) -> list[Candidate]:
    subsets = [rows[:MOST_LEARNING_SITES] for rows in _outside_folds(len(framings[0].sites), FOLDS)]
    pilots = [(rows, Pilot.of(framings[-1].viewed(rows))) for rows in subsets]
    found = [_linear(framing) for framing in framings]
    found += [_blend(framing, pilots) for framing in framings]
    if _smooth_may_win(framings[0], pilots[0], found):
        found.append(_smooth(framings[0], pilots))
    return found


def _linear(framing: Framing) -> Candidate:
    n, m = framing.sites.X.shape
    sites, folds = framing.viewed(slice(None)), WIDE_LINEAR_FOLDS if 2 * m > n else FOLDS
    each = [sparse_linear(sites[rows], framing.view) for rows in _outside_folds(n, folds)]
    return _cross_fitted("linear", framing, each)


def _blend(framing: Framing, pilots: list[tuple[Indices, Pilot]]) -> Candidate:
    view, is_graded = framing.view, framing.views.is_graded
    each = [blended(framing.viewed(rows), view, pilot, is_graded) for rows, pilot in pilots]
    return _cross_fitted("blend", framing, each)


def _smooth(framing: Framing, pilots: list[tuple[Indices, Pilot]]) -> Candidate:
    each = [
        smooth(framing.viewed(rows), framing.view, pilot.screen.shortlist) for rows, pilot in pilots
    ]
    return replace(_cross_fitted("smooth", framing, each), is_specialist=True)


def _smooth_may_win(plain: Framing, pilot: tuple[Indices, Pilot], others: list[Candidate]) -> bool:
    """It seldom does on measured data, so it is first tried on one fold."""
    if min(np.median(other.variance) for other in others) > MOST_NOISE_FOR_SMOOTH:
        return False
    candidates = [_smooth(plain, [pilot]), *others]
    own, *rest = (np.linalg.norm((c.mean - plain.sites.y)[::FOLDS]) for c in candidates)
    return bool(own <= min(rest))


def _outside_folds(n: int, folds: int) -> list[Indices]:
    """For each fold, the sites of the others. Site i is in fold i mod `folds`."""
    if n < FOLDS:
        return [np.arange(n)]
    return [np.flatnonzero(np.arange(n) % folds != k) for k in range(min(folds, n))]


def _cross_fitted(kind: str, framing: Framing, covariances: list[Covariance]) -> Candidate:
    sites = framing.viewed(slice(None))
    posteriors, means, variances = zip(*(condition(c, sites) for c in covariances), strict=True)
    if len(sites) > MOST_SITES_FOR_ALL_FOLDS and (merged := Covariance.merged(covariances)):
        posteriors = (condition(merged, sites)[0],)
    fold = np.arange(len(sites)) % len(covariances)
    held_out = fold.choose(means), fold.choose(variances)
    return Candidate.of(f"{framing.name} {kind}", framing.warp, posteriors, held_out)
