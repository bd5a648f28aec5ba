"""Total effects: ½ E[(f(x) - f(x with some columns redrawn))²], of a model or a true function."""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np

from bench.contracts import Array

EFFECT_ROWS = 1024
MOST_CALLS = 512
"""Of `predict`, for one list of blocks. A call takes time in proportion to M, so one for each of
M features would take M²."""
_FEW_BLOCKS, _FIRST_PARTS = 128, 64
_SCREENING_STEP, _MEASURED_AGAIN = 4, 32
_VALUES_AT_ONCE = 2**20
_ROUNDING = 1e-13
_LINEAR_WITHIN = 1e-9


class Redrawing:
    """A function on `base` rows, some of whose columns are taken from the `redrawn` rows.

    With `undo`, the effects are those of undo(function(x)).
    """

    def __init__(
        self,
        function: Callable[[Array], Array],
        base: Array,
        redrawn: Array,
        row_weights: Array | None = None,
        undo: Callable[[Array], Array] | None = None,
    ) -> None:
        self._function, self._base, self._redrawn = function, base, redrawn
        self._row_weights, self._undo = row_weights, undo
        self._reference = np.array(function(base.copy()))
        # Few rows are tried for several blocks in one call, whose fixed cost would otherwise rule.
        self._rows = np.tile(
            base, (min(EFFECT_ROWS // len(base), _VALUES_AT_ONCE // base.size) or 1, 1, 1)
        )
        # Shares of rounding error would give a constant function a ranking of its features.
        self._floor = (_ROUNDING * np.abs(self._reference).max()) ** 2

    def effect(self, block: Sequence[int]) -> float:
        """Of these columns together, from one call of the function."""
        return self._effects([block])[0]

    def effects(self, blocks: Sequence[Sequence[int]], weights: Array | None = None) -> Array:
        """Of each block, in time linear in the columns. `weights` are a linear model's, if any."""
        if len(blocks) > _FEW_BLOCKS and weights is not None and self._is_linear(weights):
            changes = np.multiply(self._redrawn - self._base, weights, order="F")
            return np.array([self._half_mean_square(changes[:, b].sum(axis=1)) for b in blocks])
        if len(blocks) > MOST_CALLS:
            return self._by_halving(blocks)
        if len(blocks) > _FEW_BLOCKS:
            return self._screened(blocks)
        return self._each(blocks)

    def _screened(self, blocks: Sequence[Sequence[int]]) -> Array:
        """Every block on a part of the rows, and then the strongest on all of them."""
        some = slice(None, None, _SCREENING_STEP)
        weights = None if self._row_weights is None else self._row_weights[some]
        base, redrawn = (np.ascontiguousarray(rows[some]) for rows in (self._base, self._redrawn))
        effects = Redrawing(self._function, base, redrawn, weights, self._undo)._each(blocks)
        strongest = np.argsort(-effects, kind="stable")[:_MEASURED_AGAIN]
        effects[strongest] = self._each([blocks[k] for k in strongest])
        return effects

    def _each(self, blocks: Sequence[Sequence[int]]) -> Array:
        step = len(self._rows)
        calls = (self._effects(blocks[k : k + step]) for k in range(0, len(blocks), step))
        return np.array([effect for call in calls for effect in call])

    def _effects(self, blocks: Sequence[Sequence[int]]) -> list[float]:
        copies = self._rows[: len(blocks)]
        for rows, columns in zip(copies, map(list, blocks), strict=True):
            rows[:, columns] = self._redrawn[:, columns]
        values = self._function(copies.reshape(-1, copies.shape[2]))
        changes = values.reshape(len(blocks), -1) - self._reference
        for rows, columns in zip(copies, map(list, blocks), strict=True):
            rows[:, columns] = self._base[:, columns]
        return list(map(self._half_mean_square, changes))

    def _is_linear(self, weights: Array) -> bool:
        """A model may have weights and still not be linear, as with a link function."""
        change = self._function(self._redrawn) - self._reference
        mismatch = np.abs(change - (self._redrawn - self._base) @ weights).max()
        return bool(mismatch <= _LINEAR_WITHIN * np.abs(change).max())

    def _by_halving(self, blocks: Sequence[Sequence[int]]) -> Array:
        """Redraw runs of blocks together, and halve those most likely to hide a strong one.

        The blocks of a run that is still whole when the calls are spent share its effect evenly.
        """
        effects = np.zeros(len(blocks))

        def measure(start: int, end: int) -> float:
            effect = self.effect([column for block in blocks[start:end] for column in block])
            effects[start:end] = effect / (end - start)
            # k weak blocks' effects scatter by √k, so one strong block stands out by this much.
            return effect / math.sqrt(end - start)

        search_by_halving(measure, len(blocks), halvings=(MOST_CALLS - _FIRST_PARTS) // 2)
        return effects

    def _half_mean_square(self, change: Array) -> float:
        effect = float(np.average(change**2, weights=self._row_weights)) / 2
        if effect <= self._floor:
            return 0.0
        if self._undo is None:
            return effect
        change = self._undo(self._reference + change) - self._undo(self._reference)
        return float(np.average(change**2, weights=self._row_weights)) / 2


def total_effects(
    function: Callable[[Array], Array], base: Array, redrawn: Array, blocks: Iterable[Sequence[int]]
) -> Array:
    """One effect for each block of columns, each from a call of its own."""
    redrawing = Redrawing(function, base, redrawn)
    return np.array([redrawing.effect(block) for block in blocks])


def shares(effects: Array) -> Array:
    """Scaled to sum to 1. A constant's stay 0."""
    total = effects.sum()
    return np.asarray(effects / total if total > 0 else np.zeros_like(effects))


def search_by_halving(try_run: Callable[[int, int], float], count: int, halvings: int) -> None:
    """Try runs of the items, from a start up to an end, and then halves of the most promising.

    `try_run` keeps what it finds, and gives the run's promise: 0 where nothing is to be found.
    """
    waiting: list[tuple[float, int, int]] = []

    def try_between(*edges: int) -> None:
        for start, end in pairwise(edges):
            if (promise := try_run(start, end)) and end - start > 1:
                heapq.heappush(waiting, (-promise, start, end))

    parts = min(count, _FIRST_PARTS)
    try_between(*(count * part // parts for part in range(parts + 1)))
    for _ in range(halvings):
        if waiting:
            _, start, end = heapq.heappop(waiting)
            try_between(start, (start + end) // 2, end)
