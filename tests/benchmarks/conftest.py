"""Side-by-side timing on one thread, and one table of figures beside their targets.

def test_fit(side_by_side, target):
    seconds = side_by_side("fit 1000 × 100", ours=fit_ours, peer=fit_peer, floor=bare_blas)
    target("fit 1000 × 100: speed-up", seconds["peer"] / seconds["ours"], at_least=2)
"""

import math
import statistics
import time
from dataclasses import dataclass

import pytest
from threadpoolctl import threadpool_limits

SHORTEST_SAMPLE = 0.01
"""Seconds. Faster calls are repeated until a sample lasts this long."""
WARM_UP_IS_NEGLIGIBLE = 1.0
"""Seconds. A first call that lasts this long is kept as a sample."""

FIGURE = "figure"
"""The name of a test's property that holds one. Properties also come back from xdist's workers."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_least: float | None
    at_most: float | None

    @property
    def met(self):
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    @property
    def bounds(self):
        signs = {"≥": self.at_least, "≤": self.at_most}
        return ", ".join(f"{sign} {bound:g}" for sign, bound in signs.items() if bound is not None)

    def row(self, width):
        verdict = ("met" if self.met else "MISSED") if self.bounds else ""
        return f"{self.name:<{width}}  {self.value:>10.4g}  {self.bounds:<16}  {verdict}".rstrip()


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(limits=1):
        yield


@pytest.fixture
def side_by_side(benchmark):
    """`side_by_side(group, name=call, ...)` gives each call's median seconds, by name.

    The calls take turns, so that drift falls on all alike. Each is sampled `rounds` times, or until
    it has used `seconds`, and at least once. A test may measure any number of groups.
    """

    def measure(group, *, rounds=15, seconds=2.0, **calls):
        samples, repeats = {}, {}
        for name, call in calls.items():
            first = _seconds_per_call(call, 1)
            samples[name] = [first] if first >= WARM_UP_IS_NEGLIGIBLE else []
            warm = first if first >= SHORTEST_SAMPLE else _seconds_per_call(call, 1)
            repeats[name] = math.ceil(SHORTEST_SAMPLE / warm)
        for _ in range(rounds):
            for name, call in calls.items():
                if len(samples[name]) < rounds and sum(samples[name]) * repeats[name] < seconds:
                    samples[name].append(_seconds_per_call(call, repeats[name]))
        for name in calls:
            _report(benchmark, group, name, samples[name], repeats[name])
        return {name: statistics.median(samples[name]) for name in calls}

    return measure


@pytest.fixture
def target(record_property):
    """`target(name, value, at_least=, at_most=)` adds a row to the closing table.

    A miss fails the test once it has finished, so that its other figures are still measured.
    Without a bound the figure is only shown.
    """

    def record(name, value, *, at_least=None, at_most=None):
        record_property(FIGURE, (name, float(value), at_least, at_most))

    return record


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    missed = [figure.row(0) for figure in _figures(item) if not figure.met]
    if missed:
        pytest.fail("\n".join(missed), pytrace=False)
    return result


def pytest_terminal_summary(terminalreporter):
    reports = (each for own in terminalreporter.stats.values() for each in own)
    calls = sorted((r for r in reports if getattr(r, "when", "") == "call"), key=lambda r: r.start)
    figures = [figure for report in calls for figure in _figures(report)]
    if figures:
        terminalreporter.section("figures and targets")
        width = max(len(figure.name) for figure in figures)
        for figure in figures:
            terminalreporter.line(figure.row(width), red=not figure.met)


def _figures(test):
    return [Figure(*value) for name, value in test.user_properties if name == FIGURE]


def _seconds_per_call(call, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def _report(benchmark, group, name, samples, repeats):
    """Hand samples to pytest-benchmark, whose public calls time only one function in a test."""
    benchmark.group, benchmark.name, benchmark.fullname = group, name, f"{group}::{name}"
    benchmark._mode = "side_by_side"
    statistics_row = benchmark._make_stats(repeats)
    for sample in samples:
        statistics_row.update(sample * repeats)
