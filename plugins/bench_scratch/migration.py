"""Reading the estimators in model files of format 1, which named the classes of that release.

Such a file is a zip archive of `schema.json` and arrays. It is read as data: each object becomes a
plain record, and each record a part of today's library.
"""

from __future__ import annotations

import io
import json
import math
from dataclasses import replace
from functools import reduce
from operator import add
from types import SimpleNamespace
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy.spatial import KDTree

from bench_scratch import linalg
from bench_scratch.ard import ARDRegressor
from bench_scratch.auto.estimator import AutoRegressor, CalibratedStack, FittedAuto
from bench_scratch.auto.features import LOGGED, RANKED, FeatureMap, in_form
from bench_scratch.auto.frames import Encoder
from bench_scratch.auto.local import Detrended, Extrapolated
from bench_scratch.auto.mixture import Mixture, Shape
from bench_scratch.auto.outliers import Bounds
from bench_scratch.calibration import Calibration, Curve
from bench_scratch.estimator import Prediction, Regressor
from bench_scratch.gp import GPRegressor, LocalGPRegressor, SparseGPRegressor
from bench_scratch.gp.base import SMOOTHNESS, FittedGP
from bench_scratch.gp.exact import ExactPosterior
from bench_scratch.gp.inducing import Inducing, InducingPosterior
from bench_scratch.gp.intervals import Corrected
from bench_scratch.gp.kernels import FARTHEST, Constant, Cosines, Laplacian, Linear, Matern
from bench_scratch.gp.process import Posterior, Process
from bench_scratch.gp.vecchia import VecchiaPosterior
from bench_scratch.inputs import Floats, Indices, Scaling
from bench_scratch.linear import posterior as linear
from bench_scratch.map.bases import Gaussian, Polynomial
from bench_scratch.map.estimator import FittedMAP, MAPRegressor
from bench_scratch.map.variants import FixedSolver
from bench_scratch.sites import Sites
from bench_scratch.stacking import Member, Stack
from bench_scratch.state import part
from bench_scratch.warp import Logarithm, TargetWarp


def from_format_1(content: bytes) -> Regressor:
    """The estimator in the member `regressor.skops` of a model file of format 1.

    Parameters
    ----------
    content : bytes
        Nothing that it names is imported or run.

    Returns
    -------
    model : estimator
        It predicts as it did. For a subclass of one of ours, it is of our class.

    Raises
    ------
    ValueError
        If the content is damaged, or holds none of our estimators.
    """
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            old = _read(json.loads(archive.read("schema.json")), archive)
        kind, fitted = _convert(old)
        old.calibrate, old.normalize_y = getattr(old, "prior", None) is not None, False
        model = kind(**{k: getattr(old, k, default) for k, default in kind().get_params().items()})
        if fitted:
            model.__dict__.update({k: v for k, v in vars(old).items() if k[-1] == "_"})
            model.__dict__["_fitted"] = fitted
        return kind.from_state(*model.to_state())
    except Exception as error:  # A damaged record raises all sorts.
        raise ValueError(f"This is no bench_scratch estimator of format 1: {error}") from None


@part("intervals of format 1")
class EarlierIntervals(Corrected):
    """What that release added to the calibration: a least standard deviation where a feature takes
    unseen values, the gap from a line, and the recorded targets of inputs that kept recurring."""

    posterior: Posterior
    calibration: Calibration
    features: Indices
    knots: list[Floats]
    least: list[Floats]
    slopes: Floats
    intercept: float
    weight: float
    offset: float
    recorded: Sites | None = None
    resolution: Floats | None = None
    """Of single precision in each feature. An input within this of a recorded one is that one."""
    surprise: float = 0.0

    def mean(self, X: Floats) -> Floats:
        return self._looked_up(X, self.posterior.mean(X))[0]

    def leave_one_out(self, last: Sites) -> Prediction:
        return replace(self, recorded=None).correct(last.X, self.posterior.leave_one_out(last))

    def correct(self, X: Floats, raw: Prediction) -> Prediction:
        curves = zip(X.T[self.features], self.knots, self.least, strict=True)
        least = np.minimum(sum(np.interp(*curve) ** 2 for curve in curves), 1 + raw.mean**2)
        gap = np.fmin(np.abs(X @ self.slopes + self.intercept - raw.mean), 10.0)
        calibrated, (mean, factor) = self.calibration.variance(X, raw), self._looked_up(X, raw.mean)
        variance = np.maximum(calibrated, least) + self.weight * gap**2 + self.offset
        noise = calibrated * raw.noise / raw.variance
        return Prediction(mean, factor * np.maximum(variance - noise, 0.0), factor * noise)

    def _looked_up(self, X: Floats, mean: Floats) -> tuple[Floats, Floats | float]:
        if self.recorded is None or self.resolution is None:
            return mean, 1.0
        tree = KDTree(self.recorded.X / self.resolution)
        distances, site = tree.query(X.clip(-FARTHEST, FARTHEST) / self.resolution, p=np.inf)
        is_known, targets = distances <= 1, self.recorded.y[site]
        return np.where(is_known, targets, mean), np.where(is_known, 2 * self.surprise, 1.0)


