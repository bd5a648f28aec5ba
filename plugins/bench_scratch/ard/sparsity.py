"""Whether the features that stand out are the whole story.

They are when the truth is sparse and strong. With dense, weak or correlated weights, keeping only
them underfits, which shows in one of two ways: the choice is arbitrary, or signal is left over.
"""

from __future__ import annotations

import math
from dataclasses import replace

from scipy.special import gammaincc, ndtr

from bench_scratch.ard.design import Design
from bench_scratch.ard.fit import Fit
from bench_scratch.ard.precisions import Outcome, background_fit, dense_fit, sparse_fit
from bench_scratch.ard.selection import Selection
from bench_scratch.ard.stepwise import doubt, select
from bench_scratch.linear.evidence import student_widening

FALSE_ALARMS = 0.3
"""The features that a false alarm of signal lets into an average fit of pure noise."""
DENSE_DEVIANCE = 5.0
"""Prior odds of 12 to 1 against a shared variance, where it competes with a selection."""
FEW_ROWS = 20
"""With fewer, no test has the power to show weights worth having, so those odds are reversed."""
FEW_FEATURES = 200
"""With no more than this, the evidence test costs too little to need a screen."""


def most_probable_fit(design: Design, max_iter: int, tol: float) -> Outcome:
    """The sparse fit if it is the whole story, and else the dense one."""
    selection = select(design)
    sparse = sparse_fit(selection, max_iter, tol)
    start = _dense_start(selection, sparse.fit)
    if start is not None:
        return dense_fit(start, max_iter, tol)
    return replace(sparse, widening=doubt(selection) * student_widening(selection.freedom))


def _dense_start(selection: Selection, sparse: Fit) -> Fit | None:
    """A fit on every feature, if the selection is not enough."""
    design, is_arbitrary = selection.design, _is_arbitrary(selection)
    is_short = max(design.freedom, design.features) < FEW_ROWS and len(selection.candidates()) > 0
    if not (is_short or is_arbitrary or _may_leave_signal(selection)):
        return None
    background = background_fit(selection)
    gain = 2.0 * (background.log_evidence - sparse.log_evidence)
    if is_short or (design.is_crowded and selection.chosen):
        # With so few rows to spare, a start that favours the wrong features is never undone.
        nothing = Selection(design)
        ridge, null = background_fit(nothing), sparse_fit(nothing, 1, 0.0).fit
        ridge_deviance = 2.0 * (null.log_evidence - ridge.log_evidence)
        deviance = selection.deviance(len(selection.chosen), selection.residual)
        bar = min(deviance, deviance - gain + DENSE_DEVIANCE)
        if ridge_deviance < (min(bar + DENSE_DEVIANCE, 0) if is_short else bar - DENSE_DEVIANCE):
            return ridge
    return background if is_arbitrary or _is_significant(gain, selection) else None


def _is_arbitrary(selection: Selection) -> bool:
    """Whether too many chosen features beat their best substitute by less than the threshold.

    Dropping a feature gives its direction u back to the others: s += (uᵀx)², q += (uᵀx)(uᵀy).
    Too many is one for each hundred others. One weak feature is excused, as chance lets one in.
    """
    others = selection.candidates()
    if not (selection.chosen and len(others)):
        return False
    standing, bar = selection.standing(), selection.threshold * selection.noise_variance
    along = standing.directions.T @ selection.factor.take(others, axis=1)
    q = along * standing.projections[:, None] + selection.q[others]
    substitute = (q * q / (along * along + selection.s[others])).max(axis=1)
    own = standing.projections**2
    doubtful = own[own - substitute < bar]
    excused = len(doubtful) > 0 and doubtful.min() < 2.0 * bar
    return bool(len(doubtful) - excused >= len(others) / 100)


def _may_leave_signal(selection: Selection) -> bool:
    """A screen that saves a fit on every feature: is the others' Σz² large for its gamma law?

    It is stricter with more features, where that fit costs more. With about as many features as
    rows it has little power, and passes everything.
    """
    count, freedom = len(selection.candidates()), selection.freedom
    if not count:
        return False
    if freedom / 2 <= count <= FEW_FEATURES:
        return True
    z_squares = max(count + selection.excess() * freedom, 0.0)
    variance = 2.0 * count * (freedom - 1) / (freedom + 2)
    chance = gammaincc(count**2 / variance, z_squares * count / variance)
    return bool(chance < min(0.3, 10.0 / count))


def _is_significant(gain: float, selection: Selection) -> bool:
    """Whether the deviance falls by more than chance when the other features share a variance.

    A false alarm can let in every feature, so the level falls with their number. It rises with
    the number already chosen, which makes more plausible.
    """
    level = FALSE_ALARMS * (len(selection.chosen) + 1) / selection.design.features
    return bool(gain > 0 and ndtr(-math.sqrt(gain)) < level)
