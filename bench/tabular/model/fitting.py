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
from bench.data.encoding import Category, Encoder, Number
from bench.protocol import requests
from bench.protocol.arrays import Folds, Prediction, PreparedData
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import Job, Split
from bench.protocol.transform import TargetTransform
from bench.tabular.model.calibration import Calibration, HeldOut, calibrate, checked_coverage
from bench.tabular.model.card import Card, CrossValidation
from bench.tabular.model.limits import natural_bounds, range_margin, within
from bench.tabular.model.pipeline import Kept, Pipeline
from bench.tabular.model.refitting import Judged, Refit, TableError, plan_refit, wherever_it_lies
from bench.tabular.model.rows import PrepareToPredict, TrainingRows
from bench.tabular.model.tasks import Predict
from bench.tabular.model.widening import Widening, Z, learn_widening, measure_shifts
from bench.tabular.model.workers import Workers, as_error

_FOLDS, _FOLDS_OF_FEW_ROWS, _FEW_ROWS = 5, 10, 200
_ENOUGH = 2000
"""So many independent rows give a coverage of 95% to within half a point."""
_SAMPLE_ROWS = 500
"""The held-out rows on which each feature is made unknown."""


@dataclass(frozen=True)
class _Fold:
    """Held-out rows with their predictions, on the scale of the model that is kept."""

    unknown: Array
    beyond: Array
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
    whole = workers.ask(PrepareToPredict(refit.job))
    data = PreparedData(whole.X, whole.transform.apply(whole.y), whole.X[:1])
    job = _with_tuned_values(refit.job, data, workers)
    table, model = refit.table, job.model
    features = [
        replace(each, unit=table.units.get(each.name, "")) if isinstance(each, Number) else each
        for each in whole.features
    ]
    unit = table.units.get(table.target, "")
    bounds = natural_bounds(f"{table.target} {unit}", whole.y, refit.split == "time")
    if whole.transform.most is not None:
        bounds = whole.transform.least, whole.transform.most
    folds = list(_cross_validate(job, whole, workers))
    widening, held_out = _pooled(folds, features, whole.transform)
    calibration = calibrate(held_out)
    y = np.concatenate([fold.y for fold in folds])
    card = Card(
        label=workers.label,
        params=model.params,
        threads=workers.threads,
        training_rows=min(len(whole.y), model.max_rows or len(whole.y)),
        target=table.target,
        unit=unit,
        scale=whole.transform,
        bounds=bounds,
        features=features,
        range_margin=range_margin(features, whole.X),
        calibration=calibration,
        measured=CrossValidation(
            split=refit.split,
            rows=len(y),
            rmse=_rmse(held_out, y, calibration, whole.transform, bounds),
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
    recipe = replace(job.data, split=split, target_scale=whole.transform.kind)
    independent, refusal = 0, None
    for repeat in range(count):
        fold = workers.try_to_ask(PrepareToPredict(replace(job, data=recipe, repeat=repeat)))
        if isinstance(fold, Failure):
            if not fold.bad_input:
                raise as_error(fold, workers.label)
            refusal = fold  # there are fewer groups, or fewer times, than folds
            continue
        needed = min(count, math.ceil(_ENOUGH / fold.independent))
        yield _try_fold(job, fold, whole.transform, workers, _SAMPLE_ROWS // needed)
        if (independent := independent + fold.independent) >= _ENOUGH:
            return
    if refusal and not independent:
        raise as_error(refusal, workers.label)


def _try_fold(
    job: Job, fold: TrainingRows, scale: TargetTransform, workers: Workers, sample_rows: int
) -> _Fold:
    y, rows, encoder = scale.apply(fold.y), fold.held_out, Encoder(fold.features)
    centre, unit = (y.mean(), y.std() or 1.0) if job.data.standardize else (0.0, 1.0)
    _keep(job, PreparedData(fold.X, (y - centre) / unit, fold.X[:1]), workers)

    def predict(X: Array, with_deviation: bool = False) -> Prediction:
        answer = workers.ask(Predict(X, with_deviation), job.model.environment)
        deviation = None if answer.deviation is None else answer.deviation * unit
        return Prediction(answer.mean * unit + centre, deviation)

    gaps = (unknown := encoder.unknown(rows)).sum(axis=1)
    fuller = np.flatnonzero(gaps <= np.median(gaps))
    sampled = np.random.default_rng(0).permutation(fuller)[:sample_rows]
    shifts = measure_shifts(lambda X: predict(X).mean, encoder, rows[sampled])
    prediction = predict(encoder.encode(rows), with_deviation=True)
    return _Fold(unknown, encoder.beyond(rows), fold.y_held_out, prediction, sampled, shifts)


def _pooled(
    folds: Sequence[_Fold], features: Sequence[Number | Category], scale: TargetTransform
) -> tuple[Widening, HeldOut]:
    errors = [scale.apply(fold.y) - fold.prediction.mean for fold in folds]
    widening = learn_widening(
        features,
        np.concatenate([own[fold.sampled] for own, fold in zip(errors, folds, strict=True)]),
        np.vstack([fold.shifts for fold in folds]),
        np.vstack([fold.unknown[fold.sampled] for fold in folds]),
    )
    deviations = [own for fold in folds if (own := fold.prediction.deviation) is not None]
    return widening, HeldOut(
        middle=np.concatenate([fold.prediction.mean for fold in folds]),
        deviation=np.concatenate(deviations) if len(deviations) == len(folds) else None,
        errors=np.concatenate(errors),
        added=np.concatenate([widening.deviation(f.unknown, f.beyond) for f in folds]),
    )


def _rmse(
    rows: HeldOut, y: Array, calibration: Calibration, scale: TargetTransform, bounds: Bounds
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
