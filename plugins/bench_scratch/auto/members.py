"""The models that are stacked, each with its predictions for sites that it has not seen.

On a small table, a kernel is learned without one fold, and then conditioned on every site. Leaving
one site out has a closed form, so that fold's sites are predicted by a model that knows nothing of
their targets, and yet has all the other rows. New rows get the mean of the folds' posteriors.

On a large one, a local process finds the detail, and inducing points the broad effects, which take
rows from all over the table to measure. The last sites are held out in turn.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bench_scratch.ard import ARDRegressor
from bench_scratch.auto.blends import LEAST_NOISE, Blend, Conditioned
from bench_scratch.auto.features import LOGGED, PLAIN, RANKED, FeatureMap, Screen, block, in_form
from bench_scratch.auto.outliers import MARGIN
from bench_scratch.deep import ensemble
from bench_scratch.estimator import Model, Prediction
from bench_scratch.gp import GPRegressor
from bench_scratch.gp.kernels import Cosines, Laplacian, Linear, Matern, matern
from bench_scratch.gp.large_tables import quick_vecchia
from bench_scratch.gp.process import Posterior
from bench_scratch.inputs import Floats, Indices, Mask, extremes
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
MOST_SHALLOW_SITES = 100
"""With so few, the deep kernel would take most of the time and gain nothing."""
SMOOTH_SITES = 2000, 3000
"""The most from which the smooth member learns its kernel, and on which it is conditioned."""
ISOTROPIC_REACH, ROUGH_REACH = 0.3, 3.0
"""The sums of those kernels' weights."""
MISFIT_FREEDOM = 10
"""The misfit of the sites' means counts for this many replicates in the estimate of the noise."""
MOST_HELD_OUT = 2000
"""Enough to put 100 errors outside the 95% intervals."""
INDUCING_POINTS, PROJECTION_WORK = (400, MOST_EXACT_SITES), 2.5e9
"""The least and the most, within so many sites × points². At first the projection is exact."""
PROJECTED_SITES = 4000, 40_000
"""The least and the most. With the most, the error of 400 coefficients is 1% of the noise."""
MOST_PROJECTED_VALUES = 5_000_000
"""Sites × features, which bounds the memory and time of a wide table."""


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

    @cached_property
    def line(self) -> ARDRegressor:
        """Without the held-out sites, unless those are all."""
        some = slice(min(len(self.sites) - self.held_out, self.most_sites) or None)
        return ARDRegressor().fit(self.in_own_form(some), self.sites.y[some])

    @property
    def held_out(self) -> int:
        """How many of the last sites show the members' errors."""
        n = len(self.sites)
        return n if n <= MOST_EXACT_SITES else min(n // 2, MOST_HELD_OUT)

    @property
    def most_sites(self) -> int:
        """For a member that is not local."""
        return int(np.clip(MOST_PROJECTED_VALUES // self.sites.X.shape[1], *PROJECTED_SITES))

    def in_own_form(self, some: slice = slice(None)) -> Floats:
        X, features = self.sites.X[some], self.features
        return features.logged(X) if self.form == LOGGED else X * features.plain_scale


@part("line and local process")
class Detrended(Model):
    """A line, and a process on some features for what the line leaves."""

    slopes: Floats
    intercept: float
    columns: Mask
    posterior: Posterior

    def predict(self, X: Floats) -> Prediction:
        return self.with_line(X, self.posterior.predict(X[:, self.columns]))

    def with_line(self, X: Floats, rest: Prediction) -> Prediction:
        return rest._replace(mean=rest.mean + X @ self.slopes + self.intercept)


@part("extrapolated")
class Extrapolated(Model):
    """A local model within the range of each feature, which goes on along a line beyond it.

    By itself it would fall back to the mean there, as where new rows are later than all the others.
    """

    model: Model
    form: int
    low: Floats
    high: Floats
    slopes: Floats
    slope_stds: Floats

    def predict(self, X: Floats) -> Prediction:
        X = block(X, self.form)
        mean, latent, noise = self.model.predict(inside := X.clip(self.low, self.high))
        doubt = np.abs(X - inside) @ self.slope_stds
        return Prediction(mean + (X - inside) @ self.slopes, latent + doubt**2, noise)


def candidates(X: Floats, y: Floats, features: FeatureMap, seed: int) -> list[Candidate]:
    """On the plain table, and on the warped one unless no logarithm is called for."""
    straight = TargetWarp.of(y, Logarithm.straight(), MARGIN)
    tables = [Table("plain", features, PLAIN, straight, Sites.of(X, straight.apply(y)))]
    sample = np.union1d(np.arange(min(len(y), MOST_LEARNING_SITES)), [y.argmin(), y.argmax()])
    logarithm = Logarithm.best(y[sample, None], ridge_log_likelihood(features.logged(X[sample])))
    if logarithm.bend.any() or features.logarithm.bend.any():
        warp = TargetWarp.of(y, logarithm, MARGIN)
        tables.append(Table("warped", features, LOGGED, warp, Sites.of(X, warp.apply(y))))
    is_small = len(tables[0].sites) <= MOST_EXACT_SITES
    found, starts = _exact(tables) if is_small else _approximate(tables)
    count = tables[0].held_out
    y = tables[0].warp.scaling.restore(tables[0].sites.y[-count:])
    start = min(starts, key=lambda each: np.linalg.norm(each.forerunner.held_out.mean - y))
    deep = [_deep(start, count, seed)] if len(start.table.sites) > MOST_SHALLOW_SITES else []
    return [*found, *_smooth(tables[0], count), *deep]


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
    name = f"{table.name} {kind}"
    return Candidate.of(name, table.warp, models, held_out, np.mean(effects, axis=0))


def _each_fold(fits: list[Conditioned]) -> Prediction:
    """Each site's prediction by the model that was learned without it."""
    every = np.array([held_out for _, held_out, _ in fits])
    return Prediction(*(np.arange(every.shape[2]) % len(fits)).choose(every))


def _last(prediction: Prediction, count: int) -> Prediction:
    return Prediction(*(part[-count:] for part in prediction))


def _approximate(tables: list[Table]) -> tuple[list[Candidate], list[Start]]:
    n, found, starts = len(tables[0].sites), [], []
    count, used = tables[0].held_out, min(tables[0].most_sites, n)
    points = int(np.clip((PROJECTION_WORK / used) ** 0.5, *INDUCING_POINTS))
    screen = Screen.of(tables[-1][-used:-count])
    for table in tables:
        sites = table[-used:]
        local, pilot = _local(table, count, screen.shortlist)
        # The last table's follows a line, which is safer where new rows differ from these.
        found.append(local._replace(is_specialist=table is not tables[-1]))
        starts.append(Start(table, local, [pilot]))
        line = _line(sites[:-count], table.form)
        blend = _blend(sites[:MOST_LEARNING_SITES], table, screen, pilot)
        for kind, parts, first in (("linear", line, 1), ("blend", blend, points)):
            model, held_out, effects = parts.project(sites, first, count)
            found.append(
                Candidate.of(f"{table.name} {kind}", table.warp, (model,), held_out, effects)
            )
    return found, starts


def _local(table: Table, count: int, columns: Mask) -> tuple[Candidate, Floats]:
    """With its 1/l² for each feature. On the warped table it takes out a line first."""
    X, slopes, intercept = table.in_own_form(), np.zeros(len(columns)), 0.0
    if table.form == LOGGED:
        slopes, intercept = table.line.coef_, table.line.intercept_
    rest = table.sites.y - X @ slopes - intercept
    sites = replace(table.sites, X=X.compress(columns, axis=1), y=rest)
    found, solver = quick_vecchia(sites)
    model = Detrended(slopes, intercept, columns, solver.condition(found.process, sites))
    held_out = model.with_line(X[-count:], model.posterior.leave_one_out(sites[-count:]))
    weights = np.zeros(len(columns))
    weights[columns] = found.theta[:-1]
    effects = slopes**2 + found.process.scale * (1 - matern(1.5, -weights))
    return _extrapolated("local", table, X, (model, held_out, effects)), weights


def _deep(start: Start, count: int, seed: int) -> Candidate:
    table, X = start.table, start.table.in_own_form()
    model, held_out, effects = ensemble.learn(replace(table.sites, X=X), start.pilots, seed)
    return _extrapolated("deep kernel", table, X, (model, _last(held_out, count), effects))


def _extrapolated(
    kind: str, table: Table, X: Floats, fit: tuple[Model, Prediction, Floats]
) -> Candidate:
    model, held_out, effects = fit
    model = Extrapolated(model, table.form, *extremes(X), table.line.coef_, np.sqrt(effects))
    return Candidate.of(f"{table.name} {kind}", table.warp, (model,), held_out, effects)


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


def _smooth(table: Table, count: int) -> list[Candidate]:
    """One RBF process, as suits a formula or a simulation, where a narrow peak is no slip.

    It seldom wins on measured data, so it is tried only if the evidence prefers it to a rough one.
    """
    sites = table[-SMOOTH_SITES[1] :]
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
    found = Candidate.of("smooth", table.warp, (model,), _last(held_out, count), effects)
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
