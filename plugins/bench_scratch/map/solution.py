"""What every solver returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from bench_scratch.inputs import Floats
from bench_scratch.linear.posterior import Covariance
from bench_scratch.linear.problem import Centred, Moments


@dataclass(frozen=True)
class Solution:
    """The w and b that minimise ‖y - Xw - b‖² + λ‖w‖²."""

    weights: Floats
    intercept: float
    centre: Floats
    rank: int
    """How many directions of w the solver took to be determined. It matters only at λ = 0."""
    compute_covariance: Callable[[], Covariance]
    """Gives (XᵀX + λI)⁻¹ for the centred X."""

    @classmethod
    def through_means(
        cls,
        data: Moments | Centred,
        weights: Floats,
        compute_covariance: Callable[[], Covariance],
        rank: int | None = None,
    ) -> Solution:
        """The solution with b = ȳ - x̄ᵀw."""
        intercept = data.y_mean - float(data.x_mean @ weights)
        rank = len(weights) if rank is None else rank
        return cls(weights, intercept, data.x_mean, rank, compute_covariance)
