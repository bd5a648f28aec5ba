"""The candidates under `tune`: its whole grid, or a random search."""

import itertools
import math
import random
from collections.abc import Sequence
from typing import Any

from bench.protocol.recipes import ModelRecipe, Params, Range


def candidates(model: ModelRecipe, seed: int) -> list[Params]:
    """No two are the same, so a narrow range of whole numbers may give fewer than `trials`."""
    lists = [values for values in model.tune.values() if not isinstance(values, Range)]
    is_grid = len(lists) == len(model.tune)
    if model.trials is None or (is_grid and math.prod(map(len, lists)) <= model.trials):
        return [dict(zip(model.tune, values, strict=True)) for values in itertools.product(*lists)]
    rng, found = random.Random(seed), {}
    for _ in range(20 * model.trials):
        chosen = {name: _draw(values, rng) for name, values in model.tune.items()}
        found[repr(chosen)] = chosen
        if len(found) == model.trials:
            break
    return list(found.values())


def _draw(values: Sequence[Any] | Range, rng: random.Random) -> Any:
    """Only `random` itself is promised to be the same in every Python."""
    share = rng.random()
    if not isinstance(values, Range):
        return values[int(share * len(values))]
    is_whole = isinstance(values.low, int) and isinstance(values.high, int)
    low, high = values.low, values.high + is_whole
    value = low * (high / low) ** share if values.log else low + (high - low) * share
    return min(math.floor(value) if is_whole else value, values.high)
