"""The deep-kernel process, as a scikit-learn estimator."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from bench_scratch.deep.ensemble import EPOCHS, NETWORKS, learn
from bench_scratch.gp.base import FittedGP, ProcessRegressor, standardised
from bench_scratch.gp.intervals import Calibrated
from bench_scratch.gp.large_tables import quick_vecchia
from bench_scratch.gp.neighbours import borrowing_threads
from bench_scratch.gp.process import Posterior
from bench_scratch.inputs import Floats, Scaling, training_data
from bench_scratch.sites import Sites, shuffled


class DeepKernelRegressor(ProcessRegressor):
    """A local Gaussian process on a learned embedding, after Wilson et al. (2016).

    The units and origins of X and y change nothing, nor does the order of the rows. It uses as
    many threads as BLAS is allowed.

    Parameters
    ----------
    n_networks : int, default=6
        Each is trained without one fold of the rows. The process sees every row.
    epochs : int, default=40
        How often a network sees each row. The folds' errors may choose an earlier stage.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the networks.

    Attributes
    ----------
    relevance_ : ndarray of shape (features,)
        The root of the variance that each feature brings to the predictions, with y standardised.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_networks": [Interval(Integral, 2, 100, closed="both")],
        "epochs": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }
    relevance_: Floats

    def __init__(
        self, n_networks: int = NETWORKS, epochs: int = EPOCHS, random_state: int | None = 0
    ) -> None:
        self.n_networks = n_networks
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the networks, condition the process, and calibrate it on the folds.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)

        Returns
        -------
        self : estimator
        """
        self._validate_params()
        rng = check_random_state(self.random_state)
        X, y = shuffled(*training_data(self, X, y), rng)
        x_scaling, y_scaling = Scaling.of(X), Scaling.of(y)
        if y_scaling.constant and y[0]:  # Without a spread, its size is the only sign of its units.
            y_scaling = replace(y_scaling, scale=np.asarray(abs(y[0])))
        columns = np.flatnonzero(~x_scaling.constant | x_scaling.constant.all())
        y = y_scaling.apply(y)
        sites = Sites.of(standardised(X, x_scaling, columns), y)
        with borrowing_threads():
            pilot, seed = quick_vecchia(sites)[0].theta[:-1], rng.randint(2**31)
            learned = learn(sites, [pilot], seed, self.n_networks, self.epochs)
            posterior: Posterior = learned.posterior
            if y.any():
                parameters = int(np.count_nonzero(pilot)) + 1
                posterior = Calibrated.of(posterior, sites, learned.held_out, y, parameters)
        self._fitted = FittedGP(x_scaling, columns, y_scaling, posterior)
        self.relevance_ = np.zeros(self.n_features_in_)
        self.relevance_[columns] = np.sqrt(learned.effects)
        return self
