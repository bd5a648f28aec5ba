"""The stack of our models, as a scikit-learn estimator."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from bench_scratch import linalg
from bench_scratch.auto.features import RANKED, FeatureMap, block
from bench_scratch.auto.frames import Encoder, prediction_codes, training_codes
from bench_scratch.auto.members import candidates
from bench_scratch.auto.mixture import Mixture, Shape
from bench_scratch.auto.outliers import Bounds
from bench_scratch.auto.tables import MOST_HELD_OUT
from bench_scratch.calibration import Calibration
from bench_scratch.deep.ensemble import EPOCHS
from bench_scratch.estimator import Prediction, Regressor
from bench_scratch.gp.kernels import FARTHEST
from bench_scratch.gp.neighbours import borrowing_threads
from bench_scratch.inputs import EPSILON, Floats, Indices, Scaling
from bench_scratch.sites import Sites, shuffled, site_labels
from bench_scratch.stacking import FARTHEST_ERROR, Stack, stack
from bench_scratch.state import Part, part

ROWS_AT_ONCE = 1024


@part("calibrated stack")
class CalibratedStack(Part):
    """For standardised rows and targets."""

    features: FeatureMap
    stack: Stack
    calibration: Calibration
    shape: Shape

    def distribution(self, X: Floats, doubt: Floats) -> Mixture:
        Z, stack = self.features.apply(X), self.stack
        each = np.array([member.predict(Z) for member in stack.members])
        variance = self.calibration.variance(block(Z, RANKED), stack.mixed(each))
        centres, std = _stretched(stack, each, variance)
        return self.shape.around(centres, stack.weights, std, stack.offset, doubt)


@part("stacked regressor")
class FittedAuto(Part):
    encoder: Encoder
    bounds: Bounds
    x_scaling: Scaling
    y_scaling: Scaling
    relevance: Floats
    """Of each encoded column."""
    model: CalibratedStack | None = None
    """None if X or y never varied."""

    def standardised(self, X: Floats) -> Floats:
        return self.x_scaling.apply(self.bounds.clip(X)).compress(~self.x_scaling.constant, axis=1)

    def mean(self, codes: Floats) -> Floats:
        X, model = self.standardised(self.encoder.apply(codes)), self.model
        mean = model.stack.mean(model.features.apply(X)) if model else np.zeros(len(X))
        return self.y_scaling.restore(mean)

    def distribution(self, codes: Floats) -> Mixture:
        X, zeros = self.encoder.apply(codes), np.zeros(len(codes))
        if self.model:
            found = self.model.distribution(self.standardised(X), self._doubt(codes, X))
        else:
            std = zeros + (EPSILON if self.y_scaling.constant else 1.0)
            found = Shape.normal().around(zeros[:, None], np.ones(1), std, 0.0, zeros)
        scaling = self.y_scaling
        return Mixture(found.weights, scaling.restore(found.means), scaling.scale * found.stds)

    def _doubt(self, codes: Floats, X: Floats) -> Floats:
        """A standard deviation. A feature that was clipped may have gone on at its usual slope,
        and one that is unknown may have had any of its effects."""
        with np.errstate(over="ignore"):
            moved = np.abs(X - self.bounds.clip(X)) / self.x_scaling.scale
        unknown = self.encoder.unknown(codes)[:, self.encoder.sources] @ self.relevance**2
        doubt: Floats = np.hypot(moved.clip(0, FARTHEST) @ self.relevance, np.sqrt(unknown))
        return doubt


class AutoRegressor(Regressor):
    """Stacking of Bayesian models, weighted and calibrated on held-out training rows.

    The units and origins of X and y change nothing, nor does the order of the rows. X may hold NaN.
    In a DataFrame, columns of text or of `category` are categories.

    Parameters
    ----------
    epochs : int, default=40
        How long the deep kernel's networks are trained, which is most of the time on a large
        table. 0 leaves that member out.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the networks.

    Attributes
    ----------
    relevance_ : ndarray of shape (features,)
        A score for ranking the features: the root of the variance that each brings.
    member_weights_ : dict of str to float
        The weight of each member that was kept, by name.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "epochs": [Interval(Integral, 0, None, closed="left")],
        "random_state": ["random_state"],
    }
    _fitted: FittedAuto
    relevance_: Floats
    member_weights_: dict[str, float]

    def __init__(self, epochs: int = EPOCHS, random_state: int | None = 0) -> None:
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the members, and learn their weights and the distribution of their errors.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
        y : array-like of shape (rows,)

        Returns
        -------
        self : estimator
        """
        self._validate_params()
        rng = check_random_state(self.random_state)
        X, y, levels = training_codes(self, X, y)
        X, y = shuffled(X, y, rng)
        y = (y_scaling := Scaling.of(y)).apply(y)
        encoder, X = Encoder.fit_transform(X, y, levels)
        bounds, relevance = Bounds.of(X, y), np.zeros(X.shape[1])
        fitted = FittedAuto(encoder, bounds, Scaling.of(bounds.clip(X)), y_scaling, relevance)
        self.member_weights_ = {}
        if (varies := ~fitted.x_scaling.constant).any() and not y_scaling.constant:
            X, seed = fitted.standardised(X), rng.randint(2**31)
            with borrowing_threads():
                model, relevance[varies], self.member_weights_ = _learn(X, y, self.epochs, seed)
            fitted = replace(fitted, model=model)
        self._fitted, self.relevance_ = fitted, np.sqrt(np.bincount(encoder.sources, relevance**2))
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The mean of `predict_distribution` and, if asked, its standard deviation.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)
        return_std : bool, default=False

        Returns
        -------
        mean : ndarray of shape (rows,)
        std : ndarray of shape (rows,)
            Only with `return_std`. It includes the noise.
        """
        if return_std:
            distribution = self.predict_distribution(X)
            return distribution.mean(), distribution.std()
        blocks = self._blocks(X)
        return np.concatenate([self._fitted.mean(codes) for codes in blocks])

    def predict_distribution(self, X: ArrayLike) -> Mixture:
        """The distribution of a new observation at each row: a mixture over the members.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, features)

        Returns
        -------
        distribution : object
            With SciPy's `mean`, `std`, `var`, `median`, `interval`, `ppf`, `cdf`, `pdf`, `logpdf`
            and `rvs`, which broadcast over the rows.
        """
        blocks = self._blocks(X)
        parts = [self._fitted.distribution(codes) for codes in blocks]
        means, stds = np.concatenate([(each.means, each.stds) for each in parts], axis=1)
        return Mixture(parts[0].weights, means, stds)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _blocks(self, X: ArrayLike) -> list[Floats]:
        check_is_fitted(self)
        codes = prediction_codes(self, X, self._fitted.encoder.levels)
        return [codes[rows] for rows in linalg.row_blocks(len(codes), 1, ROWS_AT_ONCE)]

    def _trial_answer(self, X: Floats) -> Any:
        distribution = self._fitted.distribution(X)
        return distribution.mean(), distribution.std()


