"""Whether the features that stand out are the whole story.

They are when the truth is sparse and strong. With dense, weak or correlated weights, keeping only
them underfits, which shows in one of two ways: the choice is arbitrary, or signal is left over.
"""

from __future__ import annotations

import math

from scipy.special import gammaincc, ndtr

from bench_scratch.ard.fit import Fit
from bench_scratch.ard.selection import Selection

NEGLIGIBLE_SHARE = 0.005
"""Of the residual variance. So little signal is not worth looking for."""
MATERIAL_SHARE = 0.02
"""Of the residual variance. Missing so much signal would show in the test error."""
FEW_FEATURES = 200
"""With no more than this, the evidence test costs too little to need a screen."""


def is_arbitrary(selection: Selection) -> bool:
    """Whether too many chosen features beat their best substitute by less than the threshold.

    Dropping a feature gives its direction u back to the others: s += (uᵀx)², q += (uᵀx)(uᵀy).
    Too many is a third of the chosen ones, or one for each hundred others. Chance lets a weak
    feature in now and then, so one is excused, or two if nothing else was chosen.
    """
    others = selection.candidates()
    if not (selection.chosen and len(others)):
        return False
    standing, bar = selection.standing(), selection.threshold * selection.noise_variance
    along = standing.directions.T @ selection.factor.take(others, axis=1)
    q = along * standing.projections[:, None] + selection.q[others]
    substitute = (q * q / (along * along + selection.s[others])).max(axis=1)
    own = standing.projections**2
    if len(own) <= 2 and own.max() < 2.0 * bar:
        return False
    if _is_near_miss(selection, len(others)):
        return True
    doubtful = own[own - substitute < bar]
    excused = len(doubtful) > 0 and doubtful.min() < 2.0 * bar
    return bool(len(doubtful) - excused >= min(len(own) / 3, len(others) / 100))


def _is_near_miss(selection: Selection, others: int) -> bool:
    """Whether a feature worth a tenth of the residual fell short only because rows are few.

    With k features chosen, the odds on one more are k times better than on the first.
    """
    lenient = selection.threshold - 2.0 * math.log(len(selection.chosen))
    bar = max(lenient * selection.noise_variance, 0.1 * selection.residual)
    return others < selection.freedom and bool(selection.reductions().max() > bar)


def may_leave_signal(selection: Selection) -> bool:
    """A screen for `leaves_signal`: is the other features' Σz² large for its gamma law?

    It is stricter with more features, where the full test costs more. It passes everything where
    it has little power: on correlated features, and on about as many features as rows.
    """
    others, freedom = selection.candidates(), selection.freedom
    count = len(others)
    if not count:
        return False
    uncorrelated_s = count * freedom / selection.design.freedom
    if selection.s[others].sum() < 0.8 * uncorrelated_s or freedom / 2 <= count <= FEW_FEATURES:
        return True
    excess = selection.excess()
    variance = 2.0 * count * (freedom - 1) / (freedom + 2)
    chance = gammaincc(count**2 / variance, (count + excess * freedom) * count / variance)
    return bool(excess >= NEGLIGIBLE_SHARE and chance < min(0.3, 10.0 / count))


def leaves_signal(selection: Selection, sparse: Fit, background: Fit) -> bool:
    """Whether the evidence rises significantly when all other features share a prior variance.

    A false alarm can select every feature, so the level falls with their number. It rises with
    the number already chosen, which makes more plausible, and with how much there is to gain.
    """
    features, chosen = len(background.weights), len(sparse.weights)
    level = min(0.001, 0.05 * (chosen + 1) / features)
    if background.noise_variance < (1.0 - MATERIAL_SHARE) * sparse.noise_variance:
        level = max(level, min((0.3 + 10 * chosen / features) / features, 0.1))
        if chosen and sparse.without_own_prior[1].min() < 2.0 * selection.threshold:
            level *= 3.0  # Where one feature barely passed, others may have barely failed.
    gain = background.log_evidence - sparse.log_evidence
    return bool(gain > 0 and ndtr(-math.sqrt(2.0 * gain)) < level)
