"""Imputing, encoding and standardising, all learned from training rows alone."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bench.contracts import Array, Feature
from bench.protocol.arrays import Scaling


class Preparation:
    """Maps rows of features, a category being a level's number, to what a regressor sees."""

    def __init__(self, features: Sequence[Feature], X: Array, y: Array, standardize: bool) -> None:
        self.features, self._training = features, X
        self.seen = {
            j: np.unique(X[:, j][~np.isnan(X[:, j])])
            for j, feature in enumerate(features)
            if feature.levels is not None
        }
        """For each category, the levels that the training rows have."""
        # Two levels need one column. With more, dropping one would make it a special case.
        self._encoded = {j: seen[-1:] if len(seen) <= 2 else seen for j, seen in self.seen.items()}
        widths = [max(1, len(self._encoded.get(j, ()))) for j in range(len(features))]
        self.starts = np.cumsum([0, *widths])
        """Feature j has the columns from starts[j] up to starts[j + 1]."""
        self.x = _learn_scaling(self._encode(X), standardize)
        self.y = _learn_scaling(y, standardize)

    def transform(self, X: Array) -> Array:
        return self.x.apply(np.ascontiguousarray(self._encode(X)))

    def columns(self, j: int) -> range:
        return range(self.starts[j], self.starts[j + 1])

    def column_names(self) -> list[str]:
        names = []
        for j, feature in enumerate(self.features):
            levels = [(feature.levels or ())[int(code)] for code in self._encoded.get(j, ())]
            names += [f"{feature.name} = {level}" for level in levels] or [feature.name]
        return names

    def inside(self, X: Array) -> Array:
        """For each row, whether all that it has lies within the training rows' range."""
        low, high = np.fmin.reduce(self._training), np.fmax.reduce(self._training)
        outside = (low > X) | (high < X)
        for j, seen in self.seen.items():
            outside[:, j] = ~(np.isin(X[:, j], seen) | np.isnan(X[:, j]))
        return np.asarray(~outside.any(axis=1))

    @cached_property
    def _typical(self) -> Array:
        """Each feature's median, or its commonest level."""
        typical = np.zeros(len(self.features))
        for j, column in enumerate(self._training.T):
            if len(known := column[~np.isnan(column)]):
                is_category = j in self.seen
                typical[j] = (
                    np.bincount(known.astype(int)).argmax() if is_category else np.median(known)
                )
        return typical

    def _encode(self, X: Array) -> Array:
        unknown = np.isnan(X)
        for j, seen in self.seen.items():
            unknown[:, j] = ~np.isin(X[:, j], seen)
        if unknown.any():
            X = np.where(unknown, self._typical, X)
        if not self.seen:
            return X
        levels = (self._encoded.get(j, ()) for j in range(X.shape[1]))
        return np.hstack(
            [X[:, [j]] == codes if len(codes) else X[:, [j]] for j, codes in enumerate(levels)],
            dtype=float,
        )


def _learn_scaling(values: Array, standardize: bool) -> Scaling:
    if not standardize:
        return Scaling(np.zeros(values.shape[1:]), np.ones(values.shape[1:]))
    # Measured from the first row, a constant is exactly 0; its own mean would leave rounding error
    # to be scaled up into noise.
    shifted = values - values[0]
    deviation = shifted.std(axis=0)
    centre = np.asarray(values[0] + shifted.mean(axis=0))
    return Scaling(centre, np.where(deviation > 0, deviation, 1.0))
