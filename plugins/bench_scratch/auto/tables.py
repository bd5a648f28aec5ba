"""The training sites as the members see them: as they are, and through logarithms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench_scratch.ard import ARDRegressor
from bench_scratch.auto.features import LOGGED, PLAIN, FeatureMap
from bench_scratch.auto.outliers import MARGIN
from bench_scratch.estimator import Model, Prediction
from bench_scratch.inputs import Floats, Indices
from bench_scratch.sites import Sites
from bench_scratch.stacking import Candidate
from bench_scratch.warp import Logarithm, TargetWarp, ridge_log_likelihood

MOST_EXACT_SITES = 1200
"""Where the exact members come to take a few seconds."""
MOST_LEARNING_SITES = 500
"""From which a kernel or a warp is learned. With more, the folds also agree so well that one
posterior does as well as theirs."""
MOST_HELD_OUT = 2000
"""Enough to put 100 errors outside the 95% intervals."""
PROJECTED_SITES = 4000, 40_000
"""The least and the most. With the most, the error of 400 coefficients is 1% of the noise."""
MOST_PROJECTED_VALUES = 5_000_000
"""Sites × features, which bounds the memory and time of a wide table."""


@dataclass(frozen=True)
class Table:
    """The sites with y on one scale, and the form of the features that goes with it."""

    name: str
    features: FeatureMap
    form: int
    warp: TargetWarp
    sites: Sites

    @classmethod
    def each(cls, X: Floats, y: Floats, features: FeatureMap) -> list[Table]:
        """The plain one, and the warped one unless no logarithm is called for."""
        straight = TargetWarp.of(y, Logarithm.straight(), MARGIN)
        tables = [cls("plain", features, PLAIN, straight, Sites.of(X, straight.apply(y)))]
        sample = np.union1d(np.arange(min(len(y), MOST_LEARNING_SITES)), [y.argmin(), y.argmax()])
        logarithm = Logarithm.best(
            y[sample, None], ridge_log_likelihood(features.logged(X[sample]))
        )
        if logarithm.bend.any() or features.logarithm.bend.any():
            warp = TargetWarp.of(y, logarithm, MARGIN)
            tables.append(cls("warped", features, LOGGED, warp, Sites.of(X, warp.apply(y))))
        return tables

    def __getitem__(self, some: slice | Indices) -> Sites:
        """With their features in every form."""
        sites = self.sites[some]
        return replace(sites, X=self.features.apply(sites.X))

    @cached_property
    def line(self) -> ARDRegressor:
        """Without the held-out sites, unless those are all."""
        some = slice(min(len(self.sites) - self.held_out, self.most_sites) or None)
        return ARDRegressor().fit(self.in_own_form(some), self.sites.y[some])

    @property
    def held_out(self) -> int:
        """How many of the last sites show the members' errors."""
        n = len(self.sites)
        return n if n <= MOST_EXACT_SITES else min(n // 2, MOST_HELD_OUT)

    @property
    def most_sites(self) -> int:
        """For a member that is not local."""
        return int(np.clip(MOST_PROJECTED_VALUES // self.sites.X.shape[1], *PROJECTED_SITES))

    def in_own_form(self, some: slice = slice(None)) -> Floats:
        X, features = self.sites.X[some], self.features
        return features.logged(X) if self.form == LOGGED else X * features.plain_scale

    def candidate(
        self, kind: str, models: Sequence[Model], held_out: Prediction, effects: Floats
    ) -> Candidate:
        return Candidate.of(f"{self.name} {kind}", self.warp, models, held_out, effects)
