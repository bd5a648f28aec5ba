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
from bench_scratch.gp.missed_features import LEAST_GAIN, next_start
from bench_scratch.gp.newton import Descent, Likelihood
from bench_scratch.gp.posterior import Fit, Posterior
from bench_scratch.gp.priors import PRIORS, LogNormal, Prior, Sparse
from bench_scratch.gp.shared_lengthscale import SharedLengthscale
from bench_scratch.inputs import Floats, has_over_two_values
from bench_scratch.sites import Sites

LEAST_TOLERANCE = 0.03
"""In nats. The plain evidence is always maximised this closely."""
TOLERANCE, ROUGH_TOLERANCE = 0.001, 0.01
"""In nats for each row, as NLPD is: for a fit with a prior, and for a starting point."""
FEWEST_ROWS, FEWEST_ROWS_PER_FEATURE = 100, 3
"""For a subset to say something of the whole."""
PILOT_PRIOR = LogNormal(mean=-2.5, variance=12.0)
"""Keeps a pilot from switching off a feature that only more rows or steps would show to matter."""
USUAL, ROUGH, NEARLY_LINEAR = (1.0, 0.1), (5.0, 3e-3), (0.02, 1e-7)
"""Each is Σwₘ and g. Features that can stand in for one another give the evidence several peaks."""
CLEAR_LEAD = 3.0
"""In nats, of one lengthscale over one for each feature: odds of 20 to 1."""
NEARLY_COLLINEAR = 0.02
"""An eigenvalue of the features' correlations, over their mean."""
MOST_NEWTON_FEATURES = 300
"""A Newton step costs M³, which is too much where M exceeds both this and N."""


def isotropic(m: int, roughness: float, g: float) -> Floats:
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
        """A rough search, for a starting point."""
        return replace(self, prior=PILOT_PRIOR, is_pilot=True)

    def run(self, sites: Sites, restarts: int, rng: np.random.RandomState) -> Fit[Posterior]:
        """The best fit found. The rows must be in random order, since subsets are the first few."""
        evidence, found = self._climb(sites)
        first = isotropic(sites.X.shape[1], *USUAL)
        starts = first * np.exp(1.5 * rng.standard_normal((restarts, len(first))))
        return _fit(evidence, sites, _best(found, *(self.descend(evidence, at) for at in starts)))

    def _climb(self, sites: Sites) -> tuple[Evidence, Descent]:
        """From a pilot's θ, found on a third of the rows, if those are enough."""
        n, m = len(sites) // 3, sites.X.shape[1]
        if n < max(FEWEST_ROWS, FEWEST_ROWS_PER_FEATURE * m):
            evidence = Evidence(sites, self.kernel)
            return evidence, self._from_nothing(sites, evidence)
        start = self.as_pilot()._climb(sites[:n])[1].theta
        evidence = Evidence(sites, self.kernel)
        return evidence, self._past_missed_features(evidence, self.descend(evidence, start))

    def _from_nothing(self, sites: Sites, evidence: Evidence) -> Descent:
        m, collinear = evidence.X.shape[1], _nearly_collinear(evidence.X)
        kinds = [USUAL, ROUGH, NEARLY_LINEAR] if collinear else [USUAL]
        starts = [isotropic(m, *kind) for kind in kinds]
        # The sparse prior would switch features off on the way, so a pilot goes ahead of it.
        opening = self.as_pilot() if isinstance(self.prior, Sparse) else self
        found = _best(*(opening.descend(evidence, start) for start in starts))
        if opening is not self:
            last = self.descend(evidence, found.theta)
            found = replace(last, iterations=found.iterations + last.iterations)
        found = self._past_missed_features(evidence, found)
        if collinear and not self.is_pilot and self.prior is not PRIORS[None]:
            shared = self._shared_lengthscale(sites)
            if shared.loss + CLEAR_LEAD < evidence.loss(found.theta):
                return shared
        return found

    def _shared_lengthscale(self, sites: Sites) -> Descent:
        m, plain = sites.X.shape[1], replace(self, prior=PRIORS[None], is_pilot=True)
        start = isotropic(m, *NEARLY_LINEAR)[-2:]
        found = plain.descend(SharedLengthscale(sites, self.kernel), start)
        return replace(found, theta=found.theta.repeat([m, 1]))

    def _past_missed_features(self, evidence: Evidence, found: Descent) -> Descent:
        gain = math.inf
        while gain > LEAST_GAIN and found.converged:
            start = _next_start(evidence, found.theta)
            if start is None:
                break
            retry = self.descend(evidence, start)
            gain, found = found.loss - retry.loss, _best(found, retry)
        return found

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


def _best(*descents: Descent) -> Descent:
    """The one with the least loss, and the steps of them all."""
    best = min(descents, key=lambda descent: descent.loss)
    return replace(best, iterations=sum(descent.iterations for descent in descents))


def _next_start(evidence: Evidence, theta: Floats) -> Floats | None:
    loss = evidence.loss(theta)
    residuals, noise = evidence.residuals(), evidence.noise_variance
    return next_start(evidence.X, residuals, theta, noise, lambda at: loss - evidence.loss(at))


def _nearly_collinear(X: Floats) -> bool:
    """A wide table has small eigenvalues by its shape alone, so there the middle one must be.

    Columns of two values do not count, as a category's indicators always add up to one.
    """
    graded = X[:, has_over_two_values(X)]
    n, m = graded.shape
    if not m:
        return False
    eigenvalues = eigvalsh(linalg.gram(graded if m <= n else graded.T))
    small = eigenvalues[0] if m < n / 2 else np.median(eigenvalues)
    return bool(small < NEARLY_COLLINEAR * eigenvalues.mean())
