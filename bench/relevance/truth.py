"""Each input's share of a generator's true function."""

import numpy as np

from bench.contracts import Array, Generator
from bench.data.generated import draw_inputs, true_values
from bench.relevance.effects import shares, total_effects

_SOBOL_INDEX_INPUTS = 16  # scipy.stats.sobol_indices holds inputs² × rows numbers at once
_TRUTH_ROWS = 2**15


def true_shares(generator: Generator) -> Array:
    """Each input's share of the true function's total effects."""
    if generator.relevance is not None:
        return shares(np.asarray(generator.relevance, float))
    inputs, rng = generator.inputs, np.random.default_rng(0)
    if callable(inputs) or not 1 < len(inputs) <= _SOBOL_INDEX_INPUTS:
        base, redrawn = (draw_inputs(generator, rng, _TRUTH_ROWS // 4) for _ in range(2))
        blocks = ([j] for j in range(base.shape[1]))
        return shares(total_effects(lambda X: true_values(generator, X), base, redrawn, blocks))
    from scipy.stats import sobol_indices  # as slow, and as rarely needed

    indices = sobol_indices(
        func=lambda columns: true_values(generator, columns.T)[None].copy(),
        n=_TRUTH_ROWS,
        dists=inputs,
        random_state=rng,
    ).total_order
    return shares(np.where(indices > 1e-20, indices, 0.0))
