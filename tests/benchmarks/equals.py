"""Plugins: tables on which pairs of regressors are equally good, by symmetry."""

import numpy as np
from scipy.signal import lfilter

from bench.contracts import Column, Table

KINDS = ("Gaussian", "heavy-tailed", "groups", "time")


def table(kind: str, rows: int, number: int):
    """y is the sum of x0, x1 and x2, a little of x3, and noise. Eight more columns are useless."""
    rng = np.random.default_rng([KINDS.index(kind), rows, number])
    X, noise, order = rng.normal(size=(rows, 12)), rng.normal(size=rows), {}
    if kind == "heavy-tailed":
        noise = rng.standard_t(2, rows)
    elif kind == "groups":
        order = {"groups": (group := np.arange(rows) // (3 if rows < 100 else 10))}
        X, noise = 0.9 * X[group] + 0.4 * rng.normal(size=X.shape), noise[group] + noise[::-1] / 2
    elif kind == "time":
        X, noise = (lfilter([0.7], [1, -0.7], each, axis=0) for each in (X, noise))
        order = {"times": np.arange(rows)}
    y = Column("y", X[:, :3].sum(axis=1) + 0.47 * X[:, 3] + noise)
    return Table([Column(f"x{j}", x) for j, x in enumerate(X.T)], y, sources=(), **order)


class Ridge:
    """On some columns and some rows, with noise on its weights."""

    def __init__(self, columns, penalty=1e-9, rows=None, jitter=0.0, stream=0, random_state=0):
        self.columns, self.penalty, self.rows, self.jitter = columns, penalty, rows, jitter
        self.rng = np.random.default_rng([stream, random_state])

    def fit(self, X, y):
        rows = self.rng.permutation(len(y))[: self.rows]
        X, y = X[rows][:, self.columns], y[rows]
        gram = X.T @ X + self.penalty * len(y) * np.eye(X.shape[1])
        self.weights = np.linalg.solve(gram, X.T @ y)
        self.weights += self.jitter * self.rng.normal(size=X.shape[1])

    def predict(self, X):
        return X[:, self.columns] @ self.weights


def _twins(**params):
    return [{"columns": [0, 1, 2], "stream": stream, **params} for stream in (0, 1)]


PAIRS = {
    "other features": [{"columns": [0, 1]}, {"columns": [0, 2]}],
    "other useless features": [{"columns": list(range(k, k + 4)), "penalty": 2.0} for k in (4, 8)],
    "unstable": _twins(rows=12),
    "nearly identical": _twins(jitter=0.02),
}
UNEQUAL = {"10% worse": [{"columns": [0, 1, 2]}, {"columns": [0, 1, 2, 3]}]}


def suite(kind, rows, count, pairs):
    shuffles = 4 if rows <= 200 else 2
    split = {"repeats": 10} if kind == "time" else {"split": {"kind": "kfold"}, "repeats": shuffles}
    tables = {"params": {"kind": kind, "rows": rows}, "grid": {"number": list(range(count))}}
    regressors = [
        {"use": f"{__file__}:Ridge", "label": f"{name} {side}", "params": params}
        for name, pair in pairs.items()
        for side, params in enumerate(pair)
    ]
    datasets = [{"use": f"{__file__}:table", **tables, **split}]
    return {"metrics": ["rmse"], "datasets": datasets, "regressors": regressors}


def called_worse(run, pair):
    """Of the tables, the share on which one of this pair is, were the two alone."""
    from bench.analysis.standings import standings

    results = run.results[run.results["regressor"].str[:-2] == pair]
    rows = standings(results, run.info.metrics, run.test_rows).query("metric == 'rmse'")
    return rows["verdict"].eq("worse").groupby(rows["dataset"]).any().mean()
