"""Decoys: shuffled copies of columns, which show how much relevance a useless one gets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.contracts import Array, Feature
from bench.protocol.recipes import DataRecipe, decoy_name
from bench.worker.seeds import stream


class Decoys:
    def __init__(self, recipe: DataRecipe, repeat: int, X_train: Array) -> None:
        self._seed, self._repeat = recipe.seed, repeat
        self._copied = np.zeros(0, int)
        if recipe.decoys:
            # A copy of a constant column would be a decoy that anything beats.
            varying = np.flatnonzero(np.fmin.reduce(X_train) < np.fmax.reduce(X_train))
            rng = stream(recipe.seed, repeat, "decoys")
            choices = rng.permutation(varying if len(varying) else X_train.shape[1])
            self._copied = np.resize(choices, recipe.decoys)

    def features(self, real: Sequence[Feature]) -> list[Feature]:
        return [replace(real[j], name=decoy_name(k)) for k, j in enumerate(self._copied)]

    def added_to(self, X: Array, purpose: str, groups: Array | None = None) -> Array:
        """Each set of rows is shuffled by itself, so no test value reaches a training row.

        `groups` are shuffled whole, so that a column with one value for each site keeps that.
        """
        if not len(self._copied):
            return X
        rng = stream(self._seed, self._repeat, f"{purpose} decoys")
        if groups is None:
            return np.hstack([X, rng.permuted(X[:, self._copied], axis=0)])
        return np.column_stack([X, *(X[_donors(groups, rng), j] for j in self._copied)])


def _donors(groups: Array, rng: np.random.Generator) -> Array:
    """For each row, one of the group that lends its own group values. A small one lends again."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    starts = np.cumsum(sizes) - sizes
    position = np.empty(len(group), int)
    position[np.argsort(group, kind="stable")] = np.arange(len(group))
    lender = rng.permutation(len(sizes))[group]
    shuffled_within = np.lexsort((rng.random(len(group)), group))
    return np.asarray(shuffled_within[starts[lender] + (position - starts[group]) % sizes[lender]])
