"""The search for a process's free parameters θ, by the exact solver.

An evaluation costs N³, so most steps are taken on a ninth and then on a third of the rows. The
sites must be in random order, since subsets are the first few.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import eigvalsh

from bench_scratch import linalg
from bench_scratch.gp import optimisers
from bench_scratch.gp.exact import ExactEvidence
from bench_scratch.gp.inducing import Bound
from bench_scratch.gp.kernels import Matern
from bench_scratch.gp.missed_features import Lead, clearest_periods, find_lead
from bench_scratch.gp.optimisers import Descent
from bench_scratch.gp.priors import PRIORS, Bounded, LogNormal, Prior, Sparse
from bench_scratch.gp.process import Evidence, Family, Process
from bench_scratch.inputs import Floats, has_over_two_values
from bench_scratch.sites import Sites

LEAST_TOLERANCE = 0.03
"""In nats. The plain evidence is always maximised this closely."""
TOLERANCE, ROUGH_TOLERANCE = 0.001, 0.01
"""In nats for each row, as NLPD is: for a fit with a prior, and for a starting point."""
FEWEST_ROWS, FEWEST_ROWS_PER_FEATURE = 100, 3
"""For a subset to say something of the whole."""
LEAST_GAIN = 1.0
"""In nats, for following a lead."""
RETREAT = 10.0
"""A retry that is still behind after two steps, and has given up this factor of each weight that it
raised, is on its way back."""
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


@dataclass(frozen=True)
class Search:
    """Among any family of processes, from a given θ."""

    family: Family
    prior: Prior
    start: Floats
    max_iter: int
    periods: list[int] = field(default_factory=list)
    """Which entries of θ are periods."""
    is_pilot: bool = False
    """Whether a rough answer will do."""

    def as_pilot(self) -> Self:
        """For a starting point. Its prior keeps a part from fading beyond the gradient's reach."""
        if not isinstance(self.prior, Bounded):
            return self
        return replace(self, prior=replace(self.prior, centre=self.start))

    def run(self, sites: Sites) -> Descent:
        """From a pilot's θ, found on a third of the sites, if those are enough."""
        n, m = len(sites) // 3, sites.X.shape[1]
        if n < max(FEWEST_ROWS, FEWEST_ROWS_PER_FEATURE * m) or not len(self.start):
            return self._from_nothing(sites)
        start = self.as_pilot().run(sites[:n]).theta
        evidence = ExactEvidence(self.family, sites)
        return self.escape(lambda _: evidence, self.descend(evidence, start))

    def restart(self, sites: Sites, rng: np.random.RandomState) -> Descent:
        return self.descend(ExactEvidence(self.family, sites), self.prior.draw(self.start, rng))

    def descend(self, evidence: Evidence, theta: Floats, tolerance: float | None = None) -> Descent:
        """From θ to the nearest peak, by the optimiser that suits the problem."""
        n = len(evidence.sites)
        if not len(theta):
            return Descent(theta, self.family.start, 0.0, 0, True)
        if tolerance is None:
            is_plain = type(self.prior) in (Prior, Bounded)
            tolerance = n * (ROUGH_TOLERANCE if self.is_pilot else 0.0 if is_plain else TOLERANCE)
        evidence.tolerance = max(tolerance, LEAST_TOLERANCE)
        if not self.family.learns_scale:  # Parts that can stand in for others make level ridges.
            evidence.tolerance /= 10
        theta = evidence.feasible(self.prior.allowed(theta, evidence))
        if math.isinf(loss := evidence.loss(theta) + self.prior.penalty(theta, n)[0]):
            return Descent(theta, evidence.process, math.inf, 0, True)
        is_large = isinstance(evidence, Bound) or len(theta) - 1 > max(n, MOST_NEWTON_FEATURES)
        descend = optimisers.quasi_newton if is_large else optimisers.newton
        found = descend(evidence, self.prior, theta, evidence.tolerance, self.max_iter)
        return replace(found, gain=loss - found.loss)

    def lead(self, evidence: Evidence, found: Descent) -> Lead | None:
        """Where the residuals say that a higher peak may lie."""
        return None

    def escape(self, evidence_at: Callable[[Floats], Evidence], found: Descent) -> Descent:
        """Follow leads for as long as they pay."""
        gain = math.inf
        while gain > LEAST_GAIN and (lead := self.lead(evidence_at(found.theta), found)):
            loss = evidence_at(found.theta).loss(found.theta)
            starts = [lead.wiggle] if (lead.bend == found.theta).all() else [lead.bend, lead.wiggle]
            gains = [loss - evidence_at(start).loss(start) for start in starts]
            if max(gains) < LEAST_GAIN and not lead.is_compelling:
                break
            start = starts[np.argmax(gains)] if max(gains) > LEAST_GAIN else lead.wiggle
            evidence = evidence_at(start)
            retry = replace(self, max_iter=2).descend(evidence, start)
            has_retreated = (retry.theta < start / RETREAT)[start > found.theta].all()
            if retry.loss > found.loss and has_retreated:
                break
            if not retry.converged:
                retry = best(self.descend(evidence, retry.theta), retry)
            gain, found = found.loss - retry.loss, best(found, retry)
        return found

    def _from_nothing(self, sites: Sites) -> Descent:
        """The evidence has a narrow peak at a period, so those start at the data's as well."""
        evidence, starts = ExactEvidence(self.family, sites), [self.start]
        if self.periods and sites.X.shape[1] == 1 and isinstance(self.prior, Bounded):
            bounds = np.array([self.prior.least, self.prior.most]).T[self.periods]
            starts.append(self.start.copy())
            starts[1][self.periods] = clearest_periods(sites.X[:, 0], sites.y, bounds)
        return best(*(self.descend(evidence, start) for start in starts))


