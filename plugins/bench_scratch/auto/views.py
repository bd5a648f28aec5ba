"""Each feature in three views: as it is, with its tail drawn in by a logarithm, and as a rank."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from bench_scratch import linalg
from bench_scratch.auto.warps import Logarithm, normal_log_likelihood
from bench_scratch.inputs import Floats, Scaling, has_over_two_values

PLAIN, LOGGED, RANKED = range(3)
MOST_KNOTS = 256
"""The order statistics from which a column's logarithm and ranks are learned."""
INDICATOR_STEP = 2.0
"""That of a balanced indicator. Standardising would make a rare level's effect seem larger."""


@dataclass(frozen=True)
class Views:
    """Maps standardised rows to an array of rows × views × features."""

    logarithm: Logarithm
    logged_scaling: Scaling
    knots: Floats
    ranks: Floats
    """Of the knots, from 0 to 1."""
    is_graded: NDArray[np.bool_]
    """Whether a feature has more than two values."""
    plain_scale: Floats

    @classmethod
    def of(cls, X: Floats) -> Views:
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
        return Z

    def logged(self, X: Floats) -> Floats:
        """That view alone."""
        view = X * self.plain_scale
        for rows in linalg.row_blocks(*X.shape):
            logs = self.logarithm.apply(X[rows, self.is_graded])
            view[rows, self.is_graded] = self.logged_scaling.apply(logs)
        return view
