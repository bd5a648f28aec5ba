import importlib
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
import tomli_w
from hypothesis import HealthCheck, settings

# Before NumPy loads: parallel test workers would otherwise fight over the cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which the repository does not include."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ARD_BENCH_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("the public data is absent; set ARD_BENCH_DATA to its folder")
    return folder


TOYS = """
import numpy as np
from bench.contracts import Generator

def plane(m: int = 3, noise: float = 0.1):
    weights = np.arange(m)[::-1]
    return Generator(
        lambda rng, rows: rng.standard_normal((rows, m)), lambda X: X @ weights,
        noise, n=50, n_test=40, weights=weights, relevance=weights**2,
    )

class Least:
    def __init__(self, penalty: float = 0.0):
        self.penalty = penalty

    def fit(self, X, y):
        self.coef_ = np.linalg.solve(X.T @ X + self.penalty * np.eye(X.shape[1]), X.T @ y)

    def predict(self, X):
        return X @ self.coef_
"""


class Project:
    """A user's folder. It has toys.py, whose plugins need only NumPy and so start quickly."""

    def __init__(self, folder):
        self.folder = folder
        self.write("toys.py", TOYS)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), "utf-8")
        return path

    def content(self, *regressors, **settings):
        blocks = [{"use": r} if isinstance(r, str) else r for r in regressors]
        return {
            "repeats": 1,
            "metrics": ["rmse"],
            "datasets": [{"use": "./toys.py:plane"}],
            "regressors": blocks or [{"use": "./toys.py:Least"}],
            **settings,
        }

    def suite(self, *regressors, **settings):
        return self.write("suite.toml", tomli_w.dumps(self.content(*regressors, **settings)))

    def run(self, *regressors, options=None, **settings):
        import bench

        return bench.run(self.suite(*regressors, **settings), report=False, **(options or {}))

    def start(self, *words, **popen):
        command = [sys.executable, "-m", "bench", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, **pipes, **popen)

    def cli(self, *words, **popen):
        process = self.start(*words, **popen)
        output = process.communicate(timeout=600)
        return subprocess.CompletedProcess(words, process.returncode, *output)

    def install(self, name, entry_points="", version="1.0", **modules):
        """A distribution as pip would leave it, in a folder that is on the path."""
        for module, text in modules.items():
            self.write(f"site/{module}.py", text)
        info = f"site/{name}-{version}.dist-info"
        self.write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        self.write(f"{info}/RECORD", "".join(f"{module}.py,,\n" for module in modules))
        self.write(f"{info}/entry_points.txt", entry_points)
        importlib.invalidate_caches()

    @staticmethod
    def wait_for(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return Project(tmp_path)
