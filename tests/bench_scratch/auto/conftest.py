from functools import partial

import pytest
from threadpoolctl import threadpool_limits

from bench_scratch.deep import ensemble


@pytest.fixture(autouse=True)
def short_training_on_one_thread(monkeypatch):
    """The networks would take most of the time, and have tests of their own."""
    monkeypatch.setattr(ensemble, "learn", partial(ensemble.learn, networks=3, epochs=8))
    with threadpool_limits(1):
        yield
