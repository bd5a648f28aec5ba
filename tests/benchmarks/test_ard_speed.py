"""Linear ARD beside `ARDRegression` with its defaults, on standardised data."""

from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.linear_model import ARDRegression

from bench_scratch import ARDRegressor

TEST_ROWS = 5000
SPARSE_DRAWS = {
    (1000, 100): 10,
    (200, 1000): 10,
    (5000, 500): 5,
    (2000, 2000): 2,
    (100_000, 100): 2,
}
MORE_SPARSE_DRAWS = {
    (500, 50): 5,
    (400, 200): 5,
    (300, 600): 5,
    (100, 2000): 5,
    (3000, 300): 3,
    (1000, 1000): 2,
    (1500, 1000): 2,
    (20_000, 200): 2,
    (500, 3000): 1,
}
OTHER_DRAWS = {(100, 10): 20, (200, 50): 10, (1000, 100): 5, (200, 1000): 3, (2000, 300): 2}
TRUTHS = {
    "sparse": {"share": 0.2},
    "dense": {"share": 1.0},
    "dense, of any size": {"share": 1.0, "gaussian": True},
    "weak": {"share": 0.2, "signal": 0.5},
    "dense and weak": {"share": 1.0, "signal": 0.5, "gaussian": True},
    "correlated neighbours": {"share": 0.2, "neighbours": 0.9},
    "all correlated": {"share": 0.2, "shared": 0.9},
    "dense and correlated": {"share": 1.0, "neighbours": 0.9},
}


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    relevant: np.ndarray | None = None

    @classmethod
    def standardised(cls, X, y, rows, relevant=None):
        X, y = ((values - values[:rows].mean(0)) / values[:rows].std(0) for values in (X, y))
        return cls(X[:rows], y[:rows], X[rows:], y[rows:], relevant)

    def rmse(self, model):
        return np.sqrt(np.mean((model.predict(self.X_test) - self.y_test) ** 2))

    def f1(self, model):
        selected = model.coef_ != 0
        return 2 * (selected & self.relevant).sum() / (selected.sum() + self.relevant.sum())


def draw(shape, seed, share=None, signal=3.0, gaussian=False, neighbours=0.0, shared=0.0):
    """By default 10 to 20 weights of size 0.5 to 1.5, and a signal three times the noise."""
    rng, (rows, columns) = np.random.default_rng([seed, *shape]), shape
    X = rng.normal(size=(rows + TEST_ROWS, columns))
    if neighbours:
        for j in range(1, columns):
            X[:, j] = neighbours * X[:, j - 1] + np.sqrt(1 - neighbours**2) * X[:, j]
    if shared:
        X = np.sqrt(1 - shared) * X + np.sqrt(shared) * rng.normal(size=(len(X), 1))
    count = rng.integers(10, 21) if share is None else round(share * columns)
    sizes = rng.normal(size=count) if gaussian else rng.uniform(0.5, 1.5, count)
    weights = np.zeros(columns)
    weights[rng.choice(columns, count, replace=False)] = sizes * rng.choice([-1, 1], count)
    clean = X @ weights
    y = clean + clean.std() / signal * rng.normal(size=len(X))
    return Split.standardised(X, y, rows, weights != 0)


def compare(side_by_side, name, splits, seconds):
    """The speed-up over all splits, the ratio of mean test RMSEs, and each side's fitted models."""
    ours, peers = [ARDRegressor() for _ in splits], [ARDRegression() for _ in splits]

    def fit_all(models):
        for model, split in zip(models, splits, strict=True):
            # With a first deviation, since ours computes its covariance only then.
            model.fit(split.X, split.y).predict(split.X[:1], return_std=True)

    times = side_by_side(
        f"{name}, {len(splits)} draws",
        seconds=seconds,
        ours=lambda: fit_all(ours),
        peer=lambda: fit_all(peers),
    )
    our_rmse, peer_rmse = (sum(map(Split.rmse, splits, models)) for models in (ours, peers))
    return times["peer"] / times["ours"], our_rmse / peer_rmse, ours, peers


