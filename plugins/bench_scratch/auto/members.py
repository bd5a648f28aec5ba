"""The models that are averaged, each with its predictions for rows that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bench_scratch.auto.warps import TargetWarp
from bench_scratch.inputs import Floats


class Posterior(Protocol):
    """A fitted model of the warped target. Rows come as `Views` gives them."""

    def mean(self, Z: Floats) -> Floats: ...

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of a new observation."""

    def effects(self) -> Floats:
        """The variance that each feature brings."""


@dataclass(frozen=True)
class Member:
    """One kind of model, as the mean of the posteriors that its folds gave."""

    name: str
    warp: TargetWarp
    posteriors: tuple[Posterior, ...]
    typical_variance: float
    """Of the warped target. Undoing a logarithm with each row's own variance would raise the
    prediction most where least is known."""

    def mean(self, Z: Floats) -> Floats:
        mean = np.mean([posterior.mean(Z) for posterior in self.posteriors], axis=0)
        return self.warp.mean(mean, self.typical_variance)

    def moments(self, Z: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of a new y."""
        mean, variance = np.mean([posterior.moments(Z) for posterior in self.posteriors], axis=0)
        return self.unwarped(mean, variance)

    def effects(self) -> Floats:
        effects: Floats = np.mean([posterior.effects() for posterior in self.posteriors], axis=0)
        return effects

    def unwarped(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return self.warp.mean(mean, self.typical_variance), self.warp.variance(mean, variance)


@dataclass(frozen=True)
class Candidate:
    """A member, and its moments of y at the last few sites, each predicted without its target."""

    member: Member
    mean: Floats
    variance: Floats
    is_specialist: bool = False
    """Whether it suits so few tables that it joins the average only if it is the best alone."""

    @classmethod
    def of(
        cls,
        name: str,
        warp: TargetWarp,
        posteriors: tuple[Posterior, ...],
        held_out: tuple[Floats, Floats],
    ) -> Candidate:
        """`held_out` has the moments of the warped target."""
        member = Member(name, warp, posteriors, float(np.median(held_out[1])))
        return cls(member, *member.unwarped(*held_out))
