"""How far beyond the training rows' range a new row may lie: unflagged, and at all."""

import math
from collections.abc import Sequence

import numpy as np

from bench.contracts import Array, InputError
from bench.data.encoding import Category, Encoder, Number

_MOST_FLAGGED, _FEW_FLAGGED = 0.05, 0.02
_FARTHEST = 1e30
"""In lengths of a feature's range. Beyond it, a regressor's arithmetic can overflow."""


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
