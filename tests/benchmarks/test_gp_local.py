"""The local Gaussian process beside GPBoost's Vecchia fit, and on a million rows."""

import subprocess
import sys
from functools import partial

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_limits

from bench_scratch.gp import LocalGPRegressor

from .gp_cases import generated, prices_by_place, table

GENERATED = {
    "sobol-g, 5000 × 6": ("sobol-g", 5000, 6, 0.1),
    "bump, 50,000 × 3": ("bump", 50_000, 3, 0.2),
}
PEAK_OF_A_FIT = """
import sys
import numpy as np
from bench_scratch.gp import LocalGPRegressor
LocalGPRegressor().fit(np.load(sys.argv[1]), np.load(sys.argv[2]))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
"""A program that prints its peak in KiB. `ru_maxrss` would start from the peak of its parent."""


class GPBoost:
    """Its defaults: Matérn 3/2, 20 neighbours to fit and 40 to predict, and a random order."""

    def __init__(self):
        self.library = pytest.importorskip("gpboost")

    def fit(self, X, y):
        self.model = self.library.GPModel(
            gp_coords=X, cov_function="matern_ard", gp_approx="vecchia", num_parallel_threads=1
        )
        self.model.fit(y=y)

    def predict(self, X, return_std=False):
        found = self.model.predict(gp_coords_pred=X, predict_var=return_std)
        return (found["mu"], np.sqrt(found["var"])) if return_std else found["mu"]


@pytest.mark.parametrize("name", ["power-plant", "kin8nm", *GENERATED])
def test_fit_and_predict_beside_gpboost(request, side_by_side, target, name):
    models = {"ours": LocalGPRegressor(), "gpboost": GPBoost()}
    if name in GENERATED:
        case = generated(*GENERATED[name])
    else:
        case = table(request.getfixturevalue("public_data"), name, split=1)

    group = f"local GP fit, {name}"
    fits = {who: partial(model.fit, case.X, case.y) for who, model in models.items()}
    seconds = side_by_side(group, rounds=3, **fits)
    target(f"{group}: speed-up", seconds["gpboost"] / seconds["ours"], at_least=30)
    ours, peer = models.values()
    target(f"{group}: RMSE", case.rmse(ours))
    target(f"{group}: RMSE over GPBoost's", case.rmse(ours) / case.rmse(peer), at_most=1.02)
    target(f"{group}: NLPD above GPBoost's", case.nlpd(ours) - case.nlpd(peer), at_most=0.05)

    rng = np.random.default_rng(0)
    for rows in (1, 10_000):
        X = rng.choice(case.X_test, rows) + 0.01 * rng.normal(size=(rows, case.X.shape[1]))
        group = f"local GP predict, {name}, {rows} rows"
        calls = {who: partial(model.predict, X, return_std=True) for who, model in models.items()}
        seconds = side_by_side(group, seconds=1.0, **calls)
        target(f"{group}: speed-up", seconds["gpboost"] / seconds["ours"], at_least=1)


@pytest.mark.parametrize("draw", range(200, 204))
def test_prices_by_place_beside_gpboost(target, draw):
    case, ours, peer = prices_by_place(6000, draw), LocalGPRegressor(), GPBoost()
    for model in (ours, peer):
        model.fit(case.X, case.y)
    ratio = case.rmse(ours) / case.rmse(peer)
    target(f"local GP, prices by place, draw {draw}: RMSE over GPBoost's", ratio, at_most=1.02)


@pytest.fixture(scope="module", params=["friedman1", "network"])
def million(request):
    """Five of the ten features matter to one function, and all ten to the other."""
    return f"local GP, {request.param}, 1,000,000 × 10", generated(request.param, 10**6, 10, 0.2)


def test_time_for_a_million_rows(side_by_side, target, million):
    group, case = million
    small, large = LocalGPRegressor(), LocalGPRegressor()
    seconds = side_by_side(
        group,
        rounds=1,
        small=lambda: small.fit(case.X[:50_000], case.y[:50_000]),
        large=lambda: large.fit(case.X, case.y),
    )
    target(f"{group}: fit over that of 50,000", seconds["large"] / seconds["small"], at_most=5)
    target(f"{group}: RMSE over that of 50,000", case.rmse(large) / case.rmse(small))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_for_a_million_rows(target, million, tmp_path):
    group, case = million
    np.save(tmp_path / "X.npy", case.X)
    np.save(tmp_path / "y.npy", case.y)
    command = [sys.executable, "-c", PEAK_OF_A_FIT, "X.npy", "y.npy"]
    kib = int(subprocess.check_output(command, cwd=tmp_path))
    target(f"{group}: the whole process's peak in GB", 1024 * kib / 1e9, at_most=1)


@pytest.mark.skipif((psutil.cpu_count(logical=False) or 1) < 2, reason="needs two cores")
def test_two_threads_on_a_million_rows(side_by_side, target, million):
    group, case = million
    model = LocalGPRegressor()

    def on(threads, call):
        with threadpool_limits(threads):
            call()

    for step, call in {
        "fit": lambda: model.fit(case.X, case.y),
        "predict": lambda: model.predict(case.X[:20_000], return_std=True),
    }.items():
        calls = {"one": partial(on, 1, call), "two": partial(on, 2, call)}
        seconds = side_by_side(f"{group}, {step}", rounds=3, seconds=15.0, **calls)
        target(f"{group}: {step} on two threads", seconds["one"] / seconds["two"], at_least=1.5)
