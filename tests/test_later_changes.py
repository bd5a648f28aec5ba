"""A file that is edited between two runs in one process, and a model used by several threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import bench

TABLE = pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20.0) * 2})
SHIFTED = """
import shift
from toys import Least

class Model(Least):
    def predict(self, X):
        return super().predict(X) + shift.BY + {}
"""


def fitted(use):
    return bench.run(TABLE, target="y", regressors=[use], report=False).fit_best()


def test_the_fitted_regressor_has_the_code_that_was_judged(project):
    for amount in (0, 10):
        project.write("shift.py", f"BY = {amount}")
        project.write("model.py", SHIFTED.format(amount))
        regressor = fitted("./model.py:Model").regressor
        assert regressor.predict(np.zeros((1, 1))) == pytest.approx([2 * amount])


def test_threads_get_their_own_predictions(project):
    best = fitted("./toys.py:Least")
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda x: best.predict([[x]])[0], range(40)))
    assert answers == pytest.approx(2 * np.arange(40), abs=1e-6)


def test_members_are_listed_anew(project):
    source = """
        from pathlib import Path
        from toys import plane

        def planes(m: int = 3):
            return plane(m)

        planes.members = lambda: {m: {"m": int(m)} for m in Path("sizes").read_text().split()}
    """
    project.write("listed.py", source)
    for sizes in ("2", "2 3 4"):
        project.write("sizes", sizes)
        results = project.run(datasets=[{"use": "./listed.py:planes"}]).results
        assert list(results["m"]) == [*map(int, sizes.split())]


def test_an_unfinished_run_goes_on_after_its_words_are_changed(project):
    info = project.run(options={"out": "out"}).info
    project.write("out/run.json", info.model_copy(update={"finished": None}).model_dump_json())
    block = {"use": "./toys.py:Least", "family": "linear", "description": "Least squares."}
    run = project.run(block, description="A plane.", options={"out": "out"})
    assert run.info.started == info.started
