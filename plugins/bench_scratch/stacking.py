"""Stacking (Wolpert, 1992): weights for several models, from their errors on held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from bench_scratch import linalg
from bench_scratch.estimator import Model, Prediction
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.sites import Sites
from bench_scratch.state import Part, part
from bench_scratch.warp import TargetWarp

EVEN_ROWS = 15.0
"""The pull towards equal weights is worth this many rows' errors."""
LEAST_WEIGHT = 0.05
"""A member with less is not worth its time in `predict`."""
FARTHEST_ERROR = 5.0
"""In standard deviations. An error counts as no more, so that a few wild ones cannot decide."""


@part("stack member")
class Member(Model):
    """One kind of model of the warped target, as the mean of those that its folds gave."""

    warp: TargetWarp
    models: tuple[Model, ...]
    typical_variance: float
    """Of the warped target. Undoing a logarithm with each row's own variance would raise the
    prediction most where least is known."""

    def mean(self, X: Floats) -> Floats:
        mean = np.mean([model.mean(X) for model in self.models], axis=0)
        return self.warp.mean(mean, self.typical_variance)

    def predict(self, X: Floats) -> Prediction:
        return self.unwarped(Prediction(*np.mean([m.predict(X) for m in self.models], axis=0)))

    def unwarped(self, warped: Prediction) -> Prediction:
        stretch = self.warp.variance(warped.mean, warped.variance) / warped.variance
        mean = self.warp.mean(warped.mean, self.typical_variance)
        latent = stretch * warped.latent + self._clipped(warped.mean) ** 2
        return Prediction(mean, latent, stretch * warped.noise)

    def _clipped(self, mean: Floats) -> Floats:
        return self.warp.clipped(mean)


class Candidate(NamedTuple):
    name: str
    member: Member
    held_out: Prediction
    """Of y at some rows, each predicted without its target."""
    effects: Floats
    """The variance that each feature brings."""
    is_specialist: bool = False
    """Whether it suits so few tables that it joins the stack only if it is the best alone."""

    @classmethod
    def of(
        cls,
        name: str,
        warp: TargetWarp,
        models: Sequence[Model],
        warped: Prediction,
        effects: Floats,
    ) -> Candidate:
        member = Member(warp, tuple(models), float(np.median(warped.variance)))
        return cls(name, member, member.unwarped(warped), effects)


@part("stack")
class Stack(Part):
    members: tuple[Model, ...]
    weights: Floats
    offset: float = 0.0

    def mean(self, X: Floats) -> Floats:
        means: Floats = np.array([member.mean(X) for member in self.members])
        return self.weights @ means + self.offset

    def mixed(self, predictions: Sequence[Prediction] | Floats) -> Prediction:
        """The moments of the members' mixture, which is wider where they disagree."""
        means, latents, noises = np.swapaxes(predictions, 0, 1)
        mean = self.weights @ means
        latent = self.weights @ (latents + (means - mean) ** 2)
        return Prediction(mean, latent, self.weights @ noises)

    def unbiased(self, means: Floats, sites: Sites, y_mean: float) -> Stack:
        """With its mean error added, as a member that is warped or robust estimates no mean.

        The held-out sites may be a sample, and hold too many or too few of a rare target. So the
        errors' line on y is read at the mean of all the rows: the regression estimator of surveys.
        """
        shares = sites.weights / sites.weights.sum()
        errors, y = sites.y - means, sites.y - shares @ sites.y
        slope = np.clip(shares @ (errors * y) / (shares @ (y * y) + EPSILON), 0.0, 1.0)
        offset = shares @ errors + slope * (y_mean - shares @ sites.y)
        return replace(self, offset=self.offset + float(offset))


def stack(candidates: list[Candidate], y: Floats) -> tuple[Stack, list[Candidate]]:
    """The stack, and the candidates that it kept. They predicted the targets y."""
    losses = linalg.squared_row_norms(_tempered_errors(candidates, y))
    best = candidates[losses.argmin()]
    candidates = [each for each in candidates if each is best or not each.is_specialist]
    weights = _weights(_tempered_errors(candidates, y))
    kept = np.flatnonzero(weights >= LEAST_WEIGHT)
    members = tuple(candidates[i].member for i in kept)
    return Stack(members, weights[kept] / weights[kept].sum()), [candidates[i] for i in kept]


def _tempered_errors(candidates: list[Candidate], y: Floats) -> Floats:
    """Members × rows. A row that all of them miss by far is scaled down, lest it choose alone."""
    errors = y - np.array([candidate.held_out.mean for candidate in candidates])
    stds = np.sqrt([candidate.held_out.variance for candidate in candidates])
    tempered: Floats = errors / np.maximum(np.abs(errors / stds).min(axis=0) / FARTHEST_ERROR, 1.0)
    return tempered


def _weights(errors: Floats) -> Floats:
    """The w ≥ 0 with Σw = 1 that minimise |wᵀE|² + λ|w|², for errors E of members × rows.

    The loss is homogeneous, so a soft constraint on Σw changes only the length of w.
    """
    k, n = errors.shape
    least = np.sqrt((errors**2).mean(axis=1).min()) + EPSILON
    A = np.vstack([errors.T / least, np.sqrt(EVEN_ROWS) * np.eye(k), np.full(k, np.sqrt(n))])
    weights: Floats = nnls(A, np.append(np.zeros(n + k), np.sqrt(n)))[0]
    return weights / float(weights.sum())
