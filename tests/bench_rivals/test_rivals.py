"""Each rival through the command line, in the environment that it declares."""

import ast
import os
import re
import tomllib
from importlib.metadata import entry_points, requires
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from bench_rivals.common import allowed_threads

heavy = [pytest.mark.install, pytest.mark.rivals]
LIBRARIES = {
    "extra-trees": ([], []),
    "boosted-trees": ([], []),
    "abess": (["abess"], [pytest.mark.install]),
    "bart": (["stochtree"], heavy),
    "botorch-gp": (["botorch"], heavy),
    "catboost": (["catboost"], heavy),
    "gpboost": (["gpboost"], heavy),
    "libkriging": (["pylibkriging"], heavy),
    "ngboost": (["ngboost"], heavy),
}
RIVALS = [pytest.param(name, marks=marks) for name, (_, marks) in LIBRARIES.items()]
WITH_DEVIATION = {"bart", "botorch-gp", "gpboost", "libkriging", "ngboost"}

# Every test row has the inputs of some training row, and one column is constant.
GRID = """
import numpy as np
from bench.contracts import Generator

def grid():
    def inputs(rng, rows):
        return np.column_stack([rng.integers(4, size=(rows, 2)), np.ones(rows)]).astype(float)

    return Generator(inputs, lambda X: 3 * X[:, 0], noise=1.0, n=300, relevance=[1, 0, 0])
"""


@pytest.fixture(autouse=True)
def environments_outside_the_users_cache(tmp_path_factory, monkeypatch):
    shared = tmp_path_factory.getbasetemp() / "rival-environments"
    monkeypatch.setenv("ARD_BENCH_CACHE", os.environ.get("ARD_BENCH_CACHE", str(shared)))


def source(name):
    module = entry_points(group="bench.regressors")[name].module
    return Path(find_spec(module).origin).read_text("utf-8")


@pytest.mark.parametrize("name", LIBRARIES)
def test_it_declares_its_library_and_we_do_not_depend_on_it(name):
    block = re.match(r"# /// script\n((?:# .*\n)+?)# ///\n", source(name))
    declared = tomllib.loads(re.sub("(?m)^# ", "", block[1]))["dependencies"] if block else []
    libraries = [Requirement(line).name for line in declared]
    assert libraries == LIBRARIES[name][0]
    assert not {Requirement(line).name for line in requires("ard-bench")} & set(libraries)


def test_the_package_itself_imports_nothing():
    tree = ast.parse(Path(find_spec("bench_rivals").origin).read_text("utf-8"))
    assert [type(node) for node in tree.body] == [ast.Expr]


def test_threads_follow_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert allowed_threads() == 3


@pytest.mark.parametrize("name", RIVALS)
@pytest.mark.slow
def test_it_passes_check(project, name):
    done = project.cli("check", name)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", RIVALS)
def test_it_finds_the_noise_at_repeated_inputs_and_leaves_no_files(project, name):
    project.write("grid.py", GRID)
    metrics = ["rmse", "nlpd", "coverage95", "native_auc"]
    cell = project.run(name, datasets=[{"use": "./grid.py:grid"}], metrics=metrics).results.iloc[0]
    assert cell["status"] == "ok", cell["reason"]
    assert cell["rmse"] == pytest.approx(1, abs=0.1)
    if name in WITH_DEVIATION:
        assert cell["nlpd"] == pytest.approx(1.419, abs=0.15)  # ½ log 2πe
        assert cell["coverage95"] == pytest.approx(0.95, abs=0.05)
    if name not in ("bart", "boosted-trees"):
        assert cell["native_auc"] == 1
    left = {path.name for path in project.folder.iterdir()} - {"__pycache__"}
    assert left == {"grid.py", "toys.py", "suite.toml", "site", "results"}


@pytest.mark.install
@pytest.mark.rivals
@pytest.mark.parametrize(
    ("use", "n"), [("gpboost", 1500), ("bench_rivals.catboost_trees:CatBoostWithDeviation", 3000)]
)
def test_vecchia_and_catboosts_deviation_are_calibrated(project, use, n):
    """Unscaled, with a noise of 3, so that a variance could not pass for a deviation."""
    params = {"n": n, "n_test": 1000, "m": 2, "noise": 3.0}
    dataset = {"use": "./toys.py:plane", "params": params, "standardize": False}
    cell = project.run(use, datasets=[dataset], metrics=["rmse", "coverage95"]).results.iloc[0]
    assert cell["rmse"] == pytest.approx(3, rel=0.1)
    assert 0.85 < cell["coverage95"] < 0.98
