"""Whether a metric or a cost changed between matched cells, by enough to matter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bench.analysis.columns import (
    ENTRANT,
    MEMORY,
    MEMORY_NOISE,
    TIMES,
    Metrics,
    as_loss,
    combined,
    excess,
    first_that_holds,
    numbered,
    numbers,
    undisturbed,
)
from bench.analysis.intervals import ALPHA, estimate, interval, is_constant
from bench.analysis.rows import Contrast, Gap, TestRows, losses, paired_gap
from bench.analysis.scales import R2, scale_of
from bench.analysis.verdicts import CANNOT_TELL, LARGE_RATIO

REGRESSION, IMPROVEMENT = "regression", "improvement"
NO_CHANGE, NOT_COMPARED = "no change", "not compared"
_DIFFERENCES = ["difference", "difference_low", "difference_high"]
COLUMNS = (
    *("run", *ENTRANT, "quantity", "base", "other"),
    *("change", "low", "high", *_DIFFERENCES, "count", "verdict", "note"),
)

METRIC_TOLERANCE, TIME_TOLERANCE, MEMORY_TOLERANCE = 1.0, 25.0, 10.0
"""The default tolerances, in percent."""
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
    metrics: Metrics
    with_costs: bool
    same_jobs: bool
    rows: tuple[TestRows | None, TestRows | None] = (None, None)
    """Of the base, and of the other run."""

    @cached_property
    def entrant(self) -> pd.Series[int]:
        return numbered(self.base, ENTRANT)

    @cached_property
    def other_rows(self) -> pd.Series[bool]:
        """Where the two runs are known to have tested different rows."""
        known = (self.base["rows_digest"] != "") & (self.other["rows_digest"] != "")
        return known & self.differ("rows_digest")

    def differ(self, name: str) -> pd.Series[bool]:
        return self.base[name].astype(object) != self.other[name].astype(object)


def changes(matches: Sequence[Matched], tolerances: Mapping[str, float]) -> pd.DataFrame:
    """The table `Comparison.changes`. Its tests share one α of false alarms."""
    parts = [part for matched in matches for part in _estimates(matched, tolerances) if len(part)]
    if not parts:
        return combined([], COLUMNS)
    table = pd.concat(parts, ignore_index=True)
    # Values that are the same in both runs cannot raise an alarm, and so need no share of α.
    alpha = ALPHA / max(table["moved"].sum(), 1)

    # Differences that are all alike count only if they are enough for a sign test.
    lucky = is_constant(table) & (2 * 0.5 ** table["count"] > alpha)
    bounds, mean = interval(table, alpha).mask(lucky, axis=0), table["mean"]
    low = mean - np.hypot(mean - bounds["low"], table["other_drift"])
    high = mean + np.hypot(bounds["high"] - mean, table["base_drift"])
    # However few the repeats, that is no accident on the same rows.
    is_large = table["is_error"] & (mean.abs() > table["tolerance"])
    doubled = is_large & (table["least_ratio"] >= LARGE_RATIO)
    halved = is_large & (table["most_ratio"] <= 1 / LARGE_RATIO)
    verdicts = {
        NOT_COMPARED: table["count"] == 0,
        REGRESSION: ((low > 0) & (mean > table["tolerance"])) | (mean == np.inf) | doubled,
        IMPROVEMENT: ((high < 0) & (mean < -table["tolerance"])) | (mean == -np.inf) | halved,
        NO_CHANGE: mean.abs() <= table["tolerance"],
    }
    shown = pd.DataFrame({"mean": mean.mask(table["vanished"]), "low": low, "high": high})
    table[["change", "low", "high"]], table[_DIFFERENCES] = _in_percent_and_units(shown, table)
    note = table["obstacle"].where(table["count"] == 0, table["remark"])
    table = table.assign(
        verdict=first_that_holds(verdicts, CANNOT_TELL),
        note=note.mask(table["vanished"], "now empty"),
    )
    return combined([table], COLUMNS)


def _estimates(matched: Matched, tolerances: Mapping[str, float]) -> Iterator[pd.DataFrame]:
    """For each quantity, the table of `_by_entrant`, with the least worsening that matters."""
    for name in matched.metrics:
        yield _metric(matched, name, tolerances.get(name, METRIC_TOLERANCE) / 100)
    if not matched.with_costs:
        return
    for name in TIMES:
        yield _time(matched, name, tolerances.get(name, TIME_TOLERANCE) / 100)
    yield _memory(matched, tolerances.get(MEMORY, MEMORY_TOLERANCE) / 100)


def _metric(matched: Matched, name: str, share: float) -> pd.DataFrame:
    before, after = numbers(matched.base, name), numbers(matched.other, name)
    scale = scale_of(name, pd.concat([before, after]), matched.metrics)
    best = scale.best
    worsening = excess(as_loss(after, best), as_loss(before, best))
    # Losing a score is as bad as any score: a regressor gains nothing by withholding one.
    worsening = worsening.mask(after.isna() & before.notna(), np.inf)
    table = _by_entrant(matched, name, before, after, worsening)
    if isinstance(best, str):
        table = _by_rows(matched, table, worsening.notna(), name, best)
    table["tolerance"] = _share_of(table["base"], share)
    same_rows = ~matched.other_rows.groupby(matched.entrant).any()
    if not isinstance(best, str):
        # From 0.90 to 0.99 is a large change of a coverage, but hardly one of its distance to 0.95.
        span = scale.greatest - scale.least
        return table.assign(is_ratio=False, least=-span, greatest=span, remark=f"from {best:g}")
    base = table["base"].where(np.isfinite(table["base"]))
    return table.assign(
        sign=-1 if best == "high" else 1,
        is_ratio=scale.is_ratio,
        is_error=same_rows & scale.is_ratio,
        least=scale.least - base,
        greatest=scale.greatest - base,
    )


def _by_rows(
    matched: Matched, table: pd.DataFrame, scored: pd.Series[bool], name: str, best: str
) -> pd.DataFrame:
    """With the standings' test, wherever both runs have the same rows of a table."""
    base, (old, new) = matched.base, matched.rows
    if old is None or new is None:
        return table
    usable = ((base["overlap"] > 0) & ~matched.other_rows).groupby(matched.entrant).transform("all")
    cells = base[["cell", "dataset"]].assign(new=matched.other["cell"])[scored & usable]
    contrast = Contrast(as_ratio=False, root=matched.metrics[name].get("root", False))
    for entrant, own in cells.groupby(matched.entrant):
        before, after = losses(old, list(own["cell"]), name), losses(new, list(own["new"]), name)
        first, second = (after, before) if best == "low" or name == R2 else (before, after)
        clusters = [old.column(cell, "cluster") for cell in own["cell"]]
        if gap := paired_gap(first, second, clusters, old.split(own["dataset"].iloc[0]), contrast):
            scores = np.array([contrast.score(before), contrast.score(after)])
            shown = 1 - scores if name == R2 else scores
            table.loc[[entrant], [*Gap._fields, "base", "other"]] = [*gap, *shown]
    return table


