"""Standardised training and test rows for the Gaussian-process benchmarks."""

import os
import zlib
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from bench.contracts import Feature
from bench.data.preparation import prepare
from bench_datasets.corpus import corpus
from bench_scratch.sites import site_labels

CORPUS_PART = os.environ.get("CORPUS_PART", "reported")
"""Set it to "tuning" while working on an estimator."""


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    y_scale: float

    def rmse(self, model):
        return self.y_scale * np.sqrt(np.mean((model.predict(self.X_test) - self.y_test) ** 2))

    def coverage(self, model):
        mean, std = model.predict(self.X_test, return_std=True)
        return np.mean(np.abs(self.y_test - mean) < 1.96 * std)

    def nlpd(self, model):
        mean, std = model.predict(self.X_test, return_std=True)
        surprise = 0.5 * ((self.y_test - mean) / std) ** 2 + 0.5 * np.log(2 * np.pi)
        return np.mean(surprise + np.log(std * self.y_scale))


def friedman1(u):
    return (
        10 * np.sin(np.pi * u[:, 0] * u[:, 1])
        + 20 * (u[:, 2] - 0.5) ** 2
        + 10 * u[:, 3]
        + 5 * u[:, 4]
    )


def friedman3(u):
    frequency = 40 * np.pi + 520 * np.pi * u[:, 1]
    return np.arctan2(frequency * u[:, 2] - 1 / (frequency * (1 + 10 * u[:, 3])), 100 * u[:, 0])


def ishigami(u):
    x = np.pi * (2 * u - 1)
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


def equal_sines(u):
    terms = np.sin(np.linspace(np.pi / 10, np.pi, 8) * (2 * u[:, :8] - 1))
    return (terms / terms.std(axis=0)).sum(axis=1)


def sobol_g(u):
    a = np.array([0, 0.5, 3, 9, 99, 99])
    return np.prod((np.abs(4 * u[:, :6] - 2) + a) / (1 + a), axis=1)


def network(u):
    """Every feature matters, the later ones less."""
    weights = np.random.default_rng(0).normal(size=(u.shape[1], 5))
    return np.tanh((2 * u - 1) / np.sqrt(1 + np.arange(u.shape[1])) @ weights).sum(axis=1)


FUNCTIONS = {
    "friedman1": friedman1,
    "friedman3": friedman3,
    "ishigami": ishigami,
    "equal-sines": equal_sines,
    "sobol-g": sobol_g,
    "network": network,
    "sine-plus-line": lambda u: np.sin(4 * u[:, 0]) + u[:, 1],
    "bump": lambda u: np.exp(-8 * ((u[:, :3] - 0.4) ** 2).sum(axis=1)),
    "sparse-linear": lambda u: u[:, :3] @ [1.0, -0.7, 0.5],
    "dense-linear": lambda u: u @ np.cos(np.arange(u.shape[1])),
}


def _standardised(X, y, test):
    X = (X - X[~test].mean(axis=0)) / X[~test].std(axis=0)
    y_scale = y[~test].std()
    y = (y - y[~test].mean()) / y_scale
    return Case(X[~test], y[~test], X[test], y[test], y_scale)


