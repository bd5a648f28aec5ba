"""Wall time of a call that may be too quick to time once."""

import os
import statistics
from collections.abc import Callable, Sequence
from functools import cache
from time import perf_counter
from typing import NamedTuple

_SAMPLE_SECONDS = 0.01
_SAMPLES = 5
_SAMPLING_SECONDS = 0.4
_LONG_SECONDS = 0.5
_NOISY_SPREAD = 0.2


class Time(NamedTuple):
    """Wall time, and the part of it in which other processes held every core."""

    seconds: float
    waited: float


def now() -> Time:
    while True:
        waited, seconds = _waited(), perf_counter()
        if _waited() == waited:  # else it lost its core between the two readings
            return Time(seconds, waited)


def since(start: Time, calls: int = 1) -> Time:
    end = now()
    return Time((end.seconds - start.seconds) / calls, (end.waited - start.waited) / calls)


def typical(samples: list[Time]) -> Time:
    """The median, and how much less it would be without the waiting."""
    seconds = statistics.median(sample.seconds for sample in samples)
    return Time(seconds, seconds - statistics.median(s.seconds - s.waited for s in samples))


def _waited() -> float:
    counters = _scheduler_counters()
    return 0.0 if counters is None else int(os.pread(counters, 128, 0).split()[1]) / 1e9


@cache
def _scheduler_counters() -> int | None:
    """Linux's account of the main thread: nanoseconds on a core, then waiting for one."""
    try:
        return os.open("/proc/self/schedstat", os.O_RDONLY)
    except OSError:
        return None


def sample_times(call: Callable[[], object], first: Time, spare: float) -> list[Time]:
    """Seconds per call, given how long the first took and how much time there is to spare.

    The first call follows the memory measurement's clean-up, and so pays for fresh pages. It
    counts only if it was long enough for that not to matter, or if there is no time for another.
    """
    stop = perf_counter() + min(spare, max(_SAMPLING_SECONDS, 1.1 * first.seconds))
    samples: list[Time] = []
    while first.seconds < _LONG_SECONDS and len(samples) < _SAMPLES:
        start, calls, elapsed = now(), 0, 0.0
        if start.seconds + max(first.seconds, _SAMPLE_SECONDS) > stop:
            break
        while elapsed < _SAMPLE_SECONDS:
            call()
            calls, elapsed = calls + 1, perf_counter() - start.seconds
        samples.append(since(start, calls))
    return samples or [first]


def is_noisy(samples: Sequence[float]) -> bool:
    """Whether the samples disagree, apart from the slowest of several, which the median ignores."""
    kept = sorted(samples)[: -1 if len(samples) > 3 else None]
    return kept[-1] - kept[0] > _NOISY_SPREAD * statistics.median(samples)
