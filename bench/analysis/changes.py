"""Whether a metric or a cost changed between matched cells, by enough to matter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets, divide
from bench.analysis.columns import (
    ENTRANT,
    MEMORY,
    TIMES,
    as_loss,
    choose,
    excess,
    labels,
    numbers,
    repeated,
    stack,
    undisturbed,
)
from bench.analysis.intervals import ALPHA, mean_interval, without_lucky_agreement
from bench.contracts import Array, Best

REGRESSION, IMPROVEMENT = "regression", "improvement"
NO_CHANGE, CANNOT_TELL, NOT_COMPARED = "no change", "cannot tell", "not compared"
COLUMNS = (
    *("run", *ENTRANT, "quantity", "base", "other"),
    *("change", "low", "high", "count", "verdict", "note"),
)

METRIC_TOLERANCE, TIME_TOLERANCE, MEMORY_TOLERANCE = 1.0, 25.0, 10.0
"""The default tolerances, in percent."""
MEMORY_NOISE = 2.0
"""Megabytes by which the allocator's state can move a peak, alike in every repeat."""
SHORTEST_UNTIMED = 1e-3
"""Seconds under which a single sample measures the state of the caches more than the code."""
DRIFT = 0.12
"""The logarithm of the factor by which a whole run may be slow. Its repeats cannot reveal that."""
CROWDING = 0.4
"""More drift for each share of the time spent waiting for a core: rivals evict caches too."""


@dataclass(frozen=True)
class Matched:
    """The cells that are `ok` in both the base and another run, row by row."""

    run: str
    base: pd.DataFrame
    other: pd.DataFrame
    metrics: Mapping[str, Best]
    same_jobs: bool

    def both(self, name: str) -> tuple[Array, Array]:
        return numbers(self.base, name), numbers(self.other, name)

    def differ(self, name: str) -> Array:
        return np.asarray(self.base[name].to_numpy() != self.other[name].to_numpy())


@dataclass(frozen=True)
class _Test:
    """One quantity in one pair of runs. The first four arrays are by cell, the rest by entrant."""

    quantity: str
    before: Array
    after: Array
    worsening: Array
    """after - before on the scale of the test, positive when worse; NaN where not compared."""
    obstacle: Array
    """Why a cell is not compared, or ""."""
    tolerance: Array
    """The least worsening that matters, on the same scale."""
    logarithmic: bool = False
    sign: Array | float = 1.0
    """-1 where a worsening is a fall."""
    drift: tuple[float, float] = (0.0, 0.0)
    """How much too bad the base and the other run may each be in all their repeats alike."""


def changes(matches: Sequence[Matched], tolerances: Mapping[str, float]) -> pd.DataFrame:
    """The table `Comparison.changes`. Its tests share one α of false alarms."""
    tests = []
    for matched in matches:
        entrants = Buckets.by(*(matched.base[name] for name in ENTRANT))
        keys = labels(matched.base, ENTRANT, entrants.first)
        keys["run"] = repeated(matched.run, entrants.size)
        tests += [(test, entrants, keys) for test in _tests(matched, entrants, tolerances)]

    # Values that are the same in both runs cannot raise an alarm, and so need no share of α.
    family = sum(
        int((entrants.count(np.abs(test.worsening) > 0) > 0).sum()) for test, entrants, _ in tests
    )
    parts = []
    for test, entrants, keys in tests:
        present = entrants.count(~np.isnan(test.before)) > 0
        columns = keys | _judge(test, entrants, ALPHA / max(family, 1))
        parts.append({name: column[present] for name, column in columns.items()})
    return stack(parts, COLUMNS)


def _tests(matched: Matched, entrants: Buckets, tolerances: Mapping[str, float]) -> Iterator[_Test]:
    for name, best in matched.metrics.items():
        yield _metric(matched, entrants, name, best, tolerances.get(name, METRIC_TOLERANCE) / 100)
    for name in TIMES:
        yield _time(matched, entrants, name, tolerances.get(name, TIME_TOLERANCE) / 100)
    yield _memory(matched, entrants, tolerances.get(MEMORY, MEMORY_TOLERANCE) / 100)


def _metric(matched: Matched, entrants: Buckets, name: str, best: Best, share: float) -> _Test:
    before, after = matched.both(name)
    worsening = excess(as_loss(after, best), as_loss(before, best))
    # Losing a score is as bad as any score: a regressor gains nothing by withholding one.
    worsening[np.isnan(after) & ~np.isnan(before)] = np.inf
    if isinstance(best, str):
        sign: Array | float = 1.0 if best == "low" else -1.0
    else:
        sign = np.where(entrants.mean(after) < best, -1.0, 1.0)
    tolerance = _share_of(np.abs(entrants.mean(before)), share)
    return _Test(name, before, after, worsening, repeated("", len(before)), tolerance, sign=sign)


