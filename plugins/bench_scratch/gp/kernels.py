"""Stationary correlation functions of q = -½ Σₘ wₘ (xₘ - x'ₘ)², where wₘ = 1/lₘ².

A kernel returns k(q) and leaves the slope dk/dq in the array that held q. Every derivative follows
from that slope: ∂k/∂wₘ = -½ (xₘ - x'ₘ)² dk/dq.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import blas

from bench_scratch.inputs import Floats

Kernel: TypeAlias = Callable[[Floats], Floats]
KernelName: TypeAlias = Literal["rbf", "matern32", "matern52"]

SMALLEST_EXPONENT = -100.0
"""Correlations stop at e⁻¹⁰⁰, since subnormal numbers slow `exp` and BLAS many times over."""


def rbf(q: Floats) -> Floats:
    """k = exp(q), which is its own slope."""
    q.clip(SMALLEST_EXPONENT, 0.0, out=q)
    np.exp(q, out=q)
    return q


def matern32(q: Floats) -> Floats:
    """With t = √(-6q): k = (1 + t) exp(-t), and dk/dq = 3 exp(-t)."""
    k = _distance_and_decay(q, 6.0)
    k += 1.0
    k *= q
    q *= 3.0
    return k


def matern52(q: Floats) -> Floats:
    """With t = √(-10q): k = (1 + t + t²/3) exp(-t), and dk/dq = (5/3) (1 + t) exp(-t)."""
    k = _distance_and_decay(q, 10.0)
    linear = k * q
    q += linear
    k *= linear
    k *= 1 / 3
    k += q
    q *= 5 / 3
    return k


KERNELS: dict[KernelName, Kernel] = {"rbf": rbf, "matern32": matern32, "matern52": matern52}


def lifted(points: Floats) -> Floats:
    """Rows (z, -½|z|², 1) of points z = x/l, from which one matrix product gives every q."""
    rows = np.empty((len(points), points.shape[1] + 2))
    rows[:, :-2] = points
    rows[:, -2] = -0.5 * np.einsum("ij,ij->i", points, points)
    rows[:, -1] = 1.0
    return rows


def swapped(rows: Floats) -> Floats:
    """Lifted rows as (z, 1, -½|z|²), the other factor of that product."""
    partners = rows.copy()
    partners[..., -2:] = rows[..., :-3:-1]
    return partners


def exponents(left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    """q = z·z' - ½|z|² - ½|z'|² between lifted points, in C order. `left` should be the shorter."""
    if out is None:
        out = np.empty((len(left), len(right)))
    blas.dgemm(1.0, right.T, swapped(left).T, trans_a=True, c=out.T, overwrite_c=True)
    return out


def _distance_and_decay(q: Floats, factor: float) -> Floats:
    """Return t = √(-factor q), and leave exp(-t) in q."""
    q *= -factor
    t: Floats = np.sqrt(q.clip(0.0, SMALLEST_EXPONENT**2, out=q))
    np.exp(np.negative(t, out=q), out=q)
    return t
