"""What the generated datasets share: an input distribution and checks of their parameters."""

from __future__ import annotations

import math
from dataclasses import dataclass

from bench.contracts import Array, InputError


@dataclass(frozen=True)
class Uniform:
    """Stands in for SciPy's, which takes a second to import and a millisecond to build."""

    low: float = 0.0
    high: float = 1.0

    def ppf(self, q: Array, /) -> Array:
        return self.low + (self.high - self.low) * q

    def cdf(self, x: Array) -> Array:
        return ((x - self.low) / (self.high - self.low)).clip(0, 1)

    @property
    def std(self) -> float:
        return (self.high - self.low) / math.sqrt(12)


def at_least(name: str, value: float, minimum: float, reason: str = "") -> None:
    if not (math.isfinite(value) and value >= minimum):
        because = f" ({reason})" if reason else ""
        raise InputError(f"`{name}` must be at least {minimum}{because}, not {value}")


def checked_noise(noise: float) -> float:
    at_least("noise", noise, 0, "a finite standard deviation")
    return noise


def count_irrelevant(m: int, own: int) -> int:
    """How many of `m` features are left over after a function's `own` inputs."""
    at_least("m", m, own, "the function's own inputs")
    return m - own


def count_relevant(relevant: int | None, m: int, default: int) -> int:
    """A default gives way to a small `m`, so that `m` can be swept; a given count does not."""
    at_least("m", m, 1)
    if relevant is None:
        return min(default, m)
    at_least("relevant", relevant, 1)
    at_least("m", m, relevant, "the value of `relevant`")
    return relevant
