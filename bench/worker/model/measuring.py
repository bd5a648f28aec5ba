"""One fit: warmed up, timed, watched for its memory and its threads, and then questioned."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from bench.contracts import Array, Feature
from bench.protocol.arrays import TrainingSet
from bench.protocol.details import TimingSamples
from bench.protocol.outcomes import Cost, PluginError
from bench.protocol.recipes import Job, Plugin
from bench.protocol.requests import Fit, Measured
from bench.protocol.transform import TargetTransform
from bench.support import seeds
from bench.worker.bag import Bag
from bench.worker.fitted import as_inputs, as_vector
from bench.worker.model.answering import answer
from bench.worker.model.holdout import Examples
from bench.worker.model.threads import ThreadPools, joblib_held_to
from bench.worker.model.timing import is_noisy, now, sample_times, since, typical
from bench.worker.model.training import Trainer
from bench.worker.session import Session

_WARM_UP_ROWS = 30
_COPIES_OF_DATA = 5  # the table, this repeat's rows, those prepared, those sent and those lent
_SMALL_FOR_BLAS = 250  # rows and columns below which BLAS's work space stays under 1 MB


class Fitter:
    """Answers a worker's requests to fit."""

    def __init__(self, session: Session) -> None:
        self._session, self._pools = session, ThreadPools()
        self._warm: set[tuple[Plugin, str]] = set()

    def fit(self, request: Fit) -> Measured:
        job = request.job
        # Its own environment may have another Python and another SciPy.
        self._session.verify_measuring_code(replace(job.measuring_code, libraries=()))
        for plugin in filter(None, [job.model.tune_metric, job.model.plugin]):
            self._session.load(plugin)
        train = Trainer(job.model, seeds.random_state(job.data.seed, job.repeat))
        if train.needs_own_units:
            training = request.data.training
            training = replace(
                training, transform=TargetTransform(bounds=training.transform.bounds)
            )
            request = replace(request, data=replace(request.data, training=training))
        with _own_settings() as heard:
            self._warm_up(job, train, request.data.training)
            heard.clear()
            seeds.seed_globals(job.data.seed, job.repeat)
            with self._pools.held_to(job.threads):
                model, measured = self._measure(request, train, heard)
        if request.keep:
            self._session.kept = model
        return measured

    def _warm_up(self, job: Job, train: Trainer, data: TrainingSet) -> None:
        """Let the regressor decline, then pay once for its lazy imports and first-call costs."""
        session, plugin = self._session, job.model.plugin
        # For each entrant, since a parameter may choose a back end with such costs of its own.
        entrant, modules = (
            (plugin, repr((job.model.params, job.model.tune, job.model.inputs))),
            len(sys.modules),
        )
        if first_time := entrant not in self._warm:
            session.begin("warming up", "seconds")
        if reason := train.skip_reason(*data.X.shape):
            raise PluginError(reason, "skipped")
        if first_time:
            with warnings.catch_warnings(action="ignore"), joblib_held_to(job.threads):
                train.rehearse(
                    Examples.of(data, job.data.split).take(np.arange(len(data.y))[:_WARM_UP_ROWS])
                )
            if len(sys.modules) != modules or all(plugin != warm for warm, _ in self._warm):
                session.verify(plugin)  # it may only now have imported a helper, edited since
                self._pools.discover()
                session.settle()
            self._warm.add(entrant)
        if max(data.X.shape) > _SMALL_FOR_BLAS:
            session.meter.touch_blas_buffers()

    def _measure(self, request: Fit, train: Trainer, heard: set[str]) -> tuple[Bag, Measured]:
        session, job, data = self._session, request.job, request.data
        examples = Examples.of(data.training, job.data.split, job.data.seed, job.repeat)
        X_test, one_row = (
            as_inputs(data.X_test.copy(), data.training.columns),
            examples.X[:1].copy(),
        )

        def fit() -> Bag:
            bag = train(examples)
            for member in bag.members:
                member.finish_lazy_work(one_row[:])
            return bag

        def predict() -> list[object]:
            # Each call gets a new object, since GPy, for one, remembers its answer for an array.
            return [member.regressor.predict(X_test[:]) for member in model.members]

        baseline = session.meter.start()
        session.begin("fitting", "seconds", baseline)
        started = now()
        model = fit()
        fits = [since(started)]
        peak_mb = self._peak_mb(job, baseline)
        _require_untouched("fit", examples.X, data.training.X, data.training.columns)
        _require_untouched("fit", examples.y, data.training.transform.apply(data.training.y))

        session.go_on("predicting")
        before = now()
        predicted = predict()
        predictions = [since(before)]
        middles = [as_vector(each, len(X_test), "predict") for each in predicted]
        _require_untouched("predict", X_test, data.X_test, data.training.columns)

        samples = None
        if job.timed:
            session.go_on("timing")
            # A quarter of what is left, so that sampling never costs a cell its deadline.
            spare = (job.limits.seconds - since(started).seconds) / 4
            predictions = sample_times(predict, predictions[0], spare)
            if 3 * (peak_mb or 0) < job.limits.memory_mb:  # the first model is still held
                fits = sample_times(fit, fits[0], spare)
            samples = TimingSamples([t.seconds for t in fits], [t.seconds for t in predictions])

        fit_time, predict_time = typical(fits), typical(predictions)
        cost = Cost(
            n=len(examples),
            n_test=len(X_test),
            fit_seconds=fit_time.seconds,
            fit_waited=fit_time.waited,
            predict_seconds=predict_time.seconds,
            predict_waited=predict_time.waited,
            peak_mb=peak_mb,
            noisy=samples is not None and is_noisy(samples.fit),
            n_iter=_iterations(model),
            converged=_converged(model, heard),
            tuned=model.tuned or None,
        )
        answers = answer(
            session, model, data, middles, lambda: train.held_out_error(model, examples)
        )
        memory_mb = self._peak_mb(job, baseline) or 0
        cost = replace(cost, seconds=perf_counter() - started.seconds, memory_mb=memory_mb)
        # What plugins keep from cell to cell is below each baseline, so no cell's limit sees it.
        data_mb = _COPIES_OF_DATA * (data.training.X.nbytes + data.X_test.nbytes) / 1e6
        session.overgrown = baseline - session.settled_mb - data_mb > job.limits.memory_mb
        return model, Measured(cost, samples, answers)

    def _peak_mb(self, job: Job, baseline: float) -> float | None:
        """The supervisor only samples the memory in use, so it can miss a short peak."""
        peak_mb = self._session.meter.peak_mb(baseline)
        if peak_mb is not None and peak_mb > job.limits.memory_mb:
            raise PluginError(f"passed {job.limits.memory_mb:g} MB (limits.memory_mb)", "memory")
        return peak_mb


