"""The sparse Gaussian process beside GPy's."""

import tracemalloc

import numpy as np
import pytest

from bench_scratch.gp import SparseGPRegressor

from .gp_cases import generated, table


@pytest.mark.parametrize("name", ["kin8nm", "power-plant"])
def test_fit_and_predict_beside_gpy(side_by_side, target, public_data, name):
    case = table(public_data, name, split=1)
    ours = SparseGPRegressor(n_inducing=200)
    peer = pytest.importorskip("bench_gpy").SparseGP(n_inducing=200, random_state=0)
    seconds = side_by_side(
        f"sparse GP fit, {name}",
        rounds=1,
        ours=lambda: ours.fit(case.X, case.y),
        gpy=lambda: peer.fit(case.X, case.y),
    )
    target(f"sparse GP fit, {name}: speed-up", seconds["gpy"] / seconds["ours"], at_least=10)
    target(
        f"sparse GP fit, {name}: RMSE over GPy's", case.rmse(ours) / case.rmse(peer), at_most=1.02
    )

    for rows in (1, 100_000):
        X = np.random.default_rng(0).normal(size=(rows, case.X.shape[1]))
        group = f"sparse GP predict, {name}, {rows} rows"
        seconds = side_by_side(
            group,
            seconds=1.0,
            ours=lambda X=X: ours.predict(X, return_std=True),
            gpy=lambda X=X: peer.predict(X, return_std=True),
        )
        target(f"{group}: speed-up", seconds["gpy"] / seconds["ours"], at_least=1)


def test_memory_does_not_grow_as_rows_times_inducing_points(target):
    peaks, points = {}, 100
    for n in (20_000, 100_000):
        case = generated("friedman1", n, 5, 0.2)
        tracemalloc.start()
        model = SparseGPRegressor(points).fit(case.X, case.y)
        peaks[n] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        target(f"sparse GP fit, {n} × 5: RMSE over the noise", case.rmse(model) / 0.2, at_most=1.05)
    growth = (peaks[100_000] - peaks[20_000]) / (8 * 80_000 * points)
    target("sparse GP fit: memory growth in N × inducing arrays", growth, at_most=0.25)
