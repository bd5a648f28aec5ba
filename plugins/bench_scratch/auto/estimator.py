"""The stack of our models, as a scikit-learn estimator."""

from __future__ import annotations

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bench_scratch import linalg
from bench_scratch.auto.features import RANKED, FeatureMap, block
from bench_scratch.auto.members import candidates
from bench_scratch.auto.outliers import Bounds
from bench_scratch.calibration import Calibration
from bench_scratch.estimator import Regressor
from bench_scratch.inputs import EPSILON, Floats, Indices, Scaling, prediction_data, training_data
from bench_scratch.sites import Sites, first_copies, site_labels
from bench_scratch.stacking import FARTHEST_ERROR, Stack, stack
from bench_scratch.state import Part, part


@part("stacked regressor")
class FittedAuto(Part):
    """The last three are None if X or y never varied."""

    bounds: Bounds
    x_scaling: Scaling
    y_scaling: Scaling
    features: FeatureMap | None = None
    stack: Stack | None = None
    calibration: Calibration | None = None

    def standardised(self, X: Floats) -> Floats:
        return self.x_scaling.apply(self.bounds.clip(X)).compress(~self.x_scaling.constant, axis=1)


class AutoRegressor(Regressor):
    """A stack of Bayesian models, weighted and calibrated on held-out training rows.

    It has no settings, and the units and origins of X and y change nothing.

    Attributes
    ----------
    relevance_ : ndarray of shape (features,)
        A score for ranking the features: the root of the variance that each brings.
    member_weights_ : dict of str to float
        The weight of each member that was kept, by name.
    """

    _fitted: FittedAuto
    relevance_: Floats
    member_weights_: dict[str, float]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the members, and learn their weights.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)

        Returns
        -------
        self : estimator
        """
        X, y = training_data(self, X, y)
        order = np.random.RandomState(0).permutation(np.flatnonzero(first_copies(X, y)))
        X, y = X[order], y[order]
        bounds = Bounds.of(X, y)
        self._fitted = fitted = FittedAuto(bounds, Scaling.of(bounds.clip(X)), Scaling.of(y))
        self.relevance_, self.member_weights_ = np.zeros(self.n_features_in_), {}
        if fitted.x_scaling.constant.all() or fitted.y_scaling.constant:
            return self

        X, y = fitted.standardised(X), fitted.y_scaling.apply(y)
        features = FeatureMap.of(X)
        tried = candidates(X, y, features)
        last = slice(-len(tried[0].held_out.mean), None)
        model, kept = stack(tried, y[_last_row_of_each_site(X)[last]])
        held_outs, sites = [each.held_out for each in kept], Sites.of(X, y)[last]
        sites = replace(sites, X=features.apply(sites.X))
        model = model.unbiased(held_outs, sites, float(y.mean()))
        held_out = model.mixed(held_outs)
        most = FARTHEST_ERROR * np.sqrt(held_out.variance)
        tempered = sites.y.clip(held_out.mean - most, held_out.mean + most)
        sites = replace(sites, X=block(sites.X, RANKED), y=tempered)
        calibration = Calibration.of(sites, held_out, held_out.noise / sites.weights)
        self._fitted = replace(fitted, features=features, stack=model, calibration=calibration)
        # Members take an indicator for a balanced one. A rare one brings less variance.
        effects = model.weights @ [each.effects for each in kept]
        self.relevance_[~fitted.x_scaling.constant] = np.sqrt(effects) * features.plain_scale
        self.member_weights_ = dict(
            zip([each.name for each in kept], model.weights.tolist(), strict=True)
        )
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The predictive mean and, if asked, the standard deviation of a new observation.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        return_std : bool, default=False

        Returns
        -------
        mean : ndarray of shape (rows,)
        std : ndarray of shape (rows,)
            Only with `return_std`. It includes the noise.
        """
        X = prediction_data(self, X)
        fitted, mean = self._fitted, np.zeros(len(X))
        variance = np.full(len(X), EPSILON**2 if fitted.y_scaling.constant else 1.0)
        if fitted.features and fitted.stack and fitted.calibration:
            for rows in linalg.row_blocks(len(X), 1, 256):
                Z = fitted.features.apply(fitted.standardised(X[rows]))
                if not return_std:
                    mean[rows] = fitted.stack.mean(Z)
                    continue
                prediction = fitted.stack.predict(Z)
                # A value that had to be replaced is as good as missing, so its effect is unknown.
                unknown = np.minimum(fitted.bounds.exceeded(X[rows]) @ self.relevance_**2, 1.0)
                mean[rows] = prediction.mean
                variance[rows] = fitted.calibration.variance(block(Z, RANKED), prediction) + unknown
        mean = fitted.y_scaling.restore(mean)
        return (mean, np.sqrt(variance) * fitted.y_scaling.scale) if return_std else mean


def _last_row_of_each_site(X: Floats) -> Indices:
    """In the sites' order. One row stands for each, so that replicates have one vote."""
    from_end = np.unique(site_labels(X)[::-1], return_index=True)[1]
    return np.sort(len(X) - 1 - from_end)
