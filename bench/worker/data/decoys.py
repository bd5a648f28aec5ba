"""Decoys: shuffled copies of columns, which show how much relevance a useless one gets."""

from collections.abc import Sequence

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
        return [Feature(decoy_name(k), real[j].levels) for k, j in enumerate(self._copied)]

    def added_to(self, X: Array, purpose: str) -> Array:
        """Each set of rows is shuffled by itself, so no test value reaches a training row."""
        if not len(self._copied):
            return X
        rng = stream(self._seed, self._repeat, f"{purpose} decoys")
        return np.hstack([X, rng.permuted(X[:, self._copied], axis=0)])
