"""Descents to the nearest peak of the evidence: Newton steps, or L-BFGS-B for many parameters.

The information stands in for the Hessian. It is exact only on average over data that the model
could have drawn, so the last few changes in the gradient correct it along the path taken.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import Bounds, minimize

from bench_scratch import linalg
from bench_scratch.gp.inducing import Bound
from bench_scratch.gp.priors import Prior
from bench_scratch.gp.process import Evidence, Process
from bench_scratch.inputs import Floats, Mask

SECANT_PAIRS = 3
LEAST_CURVATURE_KEPT = 0.2
FIRST_RADIUS, LARGEST_RADIUS = 1.5, 2.0
"""Bounds on the change of any coordinate in one step."""
DAMPING = 0.1
"""Twice the nats that a move of one radius must gain, so that flat directions stay still. It is
less under a tolerance so fine that a slow ridge matters."""
ROUND_ITERATIONS = 25
THETA_UNIT = 0.4
"""The change in a coordinate of θ that counts as much as moving a point by one lengthscale."""
LONGEST_UNIT = 5.0
"""In deviations. A point sent far along a faint feature is lost if that feature revives."""


@dataclass(frozen=True)
class Descent:
    """Where an optimiser stopped, and the loss there with the prior's penalty."""

    theta: Floats
    process: Process
    loss: float
    iterations: int
    converged: bool
    gain: float = 0.0


def newton(
    evidence: Evidence, prior: Prior, theta: Floats, tolerance: float, max_iter: int
) -> Descent:
    """Trust-region steps from θ, until less than `tolerance` nats seem left to gain."""
    n = len(evidence.sites)

    def loss_at(theta: Floats) -> float:
        return evidence.loss(theta) + prior.penalty(theta, n)[0]

    loss, process, radius = loss_at(theta), evidence.process, FIRST_RADIUS
    damping = min(DAMPING, 10 / 3 * tolerance)
    path: deque[tuple[Floats, Floats]] = deque(maxlen=SECANT_PAIRS + 1)
    for iteration in range(1, max_iter + 1):
        coordinates = prior.coordinates(theta, evidence)
        H = evidence.information() * np.outer(coordinates.slope, coordinates.slope)
        path.append((theta, evidence.gradient() + prior.penalty(theta, n)[1]))
        ridge = 1e-3 + 1e-10 * H.diagonal()  # Duplicate features make the information singular.
        ridge[:-1] += prior.log_curvature
        linalg.add_to_diagonal(H, ridge)
        visits = [
            (coordinates.of(at), by_theta * (at + coordinates.offset)) for at, by_theta in path
        ]
        for (before, slope_before), (after, slope_after) in pairwise(visits):
            secant_update(H, after - before, slope_after - slope_before)
        slope, gain = visits[-1][1], -math.inf

        while not gain > 0:
            damped = linalg.add_to_diagonal(H.copy(), damping / radius**2)
            box = np.maximum(coordinates.lower, -radius), np.minimum(coordinates.upper, radius)
            step = minimise_in_box(damped, slope, *box)
            promised = -_quadratic(H, slope, step)
            if not promised > tolerance / 100:
                return Descent(theta, process, loss, iteration, True)
            trial = coordinates.theta(step)
            gain = loss - loss_at(trial)
            if not gain > 0 and promised < tolerance:
                return Descent(theta, process, loss, iteration, True)
            radius = _next_radius(radius, float(np.abs(step).max()), gain / promised)

        theta, process, loss = trial, evidence.process, loss - gain
        if _still_to_gain(gain, promised) < tolerance:
            return Descent(theta, process, loss, iteration, True)
    return Descent(theta, process, loss, max_iter, False)


def _still_to_gain(gain: float, promised: float) -> float:
    """A step that gained what it promised has landed near the minimum."""
    surprise = gain / promised - 1
    return max(gain, promised) * min(0.1 + 3 * surprise * surprise, 3.0)