def _learn(
    X: Floats, y: Floats, epochs: int, seed: int
) -> tuple[CalibratedStack, Floats, dict[str, float]]:
    """The features' relevance and the members' weights come too."""
    features, all_sites = FeatureMap.of(X), Sites.of(X, y)
    tried = candidates(X, y, features, epochs, seed)
    sites = all_sites[-len(tried[0].held_out.mean) :]
    site = _site_numbers(X) - (len(all_sites) - len(sites))
    rows = np.flatnonzero(site >= 0)
    site, targets, one_each = site[rows], y[rows], np.zeros(len(sites), dtype=np.intp)
    np.maximum.at(one_each, site, np.arange(len(site)))  # So that replicates have one vote.
    model, kept = stack(tried, targets[one_each])

    sites = replace(sites, X=features.apply(sites.X))
    each = np.array([candidate.held_out for candidate in kept])
    calibration = _calibration(sites, model.mixed(each))
    if (recurs := sites.replicates > 0).any():  # A new row there has the others to go by.
        each[:, :, recurs] = [member.predict(sites.X[recurs]) for member in model.members]
    mixed = model.mixed(each)
    # Such a row is among those that were fitted, so its error is smaller than a new one's.
    share = np.minimum(mixed.latent / mixed.noise, 1 / np.maximum(sites.weights, 2)) * recurs
    variance = calibration.variance(block(sites.X, RANKED), mixed) * (1 - share) / (1 + share)
    centres, std = _stretched(model, each, variance)
    errors = (targets[:, None] - centres[site]) / std[site, None]
    shape = Shape.of(errors[-MOST_HELD_OUT:], model.weights)
    model = model.unbiased(mixed.mean, sites, float(y.mean()))

    # Members take an indicator for a balanced one. A rare one brings less variance.
    relevance = np.sqrt(model.weights @ [each.effects for each in kept]) * features.plain_scale
    weights = dict(zip([each.name for each in kept], model.weights.tolist(), strict=True))
    return CalibratedStack(features, model, calibration, shape), relevance, weights


def _stretched(stack: Stack, each: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The members' means, as rows × members, and their one standard deviation, when their mixture
    is stretched about its mean to that variance."""
    mixed, own = stack.mixed(each), stack.weights @ (each[:, 1] + each[:, 2])
    stretch = np.sqrt(variance / mixed.variance)
    return (mixed.mean + stretch * (each[:, 0] - mixed.mean)).T, stretch * np.sqrt(own)


def _calibration(sites: Sites, held_out: Prediction) -> Calibration:
    """Of the usual errors. The rare ones are the shape's to describe."""
    most = FARTHEST_ERROR * np.sqrt(held_out.variance)
    tempered = sites.y.clip(held_out.mean - most, held_out.mean + most)
    sites = replace(sites, X=block(sites.X, RANKED), y=tempered)
    return Calibration.of(sites, held_out, held_out.noise / sites.weights)


def _site_numbers(X: Floats) -> Indices:
    """Each row's site, where those are in the order of their last rows."""
    labels = site_labels(X)
    last = np.zeros(labels.max() + 1, dtype=np.intp)
    np.maximum.at(last, labels, np.arange(len(X)))
    return last.argsort().argsort()[labels]
