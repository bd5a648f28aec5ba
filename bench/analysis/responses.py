"""The shape of a feature's response curve, in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from bench.analysis.intervals import t_critical
from bench.contracts import Array

RISES, FALLS, NO_SHAPE = "rises", "falls", "has no clear shape"
LEAST_MOVE = 0.1
"""The share of a curve's span that a move must cover to be named, however well repeats agree."""
LEVEL_STRETCH = 0.3
"""A curve levels off when it stays within `LEAST_MOVE` / 2 over this share of its points and x."""
NAMED_LEVELS = 3


class Curve(Protocol):
    """The mean prediction `y` with a feature held at each of `x`: rising numbers, or levels."""

    @property
    def x(self) -> Sequence[float] | Sequence[str]: ...

    @property
    def y(self) -> Sequence[float]: ...

    @property
    def absent(self) -> float | None: ...


def shape(curves: Sequence[Curve], overlap: float = 0.0) -> str:
    """Words that complete "the prediction ...", from one feature's curve in each of some repeats.

    For numbers: "rises", "falls", "rises, then levels off", "falls, then levels off", "rises, then
    falls", "falls, then rises", "rises and falls several times" or "has no clear shape". For a
    category's levels: "is highest for LEVEL", with those that cannot be told from it.
    `overlap` is that of the results: splits of one table agree more than fresh draws would.
    """
    curves = [curve for curve in curves if len(curve.x) > 1 and np.isfinite(curve.y).all()]
    if not curves:
        return NO_SHAPE
    if isinstance(curves[0].x[0], str):
        levels = pd.DataFrame([dict(zip(c.x, c.y, strict=True)) for c in curves])
        return _highest(levels, overlap)

    x = np.asarray(curves[0].x, dtype=float)
    y = np.array([np.interp(x, np.asarray(curve.x, dtype=float), curve.y) for curve in curves])
    # Beside a large effect of being missing, a slight slope is no shape.
    absent = [curve.absent for curve in curves if curve.absent is not None]
    span = np.ptp([*y.mean(axis=0), *([np.mean(absent)] if absent else [])])
    mean = y.mean(axis=0)
    large = _moves(mean[:, None] - mean > 2 * LEAST_MOVE * span)
    # Noise that splits share can fake a turn. A lone move is the effect which the verdict tested.
    moves = _moves(_clearly_above(y, overlap, span))
    if not moves and len(large) == 1 and _moves(_clearly_above(y, 0.0, span)) == large:
        moves = large
    if len(moves) < min(len(large), 3):  # To name one move of several would misdescribe the curve.
        return NO_SHAPE
    if len(moves) > 2:
        return "rises and falls several times"
    if len(moves) == 1 and _levels_off(x, mean, moves[0]):
        moves.append("levels off")
    return ", then ".join(moves) or NO_SHAPE


def absence(curves: Sequence[Curve], overlap: float = 0.0) -> str:
    """How the prediction where a number is missing compares with its average where it is known.

    "is higher", "is lower", or empty where the difference is not clear.
    """
    known = [c for c in curves if c.absent is not None and np.isfinite([*c.y, c.absent]).all()]
    if not known:
        return ""
    # The curve's extremes set the span against which a move must count.
    points = np.array([[c.absent, np.mean(c.y), min(c.y), max(c.y)] for c in known])
    above = _clearly_above(points, overlap)
    if above[0, 1]:
        return "is higher"
    return "is lower" if above[1, 0] else ""


def _clearly_above(y: Array, overlap: float, span: float = 0.0) -> Array:
    """For each two points, whether the first is higher, beyond the scatter and `LEAST_MOVE`."""
    differences = y[:, :, None] - y[:, None, :]
    needed = LEAST_MOVE * max(span, np.ptp(y.mean(axis=0)))
    if len(y) > 1:
        # Fits on overlapping rows scatter less than independent ones, by about √overlap.
        inflation = 1 / overlap if overlap else 1 / len(y)
        error = differences.std(axis=0, ddof=1) * np.sqrt(inflation)
        needed = np.maximum(needed, t_critical(len(y) - 1) * error)
    return np.asarray(differences.mean(axis=0) > needed)


def _moves(above: Array) -> list[str]:
    """The clear rises and falls, from left to right."""
    moves: list[str] = []
    start = 0
    for point in range(1, len(above)):
        rose, fell = above[point, start:point].any(), above[start:point, point].any()
        for move, happened in ((RISES, rose), (FALLS, fell)):
            if happened and moves[-1:] != [move]:
                moves.append(move)
                start = point
                break
    return moves


def _levels_off(x: Array, mean: Array, move: str) -> bool:
    rising = mean if move == RISES else -mean
    reached = np.argmax(rising >= rising.max() - LEAST_MOVE / 2 * np.ptp(rising))
    points, stretch = 1 - reached / (len(x) - 1), (x[-1] - x[reached]) / np.ptp(x)
    return bool(min(points, stretch) >= LEVEL_STRETCH)


def _highest(levels: pd.DataFrame, overlap: float) -> str:
    """`levels` is repeats × levels. A repeat that did not see a level counts with the others'."""
    mean = levels.mean().sort_values(ascending=False, kind="stable")
    above = _clearly_above(levels.fillna(mean)[mean.index].to_numpy(), overlap)
    top = mean.index[~above[0]].tolist()
    if len(top) == len(mean):
        return NO_SHAPE
    if len(top) > NAMED_LEVELS:
        top[NAMED_LEVELS:] = [f"{len(top) - NAMED_LEVELS} more"]
    *others, last = top
    return f"is highest for {', '.join(others)} and {last}" if others else f"is highest for {last}"