def _time(matched: Matched, entrants: Buckets, name: str, share: float) -> _Test:
    before, after = (undisturbed(run, name) for run in (matched.base, matched.other))
    untimed = ~matched.base["timed"].to_numpy(dtype=bool)
    longer = np.fmax(entrants.median(before), entrants.median(after))[entrants.codes]
    obstacle = choose(
        _cost_obstacles(matched)
        | {
            "only one run is timed": matched.differ("timed"),
            "untimed, with different jobs": untimed & (not matched.same_jobs),
            "untimed and under 1 ms": untimed & (longer < SHORTEST_UNTIMED),
        }
    )
    usable = (obstacle == "") & (before > 0) & (after > 0)
    worsening = np.log(np.where(usable, divide(after, before), np.nan))
    tolerance = np.full(entrants.size, np.log1p(share))
    drift = _drift(matched.base, matched.other), _drift(matched.other, matched.base)
    return _Test(name, before, after, worsening, obstacle, tolerance, logarithmic=True, drift=drift)


def _drift(run: pd.DataFrame, reference: pd.DataFrame) -> float:
    """Two crowded runs are slowed in part alike, so half of the reference's crowding cancels."""
    return DRIFT + CROWDING * max(_share_waited(run) - _share_waited(reference) / 2, 0)


def _share_waited(results: pd.DataFrame) -> float:
    total = sum(np.nansum(numbers(results, time)) for time in TIMES)
    own = sum(np.nansum(undisturbed(results, time)) for time in TIMES)
    return float(1 - own / total) if total else 0.0


def _memory(matched: Matched, entrants: Buckets, share: float) -> _Test:
    before, after = matched.both(MEMORY)
    obstacle = choose(_cost_obstacles(matched))
    worsening = np.where(obstacle == "", excess(after, before), np.nan)
    tolerance = np.maximum(_share_of(entrants.mean(before), share), MEMORY_NOISE)
    return _Test(MEMORY, before, after, worsening, obstacle, tolerance)


def _share_of(level: Array, share: float) -> Array:
    return np.where(np.isfinite(level) & (level > 0), level, np.finfo(float).tiny) * share


def _cost_obstacles(matched: Matched) -> dict[str, Array]:
    return {
        "different hardware": matched.differ("hardware"),
        "the same cached measurement": ~matched.differ("measurement"),
    }


def _judge(test: _Test, entrants: Buckets, alpha: float) -> dict[str, Array]:
    # The question is about these very rows, so splits of one table need no correction.
    count, mean, low, high = mean_interval(entrants, test.worsening, 0.0, alpha)
    low, high = without_lucky_agreement(count, mean, low, high, alpha)
    low, high = (
        mean - np.hypot(mean - low, test.drift[1]),
        mean + np.hypot(high - mean, test.drift[0]),
    )
    verdict = choose(
        {
            NOT_COMPARED: count == 0,
            REGRESSION: ((low > 0) & (mean > test.tolerance)) | (mean == np.inf),
            IMPROVEMENT: ((high < 0) & (mean < -test.tolerance)) | (mean == -np.inf),
            NO_CHANGE: np.abs(mean) <= test.tolerance,
        },
        CANNOT_TELL,
    )
    left_out = np.isnan(test.worsening) & (count > 0)[entrants.codes]
    base, other = (entrants.mean(np.where(left_out, np.nan, v)) for v in (test.before, test.after))
    change, low, high = (_percent(test, value, base) for value in (mean, low, high))
    vanished = entrants.count(np.isnan(test.after) & (test.worsening == np.inf)) > 0
    note = np.where(count == 0, test.obstacle[entrants.first], choose({"now empty": vanished}))
    return {
        "quantity": repeated(test.quantity, entrants.size),
        "base": base,
        "other": other,
        "change": np.where(vanished, np.nan, change),
        "low": np.minimum(low, high),
        "high": np.maximum(low, high),
        "count": count,
        "verdict": verdict,
        "note": note,
    }


def _percent(test: _Test, worsening: Array, base: Array) -> Array:
    with np.errstate(over="ignore"):
        relative = np.expm1(worsening) if test.logarithmic else divide(worsening, np.abs(base))
        return np.where(worsening == 0, 0.0, 100 * test.sign * relative)
