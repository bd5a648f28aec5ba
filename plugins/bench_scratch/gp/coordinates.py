"""The coordinates in which optimisers move θ = (w₁, ..., w_M, g)."""

from __future__ import annotations

import numpy as np

from bench_scratch.gp.priors import Prior, faintest
from bench_scratch.inputs import EPSILON, Floats

LARGEST = 1e8
"""For any wₘ and for g."""
SMALLEST_POSITIVE_W = 1e-20


def least_noise(n: int) -> float:
    """The smallest g that outweighs the rounding in a Cholesky factorisation of n rows."""
    return 10 * n * EPSILON


class Coordinates:
    """u = ln(θ + c), measured from a given θ, with c = g/N for each wₘ and c = 0 for g.

    The loss is nearly quadratic in ln wₘ for a feature that matters, and in wₘ for one that does
    not. The offset gives both, so a feature can reach exactly zero and come back.
    """

    def __init__(self, theta: Floats, n: int, prior: Prior, least_g: float) -> None:
        may_vanish = not prior.log_curvature
        self.offset = np.full(len(theta), faintest(theta, n) if may_vanish else 0.0)
        self._least = np.full(len(theta), 0.0 if may_vanish else SMALLEST_POSITIVE_W)
        self.offset[-1], self._least[-1] = 0.0, least_g
        self.slope: Floats = theta + self.offset
        """dθ/du at the origin."""
        self.lower = np.minimum(self.of(self._least), 0.0)
        self.upper = np.maximum(self.of(LARGEST), 0.0)

    def of(self, theta: Floats | float) -> Floats:
        u: Floats = np.log((theta + self.offset) / self.slope)
        return u

    def theta(self, u: Floats) -> Floats:
        inside = np.maximum(self.slope * np.exp(u) - self.offset, self._least)
        return np.where(u > self.lower, inside, self._least)
