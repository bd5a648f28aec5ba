"""A posterior whose variance is calibrated, and allows for the model's being wrong.

Held-out rows show how a process errs on rows like them. They cannot show what it left out where
there are no such rows: a feature that it switched off, a trend that it let fade, a bend between the
levels of a grid. That is the model's discrepancy (Kennedy and O'Hagan, 2001). It is taken to second
order, as a line on all the features and a curvature in each, which the rows pin down near them.
"""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property

import numpy as np

from bench_scratch import linalg
from bench_scratch.calibration import Calibration
from bench_scratch.estimator import Prediction
from bench_scratch.gp.kernels import FARTHEST
from bench_scratch.gp.neighbours import in_threads
from bench_scratch.gp.process import Posterior, Process
from bench_scratch.inputs import EPSILON, Floats, Indices, Scaling, extremes
from bench_scratch.linear.posterior import Covariance
from bench_scratch.sites import Sites
from bench_scratch.state import Part, part

MOST_HELD_OUT = 5000
"""Sites. From so many normal errors, a standard deviation is known to 1%."""
EVENED = 0.25
"""The share of each variance that the mean squared error replaces, so that none is far below it."""
LINE_VARIANCE = 3.0
"""The prior variance of the line, over that of y."""
BEND_GROWTH = 5.0
"""A bend may sharpen where it is unseen: that of exp 3x grows 4.5-fold from 0.75 to 1.25."""
REACH = 4.0
"""How far beyond a feature's range its curvature is followed, in lengths of that range."""


class Corrected(Posterior):
    """Another posterior with other variances. The correlations of f stay as they are."""

    posterior: Posterior

    @property
    def process(self) -> Process:  # type: ignore[override]
        return self.posterior.process

    @property
    def log_evidence(self) -> float:  # type: ignore[override]
        return self.posterior.log_evidence

    def mean(self, X: Floats) -> Floats:
        return self.posterior.mean(X)

    def predict(self, X: Floats) -> Prediction:
        return self.correct(X, self.posterior.predict(X))

    def leave_one_out(self, last: Sites) -> Prediction:
        return self.correct(last.X, self.posterior.leave_one_out(last))

    def covariance(self, X: Floats) -> Floats:
        covariance, wanted = self.posterior.covariance(X), self.predict(X).latent
        # Where f is known to within rounding, its correlations are only noise.
        rounding = linalg.least_noise(len(X)) * self.process.scale * self.process.kernel.diagonal(X)
        factors = np.sqrt(wanted / (np.abs(covariance.diagonal()) + 100 * rounding + 1 / FARTHEST))
        covariance *= np.outer(factors, factors)
        np.fill_diagonal(covariance, wanted)
        return covariance

    @abstractmethod
    def correct(self, X: Floats, raw: Prediction) -> Prediction: ...


@part("line discrepancy")
class Line(Part):
    """A Bayesian ridge regression, which made no choice among the features."""

    scaling: Scaling
    slopes: Floats
    intercept: float
    covariance: Covariance
    """Of the slopes, over the noise."""
    noise: float
    shown: float
    """The part of its variance that is not added."""
    share: float
    """The process's, of the two models' held-out squared errors."""

    @classmethod
    def of(cls, sites: Sites, errors: Floats, typical: float, spread: float) -> Line:
        scaling, (n, m) = Scaling.of(sites.X), sites.X.shape
        X, y = scaling.apply(sites.X), sites.y - sites.y.mean()
        replication = sites.rows / n
        penalty = max(m * typical / (LINE_VARIANCE * spread * replication), 1e-6)
        if m > n:
            covariance = Covariance.of_design(X, penalty)
        else:
            covariance = Covariance.of_gram(linalg.add_to_diagonal(linalg.gram(X), penalty))
        whitened = X @ covariance.root
        leverages, projections = linalg.squared_row_norms(whitened), y @ whitened
        own_errors = (y - whitened @ projections) / np.maximum(1 - leverages - 1 / n, 1e-9)
        share = float(errors @ errors / (errors @ errors + own_errors @ own_errors + 1 / FARTHEST))
        leverage = float(leverages.mean()) / replication
        # At a typical row, held-out errors have shown all but the one row in N that is unlike any.
        shown = max(typical * leverage - 2 * spread / n, 0.0)
        slopes, noise = covariance.root @ projections, typical * (1 - leverage)
        of_rows = covariance.root / replication**0.5, covariance.span
        covariance = Covariance(*of_rows, covariance.prior_variance / replication)
        return cls(scaling, slopes, float(sites.y.mean()), covariance, noise, shown, share)

    def variances(self, X: Floats, mean: Floats) -> tuple[Floats, Floats]:
        """The line's own, and its squared gap from the mean as far as a row has leverage."""
        X = self.scaling.apply(X).clip(-FARTHEST, FARTHEST)
        h = self.covariance.of_rows(X)
        gap = X.dot(self.slopes) + (self.intercept - mean)
        return np.maximum(self.noise * h - self.shown, 0.0), h / (1 + h) * gap * gap