class ARDSearch(Search):
    """For θ = (w₁, ..., w_M, g), on standardised data."""

    @classmethod
    def of(cls, nu: float, m: int, prior: Prior, max_iter: int, **noise: Any) -> Self:
        """The keywords are those of a `Family`."""
        start = _isotropic(m, *USUAL)
        return cls(Family(Process.ard(nu, start), **noise), prior, start, max_iter)

    def as_pilot(self) -> Self:
        family = replace(self.family, known_noise=None)
        return replace(self, family=family, prior=PILOT_PRIOR, is_pilot=True)

    def lead(self, evidence: Evidence, found: Descent) -> Lead | None:
        if not found.converged or math.isinf(evidence.loss(found.theta)):
            return None
        return find_lead(evidence.sites.X, evidence.residuals(), found.theta, found.process.scale)

    def _from_nothing(self, sites: Sites) -> Descent:
        m, collinear = sites.X.shape[1], _nearly_collinear(sites.X)
        kinds = [USUAL, ROUGH] if collinear else [USUAL]
        # The sparse prior would switch features off on the way, so a pilot goes ahead of it.
        is_led = isinstance(self.prior, Sparse) or self.family.known_noise is not None
        opening = self.as_pilot() if is_led else self
        evidence = ExactEvidence(opening.family, sites)
        found = best(*(opening.descend(evidence, _isotropic(m, *kind)) for kind in kinds))
        line = _isotropic(m, *NEARLY_LINEAR)
        # From so little noise, a descent takes long to learn that there is much.
        if collinear and (found.theta[-1] < ROUGH[1] or evidence.loss(line) < found.loss):
            found = best(found, opening.descend(evidence, line))
        if is_led:
            if self.family.known_noise is not None:
                evidence = ExactEvidence(self.family, sites)
            last = self.descend(evidence, found.theta)
            found = replace(last, iterations=found.iterations + last.iterations)
        found = self.escape(lambda _: evidence, found)
        if collinear and not self.is_pilot and self.prior is not PRIORS[None]:
            shared = self._shared_lengthscale(sites)
            if shared.loss + CLEAR_LEAD < evidence.loss(found.theta):
                return shared
        return found

    def _shared_lengthscale(self, sites: Sites) -> Descent:
        """A spectrum's signal lies in small differences among many channels. A prior charges for
        each, and would rather call it noise. One lengthscale for all needs no prior."""
        m, kernel = sites.X.shape[1], self.family.start.kernel
        assert isinstance(kernel, Matern)
        start = _isotropic(m, *NEARLY_LINEAR)[-2:]
        family = replace(self.family, start=Process.ard(kernel.nu, start))
        plain = replace(self, family=family, prior=PRIORS[None], is_pilot=True)
        found = plain.descend(ExactEvidence(family, sites), start)
        theta = found.theta.repeat([m, 1])
        process = Process(*self.family.at(theta), found.process.scale)
        return replace(found, theta=theta, process=process)


def best(*descents: Descent) -> Descent:
    """The one with the least loss, and the steps of them all."""
    least = min(descents, key=lambda descent: descent.loss)
    return replace(least, iterations=sum(descent.iterations for descent in descents))


def _isotropic(m: int, roughness: float, g: float) -> Floats:
    """Lengthscales of √(M / roughness), so that typical correlations do not depend on M."""
    return np.append(np.full(m, roughness / m), g)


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
