"""Constructing, tuning and fitting a regressor."""

import inspect
import itertools
import math
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.contracts import Array
from bench.protocol.arrays import Folds
from bench.protocol.outcomes import PluginError, one_line
from bench.protocol.recipes import ModelRecipe, Params
from bench.worker.fitted import Fitted
from bench.worker.plugins.building import constructor
from bench.worker.plugins.loading import load

_POSITIVE_LOSS = re.compile(
    r"(?i)\w*(loss\w*|criterion|objective)=(\w+:)?(poisson|gamma|tweedie).*"
)


@dataclass(frozen=True)
class _Candidate:
    """One combination of the values under `tune`."""

    chosen: Params
    construct: Callable[[], Any]
    max_rows: int | None

    def fit(self, X: Array, y: Array) -> Fitted:
        if self.max_rows and len(y) > self.max_rows:
            # Unlike a Generator's, this stream is the same in every environment's NumPy.
            rows = np.sort(np.random.RandomState(0).permutation(len(y))[: self.max_rows])
            X, y = X[rows], y[rows]
        regressor = self.construct()
        regressor.fit(X, y)
        return Fitted(regressor, self.chosen)

    def squared_error(self, X: Array, y: Array, folds: Folds) -> float:
        """Infinite if it cannot be fitted."""
        try:
            errors = [self.fit(X[a], y[a]).predict(X[b]) - y[b].ravel() for a, b in folds]
        except (ValueError, ArithmeticError, PluginError) as error:
            print(f"A candidate was passed over: {one_line(error)}")
            return math.inf
        return float(np.sum(np.concatenate(errors) ** 2))


class Trainer:
    """Calling it constructs, tunes and fits. All else is done beforehand, outside the timer."""

    def __init__(self, model: ModelRecipe, random_state: int) -> None:
        combinations = itertools.product(*model.tune.values())
        choices = [dict(zip(model.tune, values, strict=True)) for values in combinations]
        self._candidates = [
            _Candidate(chosen, constructor(model, random_state, chosen), model.max_rows)
            for chosen in choices
        ]
        self._max_rows = model.max_rows
        target = load(model.plugin)
        self._may_decline = hasattr(target, "skip_reason") or inspect.isfunction(target)
        # Only scikit-learn promises that constructing an estimator costs nothing.
        estimators = [
            each.construct() for each in self._candidates if hasattr(target, "get_params")
        ]
        self._wants_a_matrix = any(not _target_tag(e, "single_output", True) for e in estimators)
        settings = [model.params, *choices, *map(_settings, estimators)]
        self.needs_own_units = any(map(_needs_a_positive_target, settings))
        """A count or a positive amount means nothing to it once it has been centred."""

    def skip_reason(self, n: int, m: int) -> str:
        """Drop the candidates that decline this size. If that is all of them, say why."""
        if not self._may_decline:
            return ""
        asks = (getattr(each.construct(), "skip_reason", None) for each in self._candidates)
        reasons = [ask and ask(min(n, self._max_rows or n), m) for ask in asks]
        self._candidates = [c for c, why in zip(self._candidates, reasons, strict=True) if not why]
        return "" if self._candidates else str(reasons[0])

    def rehearse(self, X: Array, y: Array) -> None:
        """Fit and use each candidate, on a few rows."""
        for candidate in self._candidates:
            # So few may not suit it. If the real ones do not either, the real fit will say so.
            with suppress(Exception):
                model = candidate.fit(X.copy(), self._shaped(y.copy()))
                model.finish_lazy_work(X[:1].copy())
                model.predict(X.copy())

    def __call__(self, X: Array, y: Array, folds: Folds = ()) -> Fitted:
        """`folds` are for tuning; without any, the first candidate is fitted."""
        y = self._shaped(y)
        if not folds:
            return self._candidates[0].fit(X, y)
        # A rejected candidate's failure to converge says nothing of the chosen one.
        with warnings.catch_warnings(action="ignore"):
            errors = [candidate.squared_error(X, y, folds) for candidate in self._candidates]
        if min(errors) == math.inf:
            raise PluginError("no candidate of `tune` could be cross-validated; see the log")
        return self._candidates[int(np.argmin(errors))].fit(X, y)

    def held_out_error(self, model: Fitted, X: Array, y: Array, folds: Folds) -> float:
        """The root mean square, with the model's tuned values.

        Where it cannot be cross-validated, that of its errors on the rows that it was fitted to.
        """
        candidate = next(each for each in self._candidates if each.chosen is model.tuned)
        with warnings.catch_warnings(action="ignore"):
            total = candidate.squared_error(X, self._shaped(y), folds) if folds else math.inf
        if total == math.inf:
            return math.sqrt(np.mean((model.predict(X.copy()) - y) ** 2))
        return math.sqrt(total / sum(len(held_out) for _, held_out in folds))

    def _shaped(self, y: Array) -> Array:
        return y[:, None] if self._wants_a_matrix else y


def _settings(estimator: Any) -> Params:
    """Itself, its parameters, and those of the estimators within it."""
    with suppress(Exception):  # its steps need not be scikit-learn's
        return {"": estimator, **estimator.get_params()}
    return {"": estimator}


def _needs_a_positive_target(settings: Params) -> bool:
    """By scikit-learn's tag or by its loss, since trees with a Poisson loss lack the tag."""
    return any(
        _target_tag(value, "positive_only", False)
        or (isinstance(value, str) and _POSITIVE_LOSS.fullmatch(f"{name}={value}"))
        for name, value in settings.items()
    )


def _target_tag(estimator: Any, name: str, default: bool) -> bool:
    with suppress(Exception):  # a pipeline asks its steps, which need not be scikit-learn's
        return bool(getattr(estimator.__sklearn_tags__().target_tags, name))
    return default
