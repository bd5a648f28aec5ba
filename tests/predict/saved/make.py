"""Saves a small model of each shipped kind, with its predictions, for `test_saved.py`.

    python tests/predict/saved/make.py 2 [LABEL ...]

Run it, with the next number, for each release that changes what a model file holds. A folder
that has been released is never written again: it stands for the files that users have.
`1-nested` has those of `nested.py`, as release 0.2.0 saved them.
"""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bench
from bench.suite.registry import Registry

SMALL = {
    "scratch-deep-kernel": {"n_networks": 2, "epochs": 4},
    "scratch-sparse-gp": {"n_inducing": 8},
    "extra-trees": {"n_estimators": 3},
    "boosted-trees": {"max_iter": 5, "min_samples_leaf": 5},
}
NESTED = ["pipeline", "bagged", "Shifted"]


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


def main(folder, labels):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    new = fish(8, seed=1).drop(columns="weight")
    new.loc[0, "length"], new.loc[1, "length"], new.loc[2, "species"] = "90 cm", None, "eel"
    new.to_csv(folder / "new.csv", index=False)
    ours = [name for name in Registry().names("regressor") if name.startswith("scratch-")]
    uses = {name: name for name in ["mean", "quadratic", *ours, "extra-trees", "boosted-trees"]}
    uses |= {name: f"{folder.with_name('nested.py')}:{name}" for name in NESTED}
    names = labels or list(uses)
    blocks = [{"use": uses[name], "label": name, "params": SMALL.get(name, {})} for name in names]
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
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
    main(Path(__file__).with_name(sys.argv[1]), sys.argv[2:])