@part("stack calibration of format 1")
class EarlierCalibration(Calibration):
    """It left the noise that replicates had measured as it was."""

    measured: float

    def _scaled(self, variance: Floats) -> Floats:
        return variance + (self.slope - 1) * np.maximum(variance - self.measured, 0.0)


@part("stack member of format 1")
class EarlierMember(Member):
    """Its variance did not grow beyond the warp's limits."""

    def _clipped(self, mean: Floats) -> Floats:
        return np.zeros(len(mean))


@part("stacked regressor of format 1")
class EarlierAuto(FittedAuto):
    """It gave a normal, and a feature beyond its bounds counted as unknown, however far out."""

    def distribution(self, codes: Floats) -> Mixture:
        found, zeros = super().distribution(codes), np.zeros(len(codes))
        return Shape.normal().around(found.mean()[:, None], np.ones(1), found.std(), 0.0, zeros)

    def _doubt(self, codes: Floats, X: Floats) -> Floats:
        unknown = (self.bounds.low > X) | (self.bounds.high < X) | np.isnan(codes)
        return np.sqrt(np.minimum(unknown @ self.relevance**2, 1.0))


def _read(node: dict[str, Any], archive: ZipFile) -> Any:
    content, name = node.get("content"), node["__class__"]
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "NdArrayNode" if "file" in node:
            array = np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)
            return array if name == "ndarray" else array.item()
        case "NdArrayNode":
            return np.array([_read(each, archive) for each in node["content"]], dtype=object)
        case "ListNode" | "TupleNode":
            return tuple(_read(each, archive) for each in node["content"])
        case "DictNode":
            return {key: _read(each, archive) for key, each in node["content"].items()}
        case "ConstructorFromReduceNode":
            return _read(node["content"], archive)
        case "FunctionNode":
            return SMOOTHNESS.get(name)
        case "ObjectNode" if content and isinstance(fields := _read(content, archive), dict):
            same = _UNCHANGED.get(name) if node["__module__"].startswith("bench_scratch.") else None
            return same(**fields) if same else SimpleNamespace(**fields, kind=name)
    return None  # A slice of every column, or a random generator, which only a fit would use.


_UNCHANGED: dict[str, Any] = {
    k.__name__: k for k in (Scaling, Bounds, Logarithm, TargetWarp, Curve)
}
_UNCHANGED["Views"] = FeatureMap


def _convert(old: Any) -> tuple[type[Regressor], Any]:
    """Its attributes tell its kind, also where its class is a user's own."""
    if not hasattr(old, "n_features_in_"):  # Unfitted, as the parameter of another estimator.
        ours: list[Any] = [ARDRegressor, AutoRegressor, MAPRegressor, *FixedSolver.__subclasses__()]
        ours += [GPRegressor, LocalGPRegressor, SparseGPRegressor]
        return {kind.__name__: kind for kind in ours}[old.kind], None
    if hasattr(old, "_average"):
        return AutoRegressor, _auto(old)
    if hasattr(old, "noise_precision_"):
        return ARDRegressor, _linear(old._posterior, 1 / old.noise_precision_)
    if hasattr(old, "beta_"):
        kinds = [kind for kind in FixedSolver.__subclasses__() if kind.solver == old.solver_]
        if basis := old._basis:
            bumps = (basis.centres, basis.widths) if basis.kind == "Gaussian" else ()
            basis = (Gaussian if bumps else Polynomial)(basis.degree, basis.constant, *bumps)
        fitted = FittedMAP(_linear(old._posterior, 1 / old.beta_), basis, old._is_free)
        return MAPRegressor if hasattr(old, "solver") else kinds[0], fitted
    if hasattr(old, "n_inducing"):
        return SparseGPRegressor, _gp(old)
    return GPRegressor if hasattr(old, "_sites") else LocalGPRegressor, _gp(old)


