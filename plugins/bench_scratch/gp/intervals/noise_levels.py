"""How the size of the errors varies with the prediction or with a feature."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bench_scratch.inputs import Floats, Scaling, standard_ranks

MOST_CURVES = 3
KNOT_QUANTILES = (0.125, 0.375, 0.625, 0.875)
"""The middles of the quarters of the rows. A curve is level beyond them."""
PRIOR_ROWS = 20
"""Of typical error, added at each knot. Their variance would be known to a third."""
CLEAR_TREND = 6.0
"""A χ² on one degree of freedom. With 2 ln K added for K trends, noise passes 1 time in 100."""


@dataclass(frozen=True)
class Curve:
    driver: int
    """The number of a feature, or the number of features for the predicted mean."""
    knots: Floats
    factors: Floats


@dataclass(frozen=True)
class NoiseLevels:
    """A factor on the variance: a product of piecewise linear curves, each in one driver."""

    curves: tuple[Curve, ...]

    @classmethod
    def of(cls, X: Floats, mean: Floats, ratios: Floats, counts: Floats) -> NoiseLevels:
        """From squared errors over their variances, each the mean of `counts` rows.

        Drivers are chosen by the ratios' ranks, so that one wild error cannot choose.
        """
        drivers = np.column_stack([X, mean])
        trends, curves = _trends(drivers), list[Curve]()
        for _ in range(MOST_CURVES):
            chi_squares = (standard_ranks(ratios) @ trends) ** 2 / len(ratios)
            if chi_squares.max() < CLEAR_TREND + 2 * math.log(trends.shape[1]):
                break
            driver = int(chi_squares.argmax()) % drivers.shape[1]
            values = drivers[:, driver]
            knots = np.unique(np.quantile(values, KNOT_QUANTILES))
            hats = np.array([np.interp(values, knots, unit) for unit in np.eye(len(knots))])
            factors = (hats @ (counts * ratios) + PRIOR_ROWS) / (hats @ counts + PRIOR_ROWS)
            curves.append(Curve(driver, knots, factors))
            ratios = ratios / (factors @ hats)
        return cls(tuple(curves))

    def at(self, X: Floats, mean: Floats) -> Floats:
        factor = np.ones(len(X))
        for curve in self.curves:
            values = X[:, curve.driver] if curve.driver < X.shape[1] else mean
            factor *= np.interp(values, curve.knots, curve.factors)
        return factor


def _trends(drivers: Floats) -> Floats:
    """A slope and a V in each driver, standardised. Outliers count as two deviations out."""
    slopes = Scaling.of(drivers).apply(drivers).clip(-2, 2)
    shapes = np.hstack([slopes, np.abs(slopes)])
    return Scaling.of(shapes).apply(shapes)
