"""The search for θ = (w₁, ..., w_M, g) of a local process.

Neighbours depend on the lengthscales, and the best lengthscales on the neighbours. So the search
goes in rounds, each with new neighbours, and the early ones on few sites.

A round maximises the densities of a sample of sites. Most are the last of the random order, whose
neighbours are as close as a new point's will be, so that θ suits the distances at which it is used.
A few are the very first, whose neighbours are far off. Without them nothing shows how much the
function varies overall, and the deviation away from the data can come out far too small.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from bench_scratch.gp.local.evidence import LocalEvidence
from bench_scratch.gp.local.neighbours import NeighbourIndex
from bench_scratch.gp.local.posterior import LocalPosterior
from bench_scratch.gp.local.threads import Threads
from bench_scratch.gp.missed_features import next_start
from bench_scratch.gp.newton import Descent
from bench_scratch.gp.posterior import Fit
from bench_scratch.gp.search import LEAST_TOLERANCE, Search
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites

PILOT_SITES = 300
"""For an exact fit, whose tests of the residuals find features that have no linear effect."""
SHARES = 1 / 8, 1 / 4, 1 / 2
"""Of the last round's conditionals, for the rounds before it. The first keeps the pilot's prior, so
that no feature is switched off on little evidence."""
FIRST_SHARE = 1 / 32
"""Of the conditionals. It costs about 0.5% of RMSE; a share of 1/100 left some s² too small."""
FEWEST_CONDITIONALS = 400
"""So that an early round still knows more than the pilot did."""
SITES_PER_CONDITIONAL = 20
"""In the early rounds, which would otherwise spend their time on indexing a large table."""


@dataclass(frozen=True)
class LocalSearch:
    search: Search
    n_neighbours: int
    n_predict_neighbours: int
    tol: float
    """In nats for each conditional."""
    threads: Threads

    def run(
        self, sites: Sites, conditionals: int, rng: np.random.RandomState
    ) -> Fit[LocalPosterior]:
        """The sites must be in random order, since subsets are the first or the last few."""
        theta = self._start(sites, conditionals, rng)
        # Prediction keeps this index: the last θ is the best for its neighbours, not for new ones.
        index = NeighbourIndex(sites.X, theta[:-1], self.threads)
        evidence = self._evidence(sites, index, conditionals)
        found = self._descend(self.search, evidence, theta)
        posterior = LocalPosterior(
            self.search.kernel,
            found.theta,
            evidence.signal_variance(found.theta),
            sites,
            index,
            self.n_neighbours,
            self.n_predict_neighbours,
        )
        # The earlier half may include the very first sites, whose errors are far from typical.
        held_out = partial(evidence.held_out, found.theta, (len(evidence.y) + 1) // 2)
        return Fit(posterior, found.iterations, found.converged, held_out)

    def _start(self, sites: Sites, conditionals: int, rng: np.random.RandomState) -> Floats:
        """θ for the last round. A small table needs no stand-in for the exact search."""
        if len(sites) <= PILOT_SITES:
            return self.search.run(sites, 0, rng).posterior.theta
        pilot = self.search.as_pilot()
        first, second, third = (
            max(int(share * conditionals), min(conditionals, FEWEST_CONDITIONALS))
            for share in SHARES
        )
        theta = pilot.run(sites[:PILOT_SITES], 0, rng).posterior.theta
        theta = self._descend(pilot, self._sample(sites, first, theta), theta).theta
        evidence = self._sample(sites, second, theta)
        theta = self._descend(self.search, evidence, theta).theta
        theta = self._past_missed_features(sites, evidence, theta)
        return self._descend(self.search, self._sample(sites, third, theta), theta).theta

    def _past_missed_features(self, sites: Sites, evidence: LocalEvidence, theta: Floats) -> Floats:
        """These residuals can show detail that was too fine for the pilot's rows."""
        count, loss = len(evidence.y), evidence.loss(theta)
        held_out = evidence.held_out(theta, count)
        start = next_start(
            evidence.X,
            evidence.y - held_out.mean,
            theta,
            evidence.signal_variance(theta) * theta[-1],
            lambda at: loss - self._sample(sites, count, at).loss(at),
        )
        if start is None:
            return theta
        retry = self._sample(sites, count, start)
        found = self._descend(self.search, retry, start).theta
        return found if retry.loss(found) < loss else theta

    def _sample(self, sites: Sites, conditionals: int, theta: Floats) -> LocalEvidence:
        """An early round's evidence, with the neighbours that θ gives."""
        some = sites[: SITES_PER_CONDITIONAL * conditionals]
        index = NeighbourIndex(some.X, theta[:-1], self.threads)
        return self._evidence(some, index, conditionals)

    def _evidence(self, sites: Sites, index: NeighbourIndex, conditionals: int) -> LocalEvidence:
        count = min(conditionals, len(sites))
        first = int(FIRST_SHARE * count)
        positions = np.r_[:first, len(sites) - (count - first) : len(sites)]
        neighbours = index.earlier(positions, self.n_neighbours, self.threads)
        return LocalEvidence(sites, positions, neighbours, self.search.kernel, self.threads)

    def _descend(self, search: Search, evidence: LocalEvidence, theta: Floats) -> Descent:
        return search.descend(evidence, theta, max(self.tol * len(evidence.y), LEAST_TOLERANCE))
