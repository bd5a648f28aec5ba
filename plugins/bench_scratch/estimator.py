"""What all our estimators share: the answers that they give, and their saved state."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, get_type_hints, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import norm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state

from bench_scratch import state
from bench_scratch.inputs import Floats

STATE_VERSION = 1


class Prediction(NamedTuple):
    """For each row, the mean and the two parts of a new observation's variance."""

    mean: Floats
    latent: Floats
    noise: Floats

    @property
    def variance(self) -> Floats:
        return self.latent + self.noise

    def last(self, rows: int) -> Prediction:
        return Prediction(*(part[-rows:] for part in self))


class Model(state.Part, ABC):
    """A fitted model, on the rows and in the units that an estimator has prepared."""

    def mean(self, X: Floats) -> Floats:
        return self.predict(X).mean

    @abstractmethod
    def predict(self, X: Floats) -> Prediction: ...


class Regressor(RegressorMixin, BaseEstimator, ABC):
    """A subclass declares the types of its fitted attributes, and keeps the rest in `_fitted`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}
    _not_always_set: ClassVar[tuple[str, ...]] = ()
    n_features_in_: int

    def to_state(self) -> tuple[dict[str, Any], state.Arrays]:
        """The model, fitted or not, as plain data, which `from_state` of any later release reads.

        Returns
        -------
        description : dict
            Holds only what JSON can, with the format's `version`.
        arrays : dict of str to ndarray
            Of numbers and booleans. They are the model's own, so do not write to them.
        """
        arrays: state.Arrays = {}
        fitted = {name: vars(self)[name] for name in _saved_types(type(self)) if name in vars(self)}
        names = getattr(self, "feature_names_in_", None)
        return {
            "version": STATE_VERSION,
            "estimator": type(self).__name__,
            "parameters": state.describe(self._saved_parameters(), "parameters", arrays),
            "feature_names": None if names is None else names.tolist(),
            "fitted": state.describe(fitted, "fitted", arrays),
        }, arrays

    @classmethod
    def from_state(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        """The model that `to_state` described. Nothing that the description names is run.

        Parameters
        ----------
        description : dict
        arrays : mapping of str to ndarray

        Returns
        -------
        model : estimator

        Raises
        ------
        ValueError
            If the state is damaged, is another estimator's, or is from a newer release.
        """
        try:
            _require_known(description["version"])
            if (name := description["estimator"]) != cls.__name__:
                raise ValueError(f"it is of {name!r}")
            model = cls(**cls._read_parameters(description["parameters"]))
            model._validate_params()
            given, kinds = description["fitted"], _saved_types(cls)
            if given == {}:
                return model
            kinds = {k: v for k, v in kinds.items() if k in given or k not in cls._not_always_set}
            model.__dict__.update(state.build_each(kinds, given, "fitted", arrays))
            model._try_out()
            if (names := description["feature_names"]) is not None:
                names = state.build(list[str], names, "feature_names", arrays)
                model.feature_names_in_ = np.array(names, object).reshape(model.n_features_in_)
        except Exception as error:  # Arrays of the wrong shapes raise all sorts.
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"This state cannot be read as {cls.__name__}: {cause}") from None
        return model

    def __getstate__(self) -> dict[str, Any]:
        """A pickle, too, holds no private class."""
        saved = dict(vars(self))
        if "_fitted" in saved:
            arrays: state.Arrays = {}
            saved["_fitted"] = STATE_VERSION, state.describe(saved["_fitted"], "", arrays), arrays
        return saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        if "_fitted" in saved:
            version, description, arrays = saved["_fitted"]
            _require_known(version)
            kind = _saved_types(type(self))["_fitted"]
            self.__dict__["_fitted"] = state.build(kind, description, "fitted", arrays)

    def _saved_parameters(self) -> dict[str, Any]:
        """A generator's state bears only on fitting again, and is not kept."""
        saved = self.get_params(deep=False).items()
        return {k: None if isinstance(v, np.random.RandomState) else v for k, v in saved}

    @classmethod
    def _read_parameters(cls, saved: Mapping[str, Any]) -> Mapping[str, Any]:
        return saved

    def _try_out(self) -> None:
        """Arrays that do not fit together show in a prediction."""
        answer = self._trial_answer(np.zeros((3, self.n_features_in_)))
        if np.shape(answer) != (2, 3) or np.isnan(answer).any():
            raise ValueError("its parts do not fit together")

    def _trial_answer(self, X: Floats) -> Any:
        return self.predict(X, return_std=True)


