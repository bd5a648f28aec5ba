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
from bench.data.encoding import Category, Encoder, Number, encoder_for
from bench.protocol import requests
from bench.protocol.arrays import PreparedData, TrainingSet
from bench.protocol.outcomes import Failure
from bench.protocol.predictive import Predictive
from bench.protocol.recipes import Job
from bench.protocol.transform import TargetTransform
from bench.tabular.model.card import Card, CrossValidation
from bench.tabular.model.gaps import DesignedGap
from bench.tabular.model.pipeline import Kept, Pipeline
from bench.tabular.model.refitting import Chosen, Refit, plan_refit
from bench.tabular.model.rows import PrepareToPredict, TrainingRows
from bench.tabular.model.tasks import NeedsOwnUnits, Predict
from bench.tabular.model.widening import Widening, learn_widening, measure_shifts, measured_gap
from bench.tabular.model.workers import Workers, as_error
from bench.tabular.recorded import TableError
from bench.worker.calibration import (
    ENOUGH_ROWS,
    HeldOut,
    Z,
    calibrate,
    check_intervals,
    fold_count,
)

_SAMPLE_ROWS = 500
"""The held-out rows on which each feature is made unknown."""


@dataclass(frozen=True)
class _Fold:
    """Held-out rows with their predictions, on the scale of the model that is kept."""

    encoder: Encoder
    rows: Array
    y: Array
    predictive: Predictive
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
        pipeline = _fit(plan_refit(chosen, workers, Path(tables)), workers, chosen.error)
        on_failure.pop_all()
    return pipeline


def _fit(refit: Refit, workers: Workers, error: float | None) -> Pipeline:
    """`error` is the run's. A second figure, from other folds, would only differ by chance."""
    # The pipeline calibrates any regressor, with each fold's own preparation.
    job = replace(refit.job, model=replace(refit.job.model, calibrate=False))
    whole = workers.ask(PrepareToPredict(job))
    training, table = whole.training, refit.table
    if workers.ask(NeedsOwnUnits(job.model), job.model.environment):
        training = replace(training, transform=TargetTransform(bounds=training.transform.bounds))
    if job.model.tune:
        params = {**job.model.params, **(_keep(job, training, workers).cost.tuned or {})}
        job = replace(job, model=replace(job.model, params=params, tune={}))
    folds = list(_cross_validate(job, training, workers))
    transform = _keep(job, training, workers).answers.test.transform
    features = [
        replace(each, unit=table.units.get(each.name, "")) if isinstance(each, Number) else each
        for each in whole.features
    ]
    held_out = HeldOut.of(
        [(fold.predictive, transform.apply(fold.y)) for fold in folds],
        in_time=refit.split == "time",
    )
    widening = _widening(folds, held_out.errors, features, whole.designed_gaps)
    added = [widening.deviation(fold.rows, fold.encoder) for fold in folds]
    calibration = calibrate(held_out := replace(held_out, added=np.concatenate(added)))
    if error is None:
        misses = [f.predictive.through(transform, calibration.error).mean - f.y for f in folds]
        error = math.sqrt(np.mean(np.concatenate(misses) ** 2))
    (low, high), model, rows = job.data.bounds, job.model, len(training.y)
    card = Card(
        label=workers.label,
        params=model.params,
        threads=workers.threads,
        training_rows=min(rows, model.max_rows or rows),
        target=table.target,
        unit=table.units.get(table.target, ""),
        scale=transform,
        bounds=(transform.least if low is None else low, transform.most if high is None else high),
        features=features,
        range_margin=whole.range_margin,
        calibration=calibration,
        measured=_measured(refit, held_out, error),
        reader=refit.reader,
        reader_params=refit.reader_params,
        versions=_versions(job),
        inputs=model.inputs,
        designed_gaps=widening.designed_gaps,
        target_range=table.target_range,
        left_out=table.left_out,
    )
    kept = Kept(workers, lambda: _keep(job, training, workers), model.environment, model.plugin)
    return Pipeline(card, widening, kept)


