"""Fitting a run's regressor to all the rows, once cross-validation has set its intervals."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bench.contracts import Array, InputError
from bench.data.encoding import Category, Encoder, Number
from bench.protocol import requests
from bench.protocol.arrays import Folds, Prediction, PreparedData
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import Job
from bench.protocol.transform import TargetTransform
from bench.tabular.model.calibration import Calibration, HeldOut, calibrate, checked_coverage
from bench.tabular.model.card import Card, CrossValidation
from bench.tabular.model.pipeline import Kept, Pipeline
from bench.tabular.model.ranges import range_margin
from bench.tabular.model.refitting import Chosen, Refit, plan_refit
from bench.tabular.model.rows import PrepareToPredict, TrainingRows
from bench.tabular.model.tasks import NeedsOwnUnits, Predict
from bench.tabular.model.widening import Widening, Z, learn_widening, measure_shifts, measured_gap
from bench.tabular.model.workers import Workers, as_error
from bench.tabular.recorded import TableError

_FOLDS, _FOLDS_OF_FEW_ROWS, _FEW_ROWS = 5, 10, 200
_ENOUGH = 2000
"""So many independent rows give a coverage of 95% to within half a point."""
_SAMPLE_ROWS = 500
"""The held-out rows on which each feature is made unknown."""


@dataclass(frozen=True)
class _Fold:
    """Held-out rows with their predictions, on the scale of the model that is kept."""

    encoder: Encoder
    rows: Array
    y: Array
    prediction: Prediction
    sampled: Array
    shifts: Array
    """Of the rows that are `sampled`."""


def fit_pipeline(chosen: Chosen) -> Pipeline:
    refusals = []
    for place in chosen.places():
        try:
            return _fit_in_new_workers(place)
        except TableError as error:
            refusals.append(error)
    raise InputError(*refusals[0].args)


def _fit_in_new_workers(chosen: Chosen) -> Pipeline:
    threads = max(chosen.suite.settings.limits.threads)
    with ExitStack() as on_failure, tempfile.TemporaryDirectory() as tables:
        workers = Workers(chosen.label, chosen.suite.base, threads, chosen.names_code)
        on_failure.callback(workers.close)
        pipeline = _fit(plan_refit(chosen, workers, Path(tables)), workers)
        on_failure.pop_all()
    return pipeline


def _fit(refit: Refit, workers: Workers) -> Pipeline:
    whole = workers.ask(PrepareToPredict(refit.job))
    if workers.ask(NeedsOwnUnits(refit.job.model), refit.job.model.environment):
        whole = replace(whole, transform=TargetTransform(bounds=whole.transform.bounds))
    data = PreparedData(whole.X, whole.y, whole.transform, whole.X[:1])
    job = _with_tuned_values(refit.job, data, workers)
    table, model = refit.table, job.model
    features = [
        replace(each, unit=table.units.get(each.name, "")) if isinstance(each, Number) else each
        for each in whole.features
    ]
    (low, high), folds = job.data.bounds, list(_cross_validate(job, whole, workers))
    transform = _keep(job, data, workers).answers.transform
    bounds = transform.least if low is None else low, transform.most if high is None else high
    widening, held_out = _pooled(folds, features, whole, in_time=refit.split == "time")
    calibration = calibrate(held_out)
    y = np.concatenate([fold.y for fold in folds])
    card = Card(
        label=workers.label,
        params=model.params,
        threads=workers.threads,
        training_rows=min(len(whole.y), model.max_rows or len(whole.y)),
        target=table.target,
        unit=table.units.get(table.target, ""),
        scale=transform,
        bounds=bounds,
        features=features,
        range_margin=range_margin(features, whole.X),
        calibration=calibration,
        measured=CrossValidation(
            split=refit.split,
            rows=len(y),
            rmse=_rmse(held_out, y, calibration, transform),
            coverage=checked_coverage(held_out),
            own_coverage=_own_coverage(held_out),
        ),
        reader=refit.reader,
        reader_params=refit.reader_params,
        versions=_versions(job),
        designed_gaps=widening.designed_gaps,
        target_range=table.target_range,
        left_out=table.left_out,
    )
    kept = Kept(workers, lambda: _keep(job, data, workers), model.environment, model.plugin)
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
    split = job.data.split
    count = _FOLDS_OF_FEW_ROWS if len(whole.y) <= _FEW_ROWS and split.kind != "time" else _FOLDS
    split = replace(
        split, kind=split.kind if split.in_order else "kfold", folds=count, all_train=False
    )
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
    job: Job, fold: TrainingRows, transform: TargetTransform, workers: Workers, sample_rows: int
) -> _Fold:
    """The fold's model sees the whole table's `transform`, standardised by the fold's own rows."""
    rows, encoder, y = fold.held_out, Encoder(fold.features), transform.apply(fold.y)
    is_standardized = (transform.centre, transform.unit) != (0, 1)
    centre, unit = (y.mean(), y.std() or 1.0) if is_standardized else (0.0, 1.0)
    own = replace(
        transform, centre=transform.centre + centre * transform.unit, unit=unit * transform.unit
    )
    _keep(job, PreparedData(fold.X, fold.y, own, fold.X[:1]), workers)

    def predict(X: Array, with_deviation: bool = False) -> Prediction:
        answer = workers.ask(Predict(X, with_deviation), job.model.environment)
        deviation = None if answer.deviation is None else answer.deviation * unit
        return Prediction(answer.mean * unit + centre, deviation)

    gaps = encoder.unknown(rows).sum(axis=1)
    fuller = np.flatnonzero(gaps <= np.median(gaps))
    sampled = np.random.default_rng(0).permutation(fuller)[:sample_rows]
    shifts = measure_shifts(lambda X: predict(X).mean, encoder, rows[sampled])
    prediction = predict(encoder.encode(rows), with_deviation=True)
    return _Fold(encoder, rows, fold.y_held_out, prediction, sampled, shifts)


