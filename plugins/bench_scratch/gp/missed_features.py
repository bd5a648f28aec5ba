"""Finding features on which the residuals still depend, so that a search can leave a false peak.

The gradient sees only what a small change of wₘ would explain. A fast wiggle, a bowl or a product
passes for noise until the lengthscale is short enough. But with the rows sorted by that feature,
neighbours have like residuals or, in a product, residuals of a like size. How far the likeness
reaches suggests a lengthscale, and the evidence there decides.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp.coordinates import SMALLEST_POSITIVE_W
from bench_scratch.inputs import EPSILON, Floats, standard_ranks
from bench_scratch.sites import Indices

CLEAR_LIKENESS = 4.5
"""In standard errors. A false alarm costs only one evaluation."""
COMPELLING = 0.3
"""The correlation of each residual with the next."""
SHARE_OF_CLEAREST = 0.6
"""Features with this much of the clearest likeness are shortened together, as a product needs."""
WINDOW_STEP, FEWEST_WINDOWS = 3, 8
"""Windows hold 1, 3, 9... rows, up to an eighth of them, beyond which a sum is far from normal."""
WINDOWS_PER_LENGTHSCALE = 3.0
"""The best for a sine is about 2."""


@dataclass(frozen=True)
class Start:
    theta: Floats
    is_compelling: bool
    """Worth a descent even if the evidence is lower there, as for a season on a steep trend."""


def next_start(X: Floats, residuals: Floats, theta: Floats, noise_variance: float) -> Start | None:
    """θ with shorter lengthscales for the features that seem to be missed, if there are any."""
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
    new_g = max(noise_variance / 2, EPSILON)
    correlation = float(likeness[0].max()) / math.sqrt(n)
    return Start(np.append(np.where(missed, shortened, kept), new_g), correlation > COMPELLING)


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
