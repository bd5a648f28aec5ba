"""Finding features on which the residuals still depend, so that a search can leave a false peak.

The gradient sees only what a small change of wₘ would explain. A fast wiggle, a bowl or a product
passes for noise until the lengthscale is short enough. But with the rows sorted by that feature,
neighbours have like residuals or, in a product, residuals of a like size. How far the likeness
reaches suggests a lengthscale, and the evidence there decides.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import itemgetter

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp.coordinates import SMALLEST_POSITIVE_W
from bench_scratch.inputs import EPSILON, Floats, standard_ranks
from bench_scratch.sites import Indices

CLEAR_LIKENESS = 4.5
"""In standard errors. A false alarm costs only two evaluations."""
COMPELLING = 0.3
"""The correlation of each residual with the next, above which a descent is tried even from a start
that looks worse, as that for a season on a steep trend does."""
LEAST_GAIN = 1.0
"""In nats."""
SHARE_OF_CLEAREST = 0.6
"""Features with this much of the clearest likeness are shortened together, as a product needs."""
WINDOW_STEP, FEWEST_WINDOWS = 3, 8
"""Windows hold 1, 3, 9... rows, up to an eighth of them, beyond which a sum is far from normal."""
WINDOWS_PER_LENGTHSCALE = 3.0
"""The best for a sine is about 2."""


def next_start(
    X: Floats,
    residuals: Floats,
    theta: Floats,
    noise_variance: float,
    gain_at: Callable[[Floats], float],
) -> Floats | None:
    """θ with shorter lengthscales for the missed features, if that is worth a descent.

    `gain_at` gives the nats by which the evidence at another θ is higher.
    """
    n, w, g = len(residuals), theta[:-1], theta[-1]
    if n < FEWEST_WINDOWS:
        return None
    windows = WINDOW_STEP ** np.arange(int(math.log(n / FEWEST_WINDOWS, WINDOW_STEP)) + 1)
    series = np.stack([standard_ranks(residuals), standard_ranks(np.abs(residuals))])
    blocks = linalg.row_blocks(len(w), n)
    likeness = np.hstack([_likeness(X[:, some], series, windows) for some in blocks])
    if likeness.max() < CLEAR_LIKENESS:
        return None

    missed = likeness.max(axis=0) >= SHARE_OF_CLEAREST * likeness.max()
    # The range of a uniform feature is √12 deviations.
    widths = windows[likeness.argmax(axis=0)] * math.sqrt(12) / n
    shortened = np.maximum((WINDOWS_PER_LENGTHSCALE * widths) ** -2.0, w)
    # The more of a fit is noise, the less its other lengthscales mean.
    kept = np.maximum(w / (1 + g), SMALLEST_POSITIVE_W)
    # If half of what passed for noise is signal, and s² is near y's variance of 1, this is g.
    wiggle = np.append(np.where(missed, shortened, kept), max(noise_variance / 2, EPSILON))
    # In a smooth fit, a feature may only need to bend as much as another already does.
    bend = np.append(np.where(missed, w.max(), w), g)
    gain, best = max(((gain_at(start), start) for start in (wiggle, bend)), key=itemgetter(0))
    if gain > LEAST_GAIN:
        return best
    return wiggle if likeness[0].max() > COMPELLING * math.sqrt(n) else None


def _likeness(X: Floats, series: Floats, windows: Indices) -> Floats:
    """Windows × features: the larger, over the series, of Σᵢ rᵢ (rᵢ₊₁ + ... + rᵢ₊ₖ) / √(nk).

    The rows are in the order of the feature. It is about standard normal if they are independent.
    """
    ordered = series[:, X.T.argsort(axis=1, kind="stable")]
    sums = ordered.cumsum(axis=2)
    products = [
        np.einsum("smi,smi->sm", ordered[..., :-k], sums[..., k:] - sums[..., :-k]) for k in windows
    ]
    likeness: Floats = np.max(products, axis=1) / np.sqrt(len(X) * windows[:, None])
    return likeness
