import json

import numpy as np
import pandas as pd
import pytest

import bench

MODELS = """
import numpy as np
from toys import Least

class Spread(Least):
    def predict(self, X, return_std=False):
        mean = super().predict(X)
        return (mean, 0.05 + 0.02 * abs(X[:, 0])) if return_std else mean

class Moody(Least):
    def fit(self, X, y):
        print("the first target is", y[0])
        if y[0] > 0:
            raise RuntimeError("not today")
        super().fit(X, y)

class Broken(Least):
    def fit(self, X, y):
        raise RuntimeError("never")
"""


@pytest.fixture
def run(project):
    """Runs a suite into a folder of this name. A regressor may be a class of models.py."""
    project.write("models.py", MODELS)

    def run(name, *regressors, fresh=False, **settings):
        blocks = [{"use": f"./models.py:{r}"} if isinstance(r, str) else r for r in regressors]
        return project.run(*blocks, options={"out": name, "fresh": fresh}, **settings)

    return run


@pytest.fixture
def merge(project):
    def merge(*sources, out="merged"):
        return bench.merge(*sources, out=out, report=False)

    return merge


@pytest.fixture
def refusal(project, merge):
    """The message, once it is seen that nothing was left behind."""

    def refusal(*sources):
        with pytest.raises(bench.InputError) as raised:
            merge(*sources, out="refused/inner")
        assert not (project.folder / "refused").exists()
        return str(raised.value)

    return refusal


@pytest.fixture
def table(project):
    """A dataset block, for a table that it writes."""

    def table(name="homes", seed=0, **block):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame(rng.standard_normal((60, 3)), columns=["a", "b", "y"])
        rows.assign(y=2 * rows["a"] + 0.1 * rows["y"]).to_csv(f"{name}.csv", index=False)
        params = {"path": str(project.folder / f"{name}.csv"), "target": "y"}
        return {"use": "file", "label": name, "params": params, **block}

    return table


@pytest.fixture
def edit_info():
    def edit_info(run, change):
        content = json.loads((run.folder / "run.json").read_text())
        change(content)
        (run.folder / "run.json").write_text(json.dumps(content))

    return edit_info