@pytest.mark.parametrize("title", ["sparse truth", "sparse truth, more shapes"])
def test_sparse_truth(side_by_side, target, title):
    speed_ups, errors, scores = [], [], []
    for shape, draws in (MORE_SPARSE_DRAWS if "more" in title else SPARSE_DRAWS).items():
        name, splits = "ard fit {} × {}".format(*shape), [draw(shape, i) for i in range(draws)]
        speed_up, error, ours, peers = compare(side_by_side, name, splits, seconds=2.0)
        speed_ups.append(speed_up)
        errors.append(error)
        scores.append(np.mean(list(map(Split.f1, splits, ours))))
        target(f"{name}: speed-up", speed_up, at_least=2.5)
        target(f"{name}: RMSE / peer's", error)
        target(f"{name}: selection F1", scores[-1])
        target(f"{name}: peer's selection F1", np.mean(list(map(Split.f1, splits, peers))))
    target(f"ard {title}: geometric mean speed-up", geometric_mean(speed_ups), at_least=34)
    target(f"ard {title}: mean RMSE / peer's", np.mean(errors), at_most=1)
    # On 100 × 2000 the rows are too few to find 15 weights, and both sides' F1 is near 0.26.
    least = 0.91 if "more" in title else 0.95
    target(f"ard {title}: mean selection F1", np.mean(scores), at_least=least)


@pytest.mark.parametrize("shape", OTHER_DRAWS, ids=str)
@pytest.mark.parametrize("truth", TRUTHS)
def test_other_truths(side_by_side, target, shape, truth):
    name = "ard fit {} × {}, {}".format(*shape, truth)
    splits = [draw(shape, seed, **TRUTHS[truth]) for seed in range(OTHER_DRAWS[shape])]
    speed_up, error, _, _ = compare(side_by_side, name, splits, seconds=0.5)
    target(f"{name}: speed-up", speed_up, at_least=2)
    target(f"{name}: RMSE / peer's", error, at_most=1.02)


@pytest.mark.parametrize(
    "table", ["diabetes", "yacht", "energy", "concrete", "kin8nm", "power-plant"]
)
def test_real_tables(request, side_by_side, target, table):
    if table == "diabetes":
        values = np.column_stack(load_diabetes(return_X_y=True))
    else:
        path = request.getfixturevalue("public_data") / "uci" / f"{table}.csv"
        values = np.loadtxt(path, delimiter=",", skiprows=1)
    shuffles = (np.random.default_rng(seed).permutation(values) for seed in range(10))
    splits = [Split.standardised(v[:, :-1], v[:, -1], len(v) * 4 // 5) for v in shuffles]
    speed_up, error, _, _ = compare(side_by_side, f"ard fit {table}", splits, seconds=0.5)
    target(f"ard fit {table}: speed-up", speed_up, at_least=2)
    target(f"ard fit {table}: RMSE / peer's", error, at_most=1.02)


@pytest.mark.parametrize(("rows", "most"), [(16, 1.02), (24, 1.05), (32, 1.03), (64, 1.02)])
def test_few_rows_of_a_curved_function(target, rows, most):
    ratios = []
    for seed in range(2000, 2300):
        split = Split.standardised(*make_friedman1(rows + 200, 8, noise=1, random_state=seed), rows)
        ours, peer = (model.fit(split.X, split.y) for model in (ARDRegressor(), ARDRegression()))
        ratios.append(split.rmse(ours) / split.rmse(peer))
    target(f"ard fit friedman1, {rows} × 8: RMSE / peer's", geometric_mean(ratios), at_most=most)


@pytest.mark.parametrize("rows", [1, 100_000])
@pytest.mark.parametrize("truth", ["sparse", "dense", "dense and weak"])
def test_prediction_with_deviation(side_by_side, target, rows, truth):
    split = draw((1000, 100), 0, **TRUTHS[truth])
    ours, peer = ARDRegressor().fit(split.X, split.y), ARDRegression().fit(split.X, split.y)
    X, name = (
        np.random.default_rng(0).normal(size=(rows, 100)),
        f"ard predict {rows} × 100, {truth}",
    )
    seconds = side_by_side(
        name, ours=lambda: ours.predict(X, True), peer=lambda: peer.predict(X, True)
    )
    target(f"{name}: speed-up", seconds["peer"] / seconds["ours"], at_least=1)


@pytest.mark.parametrize("shape", [(100, 10), (1000, 100), (200, 1000)], ids=str)
@pytest.mark.parametrize("truth", ["sparse", "dense"])
def test_interval_coverage(target, shape, truth):
    settings = {"share": 1.0, "gaussian": True} if truth == "dense" else {"share": 3 / shape[1]}
    covered = []
    for seed in range(10):
        split = draw(shape, seed, **settings)
        mean, deviation = ARDRegressor().fit(split.X, split.y).predict(split.X_test, True)
        covered.append(np.abs(split.y_test - mean) < 1.96 * deviation)
    name = "ard 95% intervals {} × {}, {}: coverage".format(*shape, truth)
    target(name, np.mean(covered), at_least=0.92, at_most=0.98)
