"""The table and the regressors of the run that these tests export."""

import numpy as np
import pandas as pd

from bench.suite.registry import Registry
from bench.suite.shipped import table_template

OWN_MODELS = """
import numpy as np

class Line:
    def fit(self, X, y):
        self.weights = np.linalg.lstsq(X, y, rcond=None)[0]
    def predict(self, X):
        return X @ self.weights

class Closure:
    def fit(self, X, y):
        self.predict = lambda X: X[:, 0]
    def predict(self, X): ...
"""


OURS = [name for name in Registry().names("regressor") if name.startswith("scratch-")]


DEFAULTS = {
    **{name: {"use": name} for name in OURS},
    **{
        block.get("label", block["use"]): {
            k: v for k, v in block.items() if k in ("use", "label", "params")
        }
        for block in table_template()["regressors"]
    },
}


def homes(rows, seed=0):
    rng = np.random.default_rng(seed)
    area, district = rng.uniform(30, 200, rows), rng.choice(["north", "south", "=cmd"], rows)
    price = 3 * area + 150 * (district == "south") + rng.normal(0, 10, rows)
    columns = {"area": [f"{each:.1f} m2" for each in area], "district": district}
    return pd.DataFrame(columns).assign(luck=rng.normal(size=rows), price=price)
