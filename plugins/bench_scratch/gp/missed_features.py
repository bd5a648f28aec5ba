"""Finding features on which the residuals still depend, so that a search can leave a false peak.

The gradient sees only what a small change of wₘ would explain. A fast wiggle, a bowl or a product
passes for noise until the lengthscale is short enough. But with the rows sorted by that feature,
neighbours have like residuals or, in a product, residuals of a like size. How far the likeness
reaches suggests a lengthscale, and the evidence there decides.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp.priors import SMALLEST
from bench_scratch.inputs import EPSILON, Floats, Indices, standard_ranks

CLEAR_LIKENESS = 4.5
"""In standard errors. A false alarm costs only two evaluations."""
COMPELLING = 0.3
"""The correlation of each residual with the next, above which a descent is tried even from a start
that looks worse, as that for a season on a steep trend does."""
SHARE_OF_CLEAREST = 0.6
"""Features with this much of the clearest likeness are shortened together, as a product needs."""
WINDOW_STEP, FEWEST_WINDOWS = 3, 8
"""Windows hold 1, 3, 9... rows, up to an eighth of them, beyond which a sum is far from normal."""
WINDOWS_PER_LENGTHSCALE = 3.0
"""The best for a sine is about 2."""


class Lead(NamedTuple):
    """Two starts, with shorter lengthscales for the features that were missed."""

    wiggle: Floats
    bend: Floats
    in_signs: bool
    """Whether neighbours' residuals are alike, and not merely their sizes."""
    is_compelling: bool


def find_lead(X: Floats, residuals: Floats, theta: Floats, scale: float) -> Lead | None:
    n, w, g = len(residuals), theta[:-1], theta[-1]
    if n < FEWEST_WINDOWS:
        return None
    windows = WINDOW_STEP ** np.arange(int(math.log(n / FEWEST_WINDOWS, WINDOW_STEP)) + 1)
    series = np.stack([standard_ranks(residuals), standard_ranks(np.abs(residuals))])
    blocks = linalg.row_blocks(len(w), n)
    signed, of_size = np.concatenate([_likeness(X[:, some], series, windows) for some in blocks], 2)
    # Noise that merely varies gives residuals of a like size too, and must not hide a wiggle.
    likeness = signed if signed.max() > CLEAR_LIKENESS else of_size
    if likeness.max() < CLEAR_LIKENESS:
        return None

    missed = likeness.max(axis=0) >= SHARE_OF_CLEAREST * likeness.max()
    # The range of a uniform feature is √12 deviations.
    widths = windows[likeness.argmax(axis=0)] * math.sqrt(12) / n
    shortened = np.maximum((WINDOWS_PER_LENGTHSCALE * widths) ** -2.0, w)
    # The more of a fit is noise, the less its other lengthscales mean.
    kept = np.maximum(w / (1 + g), SMALLEST)
    # If half of what passed for noise is signal, and s² is near y's variance of 1, this is g.
    wiggle = np.append(np.where(missed, shortened, kept), max(scale * g / 2, EPSILON))
    # In a smooth fit, a feature may only need to bend as much as another already does.
    bend = np.append(np.where(missed, w.max(), w), g)
    return Lead(wiggle, bend, likeness is signed, likeness[0].max() > COMPELLING * math.sqrt(n))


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


def clearest_periods(t: Floats, y: Floats, bounds: Floats) -> list[float]:
    """For each pair of bounds in turn, the periodogram's peak once a cubic trend is taken out.

    What a period explains is taken out too, so that the next is another.
    """
    span, periods = float(np.ptp(t)) or 1.0, []
    times = (t - t.min()) / span
    design = np.vander(times, 4)
    for shortest, longest in bounds:
        # Rows at random show cycles that are fewer than two rows long.
        cycles = np.arange(2, 2 * len(t), 0.2).clip(span / longest, span / shortest)
        rest = y - design @ np.linalg.lstsq(design, y, rcond=None)[0]
        angles = (2 * np.pi * np.outer(cycles, times)).astype(np.float32)
        best = cycles[np.hypot(np.sin(angles) @ rest, np.cos(angles) @ rest).argmax()]
        design = np.column_stack(
            [design, np.sin(2 * np.pi * best * times), np.cos(2 * np.pi * best * times)]
        )
        periods.append(span / float(best))
    return periods
