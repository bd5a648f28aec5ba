"""Training rows as a regressor takes them, and holding some out as the split around them does."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bench.contracts import Array
from bench.data.splits import Rows, inner_splits
from bench.protocol.arrays import TrainingSet
from bench.protocol.recipes import Split
from bench.support.seeds import stream
from bench.worker.fitted import as_inputs


@dataclass(frozen=True)
class Examples:
    source: TrainingSet
    X: Any
    y: Array
    """The regressor's own copies: an array or a DataFrame, and the transformed target."""
    split: Split
    seed: int
    repeat: int

    @classmethod
    def of(cls, source: TrainingSet, split: Split, seed: int = 0, repeat: int = 0) -> Self:
        X = as_inputs(source.X.copy(), source.columns)
        return cls(source, X, source.transform.apply(source.y), split, seed, repeat)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> Self:
        own = self.source
        source = replace(
            own, X=own.X[rows], y=own.y[rows], units=own.units[rows], times=own.times[rows]
        )
        X = source.X.copy() if own.columns is None else self.X.iloc[rows].reset_index(drop=True)
        return replace(self, source=source, X=X, y=self.y[rows])

    def sample(self, most: int | None) -> Self:
        if most is None or len(self) <= most:
            return self
        # Unlike a Generator's, this stream is the same in every environment's NumPy.
        return self.take(np.sort(np.random.RandomState(0).permutation(len(self))[:most]))

    def folds(self, count: int, purpose: str, split: Split | None = None) -> list["Fold"]:
        rows = Rows(self.source.units, self.source.units, self.source.times)
        rng = stream(self.seed, self.repeat, purpose)
        return [Fold(self, *sides) for sides in inner_splits(rows, split or self.split, rng, count)]


@dataclass(frozen=True)
class Fold:
    """Its rows are copied only when they are asked for."""

    whole: Examples
    training_rows: Array
    held_out_rows: Array

    @property
    def training(self) -> Examples:
        return self.whole.take(self.training_rows)

    @property
    def held_out(self) -> Examples:
        return self.whole.take(self.held_out_rows)
