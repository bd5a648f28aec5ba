"""What the runner itself costs, beside benchopt and beside a bare loop over the same fits."""

import compileall
import itertools
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import bench

PENALTIES = [0.01, 0.1, 1.0, 10.0, 100.0]
RIDGE = {"use": "sklearn-ridge", "grid": {"alpha": PENALTIES}}
DRAWS = {"use": "./draws.py:draws", "params": {"n_test": 100}, "grid": {"n": [100, 200]}}
SCRIPTS = Path(sys.executable).parent

OUR_DATASET = """
import numpy as np
from bench.contracts import Generator

def draws():
    weights = np.arange(10.0)
    inputs = lambda rng, rows: rng.standard_normal((rows, 10))
    return Generator(inputs, lambda X: X @ weights, noise=1.0, relevance=weights**2)
"""
NEW_METRIC = """
from bench.contracts import metric

@metric(best="low")
def miss(y, mean):
    return float((abs(y - mean) ** {power}).mean())
"""
DRAW = """
import numpy as np

def draw(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n + 100, 10))
    y = X @ np.arange(10.0) + rng.standard_normal(n + 100)
    return dict(X=X[:n], y=y[:n], X_test=X[n:], y_test=y[n:])
"""
BARE_LOOP = f"""{DRAW}
from sklearn.linear_model import Ridge

for n in (100, 200):
    for seed in range(100):
        data = draw(n, seed)
        for alpha in {PENALTIES}:
            error = Ridge(alpha).fit(data["X"], data["y"]).predict(data["X_test"]) - data["y_test"]
            np.sqrt(np.mean(error**2)), np.mean(np.abs(error))
"""
BENCHOPT = {
    "objective.py": """
        import numpy as np
        from benchopt import BaseObjective

        class Objective(BaseObjective):
            name = "regression"
            def set_data(self, X, y, X_test, y_test):
                self.X, self.y, self.X_test, self.y_test = X, y, X_test, y_test
            def get_objective(self):
                return dict(X=self.X, y=self.y)
            def evaluate_result(self, model):
                error = model.predict(self.X_test) - self.y_test
                return dict(value=np.sqrt(np.mean(error**2)), mae=np.mean(np.abs(error)))
        """,
    "datasets/draws.py": f"""{DRAW}
from benchopt import BaseDataset

class Dataset(BaseDataset):
    name = "draws"
    parameters = dict(n=[100, 200], draw=list(range(100)))
    def get_data(self):
        return draw(self.n, self.draw)
""",
    "solvers/ridge.py": f"""
        from benchopt import BaseSolver
        from sklearn.linear_model import Ridge

        class Solver(BaseSolver):
            name = "ridge"
            parameters = dict(alpha={PENALTIES})
            sampling_strategy = "run_once"
            def set_objective(self, X, y):
                self.X, self.y = X, y
            def run(self, _):
                self.model = Ridge(self.alpha).fit(self.X, self.y)
            def get_result(self):
                return dict(model=self.model)
        """,
}


@pytest.fixture(autouse=True, scope="module")
def bytecode():
    """pip compiles the peer's when it installs it, and not that of an editable checkout."""
    compileall.compile_dir(Path(bench.__file__).parent, quiet=1)


def command(*words, without=()):
    def call():
        for folder in without:
            shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(words, check=True, capture_output=True)

    return call


def ours(*words, without=()):
    return command(sys.executable, "-m", "bench", *words, without=without)