def _next_radius(radius: float, length: float, share_of_promise: float) -> float:
    if not share_of_promise > 0:
        return 0.35 * length
    if share_of_promise < 0.25:
        return 0.5 * length
    if share_of_promise > 0.6 and length > 0.6 * radius:
        return min(2 * radius, LARGEST_RADIUS)
    return radius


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


def _quadratic(H: Floats, b: Floats, x: Floats) -> float:
    return float(x @ (b + 0.5 * (H @ x)))


def minimise_in_box(H: Floats, b: Floats, lower: Floats, upper: Floats) -> Floats:
    """Of bᵀx + ½ xᵀHx over a box that holds 0, by an active-set method. H is positive definite."""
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
        elif _quadratic(H, b, clipped) < _quadratic(H, b, x):
            x, pinned = clipped, pinned | outside
        else:
            shares = (clipped - x)[outside] / (target - x)[outside]
            first = np.flatnonzero(outside)[shares.argmin()]
            x = np.minimum(np.maximum(x + shares.min() * (target - x), lower), upper)
            x[first], pinned[first] = clipped[first], True
    return x


def _minimum_over(free: Mask, H: Floats, b: Floats, x: Floats) -> Floats:
    target = x.copy()
    if free.any():
        _, step, failed = lapack.dposv(H[free][:, free], (b + H @ x)[free])
        if not failed:
            target[free] -= step
    return target


def quasi_newton(
    evidence: Evidence, prior: Prior, theta: Floats, tolerance: float, max_iter: int
) -> Descent:
    """Short rounds of L-BFGS-B, until one gains less than `tolerance` nats.

    A bound's movable inducing points move too. Each round measures them in the lengthscales that it
    starts with, because scales that have gone stale slow it far more than losing its memory does.
    """
    loss = evidence.loss(theta) + prior.penalty(theta, len(evidence.sites))[0]
    best = Descent(theta, evidence.process, loss, 0, False)
    while best.iterations < max_iter and not best.converged:
        allowed = min(ROUND_ITERATIONS, max_iter - best.iterations)
        found = _round(evidence, prior, best, allowed)
        converged = best.loss - found.loss < tolerance * allowed / ROUND_ITERATIONS
        best = replace(found, iterations=best.iterations + found.iterations, converged=converged)
    return best


def _round(evidence: Evidence, prior: Prior, start: Descent, iterations: int) -> Descent:
    n, size = len(evidence.sites), len(start.theta)
    coordinates = prior.coordinates(start.theta, evidence)
    bound = evidence if isinstance(evidence, Bound) and evidence.moves_points else None
    Z = bound.points if bound else np.empty((0, size - 1))
    lengthscales = 1 / np.sqrt(np.maximum(start.theta[:-1], LONGEST_UNIT**-2))
    best, best_points, worst = start, Z, start.loss

    def evaluate(x: Floats) -> tuple[float, Floats]:
        nonlocal best, best_points, worst
        theta = coordinates.theta(THETA_UNIT * x[:size])
        points = Z + x[size:].reshape(Z.shape) * lengthscales
        if bound:
            bound.points = points
        penalty, by_prior = prior.penalty(theta, n)
        # The line search can back away only from a finite value.
        if not math.isfinite(loss := evidence.loss(theta) + penalty):
            return worst + n, np.zeros_like(x)
        worst = max(worst, loss)
        if loss < best.loss:
            best, best_points = Descent(theta, evidence.process, loss, 0, False), points
        by_u = (evidence.gradient() + by_prior) * (theta + coordinates.offset)
        return loss, np.append(THETA_UNIT * by_u, bound.by_points * lengthscales if bound else ())

    free = np.full(Z.size, np.inf)
    bounds = Bounds(
        np.append(coordinates.lower / THETA_UNIT, -free),
        np.append(coordinates.upper / THETA_UNIT, free),
    )
    options = {"maxiter": iterations, "maxcor": ROUND_ITERATIONS, "maxls": 8}
    x = np.zeros(size + Z.size)
    run = minimize(evaluate, x, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    if bound:
        bound.points = best_points
    return replace(best, iterations=max(int(run.nit), 1))
