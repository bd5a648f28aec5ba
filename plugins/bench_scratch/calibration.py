"""Correcting a model's variance by its errors on training rows that were held out in turn.

A posterior's variance is right if the data came from the model and its parameters are known. On
real tables its 95% intervals cover about 90%, and where it is smallest it is most wrong.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import chdtri

from bench_scratch.estimator import Prediction
from bench_scratch.inputs import EPSILON, Floats, Scaling, standard_ranks
from bench_scratch.sites import Sites
from bench_scratch.state import Part, part

MOST_CURVES = 3
KNOT_QUANTILES = (0.125, 0.375, 0.625, 0.875)
"""The middles of the quarters of the rows. A curve is level beyond them."""
PRIOR_ROWS = 20
"""Of typical error, added at each knot. Their variance would be known to a third."""
CLEAR_TREND = 6.0
"""A χ² on one degree of freedom. With 2 ln K added for K trends, noise passes 1 time in 100."""


@part("noise curve")
class Curve(Part):
    """A piecewise linear factor on the noise."""

    driver: int
    """The number of a feature, or the number of features for the predicted mean."""
    knots: Floats
    factors: Floats


@part("calibration")
class Calibration(Part):
    """A variance v becomes `slope` v + `offset`, and then follows the level of the noise."""

    slope: float
    offset: float
    typical: float
    """The mean of that over the held-out rows. What exceeds it and the noise is doubt about f."""
    curves: tuple[Curve, ...]

    @classmethod
    def of(
        cls, sites: Sites, held_out: Prediction, noise: Floats, used: float = 0, evened: float = 0
    ) -> Calibration:
        """`noise` is that of each site's mean. A fit to these very rows `used` a share p/N of their
        freedom. The share `evened` of each variance becomes the mean squared error.

        A site of n rows has one error of its mean and n - 1 of noise alone. Another row there would
        have the replicates to go by, and little but noise.
        """
        counts, squares = sites.replicates + 1, (sites.y - held_out.mean) ** 2
        shares, rows = counts / counts.sum(), float(counts.sum())
        ratios = (squares / (held_out.latent + noise) + sites.scatter / held_out.noise) / counts
        variances = np.where(counts > 1, held_out.noise, held_out.variance)
        errors = variances * ratios

        # New rows are often less like the others than held-out ones are, so nothing is narrowed.
        slope = (1 - evened) * max(float(shares @ ratios), 1.0)
        # However well replicates have agreed, about one new row in N may miss as at a new site.
        offset = float(shares @ (evened * errors + squares * (counts > 1) / rows))
        variances = slope * variances + offset
        ratios = errors / variances
        # Without a signal, held-out means only mirror the target that was left out, and so foretell
        # its error as no prediction of a new row could.
        mean = held_out.mean * (held_out.mean @ (sites.y - sites.y.mean()) > 0)
        relative = ratios / (shares @ ratios + EPSILON)
        curves = _curves(np.column_stack([sites.X, mean]), relative, counts)

        # A new error falls below the k-th of n with the chance k / (n + 1): the conformal quantile.
        level = min(0.95 * (len(sites) + 1) / len(sites), 1.0)
        quantile = np.quantile(ratios / _level(curves, sites.X, mean), level)
        factor = max(float(quantile / chdtri(1, 0.05)), 1.0)
        if used:  # It shrank these errors by that share. One standard error is added too.
            factor *= (1 + math.sqrt(2 / rows)) / max(1 - used, 0.25)
        return cls(factor * slope, factor * offset, factor * float(shares @ variances), curves)

    def variance(self, X: Floats, prediction: Prediction) -> Floats:
        variance = self._scaled(prediction.variance)
        if self.curves:
            noise = np.maximum(self._scaled(prediction.noise), self.typical)
            variance += (_level(self.curves, X, prediction.mean) - 1) * np.minimum(variance, noise)
        return variance

    def _scaled(self, variance: Floats) -> Floats:
        return self.slope * variance + self.offset


def _level(curves: tuple[Curve, ...], X: Floats, mean: Floats) -> Floats | float:
    level: Floats | float = 1.0
    for curve in curves:
        values = X[:, curve.driver] if curve.driver < X.shape[1] else mean
        level = level * np.interp(values, curve.knots, curve.factors)
    return level


def _curves(drivers: Floats, ratios: Floats, counts: Floats) -> tuple[Curve, ...]:
    """From squared errors over their variances, each the mean of `counts` rows.

    Drivers are chosen by a slope or a V in the ratios' ranks, so one wild error cannot choose.
    """
    slopes = Scaling.of(drivers).apply(drivers).clip(-2, 2)
    shapes, curves = np.hstack([slopes, np.abs(slopes)]), list[Curve]()
    trends = Scaling.of(shapes).apply(shapes)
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
    return tuple(curves)
