"""Friedman's test, Wilcoxon's signed-rank test and Holm's correction.

`scipy.stats` takes longer to import than a cached run takes in all, and with tied ranks, which
failures make common, its signed-rank test is exact only for a few datasets.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import special

from bench.contracts import Array

MOST_EXACT = 50
"""With more differences than this, the normal approximation takes over, as in SciPy."""


@dataclass(frozen=True)
class Friedman:
    statistic: float
    freedom: int
    p: float


def friedman(places: Array) -> Friedman:
    """Whether k regressors' places (columns) on the datasets (rows) differ by more than chance.

    χ² = (k - 1) Σⱼ (Σᵢ cᵢⱼ)² / Σᵢⱼ cᵢⱼ², with c the places less (k + 1) / 2. This allows for ties.
    """
    k = places.shape[1]
    centred = places - (k + 1) / 2
    scatter = np.sum(centred**2)
    if scatter == 0:
        return Friedman(0.0, k - 1, 1.0)
    statistic = float((k - 1) * np.sum(centred.sum(axis=0) ** 2) / scatter)
    return Friedman(statistic, k - 1, float(special.chdtrc(k - 1, statistic)))


def signed_ranks(differences: Array) -> Array:
    """Each row's ranks by size, with their signs. A difference of 0 takes no rank, and stays 0."""
    sizes = pd.DataFrame(np.where(differences == 0, np.nan, np.abs(differences)))
    return np.asarray(np.sign(differences) * sizes.rank(axis=1).fillna(0).to_numpy())


def wilcoxon_p(signed: Array) -> float:
    """The chance that coin tosses would give these signed ranks a sum as far from 0."""
    ranks = np.sort(np.abs(signed[signed != 0]))
    distance = abs(signed.sum())
    if len(ranks) > MOST_EXACT:
        return float(2 * special.ndtr(-distance / np.linalg.norm(ranks)))
    # Tied ranks end in a half, so twice each is whole.
    at_most = _cumulative_chances(tuple((2 * ranks).astype(int).tolist()))
    return min(2 * float(at_most[round(ranks.sum() - distance)]), 1.0)


@lru_cache(maxsize=256)
def _cumulative_chances(weights: tuple[int, ...]) -> Array:
    """The chance that the weights which tossed heads sum to at most 0, 1, 2, ..."""
    chances = np.zeros(sum(weights) + 1)
    chances[0] = 1
    for weight in weights:
        chances = (chances + np.roll(chances, weight)) / 2
    return np.cumsum(chances)


def holm(p: Array, tests: int) -> Array:
    """The smallest p times `tests`, the next times one fewer, and so on, never falling.

    Tests that are counted but not given are taken to have p = 1, which errs on the safe side.
    """
    rising = np.argsort(p)
    corrected = np.empty(len(p))
    corrected[rising] = np.maximum.accumulate(p[rising] * (tests - np.arange(len(p))))
    return np.minimum(corrected, 1.0)
