"""Setting the weights' prior variances v, all at once.

Without its own prior a weight has an estimate with precision s/σ² and z-score z. The prior takes
the share 1/(1 + vs) off that estimate, so a rule for v is a rule from s and z² to that shrinkage.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bench_scratch.ard.fit import Fit, Subset
from bench_scratch.ard.selection import Selection
from bench_scratch.inputs import Floats
from bench_scratch.linear.evidence import student_widening

RUNG = 4.0
"""The ratio between the variances that are tried."""
LARGEST_SIGNAL_TO_NOISE = 1e8
LEAST_GAIN = 0.5
"""In log evidence, for a rung. With a weight for each row it creeps up all the way to no noise."""
FEWEST_EM_STEPS, MOST_EM_STEPS = 6, 100
"""For each update of the variances. Stopping short keeps a mixture of few weights smooth."""
PRUNED_PER_ROW, PRUNED_PER_FEATURE = 0.01, 0.2
"""Limits, in noise variances, on the squared change in the predictions from dropping features."""


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    iterations: int
    converged: bool
    is_sparse: bool = True
    widening: float = 1.0
    """The factor on a new observation's variance for having learned the prior and the noise."""


def sparse_fit(selection: Selection, max_iter: int, tol: float) -> Outcome:
    """Keep the chosen features, each with the variance that maximises the evidence."""
    subset = Subset(selection.design, np.array(sorted(selection.chosen), dtype=np.intp))
    start = subset.fit(_own_variances(selection)[subset.kept])
    return (
        _settle(start, _best_evidence, max_iter, tol)
        if selection.chosen
        else Outcome(start, 1, True)
    )


def background_fit(selection: Selection) -> Fit:
    """Keep every feature, with one more variance that all share, set roughly by the evidence."""
    design = selection.design
    everything = Subset(design, design.varies.nonzero()[0])
    own = _own_variances(selection)[everything.kept]
    equal_to_noise = selection.freedom / float(selection.s[selection.candidates()].sum())

    def fit_at(signal_to_noise: float) -> Fit:
        # What the background explains was noise before, and variances are relative to the noise.
        return everything.fit(own * (1.0 + signal_to_noise) + signal_to_noise * equal_to_noise)

    signal_to_noise = min(0.5 * len(own) / design.freedom, 1.0)  # About the least that shows.
    best = fit_at(signal_to_noise)
    while (signal_to_noise := RUNG * signal_to_noise) < LARGEST_SIGNAL_TO_NOISE:
        fit = fit_at(signal_to_noise)
        if fit.log_evidence < best.log_evidence + LEAST_GAIN:
            break
        best = fit
    return best


def dense_fit(background: Fit, max_iter: int, tol: float) -> Outcome:
    """Shrink each weight as a prior learned from all of them would, and drop the useless ones."""
    mixture = ScaleMixture(background)
    outcome = _settle(background, mixture.shrinkage, max_iter, tol)
    fit = replace(_pruned(outcome.fit), tuning_freedom=mixture.tuning_freedom)
    widening = _dense_widening(fit, outcome.fit)
    return replace(outcome, fit=fit, is_sparse=False, widening=widening)


def _dense_widening(fit: Fit, unpruned: Fit) -> float:
    """Student's factor for the noise, and the variance from choosing v and from dropped weights.

    Dropping a weight does not make it known. A typical new row's variance is inversely proportional
    to the freedom left, so the last factor restores what it was before.
    """
    features = len(unpruned.weights)
    left = _freedom_left(fit, features)
    dropped = left / _freedom_left(unpruned, features)
    return student_widening(left) * (1.0 + fit.tuning_freedom / left) * dropped


def _freedom_left(fit: Fit, features: int) -> float:
    """The degrees of freedom that the weights leave.

    On a wide table there can be none, but a new row's variance is then mostly the prior's, which
    all the rows measure.
    """
    freedom, used = fit.subset.design.freedom, float((1.0 - fit.shrinkage).sum())
    return max(freedom - used, min(features - used, freedom / 2), 1.0)