def _linear(old: Any, noise: float) -> linear.Posterior:
    saved, means = old.covariance, (old.weights, old.intercept, old.centre)
    covariance = linear.Covariance(saved.root, saved.span, saved.prior_variance)
    variances = noise, max(old.centre_variance - noise, 0.0)
    return linear.Posterior(*means, *variances, old.kept, old.scale, covariance, old.widening)


def _gp(old: Any) -> FittedGP:
    posterior, scaling = _posterior(old._posterior), old._x_scaling
    if isinstance(posterior, VecchiaPosterior):
        sites = posterior.sites
        offset = -sites.rows * math.log(old._y_scaling.scale) - np.log(sites.weights).sum() / 2
    else:
        offset = vars(old).pop("log_evidence_") - posterior.log_evidence
    if old._allowances:
        (scale, unseen, line), table = old._allowances, old._lookup
        calibration = Calibration(scale.slope, scale.offset, scale.typical, scale.levels.curves)
        terms = [unseen.features, unseen.knots, unseen.deviations]
        terms += [line.slopes, line.intercept, line.weight, line.doubt]
        if table:
            sizes = abs(scaling.mean / scaling.scale)[old._columns] + abs(table.sites.X).max(axis=0)
            terms += [_sites(table.sites), 2.0**-23 * np.maximum(sizes, 1), table.surprise]
        posterior = EarlierIntervals(posterior, calibration, *terms)
    kept = _sites(old._sites) if hasattr(old, "_sites") else None
    return FittedGP(scaling, old._columns, old._y_scaling, posterior, offset, kept)


def _sites(old: Any) -> Sites:
    return Sites(old.X, old.y, old.counts, old.counts - 1, old.scatter, np.zeros(len(old.y)))


def _posterior(old: Any) -> Posterior:
    process = Process.ard(old.kernel, old.theta, old.signal_variance)
    if old.kind == "LocalPosterior":
        counts = old.n_neighbours, old.n_predict_neighbours
        return VecchiaPosterior(process, _sites(old.sites), old.index[1], 1e-6, *counts)
    centres = old.centres[:, :-2] / np.where(old.theta[:-1] > 0, np.sqrt(old.theta[:-1]), 1.0)
    exact = process, centres, old.weights, np.triu(old.factor.T).T, old.log_evidence
    if old.inner_factor is None:
        return ExactPosterior(*exact)
    return InducingPosterior(*exact, Inducing(centres), np.empty(0), old.inner_factor)


def _auto(old: Any) -> FittedAuto:
    encoder, saved = Encoder.plain(old._bounds.median), old._average
    fitted = EarlierAuto(encoder, old._bounds, old._x_scaling, old._y_scaling, old.relevance_)
    if saved is None:
        return fitted
    members = (
        EarlierMember(m.warp, (*map(_model, m.posteriors),), m.typical_variance)
        for m in saved.members
    )
    curves, noise = saved.levels.curves, saved.measured_noise
    calibration = EarlierCalibration(saved.widening, 0.0, math.inf, curves, noise)
    stack = Stack(tuple(members), saved.weights)
    return replace(fitted, model=CalibratedStack(old._views, stack, calibration, Shape.normal()))


def _model(old: Any) -> Posterior | Extrapolated:
    if old.kind == "Nearby":
        model = Detrended(old.slopes, old.intercept, old.columns, _posterior(old.process))
        zeros = np.zeros(len(old.slopes))
        return Extrapolated(model, LOGGED, zeros - np.inf, zeros + np.inf, zeros, zeros)
    source = getattr(old, "projection", old)
    parts, inverse = source.covariance, source.inverse_factor
    centres, factor = source.centres.reshape(len(inverse), -1), linalg.triangular_inverse(inverse)
    bases, noise = (Constant(1.0), *map(_kernel, parts.bases)), Constant(parts.noise)
    kernels = [Constant(each.variance) * _kernel(each) for each in parts.kernels] or [Constant(0.0)]
    if source is old:
        process = Process(reduce(add, [*bases, *kernels]), noise)
        return ExactPosterior(process, centres, old.weights, factor, 0.0)
    of_bases, of_centres = np.split(old.coefficients, [-len(centres)])
    exact = Process(reduce(add, kernels), noise), centres, of_centres @ inverse, factor, 0.0
    precision = linalg.triangular_inverse(old.inverse_factor)
    return InducingPosterior(*exact, Inducing(centres, 0.0, bases, True), of_bases, precision)


def _kernel(old: Any) -> Any:
    weights = in_form(getattr(old, "view", RANKED), old.weights)
    if old.kind == "Smooth":
        return Matern(old.kernel, weights)
    return {"Slopes": Linear, "Curves": Cosines, "Rough": Laplacian}[old.kind](weights)
