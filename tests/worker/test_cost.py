import sys

import pytest

from bench.support import machine
from bench.worker.model import timing

COSTS = """
import ctypes, numpy as np, threadpoolctl
from toys import Least

class Touches(Least):
    def __init__(self, mb: int = 0, pieces: int = 1, native: bool = False):
        self.mb, self.pieces, self.native, self.penalty = mb, pieces, native, 0

    def fit(self, X, y):
        if self.native:
            libc = ctypes.CDLL(None)
            libc.malloc.restype = ctypes.c_void_p
            block = ctypes.c_void_p(libc.malloc(self.mb * 10**6))
            ctypes.memset(block, 1, self.mb * 10**6)
            libc.free(block)
        else:
            # A cycle, so that only the garbage collector can free it.
            size = self.mb * 125_000 // self.pieces
            self.held = [self, *(np.ones(size) for _ in range(self.pieces))]
        super().fit(X, y)

class Threads(Least):
    def fit(self, X, y):
        [self.n_iter_] = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        super().fit(X, y)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a peak that can be reset")
def test_peak_memory_is_the_fits_own(project):
    project.write("costs.py", COSTS)
    shapes = [
        {"mb": 200},
        {},
        {"mb": 200, "native": True},
        {"mb": 200, "pieces": 4000},
        {"mb": 20},
        {},
    ]
    blocks = [
        {"use": "./costs.py:Touches", "label": str(i), "params": p} for i, p in enumerate(shapes)
    ]
    peaks = list(project.run(*blocks).results["peak_mb"])
    assert peaks == pytest.approx([200, 0, 200, 200, 20, 0], rel=0.1, abs=1.5)


def test_threads_are_an_axis(project):
    project.write("costs.py", COSTS)
    counts = [1, machine.cores(), machine.cores() + 1]
    results = project.run("./costs.py:Threads", limits={"threads": counts}).results
    assert list(results["n_iter"][:-1]) == list(results["threads"][:-1])
    assert results["status"].iloc[-1] == "skipped"
    assert results["point"][0] == "threads=1"


@pytest.mark.parametrize(
    ("cost", "spare", "calls"),
    [(0.003, 9, 20), (0.15, 9, 2), (0.45, 9, 1), (0.3, 0.2, 0), (2, 9, 0)],
)
def test_fast_calls_repeat_until_a_sample_lasts_ten_milliseconds(monkeypatch, cost, spare, calls):
    made = []
    monkeypatch.setattr(timing, "perf_counter", lambda: cost * len(made))
    samples = timing.sample_times(lambda: made.append(1), timing.Time(cost, 0), spare)
    assert len(made) == calls
    assert [sample.seconds for sample in samples] == pytest.approx([cost] * len(samples))


def test_noise_is_marked_but_one_slow_sample_is_not_noise():
    assert timing.is_noisy([1, 1.5, 1.1, 2, 1.4])
    assert not timing.is_noisy([1, 1.02, 3, 0.99, 1.05])