def _time(matched: Matched, name: str, share: float) -> pd.DataFrame:
    before, after = undisturbed(matched.base, name), undisturbed(matched.other, name)
    untimed = ~matched.base["timed"].astype(bool)
    both = pd.DataFrame({"before": before, "after": after})
    longer = both.groupby(matched.entrant).transform("median").max(axis=1)
    obstacle = first_that_holds(
        _cost_obstacles(matched)
        | {
            "only one run is timed": matched.differ("timed"),
            "untimed, with different jobs": untimed & (not matched.same_jobs),
            "untimed and under 1 ms": untimed & (longer < SHORTEST_UNTIMED),
        }
    )
    usable = (obstacle == "") & (before > 0) & (after > 0)
    worsening = (after / before).where(usable).transform("log")
    return _by_entrant(matched, name, before, after, worsening, obstacle).assign(
        tolerance=np.log1p(share),
        base_drift=_drift(matched.base, matched.other),
        other_drift=_drift(matched.other, matched.base),
    )


def _drift(run: pd.DataFrame, reference: pd.DataFrame) -> float:
    """How much too slow a run may be in all its repeats alike.

    Two crowded runs are slowed in part alike, so half of the reference's crowding cancels.
    """
    return DRIFT + CROWDING * max(_share_waited(run) - _share_waited(reference) / 2, 0)


