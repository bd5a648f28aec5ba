"""Fitting a run's regressor to all the rows, once cross-validation has set its intervals."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bench.contracts import Array, Bounds, InputError
from bench.predict.calibration import Calibration, HeldOut, calibrate, checked_coverage
from bench.predict.card import Card, CrossValidation
from bench.predict.limits import natural_bounds, range_margin, within
from bench.predict.pipeline import Kept, Pipeline
from bench.predict.refitting import Judged, Refit, TableError, plan_refit, wherever_it_lies
from bench.predict.widening import Widening, Z, learn_widening, measure_shifts
from bench.predict.workers import Workers, as_error
from bench.protocol import requests
from bench.protocol.arrays import Folds, Prediction, PreparedData, TrainingRows
from bench.protocol.encoding import Category, Encoded, Number, encode
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import Job, Split
from bench.protocol.target_scale import TargetScale

_FOLDS, _FOLDS_OF_FEW_ROWS, _FEW_ROWS = 5, 10, 200
_ENOUGH = 2000
"""So many independent rows give a coverage of 95% to within half a point."""
_SAMPLE_ROWS = 500
"""The held-out rows on which each feature is made unknown."""


@dataclass(frozen=True)
class _Fold:
    """Held-out rows with their predictions, on the scale of the model that is kept."""

    rows: Encoded
    y: Array
    prediction: Prediction
    sampled: Array
    shifts: Array
    """Of the rows that are `sampled`."""


def fit_pipeline(judged: Judged) -> Pipeline:
    refusals = []
    for place in wherever_it_lies(judged):
        try:
            return _fit_in_new_workers(place)
        except TableError as error:
            refusals.append(error)
    raise InputError(*refusals[0].args)


def _fit_in_new_workers(judged: Judged) -> Pipeline:
    threads = max(judged.suite.settings.limits.threads)
    with ExitStack() as on_failure, tempfile.TemporaryDirectory() as tables:
        workers = Workers(judged.label, judged.suite.base, threads)
        on_failure.callback(workers.close)
        pipeline = _fit(plan_refit(judged, workers, Path(tables)), workers)
        on_failure.pop_all()
    return pipeline


def _fit(refit: Refit, workers: Workers) -> Pipeline:
    whole = workers.ask(requests.PrepareToPredict(refit.job))
    data = PreparedData(whole.X, whole.scale.apply(whole.y), whole.X[:1])
    job = _with_tuned_values(refit.job, data, workers)
    table, model = refit.table, job.model
    features = [
        replace(each, unit=table.units.get(each.name, "")) if isinstance(each, Number) else each
        for each in whole.features
    ]
    unit = table.units.get(table.target, "")
    bounds = natural_bounds(f"{table.target} {unit}", whole.y, refit.split == "time")
    if whole.scale.most is not None:
        bounds = whole.scale.least, whole.scale.most
    folds = list(_cross_validate(job, whole, workers))
    widening, held_out = _pooled(folds, features, whole.scale)
    calibration = calibrate(held_out)
    y = np.concatenate([fold.y for fold in folds])
    card = Card(
        label=workers.label,
        params=model.params,
        threads=workers.threads,
        training_rows=min(len(whole.y), model.max_rows or len(whole.y)),
        target=table.target,
        unit=unit,
        scale=whole.scale,
        bounds=bounds,
        features=features,
        range_margin=range_margin(features, whole.X),
        calibration=calibration,
        measured=CrossValidation(
            split=refit.split,
            rows=len(y),
            rmse=_rmse(held_out, y, calibration, whole.scale, bounds),
            coverage=checked_coverage(held_out),
            own_coverage=_own_coverage(held_out),
        ),
        reader=refit.reader,
        reader_params=refit.reader_params,
        versions=_versions(job),
    )
    kept = Kept(workers, lambda: _keep(job, data, workers), model.environment, model.plugin)
    kept.restore()
    return Pipeline(card, widening, kept)


def _keep(job: Job, data: PreparedData, workers: Workers, folds: Folds = ()) -> requests.Measured:
    return workers.ask(requests.Fit(job, data, folds, keep=True), job.model.environment)


def _with_tuned_values(job: Job, data: PreparedData, workers: Workers) -> Job:
    if not job.model.tune:
        return job
    tuned = _keep(job, data, workers, workers.ask(requests.MakeFolds(job))).cost.tuned or {}
    return replace(job, model=replace(job.model, params={**job.model.params, **tuned}, tune={}))


def _cross_validate(job: Job, whole: TrainingRows, workers: Workers) -> Iterator[_Fold]:
    """Each fold learns its own preparation. A long table needs only some of the folds."""
    in_time = job.data.split.kind == "time"
    count = _FOLDS_OF_FEW_ROWS if len(whole.y) <= _FEW_ROWS and not in_time else _FOLDS
    split = Split("time" if in_time else "kfold", folds=count, gap=job.data.split.gap)
    recipe = replace(job.data, split=split, target_scale=whole.scale.kind)
    independent, refusal = 0, None
    for repeat in range(count):
        fold = workers.try_to_ask(
            requests.PrepareToPredict(replace(job, data=recipe, repeat=repeat))
        )
        if isinstance(fold, Failure):
            if not fold.bad_input:
                raise as_error(fold, workers.label)
            refusal = fold  # there are fewer groups, or fewer times, than folds
            continue
        needed = min(count, math.ceil(_ENOUGH / fold.independent))
        yield _try_fold(job, fold, whole.scale, workers, _SAMPLE_ROWS // needed)
        if (independent := independent + fold.independent) >= _ENOUGH:
            return
    if refusal and not independent:
        raise as_error(refusal, workers.label)


def _try_fold(
    job: Job, fold: TrainingRows, scale: TargetScale, workers: Workers, sample_rows: int
) -> _Fold:
    y, rows = scale.apply(fold.y), encode(fold.features, fold.held_out)
    centre, unit = (y.mean(), y.std() or 1.0) if job.data.standardize else (0.0, 1.0)
    _keep(job, PreparedData(fold.X, (y - centre) / unit, fold.X[:1]), workers)

    def predict(X: Array, with_deviation: bool = False) -> Prediction:
        answer = workers.ask(requests.Predict(X, with_deviation), job.model.environment)
        deviation = None if answer.deviation is None else answer.deviation * unit
        return Prediction(answer.mean * unit + centre, deviation)

    gaps = rows.unknown.sum(axis=1)
    fuller = np.flatnonzero(gaps <= np.median(gaps))
    sampled = np.random.default_rng(0).permutation(fuller)[:sample_rows]
    sample = Encoded(rows.X[sampled], rows.unknown[sampled], rows.beyond[sampled])
    shifts = measure_shifts(lambda X: predict(X).mean, fold.features, sample)
    return _Fold(rows, fold.y_held_out, predict(rows.X, with_deviation=True), sampled, shifts)


def _pooled(
    folds: Sequence[_Fold], features: Sequence[Number | Category], scale: TargetScale
) -> tuple[Widening, HeldOut]:
    errors = [scale.apply(fold.y) - fold.prediction.mean for fold in folds]
    widening = learn_widening(
        features,
        np.concatenate([own[fold.sampled] for own, fold in zip(errors, folds, strict=True)]),
        np.vstack([fold.shifts for fold in folds]),
        np.vstack([fold.rows.unknown[fold.sampled] for fold in folds]),
    )
    deviations = [own for fold in folds if (own := fold.prediction.deviation) is not None]
    return widening, HeldOut(
        middle=np.concatenate([fold.prediction.mean for fold in folds]),
        deviation=np.concatenate(deviations) if len(deviations) == len(folds) else None,
        errors=np.concatenate(errors),
        added=np.concatenate([widening.deviation(f.rows.unknown, f.rows.beyond) for f in folds]),
    )


def _rmse(
    rows: HeldOut, y: Array, calibration: Calibration, scale: TargetScale, bounds: Bounds
) -> float:
    deviation = calibration.deviation(rows.middle, rows.deviation)
    mean = scale.undo_prediction(Prediction(rows.middle, deviation)).mean
    return math.sqrt(np.mean((within(bounds, mean) - y) ** 2))


def _own_coverage(rows: HeldOut) -> float | None:
    if rows.deviation is None:
        return None
    return float(np.mean(np.abs(rows.errors) <= Z * rows.deviation))


def _versions(job: Job) -> dict[str, str]:
    code = job.model.plugin.code
    libraries = dict(job.measuring_code.libraries) | dict(code.libraries if code else ())
    return dict(sorted((libraries | {"ard-bench": version("ard-bench")}).items()))
