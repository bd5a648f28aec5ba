"""L-BFGS-B, for problems with too many parameters for Newton steps.

It runs in short rounds. Each measures the inducing points in the lengthscales that it starts with,
because scales that have gone stale slow it far more than losing its memory does.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import Bounds, minimize

from bench_scratch.gp.coordinates import Coordinates, least_noise
from bench_scratch.gp.newton import Descent, Likelihood
from bench_scratch.gp.priors import Prior
from bench_scratch.inputs import Floats

Objective: TypeAlias = Callable[[Floats, Floats], tuple[float, Floats, Floats]]
"""From θ and inducing points to the loss and its gradients in both."""

ROUND_ITERATIONS = 25
THETA_UNIT = 0.4
"""The change in a coordinate of θ that counts as much as moving a point by one lengthscale."""
LONGEST_UNIT = 5.0
"""In deviations. A point sent far along a faint feature is lost if that feature revives."""


@dataclass(frozen=True)
class QuasiNewton:
    objective: Objective
    n: int
    prior: Prior
    least_g: float

    def descend(
        self, theta: Floats, Z: Floats, tolerance: float, max_iter: int
    ) -> tuple[Descent, Floats]:
        """Minimise until a round gains less than `tolerance` nats."""
        theta = np.append(theta[:-1], max(theta[-1], self.least_g))
        iterations, converged = 0, False
        while iterations < max_iter and not converged:
            allowed = min(ROUND_ITERATIONS, max_iter - iterations)
            theta, Z, losses, taken = self._round(theta, Z, allowed)
            iterations += max(taken, 1)
            converged = losses[0] - min(losses) < tolerance * allowed / ROUND_ITERATIONS
        return Descent(theta, min(losses), iterations, converged), Z

    def _round(
        self, theta: Floats, Z: Floats, iterations: int
    ) -> tuple[Floats, Floats, list[float], int]:
        coordinates = Coordinates(theta, self.n, self.prior, self.least_g)
        lengthscales = 1 / np.sqrt(np.maximum(theta[:-1], LONGEST_UNIT**-2))
        size, losses, best = len(theta), list[float](), (theta, Z)

        def evaluate(x: Floats) -> tuple[float, Floats]:
            nonlocal best
            at = coordinates.theta(THETA_UNIT * x[:size])
            points = Z + x[size:].reshape(Z.shape) * lengthscales
            loss, by_theta, by_points = self.objective(at, points)
            if not math.isfinite(loss):  # The line search can back away only from a finite value.
                return max(losses, default=0.0) + self.n, np.zeros_like(x)
            penalty, by_prior = self.prior.penalty(at, self.n)
            if loss + penalty < min(losses, default=math.inf):
                best = at, points
            losses.append(loss + penalty)
            by_u = (by_theta + by_prior) * (at + coordinates.offset)
            return losses[-1], np.append(THETA_UNIT * by_u, by_points * lengthscales)

        free = np.full(Z.size, np.inf)
        bounds = Bounds(
            np.append(coordinates.lower / THETA_UNIT, -free),
            np.append(coordinates.upper / THETA_UNIT, free),
        )
        options = {"maxiter": iterations, "maxcor": ROUND_ITERATIONS, "maxls": 8}
        start = np.zeros(size + Z.size)
        run = minimize(evaluate, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return *best, losses, int(run.nit)


def descend(
    evidence: Likelihood, prior: Prior, theta: Floats, tolerance: float, max_iter: int
) -> Descent:
    """The counterpart of `newton.descend`: there are no inducing points to move."""

    def objective(theta: Floats, Z: Floats) -> tuple[float, Floats, Floats]:
        loss = evidence.loss(theta)
        return loss, evidence.gradient() if math.isfinite(loss) else theta, Z

    n, m = evidence.X.shape
    optimiser = QuasiNewton(objective, n, prior, least_noise(n))
    return optimiser.descend(evidence.factorisable(theta), np.empty((0, m)), tolerance, max_iter)[0]
