"""A prediction that is Gaussian on a curved scale, as a distribution in the target's own units."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bench.contracts import Array
from bench.protocol.target_scale import TargetScale


@dataclass(frozen=True)
class CurvedPrediction:
    """Meets `contracts.Curved`. `middle` and `deviation` are as the regressor gave them."""

    scale: TargetScale
    middle: Array
    deviation: Array

    def quantile(self, level: float) -> Array:
        return self.scale.undo(self.middle + NormalDist().inv_cdf(level) * self.deviation)

    def log_density(self, y: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):  # a certain prediction has none
            z = (self.scale.apply(y) - self.middle) / self.deviation
            height = self.scale.slope(y) / (self.deviation * math.sqrt(2 * math.pi))
            return np.asarray(np.log(height) - z * z / 2)

    def share_inside(self, y: Array, level: float) -> float:
        """Of the rows, within their central intervals of this level."""
        low, high = self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)
        return float(np.mean((low <= y) & (y <= high)))