def _pooled(
    folds: Sequence[_Fold],
    features: Sequence[Number | Category],
    whole: TrainingRows,
    in_time: bool,
) -> tuple[Widening, HeldOut]:
    errors = [whole.transform.apply(fold.y) - fold.prediction.mean for fold in folds]
    rows, all_errors = np.vstack([fold.rows for fold in folds]), np.concatenate(errors)
    widening = learn_widening(
        features,
        np.concatenate([own[fold.sampled] for own, fold in zip(errors, folds, strict=True)]),
        np.vstack([fold.shifts for fold in folds]),
        np.vstack([fold.encoder.unknown(fold.rows[fold.sampled]) for fold in folds]),
        [measured_gap(gap, rows, all_errors) for gap in whole.designed_gaps],
    )
    deviations = [own for fold in folds if (own := fold.prediction.deviation) is not None]
    return widening, HeldOut(
        middle=np.concatenate([fold.prediction.mean for fold in folds]),
        deviation=np.concatenate(deviations) if len(deviations) == len(folds) else None,
        errors=all_errors,
        added=np.concatenate([widening.deviation(fold.rows, fold.encoder) for fold in folds]),
        period=np.repeat(range(len(folds)), list(map(len, errors))) if in_time else None,
    )


def _rmse(rows: HeldOut, y: Array, calibration: Calibration, scale: TargetTransform) -> float:
    deviation = calibration.deviation(rows.middle, rows.deviation)
    mean = scale.undo_prediction(Prediction(rows.middle, deviation)).mean
    return math.sqrt(np.mean((mean - y) ** 2))


def _own_coverage(rows: HeldOut) -> float | None:
    if rows.deviation is None:
        return None
    return float(np.mean(np.abs(rows.errors) <= Z * rows.deviation))


def _versions(job: Job) -> dict[str, str]:
    code = job.model.plugin.code
    libraries = dict(job.measuring_code.libraries) | dict(code.libraries if code else ())
    return dict(sorted((libraries | {"ard-bench": version("ard-bench")}).items()))
