"""Linear ARD's selection beside abess's best subset, which runs in an environment of its own."""

import pytest

DRAWS = 30
EQUALLY_CORRELATED = """
import numpy as np
from bench.contracts import Generator

def table(*, m, correlation, noise, rng):
    weights = np.zeros(m)
    weights[:5] = rng.uniform(0.5, 1.5, 5) * rng.choice([-1, 1], 5)

    def inputs(rng, rows):
        own, shared = rng.normal(size=(rows, m)), rng.normal(size=(rows, 1))
        return np.sqrt(1 - correlation) * own + np.sqrt(correlation) * shared

    return Generator(inputs, lambda X: X @ weights, noise=noise, relevance=weights**2)
"""
TABLES = {"neighbours": "sparse-linear", "all columns": "./equal.py:table"}


@pytest.mark.parametrize("correlated", TABLES)
def test_five_weights_among_thousands(project, target, correlated):
    project.write("equal.py", EQUALLY_CORRELATED)
    params = {"n": 100, "n_test": 100, "m": 5000, "correlation": 0.5, "noise": 1.0}
    results = project.run(
        "scratch-ard",
        "abess",
        datasets=[{"use": TABLES[correlated], "params": params}],
        metrics=["selection_f1", "rmse"],
        repeats=DRAWS,
    ).results
    assert (results["status"] == "ok").all(), results["reason"].dropna().unique()
    means = results.groupby("regressor")[["selection_f1", "rmse"]].mean()
    ours, peer = means.loc["scratch-ard"], means.loc["abess"]
    name = f"ard 100 × 5000, {correlated} correlated"
    target(f"{name}: abess's selection F1", peer["selection_f1"])
    target(f"{name}: selection F1", ours["selection_f1"], at_least=peer["selection_f1"] - 0.02)
    target(f"{name}: RMSE / abess's", ours["rmse"] / peer["rmse"], at_most=1.02)
