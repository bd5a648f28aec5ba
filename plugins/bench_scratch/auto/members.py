"""The models that are stacked, each with its predictions for sites that it has not seen.

On a small table, a kernel is learned without one fold, and then conditioned on every site. Leaving
one site out has a closed form, so that fold's sites are predicted by a model that knows nothing of
their targets, and yet has all the other rows. New rows get the mean of the folds' posteriors.

On a large one, a local process finds the detail, and inducing points the broad effects, which take
rows from all over the table to measure. The last sites are held out in turn.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bench_scratch.ard import ARDRegressor
from bench_scratch.auto.blends import LEAST_NOISE, Blend
from bench_scratch.auto.features import LOGGED, PLAIN, RANKED, FeatureMap, Screen, block, in_form
from bench_scratch.auto.outliers import MARGIN
from bench_scratch.estimator import Model, Prediction
from bench_scratch.gp import GPRegressor
from bench_scratch.gp.kernels import Cosines, Laplacian, Linear, Matern, matern
from bench_scratch.gp.large_tables import search_vecchia
from bench_scratch.gp.priors import PRIORS
from bench_scratch.gp.process import Posterior
from bench_scratch.gp.search import ARDSearch
from bench_scratch.inputs import Floats, Indices, Mask
from bench_scratch.sites import Sites
from bench_scratch.stacking import Candidate
from bench_scratch.state import part
from bench_scratch.warp import Logarithm, TargetWarp, ridge_log_likelihood

MOST_EXACT_SITES = 1200
"""Where the exact members come to take a few seconds."""
MOST_LEARNING_SITES = 500
"""From which a kernel or a warp is learned. With more, the folds also agree so well that one
posterior does as well as theirs."""
FOLDS, WIDE_LINEAR_FOLDS = 3, 9
"""With over half as many features as sites, finding the few that matter takes nearly every site."""
MOST_NOISE_FOR_SMOOTH = 0.25
"""As a share of y's variance. More noise hides how smooth the function is."""
ISOTROPIC_REACH, ROUGH_REACH = 0.3, 3.0
"""The sums of those kernels' weights."""
MISFIT_FREEDOM = 10
"""The misfit of the sites' means counts for this many replicates in the estimate of the noise."""
MOST_HELD_OUT = 2000
"""Enough to put 100 errors outside the 95% intervals."""
INDUCING_POINTS, PROJECTED_SITES = 400, (4000, 40_000)
"""The least and the most. With the most, the error of 400 coefficients is 1% of the noise."""
MOST_PROJECTED_VALUES = 5_000_000
"""Sites × features, which bounds the memory and time of a wide table."""
CONDITIONALS = 1500, 10_000
"""The least and the most, of a quarter of the sites. Other members make up for some imprecision."""


@dataclass(frozen=True)
class Table:
    """The sites with y on one scale, and the form of the features that goes with it."""

    name: str
    features: FeatureMap
    form: int
    warp: TargetWarp
    sites: Sites

    def __getitem__(self, some: slice | Indices) -> Sites:
        """With their features in every form."""
        sites = self.sites[some]
        return replace(sites, X=self.features.apply(sites.X))


@part("line and local process")
class Detrended(Model):
    """A line, and a process on some features for what the line leaves.

    Without the line it would fall back to the mean where new rows follow a trend out of the data.
    """

    slopes: Floats
    intercept: float
    columns: Mask
    posterior: Posterior

    def predict(self, X: Floats) -> Prediction:
        return self.with_line(X, self.posterior.predict(block(X, LOGGED)[:, self.columns]))

    def with_line(self, X: Floats, rest: Prediction) -> Prediction:
        return rest._replace(mean=rest.mean + block(X, LOGGED) @ self.slopes + self.intercept)


def candidates(X: Floats, y: Floats, features: FeatureMap) -> list[Candidate]:
    """On the plain table, and on the warped one unless no logarithm is called for."""
    straight = TargetWarp.of(y, Logarithm.straight(), MARGIN)
    tables = [Table("plain", features, PLAIN, straight, Sites.of(X, straight.apply(y)))]
    sample = np.union1d(np.arange(min(len(y), MOST_LEARNING_SITES)), [y.argmin(), y.argmax()])
    logarithm = Logarithm.best(y[sample, None], ridge_log_likelihood(features.logged(X[sample])))
    if logarithm.bend.any() or features.logarithm.bend.any():
        warp = TargetWarp.of(y, logarithm, MARGIN)
        tables.append(Table("warped", features, LOGGED, warp, Sites.of(X, warp.apply(y))))
    return _exact(tables) if len(tables[0].sites) <= MOST_EXACT_SITES else _approximate(tables)


class Fold(NamedTuple):
    """The sites from which a kernel is learned, and what a plain process makes of them."""

    rows: Indices
    screen: Screen
    pilot: Floats


