"""What a fit yields: one regressor or a bag of them, and any calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench.contracts import Array, Feature
from bench.protocol.arrays import Attributes
from bench.protocol.predictive import Predictive
from bench.protocol.recipes import Params
from bench.worker.calibration import Calibration
from bench.worker.fitted import Fitted, as_inputs


@dataclass(frozen=True)
class Bag:
    """It takes arrays, and answers on the regressors' scale. Most bags have one member."""

    members: Sequence[Fitted]
    columns: Sequence[Feature] | None = None
    """If they take a DataFrame."""
    tuned: Params = field(default_factory=dict)
    calibration: Calibration | None = None
    """For the caller to apply, once the mean has passed through the target's transform."""

    @property
    def regressor(self) -> Any:
        """The estimator, or a list of several."""
        regressors = [member.regressor for member in self.members]
        return regressors if len(regressors) > 1 else regressors[0]

    def predict(self, X: Array) -> Array:
        inputs = as_inputs(X, self.columns)
        return mean_of([member.predict(inputs) for member in self.members])

    def predictive(self, X: Array, middles: Sequence[Array] = ()) -> Predictive:
        """`middles` are the members' predictions, if they are known already."""
        inputs = as_inputs(X, self.columns)
        middles = middles or [member.predict(inputs.copy()) for member in self.members]
        pairs = zip(self.members, middles, strict=True)
        parts = [member.predictive(inputs.copy(), middle) for member, middle in pairs]
        return Predictive.mixture(parts) if len(parts) > 1 else parts[0]

    def attributes(self, columns: int, in_full: bool = False) -> Attributes:
        """The members' mean. A column counts as selected if most of them kept it."""
        first, *others = each = [member.attributes(columns, in_full) for member in self.members]
        if not others:
            return first
        relevance, support, weights, intercept = (
            None if any(value is None for value in values) else np.mean(values, axis=0)
            for name in ("relevance", "support", "weights", "intercept")
            if (values := [getattr(own, name) for own in each])
        )
        support = None if support is None else support > 0.5
        return Attributes(relevance, support, weights, None, intercept, first.basis)


def mean_of(predictions: Sequence[Array]) -> Array:
    return np.mean(predictions, axis=0) if len(predictions) > 1 else predictions[0]
