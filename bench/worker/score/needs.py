"""Each of `contracts.NEEDS`, from a model's answers, in the data's own units and by feature."""

from functools import cached_property

import numpy as np

from bench.contracts import Array
from bench.protocol.arrays import Answers, Prediction
from bench.worker.data.draw import Draw
from bench.worker.effects import shares
from bench.worker.score.curved import CurvedPrediction


class Needs:
    """A need that cannot be met is None."""

    def __init__(self, draw: Draw, answers: Answers) -> None:
        self.draw, self.answers, self._preparation = draw, answers, draw.preparation
        self.y, self.y_train = draw.raw.y_test, draw.raw.y_train
        test = self.undone(answers.test)
        self.mean, self.std = test.mean, test.deviation
        self.curved = self.as_curved(answers.test)

    @cached_property
    def inside(self) -> Array:
        X = self.draw.raw.X_test.copy()
        X[:, self.draw.m :] = np.nan  # a decoy's range says nothing of extrapolation
        return self._preparation.inside(X)

    @property
    def train_mean(self) -> Array | None:
        training = self.answers.training
        return None if training is None else self.undone(training).mean

    @property
    def weights(self) -> Array | None:
        attributes = self.answers.attributes
        has_categories = any(feature.levels is not None for feature in self.draw.features)
        if has_categories or attributes.basis is not None or self._preparation.y.is_curved:
            return None
        weights = self.in_own_units(attributes.weights)
        return None if weights is None else weights[self._preparation.starts[:-1]]

    @property
    def true_weights(self) -> Array | None:
        return self.draw.true_weights

    @cached_property
    def native(self) -> Array | None:
        """For a category, the norm over its columns."""
        if (values := self.answers.attributes.relevance) is None:
            return None
        return np.asarray(np.hypot.reduceat(np.abs(values), self._preparation.starts[:-1]))

    @cached_property
    def selected(self) -> Array | None:
        kept = self.answers.attributes.support
        return None if kept is None else np.logical_or.reduceat(kept, self._preparation.starts[:-1])

    @property
    def truth(self) -> Array | None:
        return self.draw.truth

    @property
    def effect(self) -> Array | None:
        effects = self.answers.effects
        return None if effects is None else shares(effects)

    def undone(self, prediction: Prediction) -> Prediction:
        scale, error = self._preparation.y, self.answers.held_out_error
        if error is None:
            return scale.undo_prediction(prediction)
        spread = Prediction(prediction.mean, np.full(len(prediction.mean), error))
        return Prediction(scale.undo_prediction(spread).mean)

    def as_curved(self, prediction: Prediction) -> CurvedPrediction | None:
        scale, deviation = self._preparation.y, prediction.deviation
        if not scale.is_curved or deviation is None:
            return None
        return CurvedPrediction(scale, prediction.mean, deviation)

    def in_own_units(self, weights: Array | None) -> Array | None:
        """On a curved scale, they stay those of the curve's values."""
        if weights is None:
            return None
        return np.asarray(weights * self._preparation.y.unit / self._preparation.x.scale)
