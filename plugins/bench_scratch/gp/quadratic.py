"""Quadratic models q(x) = bᵀx + ½ xᵀHx: correcting one, and minimising one in a box."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from bench_scratch.inputs import Floats

LEAST_CURVATURE_KEPT = 0.2


def secant_update(H: Floats, step: Floats, change: Floats) -> None:
    """The BFGS update in place, so that H step = change, damped to keep H positive (Powell)."""
    expected = H @ step
    modelled, seen = float(step @ expected), float(step @ change)
    if modelled <= 0:
        return
    if seen < LEAST_CURVATURE_KEPT * modelled:
        trust = (1 - LEAST_CURVATURE_KEPT) * modelled / (modelled - seen)
        change, seen = expected + trust * (change - expected), LEAST_CURVATURE_KEPT * modelled
    H += change[:, None] * (change / seen)
    H -= expected[:, None] * (expected / modelled)


def value(H: Floats, b: Floats, x: Floats) -> float:
    return float(x @ (b + 0.5 * (H @ x)))


def minimise_in_box(H: Floats, b: Floats, lower: Floats, upper: Floats) -> Floats:
    """The minimum over a box that holds 0, by an active-set method. H is positive definite."""
    x = np.zeros_like(b)
    pinned = ((lower >= 0) & (b > 0)) | ((upper <= 0) & (b < 0))
    for _ in range(4 * len(b) + 10):  # Only rounding could make it cycle.
        target = _minimum_over(~pinned, H, b, x)
        clipped = np.minimum(np.maximum(target, lower), upper)
        outside = clipped != target
        if not outside.any():
            x, slope = target, b + H @ target
            pulled_inside = pinned & np.where(x <= lower, slope < 0, slope > 0)
            if not pulled_inside.any():
                break
            pinned &= ~pulled_inside
        elif value(H, b, clipped) < value(H, b, x):
            x, pinned = clipped, pinned | outside
        else:
            shares = (clipped - x)[outside] / (target - x)[outside]
            first = np.flatnonzero(outside)[shares.argmin()]
            x = np.minimum(np.maximum(x + shares.min() * (target - x), lower), upper)
            x[first], pinned[first] = clipped[first], True
    return x


def _minimum_over(free: NDArray[np.bool_], H: Floats, b: Floats, x: Floats) -> Floats:
    target = x.copy()
    if free.any():
        _, step, failed = lapack.dposv(H[free][:, free], (b + H @ x)[free])
        if not failed:
            target[free] -= step
    return target
