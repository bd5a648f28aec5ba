"""The models that are stacked, each with its predictions for sites that it has not seen.

On a small table, a kernel is learned without one fold, and then conditioned on every site. Leaving
one site out has a closed form, so that fold's sites are predicted by a model that knows nothing of
their targets, and yet has all the other rows. New rows get the mean of the folds' posteriors.

On a large one, a local process finds the detail, and inducing points the broad effects, which take
rows from all over the table to measure. The last sites are held out in turn.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench_scratch.ard import ARDRegressor
from bench_scratch.auto.blends import LEAST_NOISE, Blend, Conditioned
from bench_scratch.auto.features import PLAIN, RANKED, FeatureMap, Screen, block, in_form
from bench_scratch.auto.local import deep_kernel, local_process
from bench_scratch.auto.tables import MOST_EXACT_SITES, MOST_LEARNING_SITES, Table
from bench_scratch.estimator import Prediction
from bench_scratch.gp import GPRegressor
from bench_scratch.gp.kernels import Cosines, Laplacian, Linear, Matern
from bench_scratch.inputs import Floats, Indices
from bench_scratch.sites import Sites
from bench_scratch.stacking import Candidate

FOLDS, WIDE_LINEAR_FOLDS = 3, 9
"""With over half as many features as sites, finding the few that matter takes nearly every site."""
MOST_SHALLOW_SITES = 100
"""With so few, the deep kernel would take most of the time and gain next to nothing."""
SMOOTH_SITES = 2000, 3000
"""The most from which the smooth member learns its kernel, and on which it is conditioned."""
ISOTROPIC_REACH, ROUGH_REACH = 0.3, 3.0
"""The sums of those kernels' weights."""
MISFIT_FREEDOM = 10
"""The misfit of the sites' means counts for this many replicates in the estimate of the noise."""
INDUCING_POINTS, PROJECTION_WORK = (400, MOST_EXACT_SITES), 2.5e9
"""The least and the most, within so many sites × points². At first the projection is exact."""


def candidates(
    X: Floats, y: Floats, features: FeatureMap, epochs: int, seed: int
) -> list[Candidate]:
    """For standardised rows in random order."""
    tables = Table.each(X, y, features)
    plain, n = tables[0], len(tables[0].sites)
    found, starts = _exact(tables) if plain.held_out == n else _approximate(tables)
    found += _smooth(plain)
    if epochs and n > MOST_SHALLOW_SITES:
        y = plain.warp.scaling.restore(plain.sites.y[-plain.held_out :])
        start = min(starts, key=lambda each: np.linalg.norm(each.forerunner.held_out.mean - y))
        found.append(deep_kernel(start.table, start.pilots, epochs, seed))
    return found


class Start(NamedTuple):
    """A table for the deep kernel, which is too slow to try on both."""

    table: Table
    forerunner: Candidate
    """The member whose errors speak for the table."""
    pilots: list[Floats]


def _exact(tables: list[Table]) -> tuple[list[Candidate], list[Start]]:
    (n, m), found, starts = tables[0].sites.X.shape, [], []
    folds = [rows[:MOST_LEARNING_SITES] for rows in _outside_folds(n, FOLDS)]
    screens = [Screen.of(tables[-1][rows]) for rows in folds]
    linear_folds = _outside_folds(n, WIDE_LINEAR_FOLDS if 2 * m > n else FOLDS)
    for table in tables:
        sites, pilots, blends = table[:], [], []
        for rows, screen in zip(folds, screens, strict=True):
            process = GPRegressor("matern32", calibrate=False)
            pilots.append(_fitted(process, sites[rows], table.form, screen))
            blends.append(_blend(sites[rows], table, screen, pilots[-1]))
        lines = [_line(sites[rows], table.form) for rows in linear_folds]
        found.append(_cross_fitted("linear", table, sites, lines))
        found.append(_cross_fitted("blend", table, sites, blends))
        starts.append(Start(table, found[-1], pilots))
    return found, starts


def _outside_folds(n: int, folds: int) -> list[Indices]:
    """For each fold, the sites of the others. Site i is in fold i mod `folds`."""
    if n < FOLDS:
        return [np.arange(n)]
    return [np.flatnonzero(np.arange(n) % folds != k) for k in range(min(folds, n))]


def _cross_fitted(kind: str, table: Table, sites: Sites, blends: list[Blend]) -> Candidate:
    merged = Blend.merged(blends)
    sites = (merged or blends[0]).with_strays(sites)
    each = [blend.condition(sites) for blend in blends]
    held_out = _each_fold(each)
    if len(sites) > MOST_LEARNING_SITES and merged:
        each = [merged.condition(sites)]
    models, _, effects = zip(*each, strict=True)
    return table.candidate(kind, models, held_out, np.mean(effects, axis=0))


def _each_fold(fits: list[Conditioned]) -> Prediction:
    """Each site's prediction by the model that was learned without it."""
    every = np.array([held_out for _, held_out, _ in fits])
    return Prediction(*(np.arange(every.shape[2]) % len(fits)).choose(every))


