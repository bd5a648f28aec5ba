"""Tables whose rows are known to be independent, or known not to be. Each takes a generator."""

from dataclasses import replace

import numpy as np

from bench.contracts import Column, Table
from bench.data.tables import to_arrays
from bench.tabular.split_advice import advise_split

SIZES = [25, 60, 150, 400, 1200]


def table_of(X, y, levels=None, **left_out):
    """`levels` counts those of the first column, if it is a category."""
    features = [Column(f"x{j}", column) for j, column in enumerate(X.T)]
    if levels:
        features[0] = Column("x0", X[:, 0], tuple(f"level {k}" for k in range(levels)))
    return Table(features, Column("y", y), **left_out)


def advice_for(table):
    return advise_split(table, to_arrays(table)[0])


def plain(rng, sizes=SIZES):
    """Linear, curved or no signal; little or much noise, which may have heavy tails."""
    X = rng.normal(size=(rng.choice(sizes), rng.choice([2, 5, 12])))
    shapes = [X[:, 0] - X[:, 1], np.sin(3 * X[:, 0]) + X[:, 0] * X[:, 1], 0 * X[:, 0]]
    noise = rng.standard_t(rng.choice([2, 30]), len(X)) * rng.choice([0.05, 0.5])
    return X, shapes[rng.integers(3)] + noise


def persisting(rng, shape, memory):
    """Unit steps, of which a share is remembered: 1 gives a random walk."""
    values = rng.normal(size=shape)
    for row in range(1, len(values)):
        values[row] += memory * values[row - 1]
    return values


def independent(rng):
    return table_of(*plain(rng))


def with_dates(rng):
    X, y = plain(rng)
    days = np.sort(rng.integers(rng.choice([12, 5000]), size=len(y))).astype(float)
    return table_of(X, y, dates=[Column("day", days)])


def sorted_by_a_feature(rng):
    X, y = plain(rng)
    X[:, 0] = X[:, 0].round(rng.choice([0, 1, 9]))
    order = np.argsort(rng.choice([-1, 1]) * X[:, 0], kind="stable")
    return table_of(X[order], y[order])


def sorted_by_the_target(rng):
    X, y = plain(rng)
    y = y.round(rng.choice([1, 9]))
    order = np.argsort(rng.choice([-1, 1]) * y, kind="stable")
    return table_of(X[order], y[order])


def sorted_by_a_category_and_more(rng):
    X, y = plain(rng)
    kind = rng.integers(4, size=len(y))
    y = y + kind * X[:, 0]
    order = np.lexsort(([X[:, 0], y, 0 * y][rng.integers(3)], rng.permutation(4)[kind]))
    return table_of(np.column_stack([kind, X])[order], y[order], levels=4)


def a_replicated_grid(rng):
    axes = [np.linspace(-1, 1, rng.integers(2, 8)) for _ in range(3)]
    X = np.repeat(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3), rng.choice([1, 3]), axis=0)
    return table_of(X, np.sin(4 * X[:, 0] * X[:, 1]) + X[:, 2] + rng.normal(0, 0.1, len(X)))


def drifting_features_that_explain_it(rng):
    X = persisting(rng, (rng.choice(SIZES), 3), 0.9) / 2.3
    shape = [X[:, 0] - X[:, 1], X[:, 0] ** 2 + np.tanh(X[:, 1])][rng.integers(2)]
    return table_of(X, shape + rng.normal(0, 0.5, len(X)))


def _with_target(name, target):
    def draw(rng):
        X = rng.normal(size=(rng.choice(SIZES), rng.choice([2, 5, 12])))
        return table_of(X, target(rng, rng.choice([0, 1]) * X[:, 0]).astype(float))

    draw.__name__ = name
    return draw


def _rare(rng, signal):
    return rng.random(len(signal)) < rng.choice([0.04, 0.1, 0.3]) * np.exp(signal / 2)


TARGETS = {
    "Gaussian": lambda rng, s: 10 + s + rng.normal(size=len(s)),
    "heavy-tailed": lambda rng, s: 10 + s + rng.standard_t(2, len(s)),
    "mostly zero": lambda rng, s: _rare(rng, s) * rng.lognormal(6, 1, len(s)),
    "rare losses": lambda rng, s: s + rng.normal(size=len(s)) - 1000 * _rare(rng, s),
    "binary": _rare,
    "counts": lambda rng, s: rng.poisson(rng.choice([0.2, 3]) * np.exp(s / 2)),
}


def houses_with_their_year(rng):
    X, y = plain(rng)
    year = rng.integers(1900, 2020, len(y)).astype(float)
    order = np.argsort(year * rng.integers(2), kind="stable")
    table = table_of(X[order], (y + (year - 1960) / 40)[order])
    return replace(table, features=[*table.features, Column("year", year[order])])


def _walks_beside(name):
    def draw(rng):
        table = random_walks(rng)
        counter = Column(name, 1900.0 + np.arange(len(table.target.values)))
        return replace(table, features=[*table.features, counter])

    draw.__name__ = f"walks beside a number named {name}"
    return draw


def a_running_total(rng):
    walks = persisting(rng, (rng.choice(SIZES[2:]), 3), 1)
    return table_of(walks, rng.exponential(size=len(walks)).cumsum())


def random_walks(rng):
    walks = persisting(rng, (rng.choice(SIZES[2:]), 6), 1)
    return table_of(walks[:, :5], walks[:, 5])


def shuffled_walks_with_dates(rng):
    walks = persisting(rng, (rng.choice(SIZES[2:]), 6), 1)
    days = rng.permutation(len(walks))
    return table_of(walks[days, :5], walks[days, 5], dates=[Column("day", days.astype(float))])


def persisting_noise(rng):
    X = rng.normal(size=(rng.choice(SIZES[2:]), 4))
    return table_of(X, 3 * X[:, 0] + persisting(rng, len(X), 0.6) / 2)


def patients_without_their_identifier(rng):
    patients = np.repeat(rng.normal(size=(rng.choice([30, 100]), 6)), 5, axis=0)
    rows = patients + rng.normal(size=patients.shape) * [0.05, 0.05, 0.05, 0.05, 0.05, 0.3]
    return table_of(rows[:, :5], rows[:, 5])


INDEPENDENT = [
    independent,
    with_dates,
    sorted_by_a_feature,
    sorted_by_the_target,
    sorted_by_a_category_and_more,
    a_replicated_grid,
    houses_with_their_year,
    drifting_features_that_explain_it,
    *(_with_target(*each) for each in TARGETS.items()),
]
DEPENDENT = [
    random_walks,
    shuffled_walks_with_dates,
    _walks_beside("week"),
    _walks_beside("x9"),
    a_running_total,
    persisting_noise,
    patients_without_their_identifier,
]


def share_split_at_random(draw, tables):
    kinds = [advice_for(draw(np.random.default_rng(seed))).kind for seed in range(tables)]
    return kinds.count("random") / tables