def _share_waited(results: pd.DataFrame) -> float:
    total = sum(numbers(results, time).sum() for time in TIMES)
    own = sum(undisturbed(results, time).sum() for time in TIMES)
    return float(1 - own / total) if total else 0.0


def _memory(matched: Matched, share: float) -> pd.DataFrame:
    before, after = numbers(matched.base, MEMORY), numbers(matched.other, MEMORY)
    obstacle = first_that_holds(_cost_obstacles(matched))
    worsening = excess(after, before).where(obstacle == "")
    table = _by_entrant(matched, MEMORY, before, after, worsening, obstacle)
    tolerance = _share_of(table["base"], share).clip(lower=MEMORY_NOISE)
    return table.assign(tolerance=tolerance, least=-table["base"])


def _share_of(level: pd.Series[float], share: float) -> pd.Series[float]:
    size = level.abs()
    return size.where(size.between(0, np.inf, "neither"), np.finfo(float).tiny) * share


def _cost_obstacles(matched: Matched) -> dict[str, pd.Series[bool]]:
    return {
        "different hardware": matched.differ("hardware"),
        "the same cached measurement": ~matched.differ("measurement"),
    }


def _by_entrant(
    matched: Matched,
    quantity: str,
    before: pd.Series[float],
    after: pd.Series[float],
    worsening: pd.Series[float],
    obstacle: pd.Series[str] | str = "",
) -> pd.DataFrame:
    """The mean worsening of each entrant that has the quantity in the base.

    `worsening` is after - before on the scale of the test, positive when worse, and NaN where the
    cell is not compared; `obstacle` says why not. Callers may replace the defaults of `sign` (-1
    where a worsening is a fall), `is_ratio`, `least greatest` (possible differences) and `remark`.
    """
    estimates = estimate(worsening, matched.entrant)
    left_out = worsening.isna() & (matched.entrant.map(estimates["count"]) > 0)
    cells = matched.base[ENTRANT].assign(
        obstacle=obstacle,
        base=before.mask(left_out),
        other=after.mask(left_out),
        present=before.notna(),
        moved=worsening.abs() > 0,
        ratio=after / before,
        vanished=after.isna() & (worsening == np.inf),
    )
    entrants = cells.groupby(matched.entrant)
    table = estimates.join(
        [
            entrants[[*ENTRANT, "obstacle"]].first(),
            entrants[["base", "other"]].mean(),
            entrants[["present", "moved", "vanished"]].any(),
        ]
    )
    return table[table["present"]].assign(
        run=matched.run,
        quantity=quantity,
        sign=1,
        is_ratio=True,
        is_error=False,
        least_ratio=entrants["ratio"].min(),
        most_ratio=entrants["ratio"].max(),
        least=-np.inf,
        greatest=np.inf,
        remark="",
        base_drift=0.0,
        other_drift=0.0,
    )


@np.errstate(over="ignore")
def _in_percent_and_units(
    worsening: pd.DataFrame, table: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`mean low high` as changes of the quantity, and no further than it can go."""
    falls = table["sign"] < 0
    change = worsening.mask(falls, -worsening.rename(columns={"low": "high", "high": "low"}))
    is_time, base = table["quantity"].isin(TIMES), table["base"]
    in_units = change.clip(table["least"], table["greatest"], axis=0)
    shares = in_units.div(base.where(table["is_ratio"] & (base > 0)), axis=0)
    shares = shares.mask(is_time, change.apply(np.expm1))
    return 100 * shares, in_units.mask(is_time, shares.mul(base, axis=0))
