"""Linear models, with their weights' deviations and their convergence made visible."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import linear_model
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures


class _Converges:
    n_iter_: int
    max_iter: int

    @property
    def converged_(self) -> bool:
        # scikit-learn says nothing on reaching max_iter.
        return self.n_iter_ < self.max_iter


class ARD(_Converges, linear_model.ARDRegression):
    """scikit-learn's ARDRegression: a linear model with a precision for each weight."""

    @property
    def support_(self) -> NDArray[np.bool_]:
        return np.asarray(self.lambda_ < self.threshold_lambda)

    @property
    def coef_std_(self) -> NDArray[Any]:
        # sigma_ is the covariance of the kept weights only; a pruned one is exactly 0.
        deviations = np.zeros(len(self.coef_))
        deviations[self.support_] = np.sqrt(np.diag(self.sigma_))
        return deviations


class BayesianRidge(_Converges, linear_model.BayesianRidge):
    """scikit-learn's BayesianRidge: a linear model with one precision for all the weights."""

    @property
    def coef_std_(self) -> NDArray[Any]:
        return np.asarray(np.sqrt(np.diag(self.sigma_)))


def quadratic() -> Pipeline:
    """A response surface: Bayesian ridge on the features, their squares and their products."""
    return make_pipeline(PolynomialFeatures(2, include_bias=False), linear_model.BayesianRidge())
