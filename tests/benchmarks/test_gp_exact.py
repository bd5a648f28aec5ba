"""The exact Gaussian process beside GPy and beside the bare LAPACK calls."""

import tracemalloc
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pytest
from scipy.linalg import lapack
from sklearn.gaussian_process.kernels import RBF

from bench_scratch.gp import GPRegressor
from bench_scratch.gp.exact import Exact
from bench_scratch.gp.process import Family, Process
from bench_scratch.sites import Sites

from .gp_cases import CORPUS_PART, generated, table

GENERATED = [
    ("friedman1", 200, 5, 0.2),
    ("friedman1", 400, 20, 0.2),
    ("friedman1", 1000, 10, 0.2),
    ("friedman1", 2000, 5, 0.2),
    ("friedman3", 300, 4, 0.3),
    ("ishigami", 250, 3, 0.1),
    ("ishigami", 1000, 6, 0.1),
    ("equal-sines", 350, 8, 0.1),
    ("sobol-g", 300, 6, 0.1),
    ("network", 250, 8, 0.1),
    ("network", 400, 12, 0.2),
    ("network", 1000, 5, 0.2),
    ("network", 300, 50, 0.2),
    ("sine-plus-line", 500, 4, 0.1),
    ("bump", 600, 6, 0.3),
    ("sparse-linear", 300, 12, 0.3),
    ("dense-linear", 200, 10, 0.5),
]
TABLES = [
    ("yacht", 18, None),
    ("yacht", 19, None),
    ("energy", 19, None),
    ("concrete", 19, None),
    ("kin8nm", 19, 600),
    ("power-plant", 19, 600),
]
STOPPED_SHORT = 5
"""Nats. A peer that gives up this early is quick for the wrong reason, so its time is left out."""
PRIORS = {"default prior": GPRegressor().prior, "no prior": None}


class Comparison(NamedTuple):
    """One fit of ours beside GPy's: its speed and its quality."""

    speed_up: float
    lead: float
    """In nats of log evidence."""
    error: float
    """Our held-out RMSE over GPy's."""


def test_fit_beside_gpy(request, side_by_side, target):
    cases = {
        f"{name} {n} × {m}": generated(name, n, m, noise, 1) for name, n, m, noise in GENERATED
    }
    large = {name for name, case in cases.items() if len(case.y) >= 1000}
    if CORPUS_PART == "reported":
        folder = request.getfixturevalue("public_data")
        cases |= {f"{name} split {i}": table(folder, name, i, n) for name, i, n in TABLES}
    compared = {name: _compare(side_by_side, name, case) for name, case in cases.items()}
    timed = {name for name in cases if compared[name]["no prior"].lead <= STOPPED_SHORT}
    for label in PRIORS:
        group, fits = f"GP fit, {label}", {name: compared[name][label] for name in cases}
        for name, fit in fits.items():
            target(
                f"{group}, {name}: speed-up", fit.speed_up, at_least=3 if name in timed else None
            )
            target(f"{group}, {name}: log evidence above GPy's", fit.lead)
        for title, names, bound in (("all", timed, 15), ("from N = 1000", timed & large, 30)):
            mean = geometric_mean(fits[name].speed_up for name in names)
            target(f"{group}, {title}: mean speed-up", mean, at_least=bound)
        error = geometric_mean(fits[name].error for name in timed)
        target(f"{group}: mean RMSE over GPy's", error, at_most=1.01)
        # A prior gives up evidence on purpose, so that fit is judged by its error alone.
        share = np.mean([fit.lead >= -1 for fit in fits.values()])
        target(f"{group}: share within 1 nat", share, at_least=None if PRIORS[label] else 0.9)


def test_error_beside_gpy_on_every_split_of_yacht(target, public_data):
    """Its evidence has many peaks, and the ratio on one split is mostly chance."""
    peer, ratios = pytest.importorskip("bench_gpy").ExactGP(), []
    for case in (table(public_data, "yacht", split) for split in range(20)):
        ours, theirs = (case.rmse(model.fit(case.X, case.y)) for model in (GPRegressor(), peer))
        ratios.append(ours / theirs)
    for name, summary in {"mean": geometric_mean, "least": min, "most": max}.items():
        target(f"GP fit, yacht, 20 splits: {name} RMSE over GPy's", summary(ratios))


def _compare(side_by_side, name, case):
    peer = pytest.importorskip("bench_gpy").ExactGP()
    ours = {label: GPRegressor(prior=prior) for label, prior in PRIORS.items()}
    fits = {
        who: partial(model.fit, case.X, case.y) for who, model in (ours | {"gpy": peer}).items()
    }
    seconds = side_by_side(f"GP fit, {name}", seconds=0.5, **fits)
    return {
        label: Comparison(
            seconds["gpy"] / seconds[label],
            model.log_evidence_ - peer.log_evidence_,
            case.rmse(model) / case.rmse(peer),
        )
        for label, model in ours.items()
    }


@pytest.mark.parametrize(("n", "m"), [(1000, 5), (1000, 20), (2000, 20)])
def test_value_and_gradient_beside_lapack(side_by_side, target, n, m):
    case = generated("friedman1", n, m, 0.2)
    theta = np.append(np.full(m, 1 / m), 0.1)
    evidence = Exact().evidence(Family(Process.ard(np.inf, theta)), Sites.of(case.X, case.y))
    A = np.asfortranarray(RBF(np.sqrt(m))(case.X) + 0.1 * np.eye(n))
    work = A.copy(order="F")

    def bare():
        work[...] = A
        lapack.dpotrf(work, lower=True, clean=False, overwrite_a=True)
        lapack.dpotri(work, lower=True, overwrite_c=True)

    name = f"GP value and gradient, {n} × {m}"
    seconds = side_by_side(
        name,
        ours=lambda: (evidence.loss(theta), evidence.gradient()),
        lapack=bare,
        refill=lambda: np.copyto(work, A),
    )
    ratio = seconds["ours"] / (seconds["lapack"] - seconds["refill"])
    target(f"{name}: time over potrf + potri", ratio, at_most=1.25)


@pytest.mark.parametrize(("n", "m"), [(1000, 5), (1000, 200), (10_000, 5)])
def test_peak_memory(target, n, m):
    case = generated("friedman1", n, m, 0.2)
    tracemalloc.start()
    model = GPRegressor().fit(case.X, case.y)
    model.predict(case.X_test, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    target(f"GP fit, {n} × {m}: peak memory in N×N arrays", peak / (8 * n * n), at_most=3)
    target(f"GP fit, {n} × {m}: RMSE over the noise", case.rmse(model) / 0.2, at_most=1.1)


@pytest.mark.parametrize("rows", [1, 100_000])
def test_predict_beside_gpy(side_by_side, target, rows):
    case = generated("friedman1", 300, 10, 0.2)
    ours = GPRegressor().fit(case.X, case.y)
    peer = pytest.importorskip("bench_gpy").ExactGP().fit(case.X, case.y)
    X = np.random.default_rng(0).uniform(-1.7, 1.7, (rows, 10))
    name = f"GP predict, {rows} rows"
    seconds = side_by_side(
        name,
        ours=lambda: ours.predict(X, return_std=True),
        gpy=lambda: peer.predict(X, return_std=True),
    )
    target(f"{name}: speed-up", seconds["gpy"] / seconds["ours"], at_least=1)
