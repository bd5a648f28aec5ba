"""What a fitted model gives on one repeat's data: each of `contracts.NEEDS`, on demand."""

from functools import cached_property

import numpy as np

from bench.contracts import Array
from bench.measure.data import Data
from bench.measure.effects import shares, total_effects
from bench.measure.model import Fitted


class Outcome:
    def __init__(self, data: Data, model: Fitted, prediction: Array) -> None:
        self.data, self.model, self._preparation = data, model, data.preparation
        self.y, self.y_train = data.raw.y_test, data.raw.y_train
        self.mean = self._preparation.y.undo(prediction)
        self.true_weights = data.true_weights
        self._lends_rows = True

    @cached_property
    def std(self) -> Array | None:
        return self.deviation(self.data.X_test)

    @cached_property
    def inside(self) -> Array:
        X = self.data.raw.X_test.copy()
        X[:, self.data.m :] = np.nan  # a decoy's range says nothing of extrapolation
        return self._preparation.inside(X)

    @cached_property
    def train_mean(self) -> Array:
        return self.predict(self.data.X)

    @cached_property
    def weights(self) -> Array | None:
        return None if self._preparation.seen else self.in_own_units("coef_")

    @cached_property
    def native(self) -> Array | None:
        return self.model.native(self._preparation)

    @cached_property
    def selected(self) -> Array | None:
        return self.model.selected(self._preparation)

    @property
    def truth(self) -> Array | None:
        return self.data.truth

    @cached_property
    def effect(self) -> Array:
        return shares(self._effects[0])

    @property
    def group_effect(self) -> Array:
        return shares(self._effects[1], of=self._effects[0])

    def predict(self, X: Array) -> Array:
        """For prepared rows, in the target's own units."""
        return self._preparation.y.undo(self._predict_unharmed(X))

    def deviation(self, X: Array) -> Array | None:
        deviation = self.model.deviation(X.copy())
        return None if deviation is None else deviation * self._preparation.y.scale

    def in_own_units(self, attribute: str) -> Array | None:
        values = self.model.weights(attribute, self.data.X.shape[1])
        if values is None:
            return None
        return np.asarray(values * self._preparation.y.scale / self._preparation.x.scale)

    @cached_property
    def _effects(self) -> list[Array]:
        """Of each feature, and of each group of related features."""
        columns = [self._preparation.columns(j) for j in range(len(self.data.features))]
        groups = [[c for j in group for c in columns[j]] for group in self.data.related]
        base, redrawn = map(self._preparation.transform, self.data.effect_rows)
        effects = total_effects(self._predict_unharmed, base, redrawn, [*columns, *groups])
        return np.split(effects, [len(columns)])

    def _predict_unharmed(self, X: Array) -> Array:
        # A read-only view, because a copy for each of 1000 features takes longer than predicting.
        if self._lends_rows:
            view = X.view()
            view.flags.writeable = False
            try:
                return self.model.predict(view)
            except (ValueError, TypeError):  # compiled code may insist on a writable array
                self._lends_rows = False
        return self.model.predict(X.copy())
