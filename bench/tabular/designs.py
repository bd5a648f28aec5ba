"""Recognising a designed experiment, and the analysis of variance of its response surface.

A design has about as many points as a model has terms, so a point that is held out is hard to
predict however small the noise. Its factors are therefore judged on all its rows, by F tests.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple, TypeAlias

import numpy as np

from bench.contracts import Array
from bench.data.tables import TableArrays
from bench.protocol.descriptions import Design

_MOST_LEVELS, _MOST_POINTS, _MOST_IMBALANCE = 5, 100, 3
_MOST_CORRELATION = 0.3
"""Between two factors' columns. A design's are uncorrelated, but for any runs that were lost."""
_MOST_CUBED, _MOST_ADDED = 7, 6
_ALPHA, _ROUNDING = 0.05, 1e-24

Terms: TypeAlias = dict[tuple[int, ...], Array]
"""The columns of each term of a model, by the factors whose product it is."""


class _Squares(NamedTuple):
    total: float
    freedom: int

    @property
    def variance(self) -> float:
        return self.total / max(self.freedom, 1)

    def less(self, other: "_Squares") -> "_Squares":
        return _Squares(max(self.total - other.total, 0), self.freedom - other.freedom)


def recognise(table: TableArrays) -> Design | None:
    X, y = table.X, table.y - table.y.mean()
    _, first, point, counts = np.unique(
        table.settings, return_index=True, return_inverse=True, return_counts=True
    )
    if len(first) > _MOST_POINTS or not 2 <= X.shape[1] < len(first) or np.isnan(X).any():
        return None
    if not y.any() or not all(2 <= len(np.unique(x)) <= _MOST_LEVELS for x in X.T):
        return None
    # Only a centre has many more runs. Unequal counts would let unequal noise pass an F test.
    if np.sort(counts)[-2] > _MOST_IMBALANCE * counts.min():
        return None
    pairs = zip(X[first].T, table.features, strict=True)
    factors = [_columns(x, feature.levels is not None) for x, feature in pairs]
    if any(np.abs(a.T @ b).max() > _MOST_CORRELATION * len(a) for a, b in combinations(factors, 2)):
        return None
    unit = float(np.abs(y).max())
    means = np.bincount(point, y / unit) / counts
    pure = _Squares(float(np.square(y / unit - means[point]).sum()), len(y) - len(first))
    if not (p := _Analysis(factors, means, np.sqrt(counts), pure).p_of_each_factor()):
        return None
    by_name = {feature.name: own for feature, own in zip(table.features, p, strict=True)}
    return Design(len(first), by_name, unit * pure.variance**0.5 if pure.freedom else None)


def _columns(x: Array, is_category: bool) -> Array:
    columns = x[:, None] == np.unique(x)[1:] if is_category else x[:, None] / np.abs(x).max()
    return np.asarray((columns - columns.mean(axis=0)) / columns.std(axis=0))


@dataclass(frozen=True)
class _Analysis:
    """Least squares on the points' means. `pure` is the scatter of the replicates about those."""

    factors: Sequence[Array]
    means: Array
    weights: Array
    pure: _Squares

    def p_of_each_factor(self) -> list[float] | None:
        """With squares and interactions if the design can tell them apart, or else without."""
        linear = self._terms(0) | self._terms(1)
        for terms in (linear | self._terms(2), linear):
            misfit = self._misfit(terms)
            is_confounded = any(
                self._misfit({k: x for k, x in terms.items() if k != key}).freedom == misfit.freedom
                for key in self._terms(1)
            )
            if not is_confounded and self.pure.freedom + misfit.freedom >= 2:
                break
        else:
            return None
        misfit = self._misfit(terms := self._extended(terms))
        reduced = ({k: x for k, x in terms.items() if j not in k} for j in range(len(self.factors)))
        return [_p(self._misfit(own).less(misfit), *self._noise(misfit)) for own in reduced]

    def _noise(self, misfit: _Squares) -> tuple[float, int]:
        """A variance and its freedom. Replicates that share some noise would understate it."""
        pure = self.pure
        lacks_fit = (
            pure.freedom and misfit.freedom and _p(misfit, pure.variance, pure.freedom) <= _ALPHA
        )
        return max(pure.variance, misfit.variance), misfit.freedom + (
            0 if lacks_fit else pure.freedom
        )

    def _extended(self, terms: Terms) -> Terms:
        """With any few terms of the third order that stand far out of its misfit."""
        best, misfit = terms, self._misfit(terms)
        candidates = self._terms(3) if len(self.factors) <= _MOST_CUBED else {}
        for _ in range(min(max(misfit.freedom // 2, 1), _MOST_ADDED) if self.pure.freedom else 0):
            left = {key: self._misfit(terms | {key: x}) for key, x in candidates.items()}
            if not (left := {k: own for k, own in left.items() if own.freedom < misfit.freedom}):
                break
            key = min(left, key=lambda key: left[key].total)
            terms = terms | {key: candidates[key]}
            rest = left[key] if left[key].freedom else self.pure
            if _p(misfit.less(left[key]), rest.variance, rest.freedom) * misfit.freedom <= _ALPHA:
                best = terms
            misfit = left[key]
        return best

    def _terms(self, order: int) -> Terms:
        def times(a: Array, b: Array) -> Array:
            return np.asarray((a[:, :, None] * b[:, None, :]).reshape(len(a), -1))

        keys = combinations_with_replacement(range(len(self.factors)), order)
        return {k: reduce(times, (self.factors[j] for j in k), self.weights[:, None]) for k in keys}

    def _misfit(self, terms: Terms) -> _Squares:
        design, y = np.hstack(list(terms.values())), self.means * self.weights
        weights, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-9)
        return _Squares(float(np.square(y - design @ weights).sum()), len(y) - int(rank))


def _p(squares: _Squares, variance: float, freedom: int) -> float:
    from scipy.special import fdtrc  # slow to import, and few tables are designs

    return float(fdtrc(squares.freedom, freedom, squares.variance / max(variance, _ROUNDING)))
