"""Priors on the lengthscales, as penalties on θ = (w₁, ..., w_M, g)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from bench_scratch.inputs import Floats

PriorName: TypeAlias = Literal["sparse"]


class Penalty(NamedTuple):
    """-ln p up to a constant, and its gradient in θ."""

    value: float
    gradient: Floats


Prior: TypeAlias = Callable[[Floats, int], Penalty]


def flat(theta: Floats, n: int) -> Penalty:
    return Penalty(0.0, np.zeros_like(theta))


def sparse(theta: Floats, n: int) -> Penalty:
    """Each wₘ is exponential with mean 1/√M."""
    rate = math.sqrt(len(theta) - 1)
    return Penalty(rate * theta[:-1].sum(), np.append(np.full(len(theta) - 1, rate), 0.0))


PRIORS: dict[PriorName | None, Prior] = {None: flat, "sparse": sparse}