def _approximate(tables: list[Table]) -> tuple[list[Candidate], list[Start]]:
    n, found, starts = len(tables[0].sites), [], []
    count, used = tables[0].held_out, min(tables[0].most_sites, n)
    points = int(np.clip((PROJECTION_WORK / used) ** 0.5, *INDUCING_POINTS))
    screen = Screen.of(tables[-1][-used:-count])
    for table in tables:
        sites = table[-used:]
        local, pilot = local_process(table, screen.shortlist)
        # The last table's follows a line, which is safer where new rows differ from these.
        found.append(local._replace(is_specialist=table is not tables[-1]))
        starts.append(Start(table, local, [pilot]))
        line = _line(sites[:-count], table.form)
        blend = _blend(sites[:MOST_LEARNING_SITES], table, screen, pilot)
        for kind, parts, first in (("linear", line, 1), ("blend", blend, points)):
            model, held_out, effects = parts.project(sites, first, count)
            found.append(table.candidate(kind, [model], held_out, effects))
    return found, starts


def _blend(sites: Sites, table: Table, screen: Screen, pilot: Floats) -> Blend:
    """Slopes, curves and three kernels, in the proportions that the evidence prefers."""
    shortlist, every = screen.shortlist, screen.sloped.astype(float)
    cuts = _shares(_shares(np.sqrt(pilot)) + _shares(shortlist.astype(float)))
    curves = Cosines(in_form(RANKED, shortlist & table.features.is_graded))
    bases = [basis for basis in (Linear(in_form(table.form, every)), curves) if basis.weights.any()]
    kernels: list[Matern | Laplacian] = [
        Matern(1.5, in_form(table.form, pilot)),
        Matern(1.5, in_form(table.form, ISOTROPIC_REACH * _shares(every))),
        Laplacian(in_form(RANKED, ROUGH_REACH * cuts)),
    ]
    blend = Blend.learned(bases, [kernel for kernel in kernels if kernel.weights.any()], sites)
    return _with_site_effects(blend, sites, 0.0)


def _smooth(table: Table) -> list[Candidate]:
    """One RBF process, as suits a formula or a simulation, where a narrow peak is no slip.

    It seldom wins on measured data, so it is tried only if the evidence prefers it to a rough one.
    """
    sites, count = table[-SMOOTH_SITES[1] :], table.held_out
    screen = Screen.of(some := sites[:MOST_LEARNING_SITES])
    rough, smooth = (GPRegressor(kernel, calibrate=False) for kernel in ("matern32", "rbf"))
    for process in (rough, smooth):
        _fitted(process, some, PLAIN, screen)
    if smooth.log_evidence_ < rough.log_evidence_:
        return []
    model, held_out, effects = _rbf(sites[: SMOOTH_SITES[0]], screen).condition(sites)
    if count == len(sites):  # With so few sites, a kernel flatters those that it was learned from.
        folds = [sites[rows] for rows in _outside_folds(count, FOLDS)]
        held_out = _each_fold([_rbf(fold, Screen.of(fold)).condition(sites) for fold in folds])
    found = Candidate.of("smooth", table.warp, (model,), held_out.last(count), effects)
    return [found._replace(is_specialist=True)]


def _rbf(sites: Sites, screen: Screen) -> Blend:
    process = GPRegressor("rbf", calibrate=False)
    kernel = Matern(np.inf, in_form(PLAIN, _fitted(process, sites, PLAIN, screen)))
    blend = Blend([], [kernel], np.array([process.signal_variance_]), process.noise_variance_)
    return _with_replicates(blend, sites)


def _line(sites: Sites, form: int) -> Blend:
    """The prior that linear ARD learns."""
    line = ARDRegressor().fit(block(sites.X, form), sites.y)
    slopes, misfit = Linear(in_form(form, 1 / line.weight_precisions_)), 1 / line.noise_precision_
    return _with_replicates(Blend([slopes], [], np.empty(0), max(misfit, LEAST_NOISE)), sites)


def _with_replicates(of_means: Blend, sites: Sites) -> Blend:
    """Corrects a blend that was learned from the sites' means alone.

    Where replicates agree better than it fits, the rest is an effect of each site's own.
    """
    if not (replicates := sites.replicates.sum()):
        return of_means
    squares = sites.scatter.sum() + MISFIT_FREEDOM * of_means.noise
    noise = max(squares / (replicates + MISFIT_FREEDOM), LEAST_NOISE)
    own = of_means.noise - noise * float(np.mean(1 / sites.weights))
    return _with_site_effects(replace(of_means, noise=noise), sites, own)


def _with_site_effects(blend: Blend, sites: Sites, variance: float) -> Blend:
    """A handful of sites may fit it by chance, which must not outweigh another's replicates."""
    if not sites.replicates.any():
        return blend
    unrelated = Laplacian(in_form(RANKED, np.full(sites.X.shape[1] // 3, 1e4)))
    variances = np.append(blend.variances, max(variance, len(sites) ** -3.0))
    return replace(blend, kernels=[*blend.kernels, unrelated], variances=variances)


def _fitted(process: GPRegressor, sites: Sites, form: int, screen: Screen) -> Floats:
    """Fit the shortlisted features, and give 1/l² for every feature."""
    process.fit(block(sites.X, form)[:, screen.shortlist], sites.y)
    weights = np.zeros(len(screen.shortlist))
    weights[screen.shortlist] = np.where(process.relevance_ > 0, process.lengthscales_**-2.0, 0.0)
    return weights


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum() if weights.any() else weights
