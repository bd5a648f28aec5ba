"""The scikit-learn face of a fitted linear posterior."""

from __future__ import annotations

from typing import ClassVar, Literal, overload

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from bench_scratch.inputs import Floats, prediction_data
from bench_scratch.linear.posterior import Posterior


class BayesianLinearRegressor(RegressorMixin, BaseEstimator):
    """Predictions and uncertainties for a subclass whose `fit` calls `_set_posterior`."""

    _last_valid_settings: ClassVar[str] = ""

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Floats: ...

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Floats, Floats]: ...

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The predictive mean and, if asked, a new observation's deviation, noise included."""
        design = self._design(prediction_data(self, X, check_finite=False))
        mean = self._posterior.mean(design)
        return (mean, self._posterior.deviation(design)) if return_std else mean

    @property
    def coef_std_(self) -> Floats:
        """Each weight's posterior standard deviation."""
        check_is_fitted(self)
        return self._posterior.weight_deviations()

    @property
    def sigma_(self) -> Floats:
        """The posterior covariance of the weights that the model keeps."""
        check_is_fitted(self)
        return self._posterior.kept_covariance()

    def _check_parameters(self) -> None:
        """scikit-learn's check outlasts a small fit, so it is not repeated on the same values."""
        values = [getattr(self, name) for name in self._parameter_constraints]
        settings = f"{type(self).__qualname__}{values!r}"
        if settings != BayesianLinearRegressor._last_valid_settings:
            self._validate_params()
            BayesianLinearRegressor._last_valid_settings = settings

    def _design(self, X: Floats) -> Floats:
        """The columns that the weights multiply."""
        return X

    def _set_posterior(self, posterior: Posterior) -> None:
        self._posterior = posterior
        self.coef_ = posterior.weights
        self.intercept_ = posterior.intercept