def _require_untouched(
    method: str, given: Any, original: Array, columns: Sequence[Feature] | None = None
) -> None:
    if not (
        given.equals(as_inputs(original, columns)) if columns else np.array_equal(given, original)
    ):
        raise PluginError(f"{method} overwrote its input arrays; it must work on a copy")


def _iterations(bag: Bag) -> int | None:
    stated = (getattr(member.regressor, "n_iter_", None) for member in bag.members)
    return max((int(np.max(n)) for n in stated if n is not None and np.size(n)), default=None)


def _converged(bag: Bag, heard: set[str]) -> bool | None:
    unsaid = False if "ConvergenceWarning" in heard else None
    stated = [getattr(member.regressor, "converged_", unsaid) for member in bag.members]
    return None if stated[0] is None else all(stated)


@contextmanager
def _own_settings() -> Iterator[set[str]]:
    """Keep a regressor's global settings from the next. Yields the names of its warnings."""
    heard: set[str] = set()
    with (
        warnings.catch_warnings(),
        np.errstate(all="warn", under="ignore"),
        sys.modules["sklearn"].config_context() if "sklearn" in sys.modules else nullcontext(),
    ):
        show = warnings.showwarning

        def hear(message: Warning | str, category: type[Warning], *rest: Any) -> None:
            heard.add(category.__name__)
            show(message, category, *rest)

        warnings.showwarning = hear  # type: ignore[assignment]
        yield heard
