"""What a table shows of its own limits: the target's natural bounds, and the features' range."""

import math
import re
from collections.abc import Sequence

import numpy as np

from bench.contracts import Array, Bounds, InputError
from bench.data.encoding import Category, Encoder, Number
from bench.protocol.transform import has_settled_at

_NAMES_OF_SHARES = {
    1.0: re.compile(r"(?i)(?<![a-z])(proportion|fraction|share|probability|prob)(?![a-z])"),
    100.0: re.compile(r"(?i)%|(?<![a-z])(percent(age)?|pct)(?![a-z])"),
}
_NEAR_THE_TOP, _TOP_ROWS = 0.9, 10
_MOST_FLAGGED, _FEW_FLAGGED = 0.05, 0.02
_FARTHEST = 1e30
"""In lengths of a feature's range. Beyond it, a regressor's arithmetic can overflow."""


def natural_bounds(name: str, y: Array, in_time: bool) -> Bounds:
    """0 for a target of one sign; and 1 or 100 for a share. `name` includes its unit."""
    if y.min() < 0:
        return None, 0.0 if y.max() <= 0 else None
    for whole, words in _NAMES_OF_SHARES.items():
        if y.max() <= whole and (words.search(name) or _stops_at(whole, y, in_time)):
            return 0.0, whole
    return 0.0, None


def within(bounds: Bounds, values: Array) -> Array:
    return values if bounds == (None, None) else np.asarray(np.clip(values, *bounds))


def _stops_at(whole: float, y: Array, in_time: bool) -> bool:
    """Whether the largest values crowd so near it that some would have passed it if they could."""
    if in_time:
        return has_settled_at(whole, y)
    top = np.sort(y)[-min(_TOP_ROWS, max(2, len(y) // 10)) :]
    return bool(top[0] >= _NEAR_THE_TOP * whole and whole - top[-1] <= top[-1] - top[0])


def require_within_reach(
    features: Sequence[Number | Category], rows: Array, first_row: int
) -> None:
    for feature, values in zip(features, rows.T, strict=True):
        if not (isinstance(feature, Number) and feature.span):
            continue
        if (too_far := np.abs(values - feature.fill) > _FARTHEST * feature.span).any():
            row = int(too_far.argmax())
            raise InputError(
                f"row {first_row + row:,} (from 0), column {feature.name!r}: {values[row]:g} is "
                f"too far from the training range, {feature.low:g} to {feature.high:g}, to "
                "predict. Correct it, or leave it blank."
            )


def range_margin(features: Sequence[Number | Category], X: Array) -> float:
    """How far beyond a feature's range, in lengths of it, a row may lie and still be ordinary.

    A new row is beyond one feature's range with a chance of 2 in n + 1, so with many features
    nearly all are. Each training row is therefore held against the range of the others. If few
    are beyond it, the margin is 0; else it is what all but a very few stay within. `X` is prepared.
    """
    starts = Encoder(features).starts[:-1]
    farthest = np.zeros(len(X))
    for feature, column in zip(features, starts, strict=True):
        if isinstance(feature, Number):
            for values in (X[:, column], -X[:, column]):
                second, first = np.argpartition(values, -2)[-2:]
                if (span := values[second] - values.min()) > 0:
                    farthest[first] = max(farthest[first], (values[first] - values[second]) / span)
    if np.count_nonzero(farthest) <= _MOST_FLAGGED * len(X):
        return 0.0
    # Never the farthest of all, which a single wild value would decide.
    rank = min(math.ceil((1 - _FEW_FLAGGED) * (len(X) + 1)), len(X) - 1)
    return float(np.sort(farthest)[rank - 1])
