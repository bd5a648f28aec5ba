"""Finding features on which the residuals still depend, so that a search can leave a false peak.

The gradient sees only what a small change of wₘ would explain. A fast wiggle, a bowl or a product
passes for noise until the lengthscale is short enough. But with the rows sorted by that feature,
neighbours have like residuals or, in a product, residuals of a like size. How far the likeness
reaches suggests a lengthscale, and the evidence there decides.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp.coordinates import SMALLEST_POSITIVE_W
from bench_scratch.inputs import EPSILON, Floats, standard_ranks
from bench_scratch.sites import Indices

CLEAR_LIKENESS = 4.5
"""In standard errors. A false alarm costs only an evaluation for each rung."""
SHARE_OF_CLEAREST = 0.6
"""Features with this much of the clearest likeness are shortened together, as a product needs."""
WINDOW_STEP, FEWEST_WINDOWS = 3, 8
"""Windows hold 1, 3, 9... rows, up to an eighth of them, beyond which a sum is far from normal."""
RUNGS = (8.0, 3.0, 1.0)
"""Lengthscales to try, in widths of the window. The best for a sine is about 2."""
LEAST_SHORTENING = 6.0
"""In widths of the window. A fit whose lengthscale is shorter already follows so slow an effect."""
FAINT = 0.1
"""The wₘ above which residuals of a like size are put down to noise that varies."""


def second_start(
    X: Floats,
    residuals: Floats,
    theta: Floats,
    noise_variance: float,
    gain_at: Callable[[Floats], float],
) -> Floats | None:
    """θ with shorter lengthscales for the missed features, if `gain_at` finds it better than θ."""
    n, w, g = len(residuals), theta[:-1], theta[-1]
    if n < FEWEST_WINDOWS:
        return None
    windows = WINDOW_STEP ** np.arange(int(math.log(n / FEWEST_WINDOWS, WINDOW_STEP)) + 1)
    widths = windows * math.sqrt(12) / n  # The range of a uniform feature is √12 deviations.
    # The more of a fit is noise, the less its lengthscales mean.
    kept = np.maximum(w / (1 + g), SMALLEST_POSITIVE_W)
    series = np.stack([standard_ranks(residuals), standard_ranks(np.abs(residuals))])
    blocks = linalg.row_blocks(len(w), n)
    of_values, of_sizes = np.dstack([_likeness(X[:, some], series, windows) for some in blocks])
    of_values[np.sqrt(kept) * widths[:, None] > 1 / LEAST_SHORTENING] = 0.0
    of_sizes[:, kept > FAINT] = 0.0
    likeness = np.maximum(of_values, of_sizes)
    if likeness.max() < CLEAR_LIKENESS:
        return None

    missed = likeness.max(axis=0) >= SHARE_OF_CLEAREST * likeness.max()
    width = widths[likeness.argmax(axis=0)]
    # If half of what passed for noise is signal, and s² is near y's variance of 1, this is g.
    new_g = max(noise_variance / 2, EPSILON)
    ladder = [
        np.append(np.where(missed, np.maximum((rung * width) ** -2.0, w), kept), new_g)
        for rung in RUNGS
    ]
    gains = [gain_at(start) for start in ladder]
    return ladder[int(np.argmax(gains))] if max(gains) > 0 else None


def _likeness(X: Floats, series: Floats, windows: Indices) -> Floats:
    """Series × windows × features: Σᵢ rᵢ (rᵢ₊₁ + ... + rᵢ₊ₖ) / √(nk).

    The rows are in the order of the feature. It is about standard normal if they are independent.
    """
    ordered = series[:, X.T.argsort(axis=1, kind="stable")]
    sums = ordered.cumsum(axis=2)
    products = [
        np.einsum("smi,smi->sm", ordered[..., :-k], sums[..., k:] - sums[..., :-k]) for k in windows
    ]
    likeness: Floats = np.stack(products, axis=1) / np.sqrt(len(X) * windows[:, None])
    return likeness
