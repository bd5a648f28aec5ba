"""Building, tuning and questioning a regressor, whatever its origin."""

import copy
import inspect
import itertools
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench.contracts import Array
from bench.jobs import Entrant, Params
from bench.measure.loading import Failure, keywords, load, one_line
from bench.measure.preparation import Preparation
from bench.measure.signatures import parameters


def is_instance(target: object) -> bool:
    return hasattr(target, "fit") and not isinstance(target, type)


def constructor(entrant: Entrant, random_state: int, chosen: Params) -> Callable[[], Any]:
    """A call that gives a fresh regressor, with all other work done beforehand."""
    target, params = load(entrant.plugin), keywords({**entrant.params, **chosen})
    if not is_instance(target):
        if "random_state" in parameters(target):
            params.setdefault("random_state", random_state)
        return partial(target, **params)
    if hasattr(target, "get_params") and (base := sys.modules.get("sklearn.base")):
        target = base.clone(target)  # forgets an earlier fit, which may have seen the test rows
        unseeded = (name for name, value in target.get_params().items() if value is None)
        seeds = {name: random_state for name in unseeded if name.endswith("random_state")}
        target.set_params(**{**seeds, **params})
    elif params:
        target = copy.deepcopy(target)
        vars(target).update(params)
    return partial(copy.deepcopy, target)


@dataclass(frozen=True)
class Fitted:
    regressor: Any
    tuned: Params

    def predict(self, X: Array) -> Array:
        return as_vector(self.regressor.predict(X), len(X), "predict")

    def deviation(self, X: Array) -> Array | None:
        accepted = parameters(getattr(self.regressor.predict, "__func__", self.regressor.predict))
        if not accepted.keys() & {"return_std", "**"}:
            return None
        try:
            answer = self.regressor.predict(X, return_std=True)
        except TypeError:
            if "return_std" in accepted:
                raise
            return None  # a pipeline passed the keyword on to a step that has no use for it
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            if "return_std" not in accepted:
                return None
            raise Failure("predict(X, return_std=True) did not return a pair (mean, deviation)")
        deviation = as_vector(answer[1], len(X), "the predictive deviation")
        if (deviation < 0).any():
            raise Failure(f"the predictive deviation is negative ({deviation.min():.3g})")
        return deviation

    def weights(self, name: str, columns: int) -> Array | None:
        """An attribute with one value for each input column; a basis's weights are not that."""
        values = getattr(self.regressor, name, None)
        if values is None or np.size(values) != columns or self.basis_names is not None:
            return None
        return np.asarray(values, float).ravel()

    @property
    def basis_names(self) -> Sequence[str] | None:
        return getattr(self.regressor, "weight_names_", None)

    def native(self, preparation: Preparation) -> Array | None:
        """The model's own relevance of each feature: for a category, the norm over its columns."""
        columns = preparation.starts[-1]
        if (stated := getattr(self.regressor, "relevance_", None)) is not None:
            values: Array | None = as_vector(stated, columns, "relevance_")
        elif (values := self.weights("coef_", columns)) is None:
            values = self.weights("feature_importances_", columns)
        if values is None:
            return None
        return np.asarray(np.hypot.reduceat(np.abs(values), preparation.starts[:-1]))

    def selected(self, preparation: Preparation) -> Array | None:
        columns = preparation.starts[-1]
        kept = self.weights("support_", columns)
        if kept is None or kept.max() > 1:  # a support vector machine's are row numbers
            kept = self.weights("coef_", columns)
        return None if kept is None else np.logical_or.reduceat(kept != 0, preparation.starts[:-1])


class Trainer:
    """Calling it is the work that is timed: construct, tune and fit."""

    def __init__(self, entrant: Entrant, random_state: int) -> None:
        combinations = itertools.product(*entrant.tune.values())
        choices = [dict(zip(entrant.tune, values, strict=True)) for values in combinations]
        self._candidates = [(c, constructor(entrant, random_state, c)) for c in choices]

        target = load(entrant.plugin)
        self._may_decline = hasattr(target, "skip_reason") or inspect.isfunction(target)

    def skip_reason(self, n: int, m: int) -> str:
        """Drop the candidates that decline this size. If that is all of them, say why."""
        if not self._may_decline:
            return ""
        asks = (getattr(make(), "skip_reason", None) for _, make in self._candidates)
        reasons = [ask and ask(n, m) for ask in asks]
        self._candidates = [c for c, why in zip(self._candidates, reasons, strict=True) if not why]
        return "" if self._candidates else str(reasons[0])

    def __call__(self, X: Array, y: Array, splits: Sequence[tuple[Array, Array]]) -> Fitted:
        """`splits` are the inner ones for tuning; without any, the first candidate is fitted."""
        chosen, construct = self._candidates[0]
        if splits:
            # A rejected candidate's failure to converge says nothing of the chosen one.
            with warnings.catch_warnings(action="ignore"):
                errors = [_squared_error(make, X, y, splits) for _, make in self._candidates]
            if min(errors) == math.inf:
                raise Failure("no candidate of `tune` could be cross-validated; see the log")
            chosen, construct = self._candidates[int(np.argmin(errors))]
        return _fit(construct, X, y, chosen)


def _fit(construct: Callable[[], Any], X: Array, y: Array, chosen: Params) -> Fitted:
    regressor = construct()
    regressor.fit(X, y)
    return Fitted(regressor, chosen)


def _squared_error(
    construct: Callable[[], Any], X: Array, y: Array, splits: Sequence[tuple[Array, Array]]
) -> float:
    """Infinite for a candidate that cannot be fitted."""
    try:
        errors = [_fit(construct, X[a], y[a], {}).predict(X[b]) - y[b] for a, b in splits]
    except (ValueError, ArithmeticError, Failure) as error:
        print(f"A candidate was passed over: {one_line(error)}")
        return math.inf
    return float(np.sum(np.concatenate(errors) ** 2))


def as_vector(values: object, length: int, what: str) -> Array:
    """A checked copy, since a regressor may write its next answer into the same array."""
    if values is None:
        raise Failure(f"{what} gave None")
    vector = np.array(values, float)
    if vector.shape not in ((length,), (length, 1)):
        raise Failure(f"{what} has shape {vector.shape}, where ({length},) was expected")
    if not np.isfinite(vector).all():
        raise Failure(f"{what} gave NaN or infinite values")
    return vector.ravel()
