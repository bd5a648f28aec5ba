"""A fitted regressor, whose every answer is checked."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.contracts import Array
from bench.protocol.arrays import Attributes, Prediction
from bench.protocol.outcomes import PluginError
from bench.protocol.recipes import Params
from bench.worker.plugins.signatures import parameters


@dataclass(frozen=True)
class Fitted:
    regressor: Any
    tuned: Params

    def predict(self, X: Array) -> Array:
        return as_vector(self.regressor.predict(X), len(X), "predict")

    def deviation(self, X: Array) -> Array | None:
        """None if it has none."""
        answer = self._with_deviation(X)
        return None if answer is None else _as_deviation(answer[1], len(X))

    def prediction(self, X: Array) -> Prediction:
        """The mean and any deviation, from one call."""
        if (answer := self._with_deviation(X.copy())) is None:
            return Prediction(self.predict(X))
        return Prediction(as_vector(answer[0], len(X), "predict"), _as_deviation(answer[1], len(X)))

    def finish_lazy_work(self, row: Array) -> None:
        """Ask for one deviation, for whose sake a model may have put off part of its fit."""
        with suppress(Exception):  # it is reported where deviations are needed
            self._with_deviation(row)

    def attributes(self, columns: int) -> Attributes:
        """Its relevance, its selection and its weights, where it has a value for each column."""
        weights = self.for_each_column("coef_", columns)
        if (stated := getattr(self.regressor, "relevance_", None)) is not None:
            relevance: Array | None = as_vector(stated, columns, "relevance_")
        elif (relevance := weights) is None:
            relevance = self.for_each_column("feature_importances_", columns)
        support = self.for_each_column("support_", columns)
        if support is None or support.max() > 1:  # a support vector machine's are row numbers
            support = weights
        return Attributes(relevance, None if support is None else support != 0, weights)

    def for_each_column(self, name: str, columns: int) -> Array | None:
        """An attribute with one value for each input column; a basis's weights are not that."""
        values = getattr(self.regressor, name, None)
        if values is None or np.size(values) != columns or self.basis is not None:
            return None
        return np.asarray(values, float).ravel()

    @property
    def basis(self) -> list[str] | None:
        names = getattr(self.regressor, "weight_names_", None)
        return None if names is None else [str(name) for name in names]

    def _with_deviation(self, X: Array) -> tuple[Any, Any] | None:
        predict = self.regressor.predict
        accepted = parameters(getattr(predict, "__func__", predict))
        if "return_std" in accepted:
            if not _is_pair(answer := predict(X, return_std=True)):
                raise PluginError("predict(X, return_std=True) gave no pair (mean, deviation)")
            return answer[0], answer[1]
        if "**" in accepted:
            # A meta-estimator hands the keyword on, and each has its own way to refuse it.
            with suppress(Exception):
                if _is_pair(answer := predict(X, return_std=True)):
                    return answer[0], answer[1]
        return None


def _is_pair(answer: object) -> bool:
    return isinstance(answer, tuple | list) and len(answer) == 2


def _as_deviation(values: object, length: int) -> Array:
    deviation = as_vector(values, length, "the predictive deviation")
    if (deviation < 0).any():
        raise PluginError(f"the predictive deviation is negative ({deviation.min():.3g})")
    return deviation


def as_vector(values: object, length: int, what: str) -> Array:
    """A checked copy, since a regressor may write its next answer into the same array."""
    if values is None:
        raise PluginError(f"{what} gave None")
    vector = np.array(values, float)
    if vector.shape not in ((length,), (length, 1)):
        raise PluginError(f"{what} has shape {vector.shape}, where ({length},) was expected")
    if not np.isfinite(vector).all():
        raise PluginError(f"{what} gave NaN or infinite values")
    return vector.ravel()
