"""Total effects: ½ E[(f(x) - f(x with some columns redrawn))²], of a model or a true function."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bench.contracts import Array

EFFECT_ROWS = 1024
_ROUNDING = 1e-13


def total_effects(
    function: Callable[[Array], Array], base: Array, redrawn: Array, blocks: Iterable[Sequence[int]]
) -> Array:
    """One effect for each block of columns, from `len(base)` rows for each and as many more."""
    rows = base.copy()
    reference = np.array(function(rows))
    effects = []
    for block in map(list, blocks):
        rows[:, block] = redrawn[:, block]
        effects.append(np.mean((function(rows) - reference) ** 2) / 2)
        rows[:, block] = base[:, block]
    # Shares of rounding error would give a constant function a ranking of its features.
    floor = (_ROUNDING * np.abs(reference).max()) ** 2
    return np.where(np.array(effects) > floor, effects, 0.0)


def shares(effects: Array, of: Array | None = None) -> Array:
    """Scaled so that `of`, by default the effects themselves, sums to 1. A constant's stay 0."""
    total = (effects if of is None else of).sum()
    return np.asarray(effects / total if total > 0 else np.zeros_like(effects))
