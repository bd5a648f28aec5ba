"""The two ways in which the members see a table: as it is, and with its long tails drawn in."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bench_scratch.auto.mistakes import MARGIN
from bench_scratch.auto.views import LOGGED, PLAIN, Views
from bench_scratch.auto.warps import Logarithm, TargetWarp, ridge_log_likelihood
from bench_scratch.inputs import Floats
from bench_scratch.sites import Indices, Sites

MOST_WARPING_ROWS = 500
"""From which the target's logarithm is chosen."""


@dataclass(frozen=True)
class Framing:
    """The sites with y on one scale, and the view of the features that goes with it."""

    name: str
    views: Views
    view: int
    warp: TargetWarp
    sites: Sites

    def viewed(self, some: slice | Indices) -> Sites:
        """Some of the sites, with their features in every view."""
        sites = self.sites[some]
        return replace(sites, X=self.views.apply(sites.X))


def framings(X: Floats, y: Floats, views: Views) -> list[Framing]:
    """The plain one, and then the warped one unless no logarithm was called for."""
    straight = TargetWarp.of(y, Logarithm.straight(), MARGIN)
    found = [Framing("plain", views, PLAIN, straight, Sites.of(X, straight.apply(y)))]
    sample = np.union1d(np.arange(min(len(y), MOST_WARPING_ROWS)), [y.argmin(), y.argmax()])
    logarithm = Logarithm.best(y[sample, None], ridge_log_likelihood(views.logged(X[sample])))
    if logarithm.bend.any() or views.logarithm.bend.any():
        curved = TargetWarp.of(y, logarithm, MARGIN)
        found.append(Framing("warped", views, LOGGED, curved, Sites.of(X, curved.apply(y))))
    return found
