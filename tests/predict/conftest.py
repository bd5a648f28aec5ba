import pytest

from bench.execute.lane import Lane
from bench.tabular.model import workers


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
