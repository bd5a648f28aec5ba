"""`--group` and `--time` through a whole run, seen by a regressor that reports its rows."""

import json

import numpy as np
import pandas as pd
import pytest

import bench

SPY = """
import json
class Spy:
    def __init__(self, tried=0): self.tested = False
    def fit(self, X, y): self.rows = X[:, 0].tolist()
    def predict(self, X):
        if not self.tested:
            self.tested = True
            print(json.dumps([self.rows, X[:, 0].tolist()]), file=open("seen", "a"))
        return 0 * X[:, 0]
"""


def splits_seen(project, frame, *words):
    """Of the run and of its tuning. Column x, in its own units, tells the rows apart."""
    project.write("spy.py", SPY)
    frame.to_csv("t.csv", index=False)
    done = project.cli("run", "t.csv", "--target", "y", *words, "--only", "mean", "--out", "out")
    assert done.returncode == 0, done.stderr
    suite = bench.load("out").info.suite.model_dump(exclude_none=True)
    suite["datasets"][0] |= {"standardize": False, "decoys": 0}
    suite["regressors"] = [{"use": "./spy.py:Spy", "tune": {"tried": [1]}}]
    results = bench.run(suite, report=False).results
    assert list(results["n"]) == list(bench.load("out").results["n"])
    _warm_up, *seen = map(json.loads, (project.folder / "seen").read_text().splitlines())
    assert len(seen) == len(results) * (1 + 5)
    return [[np.array(side, int) for side in split] for split in seen]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"x": rng.permutation(200), "y": rng.standard_normal(200)})


def test_a_group_stays_on_one_side(project, frame):
    frame["site"] = [f"site {x % 25}" for x in frame["x"]]
    for train, test in splits_seen(project, frame, "--group", "site"):
        assert not set(train % 25) & set(test % 25)


def test_later_rows_are_tested(project, frame):
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["x"], unit="D")
    for train, test in splits_seen(project, frame, "--time", "day"):
        assert train.max() < test.min()
