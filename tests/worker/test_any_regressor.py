"""Regressors that were not written for ard-bench enter, and are timed and held like ours."""

import inspect
from contextlib import nullcontext

import pytest
from sklearn.base import clone
from sklearn.feature_selection import RFE
from sklearn.linear_model import Ridge
from sklearn.utils import all_estimators

import bench
from bench.protocol.outcomes import PluginError
from bench.worker.model import threads

POSITIVE = """
from scipy import stats
from bench.contracts import Generator

def positive(m: int):
    return Generator([stats.uniform()] * m, lambda X: 5 + X[:, 0], 0.1, n=60, n_test=20)
"""
ONE_COMPONENT = ("CCA", "PLSCanonical", "PLSRegression")


def built(name, kind):
    """With the least that it requires. Ensembles are kept small."""
    given = {
        "estimator": Ridge(),
        "base_estimator": Ridge(),
        "estimators": [("ridge", Ridge()), ("other", Ridge(2))],
    }
    parameters = inspect.signature(kind).parameters
    needed = [n for n, p in parameters.items() if p.default is p.empty or name == "RegressorChain"]
    params = {n: clone(given[n], safe=False) for n in needed if n in given}
    if name == "RegressorChain" and len(params) > 1:
        del params["base_estimator"]
    if name in ONE_COMPONENT:
        params["n_components"] = 1
    if name == "IsotonicRegression":
        params["out_of_bounds"] = "clip"
    return kind(**params)


def test_every_regressor_of_scikit_learn_enters(project):
    project.write("positive.py", POSITIVE)
    blocks = [{"use": built(*each)} for each in all_estimators("regressor")]
    blocks.append({"use": RFE(Ridge())})
    labels = [type(block["use"]).__name__ for block in blocks]
    on_one = ["IsotonicRegression"]
    datasets = [
        {"use": "./positive.py:positive", "label": str(m), "params": {"m": m}, "regressors": chosen}
        | {"standardize": False}
        for m, chosen in ((1, on_one), (2, [label for label in labels if label not in on_one]))
    ]
    content = project.content(*blocks, datasets=datasets, metrics=["rmse", "nlpd"])
    results = bench.run(content, report=False).results.set_index("regressor")
    assert results["reason"][results["status"] != "ok"].to_dict() == {}
    assert len(results) > 50
    assert results["rmse"]["StackingRegressor"] < 0.2
    assert results["nlpd"].notna()[["BayesianRidge", "BaggingRegressor"]].tolist() == [True, False]


def test_work_put_off_until_the_first_deviation_counts_as_fitting(project):
    project.write(
        "lazy.py",
        """
        import functools, time
        from toys import Least

        class Lazy(Least):
            @functools.cached_property
            def spread(self):
                time.sleep(0.2)
                return 1.0

            def predict(self, X, return_std=False):
                mean = super().predict(X)
                return (mean, 0 * mean + self.spread) if return_std else mean
        """,
    )
    assert project.run("./lazy.py:Lazy").results["fit_seconds"][0] >= 0.2


def test_joblib_is_held_to_the_suites_threads(project):
    project.write(
        "jobs.py",
        """
        import os, threading, time, joblib
        from toys import Least

        def where():
            time.sleep(0.01)
            return os.getpid(), threading.get_ident()

        class Parallel(Least):
            def __init__(self, prefer): self.prefer, self.penalty = prefer, 0
            def fit(self, X, y):
                pool = joblib.Parallel(n_jobs=4, prefer=self.prefer)
                self.n_iter_ = len(set(pool(joblib.delayed(where)() for _ in range(16))))
                super().fit(X, y)
        """,
    )
    block = {"use": "./jobs.py:Parallel", "grid": {"prefer": ["threads", "processes"]}}
    results = project.run(block, limits={"threads": [1, 2]}).results
    ran = results[results["status"] != "skipped"]
    assert list(ran["n_iter"]) == list(ran["threads"])


@pytest.mark.parametrize(("cpu_seconds", "fails"), [(1.1, False), (1.9, True)])
def test_threads_that_cannot_be_capped_fail_the_cell(monkeypatch, cpu_seconds, fails):
    monkeypatch.setattr(threads, "perf_counter", iter([0, 1]).__next__)
    monkeypatch.setattr(threads, "process_time", iter([0, cpu_seconds]).__next__)
    expected = pytest.raises(PluginError, match=r"1\.9 threads") if fails else nullcontext()
    with expected, threads.ThreadPools().held_to(1):
        pass


def test_each_back_end_is_warmed_up(project):
    source = """
        import functools, time
        from toys import Least

        start = functools.cache(lambda back_end: time.sleep(0.3))

        class Lazy(Least):
            def __init__(self, back_end: str = "a"):
                super().__init__()
                self.back_end = back_end

            def fit(self, X, y):
                start(self.back_end)
                super().fit(X, y)
    """
    project.write("lazy.py", source)
    grid = {"use": "./lazy.py:Lazy", "grid": {"back_end": ["a", "b"]}}
    tuned = {"use": "./lazy.py:Lazy", "label": "tuned", "tune": {"back_end": ["c", "d"]}}
    assert (project.run(grid, tuned).results["fit_seconds"] < 0.3).all()


def test_a_reason_that_is_no_text_is_kept(project):
    source = """
        from toys import Least

        class Odd(Least):
            def fit(self, X, y):
                raise ValueError("caf\\udce9")
    """
    project.write("odd.py", source)
    assert list(project.run("./odd.py:Odd").results["reason"]) == ["ValueError: caf?"]


def test_a_remembered_answer_is_not_what_is_timed(project):
    source = """
        import time
        from toys import Least

        class Remembers(Least):
            last = None

            def predict(self, X):
                if X is not self.last:
                    self.last = X
                    time.sleep(0.02)
                return super().predict(X)
    """
    project.write("remembers.py", source)
    results = project.run("./remembers.py:Remembers", timing=True).results
    assert results["predict_seconds"][0] >= 0.02
