"""Trust-region Newton steps on the exact or the local evidence.

The average information stands in for the Hessian. It is exact only on average over data that the
model could have drawn, so the last few changes in the gradient correct it along the path taken.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp import quadratic
from bench_scratch.gp.coordinates import Coordinates, least_noise
from bench_scratch.gp.priors import Prior
from bench_scratch.inputs import Floats

SECANT_PAIRS = 3
FIRST_RADIUS, LARGEST_RADIUS = 1.5, 2.0
"""Bounds on the change of any coordinate in one step."""
DAMPING = 0.3
"""Twice the nats that a move of one radius must gain, so that flat directions stay still."""


class Likelihood(Protocol):
    """What an optimiser asks of an evidence. `Evidence` says what each method means."""

    X: Floats
    y: Floats

    def factorisable(self, theta: Floats) -> Floats: ...
    def loss(self, theta: Floats) -> float: ...
    def information(self) -> Floats: ...
    def gradient(self) -> Floats: ...


@dataclass(frozen=True)
class Descent:
    """Where an optimiser stopped, and the loss there with the prior's penalty."""

    theta: Floats
    loss: float
    iterations: int
    converged: bool


class _Visit(NamedTuple):
    theta: Floats
    gradient: Floats


def descend(
    evidence: Likelihood, prior: Prior, theta: Floats, tolerance: float, max_iter: int
) -> Descent:
    """Minimise from θ until less than `tolerance` nats seem left to gain."""
    n = len(evidence.y)

    def loss_at(theta: Floats) -> float:
        return evidence.loss(theta) + prior.penalty(theta, n)[0]

    theta = evidence.factorisable(theta)
    loss, radius = loss_at(theta), FIRST_RADIUS
    path: deque[_Visit] = deque(maxlen=SECANT_PAIRS + 1)
    for iteration in range(1, max_iter + 1):
        information = evidence.information()
        path.append(_Visit(theta, evidence.gradient() + prior.penalty(theta, n)[1]))
        coordinates = Coordinates(theta, n, prior, least_noise(n))
        H = _curvature(information, prior, path, coordinates)
        slope = path[-1].gradient * coordinates.slope

        gain = -math.inf
        while not gain > 0:
            step = _step(H, slope, coordinates, radius)
            promised = -quadratic.value(H, slope, step)
            if not promised > tolerance / 100:
                return Descent(theta, loss, iteration, True)
            trial = coordinates.theta(step)
            gain = loss - loss_at(trial)
            if not gain > 0 and promised < tolerance:
                return Descent(theta, loss, iteration, True)
            length = float(np.abs(step).max())
            radius = _next_radius(radius, length, gain / promised)

        theta, loss = trial, loss - gain
        if _still_to_gain(gain, promised) < tolerance:
            return Descent(theta, loss, iteration, True)
    return Descent(theta, loss, max_iter, False)


def _curvature(
    information: Floats, prior: Prior, path: deque[_Visit], coordinates: Coordinates
) -> Floats:
    """The information in the present coordinates, corrected by each step of the path."""
    H = information * coordinates.slope
    H *= coordinates.slope[:, None]
    ridge = 1e-3 + 1e-10 * H.diagonal()  # Duplicate features make the information singular.
    ridge[:-1] += prior.log_curvature
    linalg.add_to_diagonal(H, ridge)
    visits = [(coordinates.of(at), by_theta * (at + coordinates.offset)) for at, by_theta in path]
    for (before, slope_before), (after, slope_after) in pairwise(visits):
        quadratic.secant_update(H, after - before, slope_after - slope_before)
    return H


def _step(H: Floats, slope: Floats, coordinates: Coordinates, radius: float) -> Floats:
    damped = linalg.add_to_diagonal(H.copy(), DAMPING / radius**2)
    lower, upper = np.maximum(coordinates.lower, -radius), np.minimum(coordinates.upper, radius)
    return quadratic.minimise_in_box(damped, slope, lower, upper)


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