def _keep(job: Job, training: TrainingSet, workers: Workers) -> requests.Measured:
    data = PreparedData(training, training.X[:1], training.y[:1])
    return workers.ask(requests.Fit(job, data, keep=True), job.model.environment)


def _cross_validate(job: Job, whole: TrainingSet, workers: Workers) -> Iterator[_Fold]:
    """Each fold learns its own preparation. A long table needs only some of the folds."""
    split = job.data.split
    count = fold_count(len(whole.y), in_time=split.kind == "time")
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
        needed = min(count, math.ceil(ENOUGH_ROWS / fold.independent))
        yield _try_fold(job, fold, whole.transform, workers, _SAMPLE_ROWS // needed)
        if (independent := independent + fold.independent) >= ENOUGH_ROWS:
            return
    if refusal and not independent:
        raise as_error(refusal, workers.label)


def _try_fold(
    job: Job, fold: TrainingRows, transform: TargetTransform, workers: Workers, sample_rows: int
) -> _Fold:
    """The fold's model sees the whole table's `transform`, standardised by the fold's own rows."""
    rows, encoder = fold.held_out, encoder_for(fold.features, job.model.inputs)
    y, is_standardized = (
        transform.apply(fold.training.y),
        (transform.centre, transform.unit) != (0, 1),
    )
    centre, unit = (y.mean(), y.std() or 1.0) if is_standardized else (0.0, 1.0)
    own = replace(
        transform, centre=transform.centre + centre * transform.unit, unit=unit * transform.unit
    )
    _keep(job, replace(fold.training, transform=own), workers)

    def predict(X: Array, with_spread: bool = False) -> Predictive:
        found = workers.ask(Predict(X, with_spread), job.model.environment)
        middle = found.middle * unit + centre
        scale, offsets = (None if v is None else v * unit for v in (found.scale, found.offsets))
        return Predictive(mean=middle, middle=middle, scale=scale, offsets=offsets)

    gaps = encoder.unknown(rows).sum(axis=1)
    fuller = np.flatnonzero(gaps <= np.median(gaps))
    sampled = np.random.default_rng(0).permutation(fuller)[:sample_rows]
    shifts = measure_shifts(lambda X: predict(X).middle, encoder, rows[sampled])
    predictive = predict(encoder.encode(rows), with_spread=True)
    return _Fold(encoder, rows, fold.y_held_out, predictive, sampled, shifts)


def _widening(
    folds: Sequence[_Fold],
    errors: Array,
    features: Sequence[Number | Category],
    gaps: Sequence[DesignedGap],
) -> Widening:
    starts = np.cumsum([0, *(len(fold.y) for fold in folds)])
    rows = np.vstack([fold.rows for fold in folds])
    return learn_widening(
        features,
        np.concatenate(
            [errors[start + f.sampled] for start, f in zip(starts, folds, strict=False)]
        ),
        np.vstack([fold.shifts for fold in folds]),
        np.vstack([fold.encoder.unknown(fold.rows[fold.sampled]) for fold in folds]),
        [measured_gap(gap, rows, errors) for gap in gaps],
    )


def _measured(refit: Refit, rows: HeldOut, error: float) -> CrossValidation:
    held = check_intervals(rows)
    count = sum(map(len, held)) or len(rows.errors)
    own = None if rows.deviation is None else np.abs(rows.errors) <= Z * rows.deviation
    in_periods = [] if rows.period is None else [float(each.mean()) for each in held]
    return CrossValidation(
        split=refit.split,
        rows=count,
        rmse=error,
        coverage=float(np.concatenate(held).mean()) if held else None,
        own_coverage=None if own is None else float(own[-count:].mean()),
        least_coverage=min(in_periods, default=None),
    )


def _versions(job: Job) -> dict[str, str]:
    code = job.model.plugin.code
    libraries = dict(job.measuring_code.libraries) | dict(code.libraries if code else ())
    return dict(sorted((libraries | {"ard-bench": version("ard-bench")}).items()))
