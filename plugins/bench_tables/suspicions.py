"""Columns that are kept, but that the user should look at."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bench.contracts import Array, Column
from bench_tables.messages import count, listing
from bench_tables.screening import LONG_RUN, counts_rows

SAMPLE_ROWS = 1000
COPY_CORRELATION = 0.99
COPY_RANK_CORRELATION = 0.999
"""Stricter, since an honest feature with a strong monotone effect comes close."""
GAP_CODE = re.compile(r"-9+(\.9+)?|9{2,}(\.9+)?|-[1-9]00+")


def suspicions(features: Sequence[Column], target: Column) -> list[str]:
    numeric = [column for column in features if column.levels is None]
    sampled = np.flatnonzero(~np.isnan(target.values))
    sampled = sampled[:: max(1, len(sampled) // SAMPLE_ROWS)]
    notes = []
    for column in numeric:
        linear, ranked = _correlations(column.values[sampled], target.values[sampled])
        if linear >= COPY_CORRELATION or ranked >= COPY_RANK_CORRELATION:
            notes.append(
                f"{column.name!r} all but copies the target (correlation "
                f"{max(linear, ranked):.3f}); `drop` it if it would not be known when predicting."
            )
        if len(column.values) >= LONG_RUN and counts_rows(column.values):
            notes.append(f"{column.name!r} counts the rows; `drop` it if it is only an identifier.")
    holding: dict[float, list[Column]] = defaultdict(list)
    for column in (*numeric, target):
        if (code := _gap_code(column.values)) is not None:
            holding[code].append(column)
    for code, columns in holding.items():
        cells = sum(int((column.values == code).sum()) for column in columns)
        notes.append(
            f"{code:.10g} stands far from the other values in {count(cells, 'cell')} of "
            f"{listing([column.name for column in columns])}; if it marks a missing value, set "
            f"`missing` to {code:.10g}, or for one column to '{columns[0].name}={code:.10g}'."
        )
    return notes


def _correlations(feature: Array, target: Array) -> tuple[float, float]:
    """The sizes of the linear and the rank correlation; the second finds a logarithm too."""
    present = np.isfinite(feature)
    pair = feature[present], target[present]
    if len(pair[0]) < 10 or any(each.min() == each.max() for each in pair):
        return 0.0, 0.0
    scaled = [each / np.abs(each).max() for each in pair]
    ranks = []
    for each in pair:
        _, inverse, ties = np.unique(each, return_inverse=True, return_counts=True)
        ranks.append((ties.cumsum() - ties / 2)[inverse])
    return abs(np.corrcoef(scaled)[0, 1]), abs(np.corrcoef(ranks)[0, 1])


def _gap_code(values: Array) -> float | None:
    """A value such as -999 or 99 beyond all others, by over half their range or half its size."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    for code, far_end in ((low, high), (high, low)):
        is_code = GAP_CODE.fullmatch(f"{code:.10g}") and low < high
        # The first rows nearly always hold a value that is near enough to settle it.
        if is_code and all(_is_far(code, far_end, v) for v in (values[:SAMPLE_ROWS], values)):
            return code
    return None


def _is_far(code: float, far_end: float, values: Array) -> bool:
    inner = np.fmin if code < far_end else np.fmax
    nearest = inner.reduce(values[values != code], initial=far_end)
    return bool(abs(code - nearest) > min(abs(nearest - far_end), abs(code)) / 2)
