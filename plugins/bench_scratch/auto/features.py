"""Each feature in three forms: as it is, with its tail drawn in by a logarithm, and as a rank.

In a wide table, only some features get the costlier parts of a model.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from bench_scratch import linalg
from bench_scratch.ard import ARDRegressor
from bench_scratch.inputs import EPSILON, Floats, Mask, Scaling, has_over_two_values
from bench_scratch.sites import Sites
from bench_scratch.state import Part, part
from bench_scratch.warp import Logarithm, normal_log_likelihood

PLAIN, LOGGED, RANKED = range(3)
MOST_KNOTS = 256
"""The order statistics from which a column's logarithm and ranks are learned."""
INDICATOR_STEP = 2.0
"""That of a balanced indicator. Standardising would make a rare level's effect seem larger."""
MOST_SHORTLISTED = 30
MOST_SLOPES = 1200
"""As many as the sites of an exact model, since a projected one has a row for each slope."""
SELECTED_BONUS = 3.0
"""Multiplies the score of a feature that linear ARD keeps, since that allows for the others."""


def block(Z: Floats, form: int) -> Floats:
    """The features in one form."""
    return Z.reshape(len(Z), 3, -1)[:, form]


def in_form(form: int, weights: Floats | Mask) -> Floats:
    """A kernel's weights, by which it reads the features in that form only."""
    return np.outer(np.arange(3) == form, weights).astype(float).ravel()


@part("feature map")
class FeatureMap(Part):
    """From standardised rows to the three forms, side by side."""

    logarithm: Logarithm
    logged_scaling: Scaling
    knots: Floats
    ranks: Floats
    """Of the knots, from 0 to 1."""
    is_graded: Mask
    """Whether a feature has more than two values."""
    plain_scale: Floats

    @classmethod
    def of(cls, X: Floats) -> FeatureMap:
        ordered = np.sort(X, axis=0)
        is_graded = has_over_two_values(X)
        places = np.linspace(0, len(X) - 1, min(len(X), MOST_KNOTS)).round().astype(int)
        knots, span = ordered[places], ordered[-1] - ordered[0]
        graded = knots[:, is_graded]
        logarithm = Logarithm.best(graded, normal_log_likelihood)
        ranks = rankdata(knots, axis=0)
        ranks = (ranks - ranks[0]) / np.maximum(ranks[-1] - ranks[0], 1.0)
        plain_scale = np.divide(
            INDICATOR_STEP, span, out=np.ones_like(span), where=~is_graded & (span > 0)
        )
        scaling = Scaling.of(logarithm.apply(graded))
        return cls(logarithm, scaling, knots, ranks, is_graded, plain_scale)

    def apply(self, X: Floats) -> Floats:
        Z = np.empty((len(X), 3, X.shape[1]))
        Z[:, PLAIN], Z[:, LOGGED] = X * self.plain_scale, self.logged(X)
        for j, column in enumerate(X.T):
            Z[:, RANKED, j] = np.interp(column, self.knots[:, j], self.ranks[:, j])
        return Z.reshape(len(X), -1)

    def logged(self, X: Floats) -> Floats:
        """That form alone."""
        logged = X * self.plain_scale
        for rows in linalg.row_blocks(*X.shape):
            logs = self.logarithm.apply(X[rows, self.is_graded])
            logged[rows, self.is_graded] = self.logged_scaling.apply(logs)
        return logged


@dataclass(frozen=True)
class Screen:
    shortlist: Mask
    """The features that may have curves and lengthscales of their own."""
    sloped: Mask
    """Those that may have a slope in a blend."""

    @classmethod
    def of(cls, sites: Sites) -> Screen:
        """Prefers the features with the strongest trends or bends of their own."""
        m = sites.X.shape[1] // 3
        if m <= MOST_SHORTLISTED:
            return cls(np.ones(m, dtype=bool), np.ones(m, dtype=bool))
        trends, bends = block(sites.X, LOGGED), np.cos(2 * np.pi * block(sites.X, RANKED))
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
