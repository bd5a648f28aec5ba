from pathlib import Path

import pytest

import bench
from bench.execute.lane import Lane
from bench.tabular.model import workers

from .homes import DEFAULTS, OWN_MODELS, homes


@pytest.fixture(scope="session")
def one_lane(tmp_path_factory):
    lane = Lane(tmp_path_factory.mktemp("lane"))
    close, lane.close = lane.close, lambda: None
    yield lane
    close()


@pytest.fixture
def warm(one_lane, monkeypatch):
    """Every pipeline shares one worker, which starts only once. It holds the latest model alone."""
    monkeypatch.setattr(workers, "Lane", lambda *where: one_lane)


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "project"
    (folder / "data").mkdir(parents=True)
    homes(60).to_csv(folder / "data/homes.csv", index=False)
    (folder / "own.py").write_text(OWN_MODELS)
    own = [{"use": f"./own.py:{name}"} for name in ("Line", "Closure")]
    params = {"path": str(folder / "data/homes.csv"), "target": "price", "missing": "-999"}
    suite = {
        "repeats": 1,
        "metrics": ["rmse"],
        "datasets": [{"use": "file", "params": params}],
        "regressors": [*DEFAULTS.values(), *own],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return bench.run(suite, out="results/run", report=False)


@pytest.fixture
def new(project):
    rows = homes(40, seed=1).drop(columns="price")
    rows.loc[0, "area"], rows.loc[1, "area"], rows.loc[2, "district"] = "900 m2", "-999", "moon"
    rows.to_csv("new.csv", index=False)
    return "new.csv"


@pytest.fixture
def saved(run, warm, new):
    bench.export(run, "homes.model", regressor="scratch-ard")
    return Path("homes.model")
