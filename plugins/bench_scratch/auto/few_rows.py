"""The members for a table that is small enough for exact inference.

A covariance is learned without one fold, and then conditioned on every site. Leaving one site out
has a closed form, so that fold's sites are predicted by a model that knows nothing of them, and yet
has all the other rows. New rows get the mean of the folds' posteriors.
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
FEWEST_SITES_TO_FOLD = 3
MOST_SITES_FOR_ALL_FOLDS = 500
"""With more, the folds agree so well that one posterior does as well, in a third of the time."""
MOST_NOISE_FOR_SMOOTH = 0.25
"""As a share of y's variance. Under more, no kernel can tell how smooth the function is."""


def exact_candidates(framings: list[Framing]) -> list[Candidate]:
    fold, subsets = _folds(len(framings[0].sites))
    pilots = [Pilot.of(framings[-1].viewed(rows)) for rows in subsets]
    found = []
    for framing in framings:
        view, is_graded = framing.view, framing.views.is_graded
        learning = list(zip(map(framing.viewed, subsets), pilots, strict=True))
        kinds = {
            "linear": [sparse_linear(sites, view) for sites, _ in learning],
            "blend": [
                blended(sites, view, pilot.screen, pilot.weights, is_graded)
                for sites, pilot in learning
            ],
        }
        found += [_cross_fitted(kind, framing, each, fold) for kind, each in kinds.items()]
    if min(np.median(candidate.variance) for candidate in found) < MOST_NOISE_FOR_SMOOTH:
        plain = framings[0]
        each = [
            smooth(plain.viewed(rows), plain.view, pilot)
            for rows, pilot in zip(subsets, pilots, strict=True)
        ]
        found.append(replace(_cross_fitted("smooth", plain, each, fold), is_specialist=True))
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
    if len(sites) > MOST_SITES_FOR_ALL_FOLDS and (merged := Covariance.merged(covariances)):
        posteriors = (condition(merged, sites)[0],)
    held_out = fold.choose(means), fold.choose(variances)
    return Candidate.of(f"{framing.name} {kind}", framing.warp, posteriors, held_out)
