"""The search for θ = (w₁, ..., w_M, g) of an exact process.

An evaluation costs N³, so most steps are taken on a ninth and then on a third of the rows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import eigvalsh

from bench_scratch import linalg
from bench_scratch.gp import newton, quasi_newton
from bench_scratch.gp.evidence import Evidence
from bench_scratch.gp.intervals.calibration import MOST_HELD_OUT
from bench_scratch.gp.kernels import Kernel
from bench_scratch.gp.missed_features import second_start
from bench_scratch.gp.newton import Descent, Likelihood
from bench_scratch.gp.posterior import Fit, Posterior
from bench_scratch.gp.priors import PRIORS, LogNormal, Prior, Sparse
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

LEAST_TOLERANCE = 0.03
"""In nats. The plain evidence is always maximised this closely."""
TOLERANCE, ROUGH_TOLERANCE = 0.001, 0.004
"""In nats for each row, as NLPD is: for a fit with a prior, and for a starting point."""
FEWEST_ROWS, FEWEST_ROWS_PER_FEATURE = 100, 3
"""For a subset to say something of the whole."""
SUBSET_PRIOR = LogNormal(mean=-1.0, variance=16.0)
"""Keeps a subset from switching off a feature that only the full data would show to matter."""
OPENING = PRIORS["lognormal"]
NEARLY_COLLINEAR = 0.02
"""The smallest eigenvalue of the features' correlations."""
MOST_NEWTON_FEATURES = 300
"""A Newton step costs M³, which is too much where M exceeds both this and N."""


def isotropic(m: int, roughness: float = 1.0, g: float = 0.1) -> Floats:
    """Lengthscales of √(M / roughness), so that typical correlations do not depend on M."""
    return np.append(np.full(m, roughness / m), g)


@dataclass(frozen=True)
class Search:
    kernel: Kernel
    prior: Prior
    max_iter: int
    is_pilot: bool = False

    def tolerance(self, n: int) -> float:
        """The nats that a search on n rows may leave ungained."""
        if self.is_pilot:
            return ROUGH_TOLERANCE * n
        return max(0.0 if self.prior is PRIORS[None] else TOLERANCE * n, LEAST_TOLERANCE)

    def as_pilot(self) -> Search:
        """The search to run on a subset of the rows, for a starting point."""
        return replace(self, prior=SUBSET_PRIOR, is_pilot=True)

    def run(self, sites: Sites, restarts: int, rng: np.random.RandomState) -> Fit[Posterior]:
        """The best fit found. The rows must be in random order, since subsets are the first few."""
        starts = self._starts(sites)
        first = isotropic(sites.X.shape[1])
        starts += list(first * np.exp(1.5 * rng.standard_normal((restarts, len(first)))))
        evidence = Evidence(sites, self.kernel)
        best = self._best_descent(evidence, starts)
        return _fit(evidence, sites, best)

    def resume(self, sites: Sites, theta: Floats) -> Fit[Posterior]:
        """The fit at the peak nearest to θ."""
        evidence = Evidence(sites, self.kernel)
        return _fit(evidence, sites, self.descend(evidence, theta))

    def _starts(self, sites: Sites) -> list[Floats]:
        """The optimum on a third of the rows, if those are enough."""
        n, m = len(sites) // 3, sites.X.shape[1]
        if n < max(FEWEST_ROWS, FEWEST_ROWS_PER_FEATURE * m):
            return self._first_starts(sites)
        some = sites[:n]
        starts = self._starts(some)
        found = self.as_pilot()._best_descent(Evidence(some, self.kernel), starts)
        return [found.theta]

    def _first_starts(self, sites: Sites) -> list[Floats]:
        m = sites.X.shape[1]
        starts = [isotropic(m)]
        if _nearly_collinear(sites.X):
            starts.append(isotropic(m, roughness=5.0, g=0.003))
        if not isinstance(self.prior, Sparse):
            return starts
        opening = replace(self, prior=OPENING, is_pilot=True)
        return [opening._best_of(Evidence(sites, self.kernel), starts).theta]

    def _best_of(self, evidence: Evidence, starts: list[Floats]) -> Descent:
        descents = [self.descend(evidence, start) for start in starts]
        best = min(descents, key=lambda descent: descent.loss)
        return replace(best, iterations=sum(descent.iterations for descent in descents))

    def _best_descent(self, evidence: Evidence, starts: list[Floats]) -> Descent:
        steps = 0
        if len(starts) > 1:
            rough = replace(self, is_pilot=True)._best_of(evidence, starts)
            starts, steps = [rough.theta], rough.iterations
        best = self.descend(evidence, starts[0])
        steps += best.iterations
        gain = math.inf
        while gain > 1 and best.converged:
            start = _past_missed_features(evidence, best.theta)
            if start is None:
                break
            retry = self.descend(evidence, start)
            steps += retry.iterations
            gain = best.loss - retry.loss
            best = retry if gain > 0 else best
        return replace(best, iterations=steps)

    def descend(
        self, evidence: Likelihood, theta: Floats, tolerance: float | None = None
    ) -> Descent:
        """From θ to the nearest peak, by the optimiser that suits the table's shape."""
        n, m = evidence.X.shape
        wide = m > max(n, MOST_NEWTON_FEATURES)
        descend = quasi_newton.descend if wide else newton.descend
        tolerance = tolerance or self.tolerance(n)
        return descend(evidence, self.prior, theta, tolerance, self.max_iter)


def _fit(evidence: Evidence, sites: Sites, found: Descent) -> Fit[Posterior]:
    posterior = evidence.posterior(found.theta)
    held_out = partial(posterior.leave_one_out, sites, MOST_HELD_OUT)
    return Fit(posterior, found.iterations, found.converged, held_out)


def _past_missed_features(evidence: Evidence, theta: Floats) -> Floats | None:
    loss = evidence.loss(theta)
    residuals, noise = evidence.residuals(), evidence.noise_variance
    return second_start(evidence.X, residuals, theta, noise, lambda at: loss - evidence.loss(at))


def _nearly_collinear(X: Floats) -> bool:
    """Wide data is collinear by its shape alone, which does not count."""
    n, m = X.shape
    return 1 < m < n / 2 and bool(eigvalsh(linalg.gram(X))[0] < NEARLY_COLLINEAR * n)
