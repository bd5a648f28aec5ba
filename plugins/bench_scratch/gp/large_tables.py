"""The searches on many rows, which set out from an exact fit on a few of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bench_scratch.gp.inducing import JITTER, Inducing, pivots
from bench_scratch.gp.neighbours import TIE_BREAK, NeighbourIndex
from bench_scratch.gp.optimisers import Descent
from bench_scratch.gp.priors import PRIORS
from bench_scratch.gp.process import Evidence
from bench_scratch.gp.search import ARDSearch, Search
from bench_scratch.gp.vecchia import Vecchia
from bench_scratch.inputs import Floats, Scaling
from bench_scratch.sites import Sites

PILOT_ROWS_PER_POINT, PILOT_ROWS = 7, (400, 2000)
"""The size of the exact fit that gives the sparse process its first lengthscales."""
LEAST_STARTING_G = 1e-5
"""Far below this the bound's gradient is mostly rounding error, and a search could not set out."""
SUBSET_ROWS_PER_POINT = 50
"""Enough to place the inducing points nearly as well as all the rows would."""
SEARCH_RESOLUTION = 2.0**-13
"""In deviations. Moving inducing points or training a network magnifies any change in the data, so
they get rows rounded to this, which have the same bits whatever their units were."""

LOCAL_PILOT_SITES = 300
"""For an exact fit, whose tests of the residuals find features that have no linear effect."""
SHARES = 1 / 8, 1 / 4, 1 / 2
"""Of the last round's conditionals, for the rounds before it. The first keeps the pilot's prior, so
that no feature is switched off on little evidence."""
FEWEST_CONDITIONALS = 400
"""So that an early round still knows more than the pilot did."""
STALE = 0.03
"""A round that gains more nats than this for each conditional has outgrown its neighbours."""
SITES_PER_CONDITIONAL = 20
"""In the early rounds, which would otherwise spend their time on indexing a large table."""
QUICK_CONDITIONALS = 1500, 10_000
"""The least and the most, of a quarter of the sites."""


def rounded(values: Floats) -> Floats:
    return np.round(values / SEARCH_RESOLUTION) * SEARCH_RESOLUTION


def search_inducing(
    search: Search, sites: Sites, count: int, tol: float
) -> tuple[Descent, Inducing]:
    is_ard, seen = isinstance(search, ARDSearch), sites
    if is_ard:
        seen = replace(sites, X=rounded(sites.X), y=rounded(sites.y))
    pilot = search.as_pilot().run(seen[: np.clip(PILOT_ROWS_PER_POINT * count, *PILOT_ROWS)])
    theta, kernel = pilot.theta, pilot.process.kernel
    subset = max(SUBSET_ROWS_PER_POINT * count, 2 * PILOT_ROWS[1])
    points, missed = pivots(kernel, seen.X[:subset], count)
    if is_ard:
        # A smooth function fits nearly as well with a smaller s², hence a larger g, if w grows too.
        lift = max(1.0, LEAST_STARTING_G / theta[-1])
        theta = np.append(theta[:-1] * lift ** (1 / 3), theta[-1] * lift)
    # The points cannot pass through every row, so the bound would be swamped by noise of nearly 0.
    least_noise = JITTER / 10 if search.family.learns_noise else max(missed / 10, JITTER / 10)
    for some in [seen[:subset], seen] if len(seen) >= 2 * subset else [seen]:
        bound = Inducing(points, least_noise).evidence(search.family, some)
        found = search.descend(bound, theta, tol * len(some))
        theta, points = found.theta, bound.points
    return found, Inducing(points, least_noise)


def quick_vecchia(sites: Sites) -> tuple[Descent, Vecchia]:
    """A Matérn 3/2 process from fewer conditionals, where other models make up for imprecision."""
    search = ARDSearch.of(1.5, sites.X.shape[1], PRIORS["sparse"], max_iter=200)
    conditionals = int(np.clip(len(sites) // 4, *QUICK_CONDITIONALS))
    return search_vecchia(search, sites, (20, 48), conditionals, tol=2e-3)


def search_vecchia(
    search: Search, sites: Sites, neighbours: tuple[int, int], conditionals: int, tol: float
) -> tuple[Descent, Vecchia]:
    """Neighbours depend on the lengthscales, and the best lengthscales on the neighbours. So the
    search goes in rounds, each with new neighbours, and the early ones on few sites."""
    is_ard = isinstance(search, ARDSearch)
    spreads = np.ones(1) if is_ard else Scaling.of(sites.X).scale

    def solver(theta: Floats, count: int, some: Sites) -> Vecchia:
        metric = search.family.at(theta)[0].inverse_squares(some.X.shape[1])
        metric = metric if is_ard or metric.any() else spreads**-2.0
        index = NeighbourIndex(some.X, metric, TIE_BREAK * spreads.min())
        return Vecchia(index, *neighbours, count)

    def sample(search: Search, share: float, theta: Floats) -> Evidence:
        count = max(int(share * conditionals), min(conditionals, FEWEST_CONDITIONALS))
        some = sites[: SITES_PER_CONDITIONAL * count]
        return solver(theta, count, some).evidence(search.family, some)

    def descend(search: Search, evidence: Evidence, theta: Floats) -> Descent:
        return search.descend(evidence, theta, tol * len(evidence.sites))

    if is_small := len(sites) <= LOCAL_PILOT_SITES or not len(search.start):
        theta = search.run(sites).theta
    else:
        pilot, (first, second, third) = search.as_pilot(), SHARES
        theta = pilot.run(sites[:LOCAL_PILOT_SITES]).theta
        theta = descend(pilot, sample(pilot, first, theta), theta).theta
        evidence = sample(search, second, theta)
        found = descend(search, evidence, theta)
        theta = search.escape(
            lambda at: evidence if at is found.theta else sample(search, second, at), found
        ).theta
        theta = descend(search, sample(search, third, theta), theta).theta
    for rounds_left in reversed(range(1 if is_small else 3)):
        # Prediction keeps this index: the last θ is the best for its neighbours, not for new ones.
        last = solver(theta, conditionals, sites)
        evidence = last.evidence(search.family, sites)
        found = descend(search, evidence, theta)
        theta, is_stale = found.theta, found.gain > STALE * len(evidence.sites)
        # Only so many residuals show detail in two features at once, as of prices by place.
        if rounds_left and (lead := search.lead(evidence, found)) and lead.in_signs:
            now, then = (sample(search, SHARES[0], at).loss(at) for at in (theta, lead.wiggle))
            theta, is_stale = (lead.wiggle, True) if then < now else (theta, is_stale)
        if not is_stale:
            break
    return found, last
