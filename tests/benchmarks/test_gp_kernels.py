"""The exact Gaussian process beside scikit-learn's, with the same kernels, on generated data."""

import re
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import (
    RBF,
    DotProduct,
    ExpSineSquared,
    Matern,
    RationalQuadratic,
    WhiteKernel,
)

from bench_scratch import GPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
YEARLY = ExpSineSquared(1.0, 1.0, periodicity_bounds="fixed")
KERNELS = {
    "smooth trend": 1.0 * RBF(10.0) + 1.0 * ExpSineSquared(1.0, 1.0) + WhiteKernel(0.1),
    "line": DotProduct()
    + 1.0 * ExpSineSquared(1.0, 1.05, periodicity_bounds=(0.5, 2))
    + WhiteKernel(),
    "changing season": 4.0 * RBF(20.0) + 1.0 * RBF(50.0) * YEARLY + WhiteKernel(0.1),
    "five parts": 2500 * RBF(50.0)
    + 4.0 * RBF(100.0) * YEARLY
    + 0.25 * RationalQuadratic()
    + 0.01 * RBF(0.1)
    + WhiteKernel(0.01),
}
DRAWS = {500: range(100, 103), 1000: range(100, 102), 2000: range(100, 101)}
STOPPED_SHORT = 5
"""Nats. A peer that gives up this early is quick for the wrong reason, so its time is left out."""


def seasonal(n, draw):
    """Ten to forty years of a bending trend and two harmonics, at even or at random times."""
    rng, years = np.random.default_rng([n, draw]), (10, 20, 40)[draw % 3]
    t = np.sort(rng.uniform(0, years, n)) if draw % 2 else np.linspace(0, years, n)
    season = np.sin(2 * np.pi * t) + 0.4 * np.cos(4 * np.pi * t)
    y = rng.uniform(0.1, 1) * t + 0.01 * t**2 + season + rng.normal(0, rng.uniform(0.1, 0.5), n)
    return t[:, None], y - y.mean()


@pytest.mark.parametrize("n", DRAWS)
def test_trend_and_season(side_by_side, target, n):
    speed_ups, leads = [], []
    for name, kernel in KERNELS.items():
        for draw in DRAWS[n]:
            group, rows = f"GP, trend and season, {n} rows, {name}, draw {draw}", seasonal(n, draw)
            ours, peer = GPRegressor(kernel), GaussianProcessRegressor(kernel)
            fits = {"ours": partial(ours.fit, *rows), "sklearn": partial(peer.fit, *rows)}
            seconds = side_by_side(group, seconds=0.5, **fits)
            speed_up = seconds["sklearn"] / seconds["ours"]
            leads.append(ours.log_evidence_ - peer.log_marginal_likelihood_value_)
            if leads[-1] <= STOPPED_SHORT:
                speed_ups.append(speed_up)
            target(f"{group}: speed-up", speed_up)
            target(f"{group}: log evidence above scikit-learn's", leads[-1])
    group = f"GP, trend and season, {n} rows"
    target(f"{group}: mean speed-up", geometric_mean(speed_ups), at_least=10)
    target(f"{group}: least speed-up", min(speed_ups))
    target(f"{group}: least log evidence above scikit-learn's", min(leads), at_least=-1)


def test_the_manuals_bayesian_optimisation(target):
    manual = Path(__file__).parents[2].joinpath("docs/gaussian-processes.md").read_text("utf-8")
    (code,) = (b for b in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "branin" in b)
    exec(code, example := {})
    peer = partial(GaussianProcessRegressor, normalize_y=True, random_state=0)
    free, bounded = (1.0 * Matern([1, 1], (least, 1e5), nu=2.5) for least in (1e-5, 0.1))
    fits = {
        "ours": example["fit"],
        "scikit-learn's": peer(free).fit,
        "scikit-learn's, bounded": peer(bounded).fit,
        "scikit-learn's, bounded, three restarts": peer(bounded, n_restarts_optimizer=3).fit,
    }
    for name, fit in fits.items():
        start = time.process_time()
        regrets = [example["regret"](fit, seed) for seed in range(100, 120)]
        most = 0.01 if name == "ours" else None
        target(f"Branin, {name}: median regret", np.median(regrets), at_most=most)
        target(f"Branin, {name}: worst regret", max(regrets))
        target(f"Branin, {name}: CPU seconds for one run", (time.process_time() - start) / 20)
