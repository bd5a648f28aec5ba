"""Wall time of a call that may be too quick to time once."""

import statistics
from collections.abc import Callable
from time import perf_counter

_SAMPLE_SECONDS = 0.01
_SAMPLES = 5
_LONG_SECONDS = 0.5
_NOISY_SPREAD = 0.2


def sample_times(call: Callable[[], object], first: float, spare: float) -> list[float]:
    """Seconds per call, given how long the first took and how much time there is to spare.

    The first call follows the memory measurement's clean-up, and so pays for fresh pages. It
    counts only if it was long enough for that not to matter, or if there is no time for another.
    """
    stop = perf_counter() + min(spare, 2 * _LONG_SECONDS)
    samples: list[float] = []
    while first < _LONG_SECONDS and len(samples) < _SAMPLES:
        start, calls, elapsed = perf_counter(), 0, 0.0
        if start + max(first, _SAMPLE_SECONDS) > stop:
            break
        while elapsed < _SAMPLE_SECONDS:
            call()
            calls, elapsed = calls + 1, perf_counter() - start
        samples.append(elapsed / calls)
    return samples or [first]


def is_noisy(samples: list[float]) -> bool:
    """Whether the samples disagree, apart from the slowest of several, which the median ignores."""
    kept = sorted(samples)[: -1 if len(samples) > 3 else None]
    return kept[-1] - kept[0] > _NOISY_SPREAD * statistics.median(samples)
