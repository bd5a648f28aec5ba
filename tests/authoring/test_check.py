from importlib.util import find_spec

import pytest

from bench.authoring.checking import CHECKS
from bench.cli import execute
from bench.execute.catalog import INSPECTION_LIMITS
from bench.execute.lane import Lane
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME, ModelRecipe
from bench.protocol.requests import FindRequirements, RunCheck
from bench.suite.registry import Registry

FAULTY = """
from types import SimpleNamespace
import numpy as np
from scipy import stats
from toys import Least

class Honest(Least):
    def fit(self, X, y):
        super().fit(X, y)
        self.variance = np.mean((X @ self.coef_ - y) ** 2)
    def spread(self): return np.sqrt(self.variance)
    def predict(self, X, return_std=False):
        return (X @ self.coef_, np.full(len(X), self.spread())) if return_std else X @ self.coef_

class Wide(Least):
    def predict(self, X): return X
class Unseeded(Honest):
    def fit(self, X, y): super().fit(X, y + 0.01 * np.random.rand(len(y)))
class Centres(Honest):
    def fit(self, X, y):
        X -= X.mean(0)
        super().fit(X, y)
class Peeks(Least):
    def predict(self, X): return (X - X.mean(0)) @ self.coef_
class Variance(Honest):
    def spread(self): return self.variance
class Noiseless(Honest):
    def spread(self): return np.sqrt(self.variance / 100)
class Short(Honest):
    relevance_ = [1.0]

class Normal(Honest):
    def predict_distribution(self, X): return stats.norm(self.predict(X), self.spread())
    def predict_quantiles(self, X, levels):
        return self.predict(X)[:, None] + self.spread() * stats.norm.ppf(levels)
class Crosses(Normal):
    def predict_quantiles(self, X, levels): return super().predict_quantiles(X, levels)[:, ::-1]
class Transposed(Normal):
    def predict_quantiles(self, X, levels): return super().predict_quantiles(X, levels).T
class Latent(Normal):
    def predict_distribution(self, X): return stats.norm(self.predict(X), self.spread() / 30)
class Unnormalised(Normal):
    def predict_distribution(self, X):
        found = super().predict_distribution(X)
        return SimpleNamespace(ppf=found.ppf, logpdf=lambda y: found.logpdf(y) + 0.92)
"""


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("Wide", "shape"),
        ("Unseeded", "random_state"),
        ("Centres", "fit changed X"),
        ("Peeks", "alone"),
        ("Variance", "this is a variance"),
        ("Noiseless", "noise were left out"),
        ("Short", "relevance_ has shape"),
        ("Crosses", "cross in 120 of 120 rows"),
        ("Transposed", "(51, 120)"),
        ("Latent", "without the noise"),
        ("Unnormalised", "not 0.5"),
    ],
)
def test_each_fault_is_found_with_its_fix(project, capsys, name, phrase):
    project.write("faulty.py", FAULTY)
    assert execute(["check", f"./faulty.py:{name}"]) == 1
    report = capsys.readouterr().out
    assert report.count("FAIL") == report.count("Fix:") == 1
    assert phrase in report


def test_an_honest_regressor_passes(project):
    project.write("faulty.py", FAULTY)
    assert execute(["check", "./faulty.py:Normal"]) == 0


@pytest.fixture(scope="module")
def lane(tmp_path_factory):
    yield (lane := Lane(tmp_path_factory.mktemp("check")))
    lane.close()


@pytest.mark.parametrize("name", Registry().names("regressor"))
def test_every_shipped_regressor_passes(lane, name):
    if name.startswith("gpy") and not find_spec("GPy"):
        pytest.skip("GPy is not installed")
    plugin = Registry().find("regressor", name)
    if lane.ask(FindRequirements(plugin), HOME, INSPECTION_LIMITS).declared:
        pytest.skip("it has its own environment; `tox -e rivals` checks it there")
    for check in CHECKS:
        outcome = lane.ask(RunCheck(ModelRecipe(plugin), check), HOME, INSPECTION_LIMITS)
        assert not isinstance(outcome, Failure), outcome
