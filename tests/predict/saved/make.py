"""Saves a small model of each shipped kind, with its predictions, for `test_saved.py`.

    python tests/predict/saved/make.py 1

Run it, with the next number, for each release that changes what a model file holds. A folder
that has been released is never written again: it stands for the files that users have.
"""

import io
import json
import shutil
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io

import bench
import bench_scratch
from bench.suite.registry import Registry

SMALL = {
    "scratch-sparse-gp": {"n_inducing": 8},
    "extra-trees": {"n_estimators": 3},
    "boosted-trees": {"max_iter": 5, "min_samples_leaf": 5},
}


def fish(rows, seed):
    rng = np.random.default_rng(seed)
    length, species = rng.uniform(10, 60, rows), rng.choice(["bream", "pike", "smelt", None], rows)
    weight = length**3 * np.where(species == "pike", 0.006, 0.015) * rng.lognormal(0, 0.1, rows)
    return pd.DataFrame(
        {
            "length": [f"{each:.1f} cm" for each in length],
            "species": species,
            "depth": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(5, 2, rows).round(2)),
            "weight": weight.round(1),
        }
    )


def fitted_in_every_way():
    """Our estimators, on the kinds of table and with the settings that change what they hold."""
    rng = np.random.default_rng(0)

    def fitted(estimator, rows=40, columns=3, copies=1, noise=0.2):
        X = np.repeat(rng.normal(size=(rows, columns)), copies, axis=0)
        X[:, 1:2] = X[:, 1:2] > 0
        with warnings.catch_warnings(action="ignore"):
            estimator.fit(X, np.exp(X[:, 0]) * rng.lognormal(0, noise, len(X)))
        estimator.predict(X[:2], return_std=True)
        return estimator

    for name in bench_scratch.__all__:
        if isinstance(kind := getattr(bench_scratch, name), type) and hasattr(kind, "fit"):
            yield from (fitted(kind()), fitted(kind(), 12, 30), fitted(kind(), copies=3))
            yield fitted(kind(), 12, copies=[2, 3] * 6, noise=0)
            if name != "GPRegressor":  # which has no other way for many rows
                yield fitted(kind(), 1500, 2)
    yield from (
        fitted(bench_scratch.GPRegressor(kernel=k)) for k in ("rbf", "matern32", "matern52")
    )
    for basis in ("polynomial", "gaussian"):
        yield fitted(bench_scratch.MAPRegressor(basis=basis, degree=3), columns=1)


def what_is_saved():
    """The types that skops does not trust by itself, and each object's attributes."""
    types, attributes = set(), set()

    def note(node):
        if node.get("__loader__") == "ObjectNode" and "content" in node:
            kind = f"{node['__module__']}.{node['__class__']}"
            attributes.update(f"{kind}.{name}" for name in node["content"]["content"])
        return node

    for estimator in fitted_in_every_way():
        content = skops.io.dumps(estimator)
        types.update(skops.io.get_untrusted_types(data=content))
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            json.loads(archive.read("schema.json"), object_hook=note)
    return types, attributes


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "attributes.txt").write_text("\n".join(sorted(what_is_saved()[1])) + "\n")
    new = fish(8, seed=1).drop(columns="weight")
    new.loc[0, "length"], new.loc[1, "length"], new.loc[2, "species"] = "90 cm", None, "eel"
    new.to_csv(folder / "new.csv", index=False)
    ours = [name for name in Registry().names("regressor") if name.startswith("scratch-")]
    names = ["mean", *ours, "extra-trees", "boosted-trees"]
    blocks = [{"use": name, "label": name, "params": SMALL.get(name, {})} for name in names]
    with tempfile.TemporaryDirectory() as scratch:
        places = {"out": Path(scratch, "run"), "store": Path(scratch, "store.sqlite")}
        run = bench.run(fish(40, 0), target="weight", regressors=blocks, report=False, **places)
        predictions = {
            name: bench.export(run, folder / f"{name}.model", regressor=name).predict_table(
                folder / "new.csv"
            )
            for name in names
        }
    pd.concat(predictions, names=["regressor", "row"]).to_csv(folder / "predicted.csv")


if __name__ == "__main__":
    main(Path(__file__).with_name(sys.argv[1]))
