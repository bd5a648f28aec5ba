"""A draw as the arrays that a regressor gets, with what its metrics need to have asked of it."""

import numpy as np

from bench.contracts import Array
from bench.protocol.arrays import EffectProbes, PreparedData, Probes, ResponseGrid
from bench.protocol.recipes import Job
from bench.worker.data import generated
from bench.worker.data.draw import Draw, draw_for
from bench.worker.effects import EFFECT_ROWS
from bench.worker.session import Session

_LINE_POINTS, _RESPONSE_POINTS = 200, 15


def prepared_data(session: Session, job: Job) -> PreparedData:
    needs = {need for metric in job.metrics for need in session.load(metric).needs}
    draw = draw_for(session, job)
    raw, preparation = draw.raw, draw.preparation
    line = line_inputs(draw) if job.drawn else None
    with_effects = job.data.decoys > 0 or "effect" in needs
    probes = Probes(
        deviation="std" in needs,
        training_rows="train_mean" in needs,
        effects=_effect_probes(draw, job.drawn) if with_effects else None,
        drawn=job.drawn,
        line=None if line is None else preparation.transform(line),
    )
    X, X_test = preparation.transform(raw.X_train), preparation.transform(raw.X_test)
    return PreparedData(X, preparation.y.apply(raw.y_train), X_test, probes)


def line_inputs(draw: Draw) -> Array | None:
    """For a single numeric input: even steps over its whole range."""
    if len(draw.features) != 1 or draw.features[0].levels is not None:
        return None
    both = np.concatenate([draw.raw.X_train, draw.raw.X_test])
    return np.linspace(np.nanmin(both), np.nanmax(both), _LINE_POINTS)[:, None]


def response_values(draw: Draw, j: int) -> Array:
    """Where to hold feature j: at quantiles of its training values, or at its commonest levels."""
    values = draw.raw.X_train[:, j]
    if not len(known := values[~np.isnan(values)]):
        return np.zeros(1)
    if draw.features[j].levels is not None:
        levels, counts = np.unique(known, return_counts=True)
        return np.sort(levels[np.argsort(-counts, kind="stable")[:_RESPONSE_POINTS]])
    steps = np.linspace(0.02, 0.98, _RESPONSE_POINTS)
    grid = np.unique(np.quantile(known, steps, method="nearest"))
    return grid if len(grid) > 1 else np.array([known.min(), known.max()])


def effect_rows(draw: Draw) -> tuple[Array, Array]:
    """Raw rows, and independent ones to redraw their features from."""
    if draw.generator and not draw.generator.sample:
        base, other = generated.effect_rows(draw.generator, draw.recipe.seed, draw.repeat)
        return draw.decoys.added_to(base, "base"), draw.decoys.added_to(other, "redrawn")
    rng, X = draw.stream("effect"), draw.raw.X_train
    # Every row about equally often: less noise than drawing with replacement.
    chosen = np.resize(rng.permutation(len(X)), EFFECT_ROWS)
    return X[chosen], X[rng.permutation(chosen)]


def _effect_probes(draw: Draw, with_responses: bool) -> EffectProbes:
    preparation = draw.preparation
    columns = [list(preparation.columns(j)) for j in range(len(draw.features))]
    groups = [[c for j in group for c in columns[j]] for group in draw.related]
    base, redrawn = map(preparation.transform, effect_rows(draw))
    grids = _response_grids(draw) if with_responses else []
    return EffectProbes(base, redrawn, [*columns, *groups], grids)


def _response_grids(draw: Draw) -> list[ResponseGrid]:
    """Each feature is prepared by itself, so one small table can hold all their grids."""
    grids = [response_values(draw, j) for j in range(draw.m)]
    table = np.tile(draw.raw.X_train[0], (max(map(len, grids)), 1))
    for j, grid in enumerate(grids):
        table[: len(grid), j] = grid
    prepared = draw.preparation.transform(table)
    columns = [list(draw.preparation.columns(j)) for j in range(draw.m)]
    return [ResponseGrid(own, prepared[: len(grids[j]), own]) for j, own in enumerate(columns)]