def ridge_suite(project, cells, *further):
    project.write("draws.py", OUR_DATASET)
    metrics = ["rmse", "mae", *further]
    return project.suite(RIDGE, datasets=[DRAWS], repeats=cells // 10, metrics=metrics)


def test_a_thousand_cells(project, side_by_side, target):
    pytest.importorskip("benchopt")
    for name, text in BENCHOPT.items():
        project.write(f"peer/{name}", text)
    our_words = ("run", ridge_suite(project, 1000), "--no-report")
    peer_words = (SCRIPTS / "benchopt", "run", "peer", "--no-plot")
    cold = side_by_side(
        "1000 cells, cold",
        rounds=5,
        seconds=60,
        ours=ours(*our_words, without=["results"]),
        benchopt=command(*peer_words, without=["peer/__cache__"]),
        floor=command(sys.executable, "-c", BARE_LOOP),
    )
    metrics = itertools.count()

    def rescore():
        """By a metric that the store has never seen."""
        project.write("new.py", NEW_METRIC.format(power=1 + next(metrics) / 100))
        suite = ridge_suite(project, 1000, "./new.py:miss")
        ours("run", suite, "--no-report")()
        ridge_suite(project, 1000)

    cached = side_by_side(
        "1000 cells, cached",
        rounds=7,
        seconds=30,
        ours=ours(*our_words),
        rescored=rescore,
        benchopt=command(*peer_words),
    )
    target("1000 cells, cold: speed-up over benchopt", cold["benchopt"] / cold["ours"], at_least=3)
    target("1000 cells, cold: time over a bare loop's", cold["ours"] / cold["floor"])
    target("1000 cells, cached: speed-up", cached["benchopt"] / cached["ours"], at_least=3)
    target("1000 cells, rescored: time over cached", cached["rescored"] / cached["ours"], at_most=2)


def test_start_up(side_by_side, target):
    pytest.importorskip("benchopt")
    peer = command(SCRIPTS / "benchopt", "--help")
    seconds = side_by_side("start-up", help=ours("--help"), list=ours("list"), benchopt=peer)
    for name in ("help", "list"):
        target(
            f"{name}: time over benchopt --help", seconds[name] / seconds["benchopt"], at_most=0.5
        )


def test_a_hundred_thousand_cells(project, target):
    per_cell = {}
    for cells in (10_000, 100_000):
        started, peak = time.perf_counter(), 0
        process = project.start("run", ridge_suite(project, cells), "--store", f"{cells}.sqlite")
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, int((status.partition("VmHWM:")[2] or "0").split()[0]) * 1024 / 1e6)
            time.sleep(0.05)
        assert process.returncode == 0, process.stderr.read()
        per_cell[cells] = (time.perf_counter() - started) / cells
        target(f"{cells:,} cells, with the report: ms a cell", 1000 * per_cell[cells])
    target("time a cell, 100,000 over 10,000", per_cell[100_000] / per_cell[10_000], at_most=1.2)
    target("100,000 cells: the supervisor's peak MB", peak, at_most=500)


@pytest.mark.skipif(psutil.cpu_count() < 2, reason="needs two cores")
def test_two_jobs(project, side_by_side, target):
    forest = "sklearn.ensemble:RandomForestRegressor"
    suite = project.suite(
        forest, datasets=[{"use": "friedman1", "params": {"n": 1000}}], repeats=60
    )
    words = ("run", suite, "--no-report", "--jobs")
    runs = {f"jobs{n}": ours(*words, str(n), without=["results"]) for n in (1, 2)}
    seconds = side_by_side("60 random forests", rounds=2, seconds=90, **runs)
    target("two jobs: speed-up over one", seconds["jobs1"] / seconds["jobs2"], at_least=1.7)


def test_a_deadline(project, target):
    project.write(
        "hang.py",
        """
        import ctypes, pathlib, time
        from toys import Least

        class Hangs(Least):
            def fit(self, X, y):
                pathlib.Path("began").write_text(str(time.time()))
                ctypes.PyDLL(None).sleep(600)
        """,
    )
    project.run()  # so that this process has imported what it needs afterwards
    project.run("./hang.py:Hangs", limits={"seconds": 1})
    overrun = time.time() - float(Path("began").read_text()) - 1
    target("seconds from a deadline to the end of the run", overrun, at_most=1)


@pytest.mark.parametrize("regressor", ["scratch-ard", "sklearn-ridge"])
def test_effects_of_a_thousand_features(project, side_by_side, target, regressor):
    dataset = {"use": "sparse-linear", "params": {"n": 200, "m": 1000}}

    def run(metric):
        settings = {"datasets": [dataset], "metrics": [metric], "options": {"fresh": True}}
        return lambda: project.run(regressor, **settings)

    runs = {"effects": run("relevance_error"), "without": run("native_auc")}
    seconds = side_by_side(f"{regressor}, M = 1000", rounds=3, seconds=20, **runs)
    added = seconds["effects"] - seconds["without"]
    target(f"{regressor}, M = 1000: seconds for effects", added, at_most=2)


@pytest.mark.parametrize(("suite", "limit"), [("ard", 60), ("scaling", 600)])
def test_shipped_suites(project, target, suite, limit):
    started = time.perf_counter()
    assert project.cli("run", suite).returncode == 0
    target(f"{suite}.toml from cold: seconds", time.perf_counter() - started, at_most=limit)