def generated(name, n, m, noise, draw=0):
    """Uniform inputs; `noise` is a share of the function's deviation."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), n, m, draw])
    X = rng.random((n + 1000, m))
    f = FUNCTIONS[name](X)
    y = f / f.std() + noise * rng.normal(size=len(f))
    return _standardised(X, y, np.arange(len(y)) >= n)


def designed(draw):
    """A simulator's nearly noiseless output on a full grid: 12 shapes, 4 turns and 16 settings.

    Five collinear columns describe the shape, and the interactions are rough.
    """
    rng = np.random.default_rng(draw)
    shape, turn, setting = np.indices((12, 4, 16)).reshape(3, -1)
    size, wall, tall = np.linspace(0, 1, 12)[shape], rng.random(12)[shape], shape >= 6
    amount, layout = np.ceil(setting / 5), np.where(setting > 0, 1 + setting % 5, 0)
    X = np.column_stack([1 / (1 + size), size, wall, size - wall, tall, turn, amount, layout])

    def effects(*factors):
        return rng.normal(size=(16,) * len(factors))[tuple(f.astype(int) for f in factors)]

    y = (12 + 15 * tall + 2.5 * effects(shape)) * (1 + 0.3 * amount**0.7)
    rough = effects(turn, layout) * amount / 3 + effects(shape, amount) / 2
    rough += effects(shape, turn, layout) * (0.1, 0.5)[draw % 2] + 0.03 * rng.normal(size=len(y))
    return _standardised(X, y + (0.15 + 0.5 * tall) * rough, rng.permutation(len(y)) < 77)


def prices_by_place(n, draw):
    """Towns of very unequal size, where prices change from street to street, and six attributes."""
    rng, rows = np.random.default_rng(draw), n + 1000
    towns, sizes = 10 * rng.random((40, 2)), rng.pareto(1, 40).clip(0.2, 30)
    places = towns[rng.choice(40, rows, p=sizes / sizes.sum())] + 0.12 * rng.normal(size=(rows, 2))
    frequencies = rng.normal(size=(2, 400)) * rng.choice([2, 25], 400)
    waves = np.cos(places @ frequencies + 7 * rng.random(400)).sum(axis=1)
    others = rng.lognormal(0, 0.4, (rows, 6))
    y = 0.06 * waves + np.log(others[:, :3]) @ [1, -0.5, 0.5] + 0.15 * rng.standard_t(4, rows)
    return _standardised(np.column_stack([places, others]), y, np.arange(rows) >= n)


def table(folder, name, split=0, n=None, decoys=0):
    """A standard split, or else a random tenth held out; cut to `n` rows, widened by decoys."""
    rows = np.loadtxt(folder / "uci" / f"{name}.csv", delimiter=",", skiprows=1)
    rng = np.random.default_rng(split)
    listed = folder / "uci" / "splits" / name / f"test_{split:02}.txt"
    if listed.exists():
        test = np.isin(np.arange(len(rows)), np.loadtxt(listed))
    else:
        test = rng.permutation(len(rows)) < len(rows) // 10
    X, y = rows[:, :-1], rows[:, -1]
    X = np.column_stack([X, *(rng.permutation(X[:, j % X.shape[1]]) for j in range(decoys))])
    kept = np.ones(len(rows), dtype=bool)
    if n is not None:
        kept[rng.permutation(np.flatnonzero(~test))[n:]] = False
    return _standardised(X[kept], y[kept], test[kept])


def corpus_tables():
    return list(corpus.members(part=CORPUS_PART))


def corpus_case(name, n, draw=0):
    """At most `n` training and 1000 test rows, prepared as in a run.

    A fifth of the table is held out: its last rows if it has times, or else whole groups, or else
    whole sets of rows with equal features.
    """
    table, X, y, units = _corpus_rows(name)
    rng = np.random.default_rng([zlib.crc32(name.encode()), n, draw])
    place = rng.permutation(units.max() + 1)[units] if table.times is None else table.times
    held_out = place > np.quantile(place, 0.8)
    train = rng.permutation(np.flatnonzero(~held_out))[:n]
    test = rng.permutation(np.flatnonzero(held_out))[:1000]
    features = [Feature(column.name, column.levels) for column in table.features]
    prepared = prepare(features, X[train], y[train], True, units[train])
    y = prepared.transform.apply(y)
    return Case(prepared.X, y[train], prepared.encoder.encode(X[test]), y[test], 1.0)


@cache
def _corpus_rows(name):
    table = corpus(name)
    known = ~np.isnan(table.target.values)
    X = np.column_stack([column.values for column in table.features])[known]
    if table.times is not None:
        table = replace(table, times=table.times[known])
    units = site_labels(X) if table.groups is None else table.groups[known].astype(int)
    return table, X, table.target.values[known], units
