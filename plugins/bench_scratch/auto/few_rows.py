"""The members for a table that is small enough for exact inference.

A covariance is learned without one fold, and then conditioned on every site. Leaving one site out
has a closed form, so that fold's sites are predicted by a model that knows nothing of them, and yet
has all the other rows. No further fit is needed: new rows get the mean of the folds' posteriors.
"""

from __future__ import annotations

import numpy as np

from bench_scratch.auto.covariance import Covariance
from bench_scratch.auto.exact import condition
from bench_scratch.auto.framings import Framing
from bench_scratch.auto.members import Candidate
from bench_scratch.auto.priors import MOST_LEARNING_SITES, Pilot, blended, smooth, sparse_linear
from bench_scratch.sites import Indices

FOLDS = 3
FEWEST_SITES_TO_FOLD = 6


def exact_candidates(framings: list[Framing]) -> list[Candidate]:
    fold, subsets = _folds(len(framings[0].sites))
    pilots = [Pilot.of(framings[-1].viewed(rows)) for rows in subsets]
    found = []
    for framing in framings:
        view, is_graded = framing.view, framing.views.is_graded
        learning = list(zip(map(framing.viewed, subsets), pilots, strict=True))
        kinds = {
            "linear": [sparse_linear(sites, view) for sites, _ in learning],
            "blend": [blended(sites, view, pilot, is_graded) for sites, pilot in learning],
        }
        if framing is framings[0]:
            kinds["smooth"] = [smooth(sites, view, pilot) for sites, pilot in learning]
        found += [_cross_fitted(kind, framing, each, fold) for kind, each in kinds.items()]
    return found


def _folds(n: int) -> tuple[Indices, list[Indices]]:
    """Each site's fold, and for each fold the sites from which it learns."""
    if n < FEWEST_SITES_TO_FOLD:
        return np.zeros(n, dtype=np.intp), [np.arange(n)]
    fold = np.arange(n) % FOLDS
    return fold, [np.flatnonzero(fold != k)[:MOST_LEARNING_SITES] for k in range(FOLDS)]


def _cross_fitted(
    kind: str, framing: Framing, covariances: list[Covariance], fold: Indices
) -> Candidate:
    sites = framing.viewed(slice(None))
    posteriors, means, variances = zip(*(condition(c, sites) for c in covariances), strict=True)
    held_out = fold.choose(means), fold.choose(variances)
    return Candidate.of(f"{framing.name} {kind}", framing.warp, posteriors, held_out)