class ScaleMixture:
    """The prior w ~ Σₖ πₖ N(0, σ²vₖ) on a fixed ladder of variances, with π learned by EM.

    The ladder climbs from a variance too small to be seen past the largest estimate.
    """

    def __init__(self, start: Fit) -> None:
        self.freedom = start.subset.design.freedom
        self.tuning_freedom = 0.0
        """2 Σ z² var(shrinkage | z). The sum is how much more the fit follows y than it would at
        fixed variances, and by Stein's lemma a squared residual falls by twice that."""
        s, z_squared = start.without_own_prior
        self.steps = min(max(len(s) // 3, FEWEST_EM_STEPS), MOST_EM_STEPS)
        lowest = 0.25 / float(s.max()) * min(1.0, self.freedom / len(s))
        span = max(float((z_squared / s).max()) / lowest, RUNG)
        self.ladder = lowest * RUNG ** np.arange(-1, math.ceil(math.log(span, RUNG)) + 2)
        self.shares = np.full(len(self.ladder), 1.0 / len(self.ladder))

    def shrinkage(self, s: Floats, z_squared: Floats) -> Floats:
        """E[1/(1 + vs) | z], which gives each weight its posterior mean under the mixture."""
        shrinkages = 1.0 / (1.0 + self.ladder[:, None] * s)
        # z ~ N(0, 1 + vs). Dividing by the top rung's exponential keeps one likelihood above 0.
        likelihood = np.exp((shrinkages[-1] - shrinkages) * (0.5 * z_squared))
        likelihood *= np.sqrt(shrinkages)
        for _ in range(self.steps):
            self.shares *= np.dot(likelihood, (1.0 / len(s)) / np.dot(self.shares, likelihood))
        likelihood /= np.dot(self.shares, likelihood)
        expected: Floats = np.dot(self.shares, likelihood * shrinkages)
        spread = np.dot(self.shares, likelihood * (shrinkages - expected) ** 2)
        self.tuning_freedom = min(2.0 * float(spread @ z_squared), self.freedom / 2)
        return expected


def _best_evidence(s: Floats, z_squared: Floats) -> Floats:
    """The evidence peaks at v = (z² - 1)/s, which must stay positive."""
    return 1.0 / np.maximum(z_squared, 1.01)


def _variances(shrinkage: Floats, s: Floats) -> Floats:
    return np.maximum(1.0 / shrinkage - 1.0, 1e-9) / s


def _own_variances(selection: Selection) -> Floats:
    """The evidence's choice for each chosen feature, judged by least squares; 0 for the others."""
    variances = np.zeros(selection.design.features)
    if selection.chosen:
        standing = selection.standing()
        z_squared = standing.projections**2 / selection.noise_variance
        variances[selection.chosen] = _variances(_best_evidence(standing.s, z_squared), standing.s)
    return variances


def _settle(
    fit: Fit, rule: Callable[[Floats, Floats], Floats], max_iter: int, tol: float
) -> Outcome:
    """Apply a rule until it would move the weights by under `tol` of their deviations."""
    for iteration in range(1, max_iter + 1):
        s, z_squared = fit.without_own_prior
        shrinkage = rule(s, z_squared)
        effective_weights = max(len(s) - fit.shrinkage.sum(), 1.0)
        if (shrinkage - fit.shrinkage) ** 2 @ z_squared <= tol**2 * effective_weights:
            return Outcome(fit, iteration, True)
        variances = _variances(shrinkage, s)
        if iteration > 2:  # Correlated weights, all moved at once, can overshoot in turn.
            variances = np.sqrt(variances * fit.variances)
        fit = fit.subset.fit(variances)
    return Outcome(fit, max_iter, False)


def _pruned(fit: Fit) -> Fit:
    """Drop the smallest weights, so long as the predictions hardly move."""
    design, squares = fit.subset.design, fit.weights**2
    allowed = min(PRUNED_PER_ROW * design.freedom, PRUNED_PER_FEATURE * len(squares))
    budget = share = allowed * fit.noise_variance
    order = squares.argsort()
    totals = squares[order].cumsum()
    while count := int(totals.searchsorted(share)):
        rest = np.sort(order[count:])
        smaller = Subset(design, fit.subset.kept[rest]).fit(fit.variances[rest])
        change = fit.weights.copy()
        change[rest] -= smaller.weights
        if fit.subset.squared_effect(change) <= budget:
            return smaller
        share = totals[count - 1] / RUNG  # Correlated weights matter together more than alone.
    return fit