def _exact(tables: list[Table]) -> list[Candidate]:
    (n, m), mapped, folds = tables[0].sites.X.shape, [table[:] for table in tables], []
    for rows in _outside_folds(n, FOLDS):
        screen = Screen.of(some := mapped[-1][rows[:MOST_LEARNING_SITES]])
        pilot = _fitted(GPRegressor("matern32", calibrate=False), some, LOGGED, screen)
        folds.append(Fold(rows[:MOST_LEARNING_SITES], screen, pilot))
    found, linear_folds = [], _outside_folds(n, WIDE_LINEAR_FOLDS if 2 * m > n else FOLDS)
    for table, sites in zip(tables, mapped, strict=True):
        lines = [_line(sites[rows], table.form) for rows in linear_folds]
        blends = [_blend(sites[fold.rows], table, fold.screen, fold.pilot) for fold in folds]
        found.append(_cross_fitted("linear", table, sites, lines))
        found.append(_cross_fitted("blend", table, sites, blends))

    # An infinitely smooth process seldom wins on measured data, so it is first tried on one fold.
    if min(np.median(other.held_out.variance) for other in found) > MOST_NOISE_FOR_SMOOTH:
        return found
    plain, sites, smooth = tables[0], mapped[0], [_smooth(mapped[0], folds[0])]
    tried = [_cross_fitted("smooth", plain, sites, smooth), *found]
    if np.argmin([np.linalg.norm((c.held_out.mean - plain.sites.y)[::FOLDS]) for c in tried]):
        return found
    smooth += [_smooth(sites, fold) for fold in folds[1:]]
    return [*found, _cross_fitted("smooth", plain, sites, smooth)._replace(is_specialist=True)]


def _outside_folds(n: int, folds: int) -> list[Indices]:
    """For each fold, the sites of the others. Site i is in fold i mod `folds`."""
    if n < FOLDS:
        return [np.arange(n)]
    return [np.flatnonzero(np.arange(n) % folds != k) for k in range(min(folds, n))]


def _cross_fitted(kind: str, table: Table, sites: Sites, blends: list[Blend]) -> Candidate:
    each = [blend.condition(sites) for blend in blends]
    held_out = (np.arange(len(sites)) % len(blends)).choose(np.array([fit[1] for fit in each]))
    if len(sites) > MOST_LEARNING_SITES and len(blends) > 1 and (merged := Blend.merged(blends)):
        each = [merged.condition(sites)]
    models, _, effects = zip(*each, strict=True)
    name = f"{table.name} {kind}"
    return Candidate.of(name, table.warp, models, Prediction(*held_out), np.mean(effects, axis=0))


def _approximate(tables: list[Table]) -> list[Candidate]:
    n, m = tables[0].sites.X.shape
    count = min(n // 2, MOST_HELD_OUT)
    used = slice(-int(np.clip(MOST_PROJECTED_VALUES // m, *PROJECTED_SITES)), None)
    sites = tables[-1][used]
    screen = Screen.of(sites[:-count])
    local, pilot = _local(tables[-1], sites, count, screen.shortlist)
    found = [local]
    for table in tables:
        line = _line((sites := table[used])[:-count], table.form)
        blend = _blend(sites[:MOST_LEARNING_SITES], table, screen, pilot)
        for kind, parts, points in (("linear", line, 1), ("blend", blend, INDUCING_POINTS)):
            model, held_out, effects = parts.project(sites, points, count)
            name = f"{table.name} {kind}"
            found.append(Candidate.of(name, table.warp, (model,), held_out, effects))
    return found


def _local(table: Table, mapped: Sites, count: int, columns: Mask) -> tuple[Candidate, Floats]:
    """The only member that sees every row of a large table, and its 1/l² for each feature."""
    line = ARDRegressor().fit(block(mapped.X[:-count], LOGGED), mapped.y[:-count])
    X = table.features.logged(table.sites.X)
    sites = replace(table.sites, X=X.compress(columns, axis=1), y=table.sites.y - line.predict(X))
    search = ARDSearch.of(1.5, int(columns.sum()), PRIORS["sparse"], max_iter=200)
    conditionals = int(np.clip(len(X) // 4, *CONDITIONALS))
    found, solver = search_vecchia(search, sites, (20, 48), conditionals, tol=2e-3)
    model = Detrended(line.coef_, line.intercept_, columns, solver.condition(found.process, sites))
    held_out = model.with_line(mapped.X[-count:], model.posterior.leave_one_out(sites[-count:]))
    weights = np.zeros(len(columns))
    weights[columns] = found.theta[:-1]
    effects = line.coef_**2 + found.process.scale * (1 - matern(1.5, -weights))
    return Candidate.of("local", table.warp, (model,), held_out, effects), weights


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
    return Blend.learned(bases, [kernel for kernel in kernels if kernel.weights.any()], sites)


def _smooth(sites: Sites, fold: Fold) -> Blend:
    """One RBF process, as suits a formula or a simulation, where a narrow peak is no slip."""
    process, sites = GPRegressor("rbf", calibrate=False), sites[fold.rows]
    kernel = Matern(np.inf, in_form(PLAIN, _fitted(process, sites, PLAIN, fold.screen)))
    blend = Blend([], [kernel], np.array([process.signal_variance_]), process.noise_variance_)
    return replace(_with_replicates(blend, sites), heavy_tails=False)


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
    if (own := of_means.noise - noise * float(np.mean(1 / sites.weights))) <= 0:
        return replace(of_means, noise=noise)
    unrelated = Laplacian(in_form(RANKED, np.full(sites.X.shape[1] // 3, 1e4)))
    variances = np.append(of_means.variances, own)
    return Blend(of_means.bases, [*of_means.kernels, unrelated], variances, noise)


def _fitted(process: GPRegressor, sites: Sites, form: int, screen: Screen) -> Floats:
    """Fit the shortlisted features, and give 1/l² for every feature."""
    process.fit(block(sites.X, form)[:, screen.shortlist], sites.y)
    weights = np.zeros(len(screen.shortlist))
    weights[screen.shortlist] = np.where(process.relevance_ > 0, process.lengthscales_**-2.0, 0.0)
    return weights


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum() if weights.any() else weights
