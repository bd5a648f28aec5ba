"""Saves small estimators of every kind, with their answers, for `test_state.py`.

    python tests/bench_scratch/saved/make.py state-1

Run it, with a new name, whenever a state comes to hold something new. An archive that has been
released is never written again. Under release 0.2.0 it saves in skops's format: that is `format-1`.
"""

import io
import json
import sys
import warnings
import zipfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import skops.io
from sklearn.base import clone
from sklearn.gaussian_process import kernels

from bench_scratch import (
    ARDRegressor,
    AutoRegressor,
    DeepKernelRegressor,
    GPRegressor,
    LocalGPRegressor,
    MAPRegressor,
    SparseGPRegressor,
)
from bench_scratch.map.variants import FixedSolver

HAS_STATES = hasattr(GPRegressor, "to_state")
ATTRIBUTES = ["relevance_", "log_evidence_", "lengthscales_", "coef_", "sigma_", "inducing_points_"]


def table(n, m, copies=1, noise=0.2):
    """A skewed target, and an indicator among the features."""
    rng = np.random.default_rng([n, m])
    X = np.repeat(rng.normal(size=(n, m)), copies, axis=0)
    X[:, 1:2] = X[:, 1:2] > 0
    return X, np.exp(X[:, 0]) * rng.lognormal(0, noise, len(X))


@contextmanager
def lowered(constant, value):
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("bench_scratch.auto.") and hasattr(module, constant):
                patches.enter_context(patch.object(module, constant, value))
        yield


def cases():
    X, y = plain = table(20, 3)
    grid = np.indices((5, 5)).reshape(2, -1).T / 4
    tables = {
        "plain": plain,
        "wide": table(8, 12),
        "replicates": table(12, 3, copies=3),
        "price list": table(12, 3, copies=[2, 3] * 6, noise=0),
        "smooth grid": (grid, np.sin(4 * grid[:, 0]) * grid[:, 1]),
        "constant target": (X, 0 * y + 3),
        "named and constant columns": (pd.DataFrame(X, columns=list("abc")).assign(d=1.0), y),
    }
    usual = GPRegressor(), SparseGPRegressor(6), LocalGPRegressor(5, 8), AutoRegressor()
    for name, rows in tables.items():
        yield from ((name, model, rows) for model in (*usual, ARDRegressor(), MAPRegressor()))
    others = [
        GPRegressor("matern32", prior=None),
        GPRegressor("matern52", "lognormal", random_state=np.random.RandomState(1)),
        SparseGPRegressor(30, "matern32", prior=None),
        LocalGPRegressor(kernel="rbf", prior=None),
        ARDRegressor(fit_intercept=False),
        MAPRegressor(alpha=0),
        MAPRegressor(basis="polynomial", fit_intercept=False),
        MAPRegressor(basis="gaussian", degree=4),
        *(kind(alpha=0.1) for kind in FixedSolver.__subclasses__()),
    ]
    if HAS_STATES:
        season = kernels.RBF(3.0, "fixed") * kernels.ExpSineSquared() + kernels.WhiteKernel()
        rough = 2 * kernels.RationalQuadratic() + kernels.DotProduct() * kernels.Matern(nu=0.8)
        yield "plain", DeepKernelRegressor(2, epochs=4), plain
        frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1], X[:, 2], np.nan)})
        yield "gaps", AutoRegressor(), (frame, y)
        yield "line", GPRegressor(season), table(20, 1)
        others += [
            SparseGPRegressor(6, rough + kernels.WhiteKernel()),
            LocalGPRegressor(kernel=rough),
        ]
    yield from (("plain", model, plain) for model in others)
    yield "uneven noise", SparseGPRegressor(6), table(400, 1, noise=0.4)
    # With these, a small table takes the ways of one with over 500, and over 1200, sites.
    with lowered("MOST_LEARNING_SITES", 15):
        yield "middling", AutoRegressor(), plain
    with lowered("MOST_EXACT_SITES", 10):
        yield "large", AutoRegressor(), table(56, 2)
        yield "large with replicates", AutoRegressor(), table(52, 2, copies=2)


def fitted():
    """Each with a name, and new rows from its training inputs out to far beyond them."""
    for name, model, (X, y) in cases():
        with warnings.catch_warnings(action="ignore"):
            model = clone(model).fit(X, y)
        steps = np.random.default_rng(0).normal(size=(8, X.shape[1]))
        new = X[:8] + steps * np.append([0, 0], np.geomspace(0.01, 20, 6))[:, None]
        yield f"{type(model).__name__} on {name}", model, new


def answers(model, new):
    found = dict(zip(["mean", "std"], model.predict(new, return_std=True), strict=True))
    return found | {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}


def main(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (name, model, new) in enumerate(fitted()):
            case = {"name": name, "new": new, "answers": answers(model, new)}
            if HAS_STATES:
                case["description"], arrays = model.to_state()
                np.savez(content := io.BytesIO(), **arrays)
            else:
                content = io.BytesIO(skops.io.dumps(model))
            case |= {"class": type(model).__name__, "columns": list(getattr(new, "columns", []))}
            archive.writestr(
                f"{number}.json", json.dumps(case, default=lambda v: np.array(v).tolist())
            )
            archive.writestr(f"{number}.zip", content.getvalue())


if __name__ == "__main__":
    main(Path(__file__).with_name(f"{sys.argv[1]}.zip"))
