"""The members that predict from a row's neighbours, and so see every site of a large table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bench_scratch.auto.features import LOGGED, block
from bench_scratch.auto.tables import Table
from bench_scratch.deep import ensemble
from bench_scratch.estimator import Model, Prediction
from bench_scratch.gp.kernels import matern
from bench_scratch.gp.large_tables import quick_vecchia
from bench_scratch.gp.process import Posterior
from bench_scratch.inputs import Floats, Mask, extremes
from bench_scratch.stacking import Candidate
from bench_scratch.state import part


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

    def mean(self, X: Floats) -> Floats:
        X = block(X, self.form)
        inside = X.clip(self.low, self.high)
        mean: Floats = self.model.mean(inside) + (X - inside) @ self.slopes
        return mean

    def predict(self, X: Floats) -> Prediction:
        X = block(X, self.form)
        mean, latent, noise = self.model.predict(inside := X.clip(self.low, self.high))
        doubt = np.abs(X - inside) @ self.slope_stds
        return Prediction(mean + (X - inside) @ self.slopes, latent + doubt**2, noise)


def local_process(table: Table, columns: Mask) -> tuple[Candidate, Floats]:
    """With its 1/l² for each feature. On the warped table it takes out a line first."""
    count = table.held_out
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


def deep_kernel(table: Table, pilots: list[Floats], epochs: int, seed: int) -> Candidate:
    X = table.in_own_form()
    model, held_out, effects = ensemble.learn(
        replace(table.sites, X=X), pilots, seed, epochs=epochs
    )
    return _extrapolated("deep kernel", table, X, (model, held_out.last(table.held_out), effects))


def _extrapolated(
    kind: str, table: Table, X: Floats, fit: tuple[Model, Prediction, Floats]
) -> Candidate:
    model, held_out, effects = fit
    model = Extrapolated(model, table.form, *extremes(X), table.line.coef_, np.sqrt(effects))
    return table.candidate(kind, [model], held_out, effects)
