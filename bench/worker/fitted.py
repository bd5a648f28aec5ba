"""One fitted regressor, whose every answer is checked."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.contracts import Array, Feature
from bench.protocol.arrays import Attributes
from bench.protocol.outcomes import PluginError
from bench.protocol.predictive import LEVELS, Predictive
from bench.worker.plugins.signatures import parameters

_ROUNDING = 1e-6
"""Of a row's largest quantile. Quantiles may cross by so much, as in single precision."""


@dataclass(frozen=True)
class Fitted:
    """Its methods take rows as the regressor does: an array, or what `as_inputs` makes of one."""

    regressor: Any

    def predict(self, X: Any) -> Array:
        return as_vector(self.regressor.predict(X), len(X), "predict")

    def predictive(self, X: Any, middle: Array) -> Predictive:
        """`middle` is what `predict` gave. It takes the fullest form that the regressor offers."""
        if hasattr(self.regressor, "predict_distribution"):
            return self.by_distribution(X, middle)
        if hasattr(self.regressor, "predict_quantiles"):
            return self.by_quantiles(X, middle)
        return Predictive.gaussian(middle, self.std(X))

    def by_distribution(self, X: Any, middle: Array) -> Predictive:
        found, what = self.regressor.predict_distribution(X), "predict_distribution(X)"
        if not hasattr(found, "ppf"):
            raise PluginError(f"{what} gave a {type(found).__name__}, which has no method ppf")
        # One level at a time, which asks no more of it than SciPy's simplest use.
        columns = [as_vector(found.ppf(level), len(X), f"{what}.ppf") for level in LEVELS.tolist()]
        quantiles = _rising(np.column_stack(columns), f"{what}.ppf")
        return Predictive.of_quantiles(middle, quantiles, _log_density(found))

    def by_quantiles(self, X: Any, middle: Array) -> Predictive:
        found, what = self.regressor.predict_quantiles(X, LEVELS.copy()), "predict_quantiles"
        quantiles = _checked(found, [(len(X), len(LEVELS))], what)
        return Predictive.of_quantiles(middle, _rising(quantiles, what))

    def std(self, X: Any) -> Array | None:
        """By `return_std`; None if it has none."""
        if (answer := self._with_std(X)) is None:
            return None
        std = as_vector(answer[1], len(X), "the predictive deviation")
        if (std < 0).any():
            raise PluginError(f"the predictive deviation is negative ({std.min():.3g})")
        return std

    def finish_lazy_work(self, row: Any) -> None:
        """Ask for one row's spread, for whose sake a model may have put off part of its fit."""
        with suppress(Exception):  # it is reported where a spread is needed
            if self._with_std(row) is not None:
                return
            if hasattr(self.regressor, "predict_distribution"):
                self.regressor.predict_distribution(row)
            elif hasattr(self.regressor, "predict_quantiles"):
                self.regressor.predict_quantiles(row, np.array([0.5]))

    def attributes(self, columns: int, in_full: bool = False) -> Attributes:
        """What it says of itself; `in_full`, with all that a table of its weights needs."""
        regressor, names = self.regressor, getattr(self.regressor, "weight_names_", None)

        def for_each_column(name: str) -> Array | None:
            values = getattr(regressor, name, None)
            if values is None or np.size(values) != columns or names is not None:
                return None
            return np.asarray(values, float).ravel()

        weights = for_each_column("coef_")
        if (stated := getattr(regressor, "relevance_", None)) is not None:
            relevance: Array | None = as_vector(stated, columns, "relevance_")
        elif (relevance := weights) is None:
            relevance = for_each_column("feature_importances_")
        support = for_each_column("support_")
        if support is None or support.max() > 1:  # a support vector machine's are row numbers
            support = weights
        support = None if support is None else support != 0
        if in_full and names is not None:
            weights = np.asarray(regressor.coef_, float).ravel()
        if not in_full or weights is None:
            return Attributes(relevance, support, weights)
        stds, intercept = (getattr(regressor, name, None) for name in ("coef_std_", "intercept_"))
        return Attributes(
            relevance,
            support,
            weights,
            np.asarray(stds, float).ravel()
            if stds is not None and np.size(stds) == len(weights)
            else None,
            None if intercept is None else float(np.ravel(intercept)[0]),
            None if names is None else [str(name) for name in names],
        )

    def _with_std(self, X: Any) -> tuple[Any, Any] | None:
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


def as_inputs(X: Array, columns: Sequence[Feature] | None) -> Any:
    """With `columns`, a DataFrame in which a level that the table lacks is missing."""
    if columns is None:
        return X
    import pandas as pd  # only the environment of a regressor that takes frames has it

    def column(feature: Feature, values: Array) -> Any:
        if feature.levels is None:
            return values.copy()
        codes = np.nan_to_num(values, nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, pd.Index(list(feature.levels)))

    return pd.DataFrame({f.name: column(f, values) for f, values in zip(columns, X.T, strict=True)})


def as_vector(values: object, length: int, what: str) -> Array:
    return _checked(values, [(length,), (length, 1)], what).ravel()


def _checked(values: object, shapes: Sequence[tuple[int, ...]], what: str) -> Array:
    """A copy, since a regressor may write its next answer into the same array."""
    if values is None:
        raise PluginError(f"{what} gave None")
    array = np.array(values, float)
    if array.shape not in shapes:
        raise PluginError(f"{what} has shape {array.shape}, where {shapes[0]} was expected")
    if not np.isfinite(array).all():
        raise PluginError(f"{what} gave NaN or infinite values")
    return array


def _rising(quantiles: Array, what: str) -> Array:
    falls = -np.diff(quantiles).min(axis=1)
    if crossing := np.count_nonzero(falls > _ROUNDING * np.abs(quantiles).max(axis=1)):
        raise PluginError(
            f"the quantiles of {what} cross in {crossing:,} of {len(quantiles):,} rows, by up to "
            f"{falls.max():.2g}; sort each row's"
        )
    return np.asarray(np.maximum.accumulate(quantiles, axis=1))


def _log_density(distribution: Any) -> Callable[[Array], Array] | None:
    def checked(y: Array) -> Array:
        values = np.array(distribution.logpdf(y.copy()), float)
        if values.shape != y.shape or np.isnan(values).any():
            raise PluginError("predict_distribution(X).logpdf(y) must give one number for each row")
        return values

    return checked if hasattr(distribution, "logpdf") else None


def _is_pair(answer: object) -> bool:
    return isinstance(answer, tuple | list) and len(answer) == 2
