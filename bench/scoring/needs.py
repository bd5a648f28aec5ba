"""Each of `contracts.NEEDS`, from a model's answers, in the data's own units and by feature."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from bench.contracts import Array
from bench.data.draw import Draw
from bench.protocol.arrays import Answers, Prediction
from bench.protocol.transform import TargetTransform
from bench.relevance.effects import shares


class Needs:
    """A need that cannot be met is None."""

    def __init__(self, draw: Draw, answers: Answers, truth: Callable[[], Array | None]) -> None:
        """`truth` gives each input's true share. It is slow, and few metrics ask."""
        self.draw, self.answers, self._truth = draw, answers, truth
        self.transform = answers.transform
        self.y, self.y_train = draw.raw.y_test, draw.raw.y_train
        test = self.undone(answers.test)
        self.mean, self.std = test.mean, test.deviation
        self.curved = self.as_curved(answers.test)

    @cached_property
    def inside(self) -> Array:
        X = self.draw.raw.X_test.copy()
        X[:, self.draw.m :] = np.nan  # a decoy's range says nothing of extrapolation
        return self.draw.encoder.inside(X)

    @property
    def train_mean(self) -> Array | None:
        training = self.answers.training
        return None if training is None else self.undone(training).mean

    @property
    def weights(self) -> Array | None:
        attributes = self.answers.attributes
        has_categories = any(feature.levels is not None for feature in self.draw.features)
        if has_categories or attributes.basis is not None or not self.transform.is_linear:
            return None
        weights = self.in_own_units(attributes.weights)
        return None if weights is None else weights[self.draw.encoder.starts[:-1]]

    @property
    def true_weights(self) -> Array | None:
        return self._padded(self.draw.generator.weights) if self.draw.generator else None

    @cached_property
    def native(self) -> Array | None:
        """For a category, the norm over its columns."""
        if (values := self.answers.attributes.relevance) is None:
            return None
        return np.asarray(np.hypot.reduceat(np.abs(values), self.draw.encoder.starts[:-1]))

    @cached_property
    def selected(self) -> Array | None:
        kept = self.answers.attributes.support
        return None if kept is None else np.logical_or.reduceat(kept, self.draw.encoder.starts[:-1])

    @property
    def truth(self) -> Array | None:
        return self._padded(self._truth())

    @property
    def effect(self) -> Array | None:
        effects = self.answers.effects
        return None if effects is None else shares(effects)

    def undone(self, prediction: Prediction) -> Prediction:
        scale, error = self.transform, self.answers.held_out_error
        if error is not None:
            prediction = Prediction(prediction.mean, np.full(len(prediction.mean), error))
        found = scale.undo_prediction(prediction)
        return found if error is None else Prediction(found.mean)

    def as_curved(self, prediction: Prediction) -> "CurvedPrediction | None":
        scale, deviation = self.transform, prediction.deviation
        if scale.is_linear or deviation is None:
            return None
        return CurvedPrediction(scale, prediction.mean, deviation)

    def in_own_units(self, weights: Array | None) -> Array | None:
        """On a curved scale, they stay those of the curve's values."""
        if weights is None:
            return None
        return np.asarray(weights * self.transform.unit / self.draw.prepared.scale)

    def _padded(self, values: Sequence[float] | Array | None) -> Array | None:
        """With 0 for the irrelevant features and the decoys."""
        if values is None:
            return None
        return np.pad(np.asarray(values, float), (0, len(self.draw.features) - len(values)))


@dataclass(frozen=True)
class CurvedPrediction:
    """Meets `contracts.Curved`. `middle` and `deviation` are as the regressor gave them."""

    scale: TargetTransform
    middle: Array
    deviation: Array

    def quantile(self, level: float) -> Array:
        return self.scale.undo(self.middle + NormalDist().inv_cdf(level) * self.deviation)

    def log_density(self, y: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):  # a certain prediction has none
            z = (self.scale.apply(y) - self.middle) / self.deviation
            height = self.scale.slope(y) / (self.deviation * math.sqrt(2 * math.pi))
            return np.asarray(np.log(height) - z * z / 2)

    def share_inside(self, y: Array, level: float) -> float:
        """Of the rows, within their central intervals of this level."""
        low, high = self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)
        return float(np.mean((low <= y) & (y <= high)))
