"""Linear functions with known weights.

Every input has variance 1, so redrawing input j alone gives a total effect of wj².
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from bench.contracts import Array, Generator, InputError, Sample
from bench_datasets.common import Uniform, at_least, checked_noise, count_relevant
from bench_datasets.conditions import with_conditions

SIGNAL_TO_NOISE = 3
WORST_CONDITION = 1e15
"""Beyond this, rounding the design to float64 decides its smallest singular value."""


def _draw_weights(rng: np.random.Generator, count: int) -> Array:
    return np.asarray(rng.uniform(0.5, 1.5, count) * rng.choice([-1.0, 1.0], count))


@with_conditions
def sparse_linear(
    *,
    m: int = 20,
    relevant: int | None = None,
    correlation: float = 0.0,
    noise: float | None = None,
    rng: np.random.Generator,
) -> Generator:
    """A few weights of size 0.5 to 1.5, at fixed, scattered places among standard normal features.

    m: features in all.
    relevant: how many have a weight; by default 5, or `m` if that is less.
    correlation: ρ, where features i and j have correlation ρ^|i - j|.
    noise: the noise's standard deviation; by default a third of the signal's.
    """
    count = count_relevant(relevant, m, default=5)
    if not -1 < correlation < 1:
        raise InputError(f"`correlation` must be above -1 and below 1, not {correlation}")
    weights = np.zeros(m)
    # The same places in every repeat, so that a feature's relevance can be averaged over them.
    weights[np.random.default_rng(0).choice(m, count, replace=False)] = _draw_weights(rng, count)

    def inputs(rng: np.random.Generator, rows: int) -> Array:
        x = rng.standard_normal((rows, m))
        if correlation:
            x[:, 1:] *= math.sqrt(1 - correlation**2)
            for j in range(1, m):
                x[:, j] += correlation * x[:, j - 1]
        return x

    if noise is None:
        noise = _signal_deviation(weights, correlation) / SIGNAL_TO_NOISE
    return Generator(
        inputs, lambda x: x @ weights, checked_noise(noise), relevance=weights**2, weights=weights
    )


def _signal_deviation(weights: Array, correlation: float) -> float:
    """√(Σij wi wj ρ^|i - j|), in one pass over the weights that are not 0."""
    variance = earlier = 0.0
    places = np.flatnonzero(weights)
    gaps = np.diff(places, prepend=0)
    for gap, weight in zip(gaps.tolist(), weights[places].tolist(), strict=True):
        earlier *= correlation**gap
        variance += weight * (weight + 2 * earlier)
        earlier += weight
    return math.sqrt(variance)


def ill_conditioned(
    *,
    n: int = 200,
    n_test: int = 1000,
    m: int = 10,
    condition: float = 1e6,
    rng: np.random.Generator,
) -> Generator:
    """A noise-free linear problem whose training matrix has a given condition number.

    Singular values fall geometrically and singular vectors are random. The columns have mean 0 and
    variance 1, so neither centring, standardising nor an intercept changes the conditioning.

    m: features, all with weights of size 0.5 to 1.5; fewer than `n`.
    condition: the largest singular value over the smallest, from 1 to 1e15.
    """
    at_least("m", m, 2)
    at_least("n", n, m + 1, "one more than `m`, or the weights are not determined")
    if not 1 <= condition <= WORST_CONDITION:
        raise InputError(f"`condition` must be from 1 to {WORST_CONDITION:g}, not {condition:g}")
    weights = _draw_weights(rng, m)
    mixing_seed, rows_seed = rng.integers(2**63, size=2)

    @cache
    def mixing() -> Array:
        return _mixing_matrix(np.random.default_rng(mixing_seed), m, condition)

    def inputs(rng: np.random.Generator, rows: int) -> Array:
        return np.asarray(rng.standard_normal((rows, m)) @ mixing())

    def sample() -> Sample:
        rows_rng = np.random.default_rng(rows_seed)
        normal = rows_rng.standard_normal((n, m))
        white = np.linalg.qr(normal - normal.mean(axis=0))[0] * math.sqrt(n)
        train, test = white @ mixing(), inputs(rows_rng, n_test)
        return Sample(train, train @ weights, test, test @ weights)

    return Generator(
        inputs,
        lambda x: x @ weights,
        n=n,
        n_test=n_test,
        relevance=weights**2,
        weights=weights,
        sample=sample,
    )


def _mixing_matrix(rng: np.random.Generator, m: int, condition: float) -> Array:
    """A random m × m matrix with columns of length 1 and the given condition number."""
    singular = np.geomspace(1, 1 / condition, m)
    singular /= math.sqrt(np.mean(singular**2))
    columns = np.linalg.qr(rng.standard_normal((m, m)))[0] * singular
    # Rotating a long column against a short one can bring it to length 1, and keeps the singular
    # values (Bendel and Mickey's algorithm for correlation matrices).
    excess = np.square(columns).sum(axis=1) - 1
    for _ in range(m - 1):
        pair = [excess.argmax(), excess.argmin()]
        (over, under), (long, short) = excess[pair], columns[pair]
        if over <= 0 or under >= 0:
            break
        dot = long @ short
        angle = math.atan(over / (dot + math.copysign(math.sqrt(dot**2 - over * under), dot)))
        cos, sin = math.cos(angle), math.sin(angle)
        columns[pair] = cos * long - sin * short, sin * long + cos * short
        excess[pair] = 0, over + under
    return np.asarray(columns.T)


@with_conditions
def pure_noise(*, m: int = 10, noise: float = 1.0) -> Generator:
    """A target that depends on none of its U[0, 1) features: whatever is found is false.

    m: features in all.
    noise: the target's standard deviation.
    """
    at_least("m", m, 1)
    return Generator(
        [Uniform()] * m, lambda x: np.zeros(len(x)), checked_noise(noise), relevance=np.zeros(m)
    )