def _require_known(version: object) -> None:
    if version != STATE_VERSION:
        raise ValueError(f"its version is {version!r}, which needs a newer ard-bench")


@cache
def _saved_types(kind: type[Regressor]) -> dict[str, Any]:
    hints = get_type_hints(kind).items()
    return {name: hint for name, hint in hints if name.endswith("_") or name == "_fitted"}


class GaussianRegressor(Regressor):
    """One whose predictions are jointly normal."""

    @overload
    def predict(self, X: ArrayLike) -> Floats: ...

    @overload
    def predict(
        self,
        X: ArrayLike,
        return_std: bool = ...,
        return_cov: bool = ...,
        include_noise: bool = ...,
    ) -> Any: ...

    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        return_cov: bool = False,
        include_noise: bool = True,
    ) -> Floats | tuple[Floats, Floats]:
        """The predictive mean and, if asked, the standard deviations or the covariance.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        return_std, return_cov : bool, default=False
            At most one may be true.
        include_noise : bool, default=True
            Whether they are of new observations, each of weight 1, or of the function itself.

        Returns
        -------
        mean : ndarray of shape (rows,)
        std : ndarray of shape (rows,)
            Only with `return_std`.
        cov : ndarray of shape (rows, rows)
            Only with `return_cov`. Its diagonal is the square of `std`.
        """
        if return_std and return_cov:
            raise ValueError("Ask for return_std or for return_cov, and not for both.")
        rows = self._rows(X)
        if not (return_std or return_cov):
            return self._mean(rows)
        (mean, latent, noise), unit = self._predict(rows)
        variance = latent + noise if include_noise else latent
        if return_std:
            return mean, unit * np.sqrt(variance)
        covariance = self._covariance(rows)
        covariance = (covariance + covariance.T) / 2
        np.fill_diagonal(covariance, variance)
        return mean, unit * unit * covariance

    def predict_distribution(self, X: ArrayLike, include_noise: bool = True) -> Any:
        """Each row's predictive distribution.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        include_noise : bool, default=True

        Returns
        -------
        distribution : frozen `scipy.stats.norm`
            With a mean and a standard deviation for each row.
        """
        # A subclass's own `predict` may know only of `return_std`.
        options = {} if include_noise else {"include_noise": False}
        mean, std = self.predict(X, return_std=True, **options)
        return norm(mean, np.maximum(std, np.finfo(float).tiny))  # SciPy gives NaN for 0.

    def sample_y(
        self, X: ArrayLike, n_samples: int = 1, random_state: Any = 0, include_noise: bool = True
    ) -> Floats:
        """Joint draws, with the mean and covariance that `predict` gives.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        n_samples : int, default=1
        random_state : int, RandomState or None, default=0
        include_noise : bool, default=True
            False draws the function itself.

        Returns
        -------
        samples : ndarray of shape (rows, n_samples)
        """
        rows, rng = self._rows(X), check_random_state(random_state)
        (mean, _, noise), unit = self._predict(rows)
        root = self._root(rows)
        draws = root @ rng.standard_normal((root.shape[1], n_samples))
        if include_noise:
            draws += np.sqrt(noise)[:, None] * rng.standard_normal(draws.shape)
        samples: Floats = mean[:, None] + unit * draws
        return samples

    @abstractmethod
    def _rows(self, X: ArrayLike) -> Floats:
        """X, checked, as the methods below take it."""

    @abstractmethod
    def _mean(self, rows: Floats) -> Floats: ...

    @abstractmethod
    def _predict(self, rows: Floats) -> tuple[Prediction, float]:
        """The mean is in y's units. All variances are in the square of the unit that comes too."""

    @abstractmethod
    def _covariance(self, rows: Floats) -> Floats:
        """Of the function."""

    def _root(self, rows: Floats) -> Floats:
        """R, with RRᵀ that covariance, which is often singular."""
        variances, axes = np.linalg.eigh(self._covariance(rows))
        root: Floats = axes * np.sqrt(np.maximum(variances, 0.0))
        return root
