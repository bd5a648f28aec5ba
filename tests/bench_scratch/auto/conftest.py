import pytest
from threadpoolctl import threadpool_limits

from bench_scratch.deep import ensemble


@pytest.fixture(autouse=True)
def short_training_on_one_thread(monkeypatch):
    """The networks would take most of the time, and have tests of their own."""
    learn = ensemble.learn
    monkeypatch.setattr(ensemble, "learn", lambda *given, epochs: learn(*given, 3, epochs // 5))
    with threadpool_limits(1):
        yield