@part("bend discrepancy")
class Bends(Part):
    """Taylor's remainder ½ f″ d² in each feature, where d is the distance to a value that was seen.

    Each feature has a stretch of one piecewise linear function, whose square is that remainder.
    """

    features: Indices
    low: Floats
    span: Floats
    knots: Floats
    roots: Floats

    @classmethod
    def of(cls, posterior: Posterior, X: Floats, typical: float) -> Bends:
        """The rows must be in random order. Two values show no bend."""
        low, high = extremes(X)
        is_read = posterior.process.kernel.inverse_squares(X.shape[1]) > 0
        features = np.flatnonzero(is_read & (high > low))
        low, span = low[features], (high - low)[features]
        curvatures = _curvatures(posterior, X[:4], features, low, span)

        def stretch(i: int) -> Floats:
            values = np.sort(X[:, features[i]] - low[i]) / span[i]
            gaps, steepness = np.diff(values), np.sqrt(BEND_GROWTH * curvatures[i] / 2)
            if np.count_nonzero(gaps) < 2:
                steepness = 0.0
            # Held-out rows have shown the error as far as most of them lie from the next value.
            nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
            shown = np.partition(nearest, place := int(0.95 * len(gaps)))[place]
            edges = np.concatenate([[-2 * REACH - shown], values, [1 + 2 * REACH + shown]])
            peaks = steepness * (np.diff(edges) / 2 - shown)
            wide = np.flatnonzero(peaks > 0.5 * typical**0.25)  # The others add next to nothing.
            first, last = edges[wide] + shown, edges[wide + 1] - shown
            knots = np.column_stack([first, (first + last) / 2, last]).ravel() + 6 * REACH * i
            return np.array([knots, np.outer(peaks[wide], [0, 1, 0]).ravel()])

        knots, roots = np.hstack(
            [[[-2 * REACH], [0.0]], *in_threads(stretch, range(len(features)))]
        )
        return cls(features, low, span, knots, roots)

    def variance(self, X: Floats) -> Floats:
        places = ((X.take(self.features, axis=1) - self.low) / self.span).clip(-REACH, 1 + REACH)
        roots = np.interp(places + self._starts, self.knots, self.roots)
        return linalg.squared_row_norms(roots * roots)

    @cached_property
    def _starts(self) -> Floats:
        return 6 * REACH * np.arange(len(self.low), dtype=float)


def _curvatures(
    posterior: Posterior, X: Floats, features: Indices, low: Floats, span: Floats
) -> Floats:
    """The mean's sharpest f″ along each feature's range, taken as 1 long, through some rows."""
    means: list[Floats] = [np.empty((0, 5, len(X)))]
    for some in linalg.row_blocks(len(features), X.size):
        points = np.tile(X, (len(features[some]), 5, 1, 1))
        values = low[some, None] + span[some, None] * np.linspace(0, 1, 5)
        points[np.arange(len(points)), :, :, features[some]] = values[:, :, None]
        means.append(posterior.mean(points.reshape(-1, X.shape[1])).reshape(points.shape[:3]))
    bends = 16 * np.diff(np.concatenate(means), 2, axis=1)
    curvatures: Floats = np.sqrt(np.square(bends).mean(axis=2).max(axis=1))
    return curvatures


@part("calibrated posterior")
class Calibrated(Corrected):
    posterior: Posterior
    calibration: Calibration
    line: Line
    bends: Bends
    spread: float
    """The variance of y."""
    jumps: float
    """The variance for the chance that a target which takes few values takes another."""
    noise_is_known: bool

    @classmethod
    def of(
        cls,
        raw: Posterior,
        sites: Sites,
        held_out: Prediction,
        y: Floats,
        parameters: int,
        known: bool = False,
        given: bool = False,
    ) -> Calibrated:
        """`held_out` is of the last sites, and y are all the rows' targets. The noise may be known
        from their repeats, or be given."""
        last, spread = sites[-len(held_out.mean) :], float(y.var())
        held_out = held_out._replace(noise=np.maximum(held_out.noise, EPSILON * spread))
        noise = np.maximum(raw.process.scale * raw.process.site_noise(last), EPSILON * spread)
        used, evened = (parameters or 1) / len(y), 0.0 if known else EVENED
        calibration = Calibration.of(last, held_out, noise, used, evened)
        # After N rows without one, a jump has a chance of up to 3/N. Ties show that values are few.
        steps = np.diff(np.unique(y))
        tied = 0.0 if given else 1 - (len(steps) + 1) / len(y)
        jumps = 3 / len(y) * tied * float(steps.min()) ** 2
        line = Line.of(last, last.y - held_out.mean, calibration.typical + jumps, spread)
        bends = Bends.of(raw, sites.X, calibration.typical + jumps)
        return cls(raw, calibration, line, bends, spread, jumps, known)

    def correct(self, X: Floats, raw: Prediction) -> Prediction:
        """No term asks more than the squared error if y is like any training target, except the
        gap: a line may rightly lead far from them, up to ten standard deviations."""
        variance, (own, gap) = self.calibration.variance(X, raw), self.line.variances(X, raw.mean)
        most = self.spread + (raw.mean - self.line.intercept) ** 2
        unseen = np.minimum(own + self.bends.variance(X), most)
        unseen += self.line.share * np.minimum(gap, 100 * self.spread)
        if self.noise_is_known:  # Where a row without noise has fixed f, nothing is left to add.
            room = self.calibration.slope * raw.latent + self.jumps
            unseen *= np.minimum(room / self.calibration.typical, 1.0)
        factor = variance / np.maximum(raw.variance, 1 / FARTHEST)
        return Prediction(raw.mean, factor * raw.latent + unseen, factor * raw.noise + self.jumps)
