"""Finding features that a search has switched off although the residuals depend on them.

A feature's curved effects enter the covariance as wₘ², wₘ³ and so on. Near wₘ = 0 the gradient
cannot see them, which makes a false peak of the evidence. A χ² test of the residuals can.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from bench_scratch import linalg
from bench_scratch.gp.coordinates import LARGEST
from bench_scratch.gp.evidence import Evidence
from bench_scratch.inputs import EPSILON, Floats

TERMS = 6
"""The functions of one feature in one test."""
CLEAR_MISFIT = 22.5
"""Noise exceeds this χ², on six degrees of freedom, once in 1000 times."""
GROSS_MISFIT_PER_ROW = 0.3
FEATURES_AT_ONCE = 10
RUNGS = 4


def revived(evidence: Evidence, theta: Floats) -> Floats | None:
    """θ with shorter lengthscales for the features that the residuals most depend on, if any."""
    w, (n, m) = theta[:-1], evidence.X.shape
    in_use = 0.2 * float(np.clip(w.max(), 0.1, 5.0))
    faint = w < 0.3 * in_use
    loss = evidence.loss(theta)

    leaders = _within_one(evidence.X.T[np.argsort(-w)[: TERMS // 2]])
    partners = np.vstack([leaders, _bowl(leaders)])
    misfit = _misfits(evidence, evidence.X.T, _polynomials)
    together = _misfits(evidence, evidence.X.T[faint], lambda x: _bowl(x)[:, None] * partners)
    misfit[faint] = np.maximum(misfit[faint], together)

    # For a feature that is already in use, a mild misfit is the kernel's own: a retry cannot help.
    missed = (misfit > CLEAR_MISFIT + 2 * math.log(m)) & (
        faint | (misfit > GROSS_MISFIT_PER_ROW * n)
    )
    if not missed.any():
        return None
    missed &= misfit >= 0.7 * misfit[missed].max()  # Lesser misfits often go with the worst.
    shorter = np.maximum(10 * w, in_use)
    ladder = [
        np.append(np.where(missed, np.minimum(5**rung * shorter, LARGEST), w), theta[-1])
        for rung in range(RUNGS)
    ]
    return _best_rung(evidence, ladder, loss)


def _best_rung(evidence: Evidence, ladder: list[Floats], loss_to_beat: float) -> Floats:
    """The first dip below `loss_to_beat`, or else the first rung.

    A fast wiggle makes the loss rise before it falls, so the first rung may be too low to hold.
    """
    best, dipped = ladder[0], False
    for theta in ladder:
        loss = evidence.loss(theta)
        if loss < loss_to_beat:
            best, loss_to_beat, dipped = theta, loss, True
        elif dipped:
            break
    return best


def _misfits(evidence: Evidence, features: Floats, basis: Callable[[Floats], Floats]) -> Floats:
    """For each row of `features`, the χ² that its basis functions would remove."""
    misfit = np.empty(len(features))
    for some in linalg.row_blocks(len(features), 1, FEATURES_AT_ONCE):
        misfit[some] = evidence.removable_misfit(basis(_within_one(features[some])))
    return misfit


def _within_one(features: Floats) -> Floats:
    shifted = features - features.min(axis=1, keepdims=True)
    scaled: Floats = 2 * shifted / (shifted.max(axis=1, keepdims=True) + EPSILON) - 1
    return scaled


def _polynomials(x: Floats) -> Floats:
    """Chebyshev's, of degrees 1 to 6, as features × degrees × rows."""
    degrees = [x, 2 * x * x - 1]
    while len(degrees) < TERMS:
        degrees.append(2 * x * degrees[-1] - degrees[-2])
    return np.stack(degrees, axis=1)


def _bowl(x: Floats) -> Floats:
    """x² less its mean: the simplest effect that has no linear part."""
    squares = x * x
    centred: Floats = squares - squares.mean(axis=1, keepdims=True)
    return centred
