"""Which features of a wide table get the costlier parts of a model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench_scratch.ard import ARDRegressor
from bench_scratch.auto.mistakes import Mask
from bench_scratch.auto.views import LOGGED, RANKED
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.sites import Sites

MOST_SHORTLISTED = 30
MOST_SLOPES = 1200
"""As many as the sites of an exact model, since a projected one has a row for each slope."""
SELECTED_BONUS = 3.0
"""Multiplies the score of a feature that linear ARD keeps, since that allows for the others."""


@dataclass(frozen=True)
class Screen:
    shortlist: Mask
    """The features that may have curves and lengthscales of their own."""
    sloped: Mask
    """Those that may have a slope in a blend."""

    @classmethod
    def of(cls, sites: Sites) -> Screen:
        """Prefers the features with the strongest trends or bends of their own."""
        m = sites.X.shape[2]
        if m <= MOST_SHORTLISTED:
            return cls(np.ones(m, dtype=bool), np.ones(m, dtype=bool))
        trends, bends = sites.X[:, LOGGED], np.cos(2 * np.pi * sites.X[:, RANKED])
        scores = _explained(trends, sites.y) + 0.5 * _explained(bends, sites.y)
        scores[ARDRegressor().fit(trends, sites.y).support_] *= SELECTED_BONUS
        # Rounding keeps the units from choosing between features that are as good as each other.
        place = np.argsort(-scores.round(6), kind="stable").argsort()
        return cls(place < MOST_SHORTLISTED, place < MOST_SLOPES)


def _explained(X: Floats, y: Floats) -> Floats:
    """The sum of squares that each column explains alone."""
    centred = X - X.mean(axis=0)
    squares: Floats = (y @ centred) ** 2 / ((centred**2).sum(axis=0) + EPSILON)
    return squares
