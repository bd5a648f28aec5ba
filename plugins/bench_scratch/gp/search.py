"""The search for θ = (w₁, ..., w_M, g) of an exact process."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize

from bench_scratch.gp.base import Fit
from bench_scratch.gp.evidence import Evidence
from bench_scratch.gp.kernels import Kernel
from bench_scratch.gp.priors import Prior
from bench_scratch.inputs import Floats


def search(
    X: Floats,
    y: Floats,
    kernel: Kernel,
    prior: Prior,
    max_iter: int,
    restarts: int,
    rng: np.random.RandomState,
) -> Fit:
    evidence, (n, m) = Evidence(X, y, kernel), X.shape

    def objective(logs: Floats) -> tuple[float, Floats]:
        theta = np.exp(logs)
        penalty = prior(theta, n)
        return evidence.loss(theta) + penalty.value, (
            evidence.gradient() + penalty.gradient
        ) * theta

    start = np.log(np.append(np.full(m, 0.5 / max(m, 1)), 0.1))
    starts = [start, *(start + rng.normal(size=(restarts, m + 1)))]
    options = {"maxiter": max_iter, "ftol": 1e-6}
    runs = [
        minimize(objective, x, jac=True, bounds=[(-25, 8)] * (m + 1), options=options)
        for x in starts
    ]
    best = min(runs, key=lambda run: run.fun)
    return Fit(evidence.posterior(np.exp(best.x)), best.nit, best.status != 1)
